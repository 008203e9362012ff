# Drugowitsch, DeAngelis, Klier, Angelaki & Pouget (2014), eLife 3: e03005. Are you moving to the left or
# to the right? People answer when they like, from optic flow, from the platform's motion or from both.
# The population and its uncertainty are fitted to 30,811 trials of five of that study's people
# (github.com/DrugowitschLab/CoSMo2017, BSD-3-Clause), by
#   vpsim fit trials.csv --scenario drugowitsch_2014 --observer full_fusion --set participant.timing.build_up=2
format: 2
title: Heading from sight and balance, at the participant's own pace
labels:
  reliability: visual reliability
  optimum: optimal threshold
  loss_to_optimum: loss relative to the optimum
seed: 2014
cohort: {n: 7}

# The motion starts from rest, so evidence builds up, here alike for both senses. In the paper sight's comes
# later, so that an early answer gets little of it; the fit can put that only into sight's `noise_together`.
participant:
  observer: full_fusion  # or best_cue, cue_switching, independent
  lapse: {dist: lognormal, median: 0.008815, log_sd: 1.544}
  cues:
    vestibular:
      noise: {dist: lognormal, median: 1.975, log_sd: 0.6178}
      offset: {dist: normal, mean: 0.4085, sd: 1.795}
      noise_growth: {dist: lognormal, median: 0.04114, log_sd: 1.068}
      noise_together: {dist: lognormal, median: 1.034, log_sd: 0.1142}
    visual:
      noise: {dist: lognormal, median: 1.062, log_sd: 0.3927}
      offset: {dist: normal, mean: -0.1219, sd: 0.6802}
      noise_growth: {dist: lognormal, median: 0.06638, log_sd: 0.5548}
      noise_together: {dist: lognormal, median: 2.756, log_sd: 0.2648}
      noise_at:
        high: 1
        medium: {dist: lognormal, median: 3.538, log_sd: 0.2053}
        low: {dist: lognormal, median: 7.94, log_sd: 0.3418}
  timing:
    bound: {dist: lognormal, median: 0.3163, log_sd: 0.4868}
    bound_with:
      visual: {dist: lognormal, median: 1.875, log_sd: 0.4059}
      both: {dist: lognormal, median: 1.12, log_sd: 0.1438}
    bound_growth: {dist: normal, mean: 0.106, sd: 0.08266}
    build_up: 2
    non_decision_s: {dist: lognormal, median: 0.567, log_sd: 0.4727}
    non_decision_range_s: {dist: normal, mean: 0.1614, sd: 0.0702}
    delay_s:
      visual: {dist: normal, mean: 0.02066, sd: 0.2091}
      both: {dist: normal, mean: -0.0001918, sd: 0.02394}
    stray: {dist: lognormal, median: 0.01701, log_sd: 1.083}
  correlations:  # added to the fit: whoever was slow or cautious without sight was not more so with it
    - {between: [timing.bound, timing.bound_with.visual], r: -0.88}  # as among the five
    - {between: [timing.non_decision_s, timing.delay_s.visual], r: -0.95}  # -0.98 among the five

protocol:
  kind: questions
  deadline_s: 2
  cues:
    vestibular: {modality: vestibular, unit: deg, values: [-16, -5.6, -1.96, -0.686, 0.686, 1.96, 5.6, 16]}
    visual: {unit: deg, values: [-16, -5.6, -1.96, -0.686, 0.686, 1.96, 5.6, 16], quality: reliability}
  factors:
    reliability: [high, medium, low]  # a motion coherence of 70, 37 and 25%
  trial_types:
    vestibular: {ask: left_right, cues: vestibular}
    visual: {ask: left_right, cues: visual}
    both: {ask: left_right, disparity: 0}
  repetitions: 10
  phases: [{name: test, blocks: 6}]

analysis:
  - derive: optimum
    formula: (threshold(shown=vestibular) ** -2 + threshold(shown=visual) ** -2) ** -0.5
    per: reliability
  - derive: loss_to_optimum
    formula: log(threshold(shown="vestibular and visual") / optimum)
    per: reliability
  # At low reliability, some people's threshold by sight lies beyond the headings shown.
  - {name: suboptimal, test: t, measure: loss_to_optimum, where: {reliability: [high, medium]},
     alternative: greater}
  - {name: sooner, test: t, measure: rt_s, first: {shown: vestibular and visual}, second: {shown: visual},
     alternative: less}

