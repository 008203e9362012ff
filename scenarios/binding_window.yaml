# Were a flash and a beep simultaneous? Here children accept wider lags than adults do. Both
# populations are assumed, so the difference between them is put in, not predicted.
format: 2
title: The audiovisual binding window of children and adults
labels:
  soa_ms: audiovisual lag
  window: binding window
seed: 2012
cohort: {n: {children: 12, adults: 12}}

participant:
  observer: fixed_criterion  # or causal_inference
  lapse: {dist: beta, a: 1, b: 99}
  causal: {criterion: {dist: lognormal, median: 170, log_sd: 0.25}}
  cues:
    soa_ms:  # a flash must come a little first to seem simultaneous
      noise: {dist: lognormal, median: 70, log_sd: 0.25}
      offset: {dist: normal, mean: -30, sd: 25}
  groups:
    children:
      causal: {criterion: {median: 220}}
      cues: {soa_ms: {noise: {median: 100}}}

protocol:
  kind: questions
  groups: {children: {}, adults: {}}
  cues:
    soa_ms:  # positive where the light is first
      modality: both
      unit: ms
      values: [-500, -400, -300, -200, -100, 0, 100, 200, 300, 400, 500]
  trial_types:
    pair: {ask: simultaneity}
  repetitions: 10
  phases: [{name: test, blocks: 2}]

analysis:
  - {name: window, test: anova, measure: window, log: true, between: group}
  - {name: pss, test: anova, measure: pss, between: group}

null_hypothesis: {participant.groups: {}}

expect:
  - {claim: Children's windows are wider, source: assumed in the populations, role: targeted,
     measure: window, where: {group: children}, above: {measure: window, where: {group: adults}}}
  - {claim: The point of simultaneity is the lag that cancels the senses' offset, headline: true,
     source: symmetry of the criterion, measure: pss, published: 30, tolerance: 4}
