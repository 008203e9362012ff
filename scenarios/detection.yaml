# Was there a faint flash, and how sure are you? A sound that marks the moment is taken to remove some of
# the uncertainty about when to look. The population and that effect are assumed.
format: 2
title: Detecting a flash with and without a sound
labels:
  present: flash
  alone: without sound
seed: 1966
cohort: {n: 12}

participant:
  lapse: {dist: beta, a: 1, b: 99}
  answering: {detection_criterion: {dist: normal, mean: 0.9, sd: 0.25}}
  cues:
    present: {noise: {dist: lognormal, median: 0.6, log_sd: 0.25}}  # in units of the flash

protocol:
  kind: questions
  cues:
    present: {modality: visual, values: [0, 1]}
  factors:
    condition: {alone: {noise: {present: 0.4}}, with_sound: {}}
  trial_types:
    flash: {ask: detect}
  confidence: 4
  repetitions: 25
  phases: [{name: test, blocks: 4}]

analysis:
  - {name: d_prime, test: anova, measure: d_prime, within: condition}
  - {name: criterion, test: anova, measure: criterion, within: condition}

null_hypothesis: {protocol.factors.condition.alone.noise.present: 0}

expect:
  - {claim: The sound raises d′, source: assumed in the design, role: targeted,
     measure: d_prime, where: {condition: with_sound}, above: {measure: d_prime, where: {condition: alone}}}
  - {claim: d′ is the signal over the noise's SD, source: "1 / 0.6", headline: true,
     measure: d_prime, where: {condition: with_sound}, published: 1.667, tolerance: 0.04,
     set: {participant.cues.present.noise: 0.6, participant.lapse: 0}}
  - {claim: The criterion is measured from halfway between noise and signal, source: "0.9 − 1.667 / 2",
     headline: true, measure: criterion, where: {condition: with_sound}, published: 0.067, tolerance: 0.04,
     set: {participant.cues.present.noise: 0.6, participant.lapse: 0}}