# People who take the same evidence, and wait for as much of it, whichever cues are shown.
null_hypothesis: &even
  participant.timing.bound_with.visual: 1
  participant.timing.bound_with.both: 1
  participant.timing.bound_growth: 0
  participant.cues.vestibular.noise_together: 1
  participant.cues.visual.noise_together: 1
  participant.cues.vestibular.noise_growth: 0
  participant.cues.visual.noise_growth: 0
null_leaves: {sooner: two cues bring the evidence to any bound sooner}

expect:
  - {claim: By their thresholds people look suboptimal, source: Drugowitsch et al. (2014), role: calibrated,
     headline: true, measure: loss_to_optimum, where: {reliability: [high, medium]}, above: 0}
  - {claim: People answer sooner with both cues than by sight, source: Drugowitsch et al. (2014), role: calibrated,
     headline: true, measure: rt_s, where: {shown: vestibular and visual},
     below: {measure: rt_s, where: {shown: visual}}}
  - {claim: With one bound for all trials the thresholds are optimal, source: "a threshold is 1 / (k × bound)",
     headline: true, set: *even, measure: loss_to_optimum, where: {reliability: [high, medium]},
     published: 0, tolerance: 0.05}
  - {claim: Fusing optimally but stopping sooner with both cues looks suboptimal, source: Drugowitsch et al. (2014),
     role: targeted, set: {<<: *even, participant.timing.bound_with.both: 0.7},
     test: suboptimal, significant: true}
  - {claim: Mean time without sight, source: the five people's trials, role: calibrated, published: 0.92,
     measure: rt_s, where: {shown: vestibular}}
  - {claim: Mean time by sight at high reliability, source: the five people's trials, role: calibrated,
     published: 1.03, measure: rt_s, where: {shown: visual, reliability: high}}
  - {claim: Mean time by sight at low reliability, source: the five people's trials, role: calibrated,
     published: 1.26, measure: rt_s, where: {shown: visual, reliability: low}}
  - {claim: Mean time with both cues, source: the five people's trials, role: calibrated, published: 0.94,
     measure: rt_s, where: {shown: vestibular and visual}}

