# One cohort sits both experiments on one calendar: four days of Ernst (2007), then group V-H of
# Yildirim & Jacobs (2013). A person's acuities and lapse rate act in both.
extends: v_h.yaml  # its people, with the acuities, cues and coupling prior of ernst_2007.yaml
title: The same people in both experiments
labels:
  ernst: cue learning
  categories: category learning
seed: 2020
cohort: {n: 12, replace: false}

participant:
  vision: {acuity: {log_sd: 0.2}}
  touch: {acuity: {log_sd: 0.2}}
  cues:
    luminance: {noise: 0.15}
    stiffness: {noise: 0.15}
  coupling:
    correlation: {dist: uniform, low: -0.9, high: 0.9}
    learning_rate: {dist: lognormal, median: 0.002, log_sd: 0.3}

protocol:
  kind: battery
  tasks:
    ernst: {kind: ernst}
    categories: {kind: categories}

null_hypothesis: {participant.coupling.learning_rate: 0, protocol.tasks.categories.train.feedback: none}
null_leaves: {transfer_equivalence: "without feedback both senses stay at chance, and so are truly equivalent"}
calibrate:  # in ernst_2007.yaml
  participant.coupling.learning_rate.median: {low: 0.0003, high: 0.02}
uncertainty:  # from v_h.yaml and ernst_2007.yaml
  estimates:
    participant.shapes.pixels_per_s: {value: 730, low: 340, high: 1050, within: [330, 1100]}
    participant.shapes.grasps_per_s: {value: 1.53, low: 1.06, high: 1.97, within: [0.9, 2], r: [0.02]}
    participant.shapes.steps_per_s: {value: 1, low: 0.92, high: 2.19, within: [0.9, 2.4], r: [-0.4, -0.27]}
    participant.shapes.decision_noise: {value: 4.4, low: 2.6, high: 8.2, within: [2.5, 9], r: [-0.01, 0.42, -0.05]}
    participant.coupling.learning_rate.median: {value: 0.002, low: 0.00052, high: 0.0034, within: [0.0003, 0.02]}
expect: []

origins:  # added to those of v_h.yaml
  - origin: calibrated
    source: Ernst (2007)
    values:
      participant.coupling.learning_rate.median: 0.002
