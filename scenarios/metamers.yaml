# After Hillis, Ernst, Banks & Landy (2002): find the odd slant, given by disparity and texture.
# An observer who fuses the cues cannot see a change in which they cancel: such stimuli are metamers.
# The noise values are ours, not the paper's.
format: 2
title: Metamers of fused cues
labels:
  single: single cue
  together: cues together
  opposed: cues opposed
seed: 2002
cohort: {n: 8}

participant:
  observer: full_fusion  # or independent, best_cue, coupling_prior, causal_inference
  cues:
    disparity: {noise: 2}
    texture: {noise: 2}

protocol:
  kind: discrimination
  task: oddity
  cues:
    disparity: {modality: visual, unit: deg}
    texture: {modality: visual, unit: deg}
  levels: [-10, -8, -6, -4, -2, 2, 4, 6, 8, 10]
  repetitions: 25
  conditions:
    single: {cues: disparity}
    together: {direction: {disparity: 1, texture: 1}}
    opposed: {direction: {disparity: 1, texture: -1}}

analysis:  # a metamer has no threshold, so the opposed cues are tested by accuracy
  - {name: accuracy, test: anova, measure: accuracy, within: condition}
  - {name: metamers, test: t, measure: accuracy, first: {condition: together}, second: {condition: opposed}}
  - {name: threshold, test: anova, measure: threshold, log: true, within: condition,
     where: {condition: [single, together]}}

null_hypothesis: {participant.observer: independent}
null_leaves:
  accuracy: two cues beat one even unfused, as there are two chances to find the odd one
  threshold: two cues beat one even unfused, as there are two chances to find the odd one

expect:
  - {claim: Opposed cues are at chance, source: one in three, headline: true,
     measure: accuracy, where: {condition: opposed}, published: 0.3333, tolerance: 0.01}
  - {claim: Opposed cues are harder than cues that agree, source: "Hillis et al. 2002", headline: true,
     test: metamers, significant: true}
  - {claim: Fusion divides the threshold by √2, source: "ln √2, optimal fusion", headline: true,
     test: "threshold:condition", value: effect, published: 0.3466, tolerance: 0.03}
  - {claim: Independent cues have no metamers, source: symmetry, headline: true,
     set: {participant.observer: independent}, test: metamers, value: effect, published: 0, tolerance: 0.01}
  - {claim: Independent cues that are opposed beat a single cue, source: "our control", ours: true,
     set: {participant.observer: independent}, measure: accuracy, where: {condition: opposed},
     above: {measure: accuracy, where: {condition: single}}}
