# Group V-H of Yildirim & Jacobs (2013), Cognition 126:135-148. Eight people learn four categories
# of objects by sight, from right-or-wrong feedback, and are then tested by touch.
format: 2
title: Categories learnt by sight and tested by touch (Yildirim & Jacobs 2013, V-H)
seed: 2013
cohort: {n: 8, replace: true}  # an outlier by Grubbs's test is replaced

participant:
  lapse: {dist: beta, a: 2, b: 48}
  vision: {acuity: {dist: lognormal, median: 1, log_sd: 0.1}}
  touch: {acuity: {dist: lognormal, median: 1, log_sd: 0.1}}
  shapes:
    encoding: {dist: lognormal, median: 1, log_sd: 0.1}
    pixels_per_s: 730
    grasps_per_s: 1.53
    steps_per_s: 1
    decision_noise: 4.4

protocol:
  kind: categories
  groups: {V-H: }
  stimuli: {seed: 0}  # or your own meshes: {folder: objects, units: mm}
  train: {modality: visual, exposure_s: 8, blocks: 7, feedback: correctness}
  test: {modality: haptic, exposure_s: 8}

null_hypothesis: {protocol.train.feedback: none}
null_leaves: {transfer_equivalence: "without feedback both senses stay at chance, and so are truly equivalent"}

calibrate:  # to all three groups of yildirim_jacobs_2013, over 40 sets of Fribbles
  participant.shapes.pixels_per_s: {low: 330, high: 1100}
  participant.shapes.grasps_per_s: {low: 0.9, high: 2}
  participant.shapes.steps_per_s: {low: 0.9, high: 2.4}
  participant.shapes.decision_noise: {low: 2.5, high: 9}
uncertainty:  # that fit's 95% intervals: one study of 24 people pins the values only so far
  estimates:
    participant.shapes.pixels_per_s: {value: 730, low: 340, high: 1050, within: [330, 1100]}
    participant.shapes.grasps_per_s: {value: 1.53, low: 1.06, high: 1.97, within: [0.9, 2], r: [0.02]}
    participant.shapes.steps_per_s: {value: 1, low: 0.92, high: 2.19, within: [0.9, 2.4], r: [-0.4, -0.27]}
    participant.shapes.decision_noise: {value: 4.4, low: 2.6, high: 8.2, within: [2.5, 9], r: [-0.01, 0.42, -0.05]}

expect:  # yildirim_jacobs_2013.yaml has every published number
  - {claim: V-H learns the categories, source: "4.4, Fig. 2", role: calibrated, headline: true,
     test: "learning:block", significant: true}
  - {claim: V-H ends above 0.75, source: "4.4: all groups succeeded", role: targeted, ours: true,
     measure: final_accuracy, where: {group: V-H, phase: training}, above: 0.75}
  - {claim: "V-H transfers completely: no significant change at test", source: "4.4, Fig. 3", role: calibrated,
     headline: true, test: "transfer:V-H", significant: false}
  - {claim: V-H tests within 0.1 of its final block, source: Fig. 3, role: calibrated, ours: true,
     test: "transfer:V-H", value: effect, above: -0.1, below: 0.1}
  - {claim: V-H shows no significant effect of familiarity, source: "4.4", headline: true,
     test: "familiarity:V-H", significant: false}
  - {claim: V-H's prototypes have more than four parts, source: "7, Fig. 7", role: targeted, ours: true,
     measure: parts, where: {group: V-H}, above: 4}

origins:  # the values as they were calibrated or published; one that differs above is reported as changed
  - origin: calibrated
    source: Yildirim and Jacobs (2013)
    values:
      participant.shapes.pixels_per_s: 730
      participant.shapes.grasps_per_s: 1.53
      participant.shapes.steps_per_s: 1
      participant.shapes.decision_noise: 4.4
  - origin: paper
    source: Yildirim and Jacobs (2013)
    values:
      participant.shapes.encoding.median: 1  # Eq. 5
