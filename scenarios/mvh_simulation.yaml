# The simulation in section 7 of Yildirim & Jacobs (2013), as it stands: the model sees 24 labelled
# objects without noise, infers four prototypes, and sorts all 40 by the 32 angles of two grasps.
format: 2
title: The MVH model's own simulation (Yildirim & Jacobs 2013, section 7)
seed: 2013
cohort: {n: 8}  # runs of the sampler

participant:
  shapes: {learner: batch}  # it only collects objects in training, where its answers are guesses

protocol:
  kind: categories
  outlier_alpha: 0
  groups: {V-H: }
  stimuli: {seed: 0}
  train: {modality: visual, blocks: 1, feedback: label}
  test: {modality: haptic}
  grasp_space: true

analysis:  # against its own guesses, which are at chance for any number of categories
  - {name: above_guessing, test: sign, measure: final_accuracy, first: {phase: test}, second: {phase: training}}

null_hypothesis: {protocol.train.feedback: none}

# Our Fribbles are piloted to feel unlike, so what rests on their grasps is `targeted`.
expect:
  - {claim: All 40 objects are sorted by touch, source: "7: perfect performance", role: targeted, headline: true,
     measure: accuracy, where: {phase: test}, published: 1, tolerance: 0.03}
  - {claim: So are the 16 novel ones, source: "7", role: targeted, headline: true,
     measure: accuracy, where: {phase: test, familiar: 0}, published: 1, tolerance: 0.03}
  - {claim: Prototypes have appendages as well as a body, source: "7, Fig. 7", role: targeted, headline: true,
     measure: parts, summary: min, above: 1}
  - {claim: Prototypes overlap the objects' silhouettes by 0.88, source: "7, Fig. 7", ours: true,
     measure: silhouette_iou, above: 0.88}
  - {claim: Clusters of the joint angles are the categories, source: "3", role: targeted,
     measure: kmeans_agreement, published: 1, tolerance: 0.03}
  - {claim: Share of their variance in two components, source: "7, Fig. 8", measure: pca_variance, published: 0.77}

origins:
  - origin: paper
    source: Yildirim and Jacobs (2013)
    values:
      participant.shapes.learner: batch
      protocol.train: {blocks: 1, feedback: label}
