# Press as soon as a sound, a light or both come. Are reactions to both faster than any race between the
# two senses allows (Miller 1982)? The medians are calibrated to the quantiles of Miller's Figure 1, as
# digitised by Kalvin Roberts (github.com/kalvinish/RelayModelCode). How much people differ, and the
# rates of lapses and of stray presses, are assumed.
format: 2
title: Reactions to redundant signals
seed: 1982
cohort: {n: 16}

participant:
  lapse: {dist: beta, a: 1, b: 199}
  cues:  # in units of the signal, over one second
    auditory: {noise: {dist: lognormal, median: 0.3903, log_sd: 0.15}}
    visual: {noise: {dist: lognormal, median: 0.2733, log_sd: 0.15}}
  timing:
    model: coactivation  # or race
    bound: {dist: lognormal, median: 0.5935, log_sd: 0.15}
    non_decision_s: {dist: lognormal, median: 0.1856, log_sd: 0.12}
    non_decision_range_s: 0.1026
    delay_s: {visual: {dist: normal, mean: 0.06174, sd: 0.015}}
    stray: {dist: beta, a: 1, b: 99}

protocol:
  kind: questions
  deadline_s: 2
  trial_s: 2
  cues:
    auditory: {modality: auditory, values: 1}
    visual: {modality: visual, values: 1}
  trial_types:
    auditory: {ask: react, cues: auditory}
    visual: {ask: react, cues: visual}
    both: {ask: react, asynchrony_s: 0}  # positive where the light is first
    catch: {ask: react, values: {auditory: 0, visual: 0}}
  repetitions: 25
  phases: [{name: test, blocks: 4}]

analysis:
  - {trim: rt_s, below: 0.1, where: {modality: [auditory, visual, both]}}
  - {name: race_model, test: race_model}
  - {name: redundancy_gain, test: t, measure: redundancy_gain_s, alternative: greater}

null_hypothesis: {participant.timing.model: race}
null_leaves: {redundancy_gain: the winner of a race is faster than either runner}

calibrate:  # by `vpsim fit --scenario redundant_signals`
  participant.cues.auditory.noise.median: {low: 0.28, high: 0.5}
  participant.cues.visual.noise.median: {low: 0.2, high: 0.4}
  participant.timing.bound.median: {low: 0.45, high: 0.8}
  participant.timing.non_decision_s.median: {low: 0.14, high: 0.24}
  participant.timing.non_decision_range_s: {low: 0.05, high: 0.2}
  participant.timing.delay_s.visual.mean: {low: 0.02, high: 0.09}
uncertainty:  # that fit's 95% intervals, as if the published quantiles were those of 16 people
  estimates:
    participant.cues.auditory.noise.median: {value: 0.3903, low: 0.3416, high: 0.4412, within: [0.28, 0.5]}
    participant.cues.visual.noise.median: {value: 0.2733, low: 0.2332, high: 0.3091, within: [0.2, 0.4], r: [0.385]}
    participant.timing.bound.median: {value: 0.5935, low: 0.5133, high: 0.66, within: [0.45, 0.8],
      r: [-0.471, -0.479]}
    participant.timing.non_decision_s.median: {value: 0.1856, low: 0.1728, high: 0.2023, within: [0.14, 0.24],
      r: [0.061, 0.139, -0.209]}
    participant.timing.non_decision_range_s: {value: 0.1026, low: 0.09037, high: 0.1169, within: [0.05, 0.2],
      r: [-0.255, -0.205, -0.045, 0.296]}
    participant.timing.delay_s.visual.mean: {value: 0.06174, low: 0.05091, high: 0.07348, within: [0.02, 0.09],
      r: [-0.005, -0.309, 0.076, -0.216, -0.07]}