uncertainty:  # 95% intervals from five people; `r` has the correlations with the estimates before
  estimates:
    participant.cues.vestibular.noise.median: {value: 1.975, low: 1.022, high: 3.819, within: [0.064, 128]}
    participant.cues.visual.noise.median: {value: 1.062, low: 0.6954, high: 1.621, within: [0.064, 128], r: [0.21]}
    participant.cues.visual.noise_at.medium.median: {value: 3.538, low: 2.797, high: 4.475, within: [0.05, 50],
      r: [-0.22, -0.47]}
    participant.cues.visual.noise_at.low.median: {value: 7.94, low: 5.416, high: 11.64, within: [0.05, 50],
      r: [-0.205, -0.502, 0.511]}
    participant.lapse.median: {value: 0.008815, low: 0.001539, high: 0.05049, within: [0.00001, 0.5], r: [0.247,
      -0.327, 0.193, 0.293]}
    participant.timing.bound.median: {value: 0.3163, low: 0.1882, high: 0.5315, within: [0.03, 6], r: [0.39, 0.496,
      -0.525, -0.476, -0.083]}
    participant.timing.non_decision_s.median: {value: 0.567, low: 0.3446, high: 0.9329, within: [0.02, 2], r: [-0.576,
      0.019, 0.062, 0.003, -0.422, -0.237]}
    participant.timing.non_decision_range_s.mean: {value: 0.1614, low: 0.08599, high: 0.2369, within: [0, 1],
      r: [-0.586, -0.139, 0.168, 0.098, -0.334, -0.35, 0.592]}
    participant.timing.stray.median: {value: 0.01701, low: 0.005329, high: 0.05428, within: [0.0001, 0.5], r: [-0.584,
      -0.144, 0.235, 0.217, -0.259, -0.381, 0.559, 0.534]}
    participant.timing.bound_with.visual.median: {value: 1.875, low: 1.218, high: 2.889, within: [0.2, 5], r: [-0.22,
      -0.502, 0.53, 0.558, 0.272, -0.565, 0.027, 0.117, 0.257]}
    participant.timing.bound_with.both.median: {value: 1.12, low: 0.9561, high: 1.312, within: [0.2, 5], r: [-0.036,
      -0.449, 0.482, 0.492, 0.337, -0.476, -0.139, -0.044, 0.078, 0.58]}
    participant.timing.delay_s.visual.mean: {value: 0.02066, low: -0.1996, high: 0.2409, within: [-1, 1], r: [0.526,
      -0.132, 0.057, 0.1, 0.461, 0.106, -0.618, -0.543, -0.511, 0.088, 0.248]}
    participant.timing.delay_s.both.mean: {value: -0.0001918, low: -0.02692, high: 0.02654, within: [-1, 1],
      r: [0.467, -0.067, -0.09, -0.064, 0.328, 0.213, -0.518, -0.429, -0.511, -0.119, -0.042, 0.51]}
    participant.timing.bound_growth.mean: {value: 0.106, low: 0.0145, high: 0.1976, within: [-0.5, 1], r: [-0.179,
      -0.278, 0.355, 0.185, -0.034, -0.483, 0.134, 0.242, 0.174, 0.324, 0.331, -0.019, -0.065]}
    participant.cues.vestibular.offset.mean: {value: 0.4085, low: -1.531, high: 2.348, within: [-16, 16], r: [-0.205,
      -0.143, -0.143, -0.022, 0.021, 0.094, 0.126, 0.156, 0.068, -0.146, -0.222, -0.162, 0.026, -0.289]}
    participant.cues.visual.offset.mean: {value: -0.1219, low: -0.8629, high: 0.6191, within: [-16, 16], r: [0.36,
      0.185, -0.335, -0.178, 0.208, 0.477, -0.363, -0.42, -0.369, -0.289, -0.216, 0.267, 0.284, -0.53, 0.253]}
    participant.cues.vestibular.noise_growth.median: {value: 0.04114, low: 0.01284, high: 0.1319, within: [0.003125,
      0.9375], r: [-0.069, 0.436, -0.18, -0.28, -0.389, 0.155, 0.247, 0.114, 0.146, -0.226, -0.238, -0.293, -0.293,
      0.004, -0.308, -0.16]}
    participant.cues.visual.noise_growth.median: {value: 0.06638, low: 0.03606, high: 0.1222, within: [0.003125,
      0.9375], r: [0.03, 0.38, -0.147, -0.221, -0.289, 0.143, 0.146, -0.002, 0.105, -0.122, -0.13, -0.191, -0.272,
      -0.022, -0.397, -0.108, 0.51]}
    participant.cues.vestibular.noise_together.median: {value: 1.034, low: 0.8997, high: 1.189, within: [0.25, 4],
      r: [0.373, 0.318, -0.345, -0.344, 0.012, 0.433, -0.296, -0.34, -0.401, -0.383, -0.272, 0.219, 0.207, -0.238,
      -0.039, 0.305, 0.069, 0.066]}
    participant.cues.visual.noise_together.median: {value: 2.756, low: 1.968, high: 3.859, within: [0.25, 4],
      r: [0.063, 0.129, 0.14, 0.048, -0.079, -0.099, 0.008, -0.045, 0.065, 0.14, 0.164, 0.019, -0.157, 0.198, -0.491,
      -0.226, 0.307, 0.385, -0.065]}
    participant.cues.vestibular.noise.log_sd: {value: 0.6178, low: 0.3554, high: 1.423, within: [0.0007601, 3.8]}
    participant.cues.visual.noise.log_sd: {value: 0.3927, low: 0.2222, high: 1.056, within: [0.0007601, 3.8]}
    participant.cues.visual.noise_at.medium.log_sd: {value: 0.2053, low: 0.102, high: 0.6535, within: [0.0006908,
      3.454]}
    participant.cues.visual.noise_at.low.log_sd: {value: 0.3418, low: 0.1815, high: 0.9393, within: [0.0006908,
      3.454]}
    participant.lapse.log_sd: {value: 1.544, low: 0.7431, high: 2.913, within: [0.001082, 5.41]}
    participant.timing.bound.log_sd: {value: 0.4868, low: 0.2877, high: 1.058, within: [0.0005298, 2.649]}
    participant.timing.non_decision_s.log_sd: {value: 0.4727, low: 0.2843, high: 1.002, within: [0.0004605, 2.303]}
    participant.timing.non_decision_range_s.sd: {value: 0.0702, low: 0.03942, high: 0.172, within: [0.0001, 0.5]}
    participant.timing.stray.log_sd: {value: 1.083, low: 0.6371, high: 2.106, within: [0.0008517, 4.259]}
    participant.timing.bound_with.visual.log_sd: {value: 0.4059, low: 0.2459, high: 0.7787, within: [0.0003219,
      1.609]}
    participant.timing.bound_with.both.log_sd: {value: 0.1438, low: 0.07766, high: 0.4104, within: [0.0003219, 1.609]}
    participant.timing.delay_s.visual.sd: {value: 0.2091, low: 0.1261, high: 0.435, within: [0.0002, 1]}
    participant.timing.delay_s.both.sd: {value: 0.02394, low: 0.01106, high: 0.08588, within: [0.0002, 1]}
    participant.timing.bound_growth.sd: {value: 0.08266, low: 0.04386, high: 0.2175, within: [0.00015, 0.75]}
    participant.cues.vestibular.offset.sd: {value: 1.795, low: 1.019, high: 4.739, within: [0.0032, 16]}
    participant.cues.visual.offset.sd: {value: 0.6802, low: 0.3737, high: 2.293, within: [0.0032, 16]}
    participant.cues.vestibular.noise_growth.log_sd: {value: 1.068, low: 0.6003, high: 1.822, within: [0.0005704,
      2.852]}
    participant.cues.visual.noise_growth.log_sd: {value: 0.5548, low: 0.2905, high: 1.189, within: [0.0005704, 2.852]}
    participant.cues.vestibular.noise_together.log_sd: {value: 0.1142, low: 0.04365, high: 0.3316, within: [0.0002773,
      1.386]}
    participant.cues.visual.noise_together.log_sd: {value: 0.2648, low: 0.1904, high: 0.3536, within: [0.0002773,
      1.386]}

