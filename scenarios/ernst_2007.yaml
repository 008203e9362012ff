# Ernst (2007), Journal of Vision 7(5):7. Twelve observers see a square's luminance and feel its
# stiffness. After an hour in which the two go together, do they begin to fuse them?
format: 2
title: Learning to integrate luminance and stiffness (Ernst 2007)
seed: 2007
cohort: {n: 12}

participant:
  lapse: {dist: beta, a: 2, b: 98}
  vision: {acuity: {dist: lognormal, median: 1, log_sd: 0.2}}
  touch: {acuity: {dist: lognormal, median: 1, log_sd: 0.2}}
  cues:  # in natural-log units; a JND is about twice the noise
    luminance: {noise: 0.15}
    stiffness: {noise: 0.15}
  coupling:
    correlation: {dist: uniform, low: -0.9, high: 0.9}  # some people arrive with a tilted prior
    learning_rate: {dist: lognormal, median: 0.002, log_sd: 0.3}

protocol:
  kind: ernst
  repetitions: 25
  train: {trials: 500}

null_hypothesis: {participant.coupling.learning_rate: 0}

calibrate:  # by `vpsim fit --scenario ernst_2007`
  participant.coupling.learning_rate.median: {low: 0.0003, high: 0.02}
uncertainty:  # that fit's 95% interval: one study of nine people pins the rate only so far
  estimates:
    participant.coupling.learning_rate.median: {value: 0.002, low: 0.00052, high: 0.0034, within: [0.0003, 0.02]}

expect:
  # Learning. The size of the interaction is not printed: F = 14.58 over trial noise implies 0.14 JND.
  - {claim: Training makes the diagonals differ, source: "Results, Fig. 8", role: calibrated, headline: true,
     test: "coupling:phase:direction", significant: true}
  - {claim: Interaction in JNDs, source: "implied by F(1, 8) = 14.58", role: calibrated,
     measure: interaction, published: 0.14}
  - {claim: F of the interaction, source: Results, role: calibrated,
     test: "coupling:phase:direction", published: 14.58}
  - {claim: Observers who change as predicted (of all 12), source: Results, headline: true,
     test: predicted_direction_all, published: 11}
  - {claim: Observers who change as predicted (of those kept), source: "Results, Fig. 8: 8 of 9",
     test: predicted_direction, published: 8}
  - {claim: Incongruent thresholds rise, source: Discussion, headline: true,
     measure: threshold, where: {phase: posttest, direction: incongruent},
     above: {measure: threshold, where: {phase: pretest, direction: incongruent}}}
  - {claim: Congruent thresholds end within 0.03 of 1/√2, source: "Discussion: very close to optimal", ours: true,
     measure: threshold, where: {phase: posttest, direction: congruent}, published: 0.707, tolerance: 0.03}
  - {claim: Without training under half of the effect is left, source: "our control, not in the paper",
     role: targeted, ours: true, set: {protocol.train.trials: 0}, measure: interaction, below: 0.07}

  # Main effects.
  - {claim: No main effect of phase, source: Results, test: "coupling:phase", significant: false}
  - {claim: F of phase, source: Results, test: "coupling:phase", published: 0.705}
  - {claim: p of phase, source: Results, test: "coupling:phase", value: p, published: 0.426}
  - {claim: No main effect of direction, source: Results, test: "coupling:direction", significant: false}
  - {claim: F of direction, source: Results, test: "coupling:direction", published: 4.128}
  - {claim: p of direction, source: Results, test: "coupling:direction", value: p, published: 0.077}

  # Before training.
  - {claim: Pretest thresholds are above 1/√2 and under 1 JND, source: Discussion,
     measure: threshold, where: {phase: pretest}, above: 0.707, below: 1}
  - {claim: Everyone's pretest threshold is under 1 JND, source: Discussion, role: targeted,
     measure: threshold, where: {phase: pretest}, among: all, summary: max, below: 1}
  - {claim: The diagonals start equal, source: "Results, Fig. 8", headline: true,
     measure: asymmetry, published: 0}
  - {claim: Observers excluded, source: "Results: 3 of 12", role: targeted, excluded: true, published: 3}
  # All three began with the higher threshold on the congruent diagonal, as about 3 in 60 of ours do.
  - {claim: Interaction of the excluded observers, source: "Results: mean of 0.165, 0.169 and 0.177",
     measure: interaction, published: 0.170,
     set: {cohort.n: 60, protocol.asymmetry_alpha: 0,
           analysis: [{exclude: outside, measure: asymmetry_p, high: 0.05},
                      {exclude: outside, measure: asymmetry, high: 0}]}}

  # Day 1 against day 4.
  - {claim: Visual thresholds do not change, source: Results, headline: true,
     test: "visual:phase", significant: false}
  - {claim: F of the visual change, source: Results, test: "visual:phase", published: 0.34}
  - {claim: p of the visual change, source: Results, test: "visual:phase", value: p, published: 0.56}
  - {claim: Haptic thresholds do not change, source: Results, headline: true,
     test: "haptic:phase", significant: false}
  - {claim: F of the haptic change, source: Results, test: "haptic:phase", published: 3.13}
  - {claim: p of the haptic change, source: Results, test: "haptic:phase", value: p, published: 0.12}

origins:  # the values as they were calibrated; one that differs above is reported as changed
  - origin: calibrated
    source: Ernst (2007)
    values:
      participant.coupling.learning_rate.median: 0.002
