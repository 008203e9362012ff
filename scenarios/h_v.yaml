# Group H-V of Yildirim & Jacobs (2013): people learn by touch, never having seen an object,
# and are then tested by sight.
extends: v_h.yaml
title: Categories learnt by touch and tested by sight (Yildirim & Jacobs 2013, H-V)

protocol:
  groups: {H-V: }
  train: {modality: haptic}
  test: {modality: visual}

expect:
  - {claim: H-V learns the categories, source: "4.4, Fig. 2", role: calibrated, headline: true,
     test: "learning:block", significant: true}
  - {claim: H-V ends above 0.75, source: "4.4: all groups succeeded", role: targeted, ours: true,
     measure: final_accuracy, where: {group: H-V, phase: training}, above: 0.75}
  - {claim: "H-V transfers completely: no significant change at test", source: "4.4, Fig. 3", role: calibrated,
     headline: true, test: "transfer:H-V", significant: false}
  - {claim: H-V tests within 0.1 of its final block, source: Fig. 3, role: calibrated, ours: true,
     test: "transfer:H-V", value: effect, above: -0.1, below: 0.1}
  - {claim: H-V shows no significant effect of familiarity, source: "4.4", headline: true,
     test: "familiarity:H-V", significant: false}

origins:
  - origin: paper
    source: Yildirim and Jacobs (2013)
    values:
      protocol.train.modality: haptic
      protocol.test.modality: visual