origins:  # the values as they were fitted; one that differs above is reported as changed
  - origin: fitted
    source: Drugowitsch et al. (2014)
    participants: 5
    values:
      participant.cues.vestibular.noise: {median: 1.975, log_sd: 0.6178}
      participant.cues.visual.noise: {median: 1.062, log_sd: 0.3927}
      participant.cues.visual.noise_at.medium: {median: 3.538, log_sd: 0.2053}
      participant.cues.visual.noise_at.low: {median: 7.94, log_sd: 0.3418}
      participant.lapse: {median: 0.008815, log_sd: 1.544}
      participant.timing.bound: {median: 0.3163, log_sd: 0.4868}
      participant.timing.non_decision_s: {median: 0.567, log_sd: 0.4727}
      participant.timing.non_decision_range_s: {mean: 0.1614, sd: 0.0702}
      participant.timing.stray: {median: 0.01701, log_sd: 1.083}
      participant.timing.bound_with.visual: {median: 1.875, log_sd: 0.4059}
      participant.timing.bound_with.both: {median: 1.12, log_sd: 0.1438}
      participant.timing.delay_s.visual: {mean: 0.02066, sd: 0.2091}
      participant.timing.delay_s.both: {mean: -0.0001918, sd: 0.02394}
      participant.timing.bound_growth: {mean: 0.106, sd: 0.08266}
      participant.cues.vestibular.offset: {mean: 0.4085, sd: 1.795}
      participant.cues.visual.offset: {mean: -0.1219, sd: 0.6802}
      participant.cues.vestibular.noise_growth: {median: 0.04114, log_sd: 1.068}
      participant.cues.visual.noise_growth: {median: 0.06638, log_sd: 0.5548}
      participant.cues.vestibular.noise_together: {median: 1.034, log_sd: 0.1142}
      participant.cues.visual.noise_together: {median: 2.756, log_sd: 0.2648}
