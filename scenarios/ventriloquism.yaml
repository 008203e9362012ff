# After Körding et al. (2007): a sound and a light come from five places, alone and together. Where was
# each, and did they have one cause? The population is assumed, near the medians of published fits.
format: 2
title: Ventriloquism under three reliabilities of sight
labels:
  reliability: visual reliability
  same: proportion of unity judgements
seed: 2007
cohort: {n: 12}

participant:
  observer: causal_inference  # or fixed_criterion, full_fusion, independent, best_cue, cue_switching
  lapse: {dist: beta, a: 1, b: 99}
  causal: {common: {dist: beta, a: 8, b: 8}, strategy: averaging, criterion: 10}
  position: {sd: {dist: lognormal, median: 12, log_sd: 0.2}}
  answering: {motor_noise: 0.25}
  cues:
    auditory: {noise: {dist: lognormal, median: 5, log_sd: 0.2}}
    visual: {noise: {dist: lognormal, median: 1, log_sd: 0.2}, noise_at: {high: 1, medium: 3, low: 6}}

protocol:
  kind: questions
  cues:
    auditory: {modality: auditory, unit: deg, values: [-10, -5, 0, 5, 10]}
    visual: {modality: visual, unit: deg, values: [-10, -5, 0, 5, 10], quality: reliability}
  factors: {reliability: [high, medium, low]}
  trial_types:
    sound: {cues: auditory, ask: localise, times: 3}
    light: {cues: visual, ask: localise}
    both: {ask: [localise auditory, localise visual, unity]}
  scale: {low: -45, high: 45}
  repetitions: 2
  phases: [{name: test, blocks: 3}]
  trial_s: 5

analysis:
  - {name: ventriloquism, test: t, measure: bias, where: {cue: auditory}}
  - {name: bias, test: anova, measure: bias, where: {cue: auditory}, within: [reliability, disparity]}
  - {name: same, test: anova, measure: same, within: disparity}

null_hypothesis: {participant.observer: independent}
null_leaves: {same: cues that are further apart are called the same less often by any observer}

expect:
  - {claim: The light pulls the sound, source: Körding et al. (2007), headline: true,
     test: ventriloquism, significant: true, value: effect, above: 0}
  - {claim: Its pull falls with disparity, source: Körding et al. (2007), headline: true,
     measure: bias, where: {cue: auditory, disparity: 20},
     below: {measure: bias, where: {cue: auditory, disparity: 5}}}
  - {claim: One cause is reported less often as disparity grows, source: Körding et al. (2007),
     headline: true, measure: same, where: {disparity: 20}, below: {measure: same, where: {disparity: 0}}}
  - {claim: Forced fusion gives a blurred light the weight of its reliability even at 20°, headline: true,
     source: "(1/6²) / (1/6² + 1/5² + 1/12²)", published: 0.372, tolerance: 0.02,
     measure: bias, where: {cue: auditory, reliability: low, disparity: 20},
     set: {participant.observer: full_fusion, participant.lapse: 0, participant.position.sd: 12,
           participant.cues.auditory.noise: 5, participant.cues.visual.noise: 1}}
