# The whole experiment of Yildirim & Jacobs (2013): three groups of eight from one population.
extends: v_h.yaml
title: Transfer of category knowledge between sight and touch (Yildirim & Jacobs 2013)

protocol:
  groups:
    V-H:
    Vs-H: {train: {exposure_s: 3}}
    H-V: {train: {modality: haptic}, test: {modality: visual}}

expect:
  # Training. The paper's ANOVA pooled its error terms, and its "MSE" are the effects' mean squares.
  - {claim: F of group, source: "4.4", role: calibrated,
     test: "pooled_as_published:group", published: 44}
  - {claim: Mean square of group, source: "4.4", role: calibrated,
     test: "pooled_as_published:group", value: mean_square, published: 0.46}
  - {claim: p of group is under .001, source: "4.4", role: calibrated, headline: true,
     test: "pooled_as_published:group", value: p, below: 0.001}
  - {claim: df of group, source: "4.4", test: "pooled_as_published:group", value: df1,
     published: 2, tolerance: 0.1}
  - {claim: F of block, source: "4.4", role: calibrated,
     test: "pooled_as_published:block", published: 70}
  - {claim: Mean square of block, source: "4.4", role: calibrated,
     test: "pooled_as_published:block", value: mean_square, published: 0.74}
  - {claim: p of block is under .001, source: "4.4", role: calibrated, headline: true,
     test: "pooled_as_published:block", value: p, below: 0.001}
  - {claim: df of block, source: "4.4", test: "pooled_as_published:block", value: df1,
     published: 6, tolerance: 0.1}
  - {claim: F of the interaction, source: "4.4", role: calibrated,
     test: "pooled_as_published:group:block", published: 4}
  - {claim: Mean square of the interaction, source: "4.4", role: calibrated,
     test: "pooled_as_published:group:block", value: mean_square, published: 0.04}
  - {claim: p of the interaction is under .001, source: "4.4", role: calibrated,
     test: "pooled_as_published:group:block", value: p, below: 0.001}
  - {claim: df of the interaction, source: "4.4", test: "pooled_as_published:group:block", value: df1,
     published: 12, tolerance: 0.1}
  - {claim: V-H learns faster than Vs-H, source: "4.4, Fig. 2", role: targeted, headline: true,
     measure: accuracy, where: {group: V-H, phase: training},
     above: {measure: accuracy, where: {group: Vs-H, phase: training}}}
  - {claim: V-H learns faster than H-V, source: "4.4, Fig. 2", role: targeted, headline: true,
     measure: accuracy, where: {group: V-H, phase: training},
     above: {measure: accuracy, where: {group: H-V, phase: training}}}
  - {claim: The groups differ in a split-plot ANOVA too, source: not in the paper, role: targeted, ours: true,
     test: "learning:group", significant: true}

  # From sight to touch.
  - {claim: V-H ends above 0.75, source: "4.4: all groups succeeded", role: targeted, ours: true,
     measure: final_accuracy, where: {group: V-H, phase: training}, above: 0.75}
  - {claim: "V-H transfers completely: no significant change at test", source: "4.4, Fig. 3", role: calibrated,
     headline: true, test: "transfer:V-H", significant: false}
  - {claim: V-H tests within 0.1 of its final block, source: Fig. 3, role: calibrated, ours: true,
     test: "transfer:V-H", value: effect, above: -0.1, below: 0.1}
  - {claim: V-H shows no significant effect of familiarity, source: "4.4", headline: true,
     test: "familiarity:V-H", significant: false}
  - {claim: p of the t test of transfer in V-H, source: "4.4", role: calibrated, test: "transfer:V-H", value: p,
     published: 0.93}
  - {claim: p of the rank-sum test in V-H, source: footnote 3, role: targeted, test: "transfer_rank_sum:V-H",
     value: p, published: 0.95}
  - {claim: p of familiarity in V-H, source: "4.4", test: "familiarity:V-H", value: p, published: 0.70}
  - {claim: V-H's prototypes have more than four parts, source: "7, Fig. 7", role: targeted, ours: true,
     measure: parts, where: {group: V-H}, above: 4}

  # From touch to sight.
  - {claim: H-V ends above 0.75, source: "4.4: all groups succeeded", role: targeted, ours: true,
     measure: final_accuracy, where: {group: H-V, phase: training}, above: 0.75}
  - {claim: "H-V transfers completely: no significant change at test", source: "4.4, Fig. 3", role: calibrated,
     headline: true, test: "transfer:H-V", significant: false}
  - {claim: H-V tests within 0.1 of its final block, source: Fig. 3, role: calibrated, ours: true,
     test: "transfer:H-V", value: effect, above: -0.1, below: 0.1}
  - {claim: H-V shows no significant effect of familiarity, source: "4.4", headline: true,
     test: "familiarity:H-V", significant: false}
  - {claim: p of the t test of transfer in H-V, source: "4.4", role: calibrated, test: "transfer:H-V", value: p,
     published: 0.90}
  - {claim: p of the rank-sum test in H-V, source: footnote 3, role: targeted, test: "transfer_rank_sum:H-V",
     value: p, published: 0.95}
  - {claim: p of familiarity in H-V, source: "4.4", test: "familiarity:H-V", value: p, published: 0.22}

  # From short looks to touch, where the paper's result was inconclusive.
  - {claim: Vs-H ends above 0.75, source: "4.4: all groups succeeded", role: targeted, ours: true,
     measure: final_accuracy, where: {group: Vs-H, phase: training}, above: 0.75}
  - {claim: "Vs-H transfers at least in part: it tests above chance", source: "4.4", role: targeted, headline: true,
     measure: final_accuracy, where: {group: Vs-H, phase: test}, above: 0.25}
  - {claim: Vs-H shows no significant change at test, source: "4.4: inconclusive", test: "transfer:Vs-H",
     significant: false}
  - {claim: Vs-H shows no significant effect of familiarity, source: "4.4", headline: true,
     test: "familiarity:Vs-H", significant: false}
  - {claim: p of the t test of transfer in Vs-H, source: "4.4", test: "transfer:Vs-H", value: p,
     published: 0.08}
  - {claim: p of the rank-sum test in Vs-H, source: footnote 3, test: "transfer_rank_sum:Vs-H",
     value: p, published: 0.054}
  - {claim: p of familiarity in Vs-H, source: "4.4", test: "familiarity:Vs-H", value: p, published: 0.81}

  # Nothing was tuned for these.
  - {claim: Participants excluded, source: "4.3: 3 of 27", excluded: true, published: 3}
  - {claim: Grubbs's test excludes someone, source: "4.3", excluded: true, above: 0}
  # What the model says of an experiment that nobody has run: two blocks of training, below the ceiling.
  - {claim: After two blocks V-H still shows no significant change at test, source: not in the paper, ours: true,
     set: {protocol.train.blocks: 2}, test: "transfer:V-H", significant: false}
  - {claim: After two blocks Vs-H loses accuracy at test, source: not in the paper, ours: true,
     set: {protocol.train.blocks: 2}, test: "transfer:Vs-H", value: effect, below: 0}
  - {claim: After two blocks H-V gains accuracy at test, source: not in the paper, ours: true,
     set: {protocol.train.blocks: 2}, test: "transfer:H-V", value: effect, above: 0}

origins:
  - origin: paper
    source: Yildirim and Jacobs (2013)
    values:
      protocol.groups.Vs-H.train.exposure_s: 3
      protocol.groups.H-V: {train: {modality: haptic}, test: {modality: visual}}
