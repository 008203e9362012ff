# After Ernst & Banks (2002): which of two bars is taller, by sight, by touch or by both? Noise in
# the display makes sight less reliable, and a conflict in the standard shows each sense's weight.
# The noise values are ours, not the paper's.
format: 2
title: Visual-haptic size under four levels of visual noise
labels:
  seen: visual
  felt: haptic
  seen_clear: visual, clear
  seen_light: visual, light noise
  seen_medium: visual, medium noise
  seen_heavy: visual, heavy noise
  both_clear_taller: both, clear, seen taller
  both_clear_shorter: both, clear, seen shorter
  both_light_taller: both, light noise, seen taller
  both_light_shorter: both, light noise, seen shorter
  both_medium_taller: both, medium noise, seen taller
  both_medium_shorter: both, medium noise, seen shorter
  both_heavy_taller: both, heavy noise, seen taller
  both_heavy_shorter: both, heavy noise, seen shorter
  better_cue: better single-cue threshold
  optimum: optimal threshold
  gain_over_better_cue: gain over the better cue
  loss_to_optimum: loss relative to the optimum
seed: 2002
cohort: {n: 8}

participant:
  observer: full_fusion  # or independent, best_cue, cue_switching, coupling_prior, causal_inference
  lapse: {dist: beta, a: 1, b: 99}
  cues:
    seen: {noise: 1.5}
    felt: {noise: 3}

protocol:
  kind: discrimination
  task: 2ifc
  cues:
    seen: {modality: visual, unit: mm}
    felt: {modality: haptic, unit: mm}
  standard: 55
  levels: [41, 46, 50, 52, 54, 56, 58, 60, 64, 69]
  repetitions: 20
  conditions:
    felt: {cues: felt}
    seen_clear: {cues: seen, noise: {seen: 0}}
    seen_light: {cues: seen, noise: {seen: 2}}
    seen_medium: {cues: seen, noise: {seen: 3.6}}
    seen_heavy: {cues: seen, noise: {seen: 5.8}}
    both_clear_taller: {noise: {seen: 0}, conflict: 6}
    both_clear_shorter: {noise: {seen: 0}, conflict: -6}
    both_light_taller: {noise: {seen: 2}, conflict: 6}
    both_light_shorter: {noise: {seen: 2}, conflict: -6}
    both_medium_taller: {noise: {seen: 3.6}, conflict: 6}
    both_medium_shorter: {noise: {seen: 3.6}, conflict: -6}
    both_heavy_taller: {noise: {seen: 5.8}, conflict: 6}
    both_heavy_shorter: {noise: {seen: 5.8}, conflict: -6}

analysis:
  - {name: threshold, test: anova, measure: threshold, log: true, within: condition}
  - {name: weight, test: anova, measure: weight, within: condition}
  # In light noise the two senses are nearest in reliability, so fusion has most to gain.
  - derive: better_cue
    formula: min(threshold(condition=seen_light), threshold(condition=felt))
  - derive: optimum
    formula: (threshold(condition=seen_light) ** -2 + threshold(condition=felt) ** -2) ** -0.5
  - derive: gain_over_better_cue
    formula: log(better_cue / threshold(condition=[both_light_taller, both_light_shorter]))
  - derive: loss_to_optimum
    formula: log(threshold(condition=[both_light_taller, both_light_shorter]) / optimum)
  # One-sided, since the lower of two noisy thresholds is biased low (Scarfe 2022).
  - {name: benefit, test: t, measure: gain_over_better_cue, alternative: greater}
  # The bound, about 16%, is ours. Using only the better cue would lose 0.26.
  - {name: optimal, test: equivalence, measure: loss_to_optimum, bound: 0.15}

null_hypothesis: {participant.observer: best_cue}
null_leaves:
  threshold: noise in the display raises thresholds under any observer
  weight: the better cue changes from sight to touch as the display gets noisier

# Closed forms of optimal fusion, with V = 1.5² + (display noise)² and H = 3²:
# the visual weight is H / (V + H), and the threshold is √(2 V H / (V + H)).
expect:
  - {claim: Two senses beat each person's better one, source: Ernst & Banks (2002), headline: true,
     test: benefit, significant: true}
  - {claim: The combined threshold is the one that each person's single senses predict, source: optimal fusion,
     headline: true, published: 0, tolerance: 0.04, measure: loss_to_optimum}
  - {claim: With 24 people the combined threshold is shown to be within 16% of the optimum, ours: true,
     role: targeted, set: {cohort.n: 24}, test: optimal, significant: true}  # 8 show it in half the studies
  - {claim: People who use only their better sense show no benefit, ours: true,
     set: {participant.observer: best_cue}, test: benefit, significant: false}
  - {claim: People who switch between the senses show no benefit, source: Scarfe (2022),
     set: {participant.observer: cue_switching}, test: benefit, significant: false}
  - {claim: Visual weight in clear view, source: optimal fusion, headline: true,
     published: 0.800, tolerance: 0.02, measure: weight,
     where: {condition: [both_clear_taller, both_clear_shorter]}}
  - {claim: Combined threshold in clear view, source: optimal fusion, headline: true,
     published: 1.897, tolerance: 0.08, measure: threshold,
     where: {condition: [both_clear_taller, both_clear_shorter]}}
  - {claim: Visual weight in light view, source: optimal fusion, headline: true,
     published: 0.590, tolerance: 0.02, measure: weight,
     where: {condition: [both_light_taller, both_light_shorter]}}
  - {claim: Combined threshold in light view, source: optimal fusion, headline: true,
     published: 2.716, tolerance: 0.11, measure: threshold,
     where: {condition: [both_light_taller, both_light_shorter]}}
  - {claim: Visual weight in medium view, source: optimal fusion, headline: true,
     published: 0.372, tolerance: 0.02, measure: weight,
     where: {condition: [both_medium_taller, both_medium_shorter]}}
  - {claim: Combined threshold in medium view, source: optimal fusion, headline: true,
     published: 3.363, tolerance: 0.13, measure: threshold,
     where: {condition: [both_medium_taller, both_medium_shorter]}}
  - {claim: Visual weight in heavy view, source: optimal fusion, headline: true,
     published: 0.200, tolerance: 0.02, measure: weight,
     where: {condition: [both_heavy_taller, both_heavy_shorter]}}
  - {claim: Combined threshold in heavy view, source: optimal fusion, headline: true,
     published: 3.794, tolerance: 0.15, measure: threshold,
     where: {condition: [both_heavy_taller, both_heavy_shorter]}}
