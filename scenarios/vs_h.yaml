# Group Vs-H of Yildirim & Jacobs (2013): as V-H, but each object is seen for 3 s.
extends: v_h.yaml
title: Categories learnt from short looks and tested by touch (Yildirim & Jacobs 2013, Vs-H)

protocol:
  groups: {Vs-H: }
  train: {exposure_s: 3}

expect:
  - {claim: Vs-H learns the categories, source: "4.4, Fig. 2", role: calibrated, headline: true,
     test: "learning:block", significant: true}
  - {claim: Vs-H ends above 0.75, source: "4.4: all groups succeeded", role: targeted, ours: true,
     measure: final_accuracy, where: {group: Vs-H, phase: training}, above: 0.75}
  - {claim: "Vs-H transfers at least in part: it tests above chance", source: "4.4", role: targeted, headline: true,
     measure: final_accuracy, where: {group: Vs-H, phase: test}, above: 0.25}
  - {claim: Vs-H shows no significant change at test, source: "4.4: inconclusive", test: "transfer:Vs-H",
     significant: false}
  - {claim: Vs-H shows no significant effect of familiarity, source: "4.4", headline: true,
     test: "familiarity:Vs-H", significant: false}

origins:
  - origin: paper
    source: Yildirim and Jacobs (2013)
    values:
      protocol.train.exposure_s: 3