expect:
  - {claim: Reactions to both signals violate the bound, source: Miller (1982), role: calibrated, headline: true,
     test: race_model, significant: true}
  - {claim: A race does not, source: Miller's inequality, headline: true,
     set: {participant.timing.model: race}, test: race_model, significant: false}
  - {claim: A race still gains from a second signal, source: the minimum of two times, headline: true,
     set: {participant.timing.model: race}, test: redundancy_gain, significant: true}
  - {claim: Someone slow to the light gains more when it comes 100 ms early, source: "Miller (1986): BD, 54 for 14 ms",
     set: {participant.timing.delay_s.visual.mean: 0.18, protocol.factors: {asynchrony_s: [0, 0.1]},
           protocol.trial_types.auditory.by: [], protocol.trial_types.visual.by: []},
     measure: redundancy_gain_s, where: {asynchrony_s: 0.1},
     above: {measure: redundancy_gain_s, where: {asynchrony_s: 0}}}
  - {claim: "Sound, 5% quantile", source: "Miller (1982), Fig. 1", role: calibrated, published: 0.236,
     measure: rt_quantile_s, where: {modality: auditory, quantile: 0.05}}
  - {claim: "Sound, 25% quantile", source: "Miller (1982), Fig. 1", role: calibrated, published: 0.298,
     measure: rt_quantile_s, where: {modality: auditory, quantile: 0.25}}
  - {claim: "Sound, 45% quantile", source: "Miller (1982), Fig. 1", role: calibrated, published: 0.354,
     measure: rt_quantile_s, where: {modality: auditory, quantile: 0.45}}
  - {claim: "Sound, 75% quantile", source: "Miller (1982), Fig. 1", role: calibrated, published: 0.480,
     measure: rt_quantile_s, where: {modality: auditory, quantile: 0.75}}
  - {claim: "Light, 5% quantile", source: "Miller (1982), Fig. 1", role: calibrated, published: 0.286,
     measure: rt_quantile_s, where: {modality: visual, quantile: 0.05}}
  - {claim: "Light, 25% quantile", source: "Miller (1982), Fig. 1", role: calibrated, published: 0.332,
     measure: rt_quantile_s, where: {modality: visual, quantile: 0.25}}
  - {claim: "Light, 45% quantile", source: "Miller (1982), Fig. 1", role: calibrated, published: 0.376,
     measure: rt_quantile_s, where: {modality: visual, quantile: 0.45}}
  - {claim: "Light, 75% quantile", source: "Miller (1982), Fig. 1", role: calibrated, published: 0.458,
     measure: rt_quantile_s, where: {modality: visual, quantile: 0.75}}
  - {claim: "Both, 5% quantile", source: "Miller (1982), Fig. 1", role: calibrated, published: 0.220,
     measure: rt_quantile_s, where: {modality: both, quantile: 0.05}}
  - {claim: "Both, 25% quantile", source: "Miller (1982), Fig. 1", role: calibrated, published: 0.264,
     measure: rt_quantile_s, where: {modality: both, quantile: 0.25}}
  - {claim: "Both, 45% quantile", source: "Miller (1982), Fig. 1", role: calibrated, published: 0.298,
     measure: rt_quantile_s, where: {modality: both, quantile: 0.45}}
  - {claim: "Both, 75% quantile", source: "Miller (1982), Fig. 1", role: calibrated, published: 0.356,
     measure: rt_quantile_s, where: {modality: both, quantile: 0.75}}
  - {claim: "Both, 95% quantile", source: "Miller (1982), Fig. 1", published: 0.535,
     measure: rt_quantile_s, where: {modality: both, quantile: 0.95}}

origins:  # the values as they were calibrated; one that differs above is reported as changed
  - origin: calibrated
    source: Miller (1982)
    values:
      participant.cues.auditory.noise.median: 0.3903
      participant.cues.visual.noise.median: 0.2733
      participant.timing.bound.median: 0.5935
      participant.timing.non_decision_s.median: 0.1856
      participant.timing.non_decision_range_s: 0.1026
      participant.timing.delay_s.visual.mean: 0.06174
