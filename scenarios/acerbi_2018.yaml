# Acerbi, Dokka, Angelaki & Ma (2018), PLoS Computational Biology 14(7): e1006110. People on a motion
# platform saw and felt a heading. Was the motion to the left or right, and did the two have one cause?
# The population was fitted to the 44,610 trials of their 11 people (github.com/lacerbi/visvest-causinf,
# MIT licence) by `fit --observer fixed_criterion`. The design has about as many trials as theirs.
format: 2
title: Heading and its causes, from sight and self-motion
labels:
  reliability: visual reliability
  same: proportion of unity judgements
seed: 2018
cohort: {n: 11}

protocol:
  kind: questions
  cues:
    vestibular: {modality: vestibular, unit: deg, values: [-25, -20, -15, -10, -5, 0, 5, 10, 15, 20, 25]}
    visual: {unit: deg, quality: reliability, values: [-25, -20, -15, -10, -5, 0, 5, 10, 15, 20, 25]}
  factors: {reliability: [high, medium, low]}
  trial_types:
    motion: {cues: vestibular, ask: left_right, times: 4}
    sight: {cues: visual, ask: left_right, times: 4}
    heading: {ask: left_right vestibular, disparity: [-40, -20, -10, -5, 0, 5, 10, 20, 40], times: 3}
    unity: {ask: unity, disparity: [-40, -20, -10, -5, 0, 5, 10, 20, 40]}
  repetitions: 3
  trial_s: 5

analysis:
  - {name: same, test: anova, measure: same, within: [reliability, disparity]}
  # Far from the felt heading, sight that is sharper leads to more wrong answers about it.
  - {name: pull, test: t, measure: accuracy, where: {disparity: [-40, 40]},
     first: {reliability: low}, second: {reliability: high}}

null_hypothesis: {participant.observer: independent}
null_leaves: {same: "under any observer, disparity and noise decide how often cues are called the same"}

expect:
  - {claim: Fewer trials are called the same as disparity grows, source: Abstract, role: calibrated,
     headline: true, measure: same, where: {disparity: 40}, below: {measure: same, where: {disparity: 0}}}
  - {claim: Unity judgements depend on disparity, source: Fig. 3A, role: calibrated, headline: true,
     test: "same:disparity", significant: true}
  - {claim: They also depend on the reliability of sight, source: Fig. 3A, role: calibrated, headline: true,
     test: "same:reliability:disparity", significant: true}
  - {claim: Sight pulls the felt heading even at 40°, source: Abstract, role: calibrated, headline: true,
     test: pull, significant: true, value: effect, above: 0}
  - {claim: "Share called the same at 0°, high reliability", source: their trials, role: calibrated,
     measure: same, where: {reliability: high, disparity: 0}, published: 0.929}
  - {claim: "Share called the same at 20°, high reliability", source: their trials, role: calibrated,
     measure: same, where: {reliability: high, disparity: 20}, published: 0.427}
  - {claim: "Share called the same at 40°, high reliability", source: their trials, role: calibrated,
     measure: same, where: {reliability: high, disparity: 40}, published: 0.102}
  - {claim: "Share called the same at 0°, low reliability", source: their trials, role: calibrated,
     measure: same, where: {reliability: low, disparity: 0}, published: 0.725}
  - {claim: "Share called the same at 20°, low reliability", source: their trials, role: calibrated,
     measure: same, where: {reliability: low, disparity: 20}, published: 0.461}
  - {claim: "Share called the same at 40°, low reliability", source: their trials, role: calibrated,
     measure: same, where: {reliability: low, disparity: 40}, published: 0.249}

# Fitted.
participant:
  observer: fixed_criterion
  lapse: {dist: lognormal, median: 0.001947, log_sd: 1.087}
  causal: {criterion: {dist: lognormal, median: 18.63, log_sd: 0.4052}}
  position: {sd: {dist: lognormal, median: 6.632, log_sd: 0.4309}}  # left open by these trials
  disparity: {sd: {dist: lognormal, median: 4.599, log_sd: 0.518}}
  cues:
    vestibular:
      noise: {dist: lognormal, median: 3.958, log_sd: 0.3704}
      offset: {dist: normal, mean: 0.06932, sd: 1.386}
      noise_growth: {dist: lognormal, median: 0.02001, log_sd: 0.7134}
      noise_together: {dist: lognormal, median: 1.655, log_sd: 0.3532}
    visual:
      noise: {dist: lognormal, median: 3.481, log_sd: 0.3896}
      offset: {dist: normal, mean: -0.07308, sd: 0.9455}
      noise_growth: {dist: lognormal, median: 0.02805, log_sd: 0.8001}
      noise_together: {dist: lognormal, median: 1.496, log_sd: 0.2027}
      noise_at:
        high: 1
        medium: {dist: lognormal, median: 1.422, log_sd: 0.1502}
        low: {dist: lognormal, median: 2.353, log_sd: 0.3206}
  correlations:
    - {between: [cues.vestibular.noise, cues.visual.noise], r: 0.167}
    - {between: [cues.vestibular.noise, cues.visual.noise_at.medium], r: 0.072}
    - {between: [cues.vestibular.noise, cues.visual.noise_at.low], r: -0.329}
    - {between: [cues.vestibular.noise, lapse], r: 0.261}
    - {between: [cues.vestibular.noise, causal.criterion], r: 0.249}
    - {between: [cues.vestibular.noise, disparity.sd], r: -0.42}
    - {between: [cues.vestibular.noise, position.sd], r: -0.216}
    - {between: [cues.vestibular.noise, cues.vestibular.offset], r: -0.084}
    - {between: [cues.vestibular.noise, cues.visual.offset], r: 0.111}
    - {between: [cues.vestibular.noise, cues.vestibular.noise_growth], r: -0.248}
    - {between: [cues.vestibular.noise, cues.visual.noise_growth], r: 0.133}
    - {between: [cues.vestibular.noise, cues.vestibular.noise_together], r: -0.457}
    - {between: [cues.vestibular.noise, cues.visual.noise_together], r: -0.39}
    - {between: [cues.visual.noise, cues.visual.noise_at.medium], r: 0.735}
    - {between: [cues.visual.noise, cues.visual.noise_at.low], r: 0.435}
    - {between: [cues.visual.noise, lapse], r: -0.553}
    - {between: [cues.visual.noise, causal.criterion], r: 0.394}
    - {between: [cues.visual.noise, disparity.sd], r: -0.29}
    - {between: [cues.visual.noise, position.sd], r: 0.341}
    - {between: [cues.visual.noise, cues.vestibular.offset], r: 0.064}
    - {between: [cues.visual.noise, cues.visual.offset], r: -0.086}
    - {between: [cues.visual.noise, cues.vestibular.noise_growth], r: -0.555}
    - {between: [cues.visual.noise, cues.visual.noise_growth], r: -0.6}
    - {between: [cues.visual.noise, cues.vestibular.noise_together], r: 0.034}
    - {between: [cues.visual.noise, cues.visual.noise_together], r: -0.487}
    - {between: [cues.visual.noise_at.medium, cues.visual.noise_at.low], r: 0.546}
    - {between: [cues.visual.noise_at.medium, lapse], r: -0.591}
    - {between: [cues.visual.noise_at.medium, causal.criterion], r: 0.435}
    - {between: [cues.visual.noise_at.medium, disparity.sd], r: -0.24}
    - {between: [cues.visual.noise_at.medium, position.sd], r: 0.506}
    - {between: [cues.visual.noise_at.medium, cues.vestibular.offset], r: 0.244}
    - {between: [cues.visual.noise_at.medium, cues.visual.offset], r: -0.106}
    - {between: [cues.visual.noise_at.medium, cues.vestibular.noise_growth], r: -0.555}
    - {between: [cues.visual.noise_at.medium, cues.visual.noise_growth], r: -0.516}
    - {between: [cues.visual.noise_at.medium, cues.vestibular.noise_together], r: 0.172}
    - {between: [cues.visual.noise_at.medium, cues.visual.noise_together], r: -0.258}
    - {between: [cues.visual.noise_at.low, lapse], r: -0.387}
    - {between: [cues.visual.noise_at.low, causal.criterion], r: 0.17}
    - {between: [cues.visual.noise_at.low, disparity.sd], r: 0.344}
    - {between: [cues.visual.noise_at.low, position.sd], r: 0.154}
    - {between: [cues.visual.noise_at.low, cues.vestibular.offset], r: 0.233}
    - {between: [cues.visual.noise_at.low, cues.visual.offset], r: -0.288}
    - {between: [cues.visual.noise_at.low, cues.vestibular.noise_growth], r: -0.146}
    - {between: [cues.visual.noise_at.low, cues.visual.noise_growth], r: -0.605}
    - {between: [cues.visual.noise_at.low, cues.vestibular.noise_together], r: -0.053}
    - {between: [cues.visual.noise_at.low, cues.visual.noise_together], r: 0.119}
    - {between: [lapse, causal.criterion], r: -0.027}
    - {between: [lapse, disparity.sd], r: 0.122}
    - {between: [lapse, position.sd], r: -0.609}
    - {between: [lapse, cues.vestibular.offset], r: -0.176}
    - {between: [lapse, cues.visual.offset], r: 0.244}
    - {between: [lapse, cues.vestibular.noise_growth], r: 0.548}
    - {between: [lapse, cues.visual.noise_growth], r: 0.352}
    - {between: [lapse, cues.vestibular.noise_together], r: -0.44}
    - {between: [lapse, cues.visual.noise_together], r: 0.293}
    - {between: [causal.criterion, disparity.sd], r: -0.392}
    - {between: [causal.criterion, position.sd], r: 0.304}
    - {between: [causal.criterion, cues.vestibular.offset], r: 0.341}
    - {between: [causal.criterion, cues.visual.offset], r: 0.596}
    - {between: [causal.criterion, cues.vestibular.noise_growth], r: 0.108}
    - {between: [causal.criterion, cues.visual.noise_growth], r: -0.15}
    - {between: [causal.criterion, cues.vestibular.noise_together], r: 0.188}
    - {between: [causal.criterion, cues.visual.noise_together], r: 0.302}
    - {between: [disparity.sd, position.sd], r: -0.413}
    - {between: [disparity.sd, cues.vestibular.offset], r: -0.199}
    - {between: [disparity.sd, cues.visual.offset], r: -0.231}
    - {between: [disparity.sd, cues.vestibular.noise_growth], r: 0.291}
    - {between: [disparity.sd, cues.visual.noise_growth], r: -0.371}
    - {between: [disparity.sd, cues.vestibular.noise_together], r: -0.341}
    - {between: [disparity.sd, cues.visual.noise_together], r: 0.218}
    - {between: [position.sd, cues.vestibular.offset], r: 0.342}
    - {between: [position.sd, cues.visual.offset], r: 0.068}
    - {between: [position.sd, cues.vestibular.noise_growth], r: -0.352}
    - {between: [position.sd, cues.visual.noise_growth], r: 0.044}
    - {between: [position.sd, cues.vestibular.noise_together], r: 0.725}
    - {between: [position.sd, cues.visual.noise_together], r: 0.001}
    - {between: [cues.vestibular.offset, cues.visual.offset], r: 0.33}
    - {between: [cues.vestibular.offset, cues.vestibular.noise_growth], r: 0.209}
    - {between: [cues.vestibular.offset, cues.visual.noise_growth], r: 0.175}
    - {between: [cues.vestibular.offset, cues.vestibular.noise_together], r: 0.17}
    - {between: [cues.vestibular.offset, cues.visual.noise_together], r: 0.358}
    - {between: [cues.visual.offset, cues.vestibular.noise_growth], r: 0.498}
    - {between: [cues.visual.offset, cues.visual.noise_growth], r: 0.167}
    - {between: [cues.visual.offset, cues.vestibular.noise_together], r: 0.187}
    - {between: [cues.visual.offset, cues.visual.noise_together], r: 0.407}
    - {between: [cues.vestibular.noise_growth, cues.visual.noise_growth], r: 0.302}
    - {between: [cues.vestibular.noise_growth, cues.vestibular.noise_together], r: -0.112}
    - {between: [cues.vestibular.noise_growth, cues.visual.noise_together], r: 0.672}
    - {between: [cues.visual.noise_growth, cues.vestibular.noise_together], r: 0.211}
    - {between: [cues.visual.noise_growth, cues.visual.noise_together], r: 0.183}
    - {between: [cues.vestibular.noise_together, cues.visual.noise_together], r: 0.182}

uncertainty:  # that fit's 95% intervals
  estimates:
    participant.cues.vestibular.noise.median: {value: 3.958, low: 3.027, high: 5.176, within: [0.18, 360]}
    participant.cues.visual.noise.median: {value: 3.481, low: 2.668, high: 4.543, within: [0.18, 360], r: [0.144]}
    participant.cues.visual.noise_at.medium.median: {value: 1.422, low: 1.272, high: 1.589, within: [0.05, 50], r: [0.06, 0.546]}
    participant.cues.visual.noise_at.low.median: {value: 2.353, low: 1.891, high: 2.929, within: [0.05, 50], r: [-0.281, 0.341, 0.526]}
    participant.lapse.median: {value: 0.001947, low: 0.0007446, high: 0.005092, within: [1.0e-05, 0.5], r: [0.161, -0.394, -0.345, -0.246]}
    participant.causal.criterion.median: {value: 18.63, low: 14.28, high: 24.31, within: [0.9, 360], r: [0.225, 0.371, 0.378, 0.16, -0.019]}
    participant.disparity.sd.median: {value: 4.599, low: 3.004, high: 7.042, within: [0.9, 900], r: [-0.297, -0.257, -0.061, 0.315, 0.06, -0.308]}
    participant.position.sd.median: {value: 6.632, low: 3.815, high: 11.53, within: [0.45, 1800], r: [-0.095, 0.131, 0.279, 0.095, -0.228, 0.154, 0.206]}
    participant.cues.vestibular.offset.mean: {value: 0.06932, low: -0.8615, high: 1, within: [-45, 45], r: [-0.067, 0.062, 0.211, 0.218, -0.126, 0.327, -0.153, 0.165]}
    participant.cues.visual.offset.mean: {value: -0.07308, low: -0.7377, high: 0.5915, within: [-45, 45], r: [0.094, -0.064, -0.087, -0.257, 0.159, 0.547, -0.173, 0.031, 0.291]}
    participant.cues.vestibular.noise_growth.median: {value: 0.02001, low: 0.01176, high: 0.03407, within: [0.00111111, 0.333333], r: [-0.202, -0.438, -0.43, -0.128, 0.306, 0.089, 0.218, -0.139, 0.174, 0.403]}
    participant.cues.visual.noise_growth.median: {value: 0.02805, low: 0.01624, high: 0.04847, within: [0.00111111, 0.333333], r: [0.114, -0.542, -0.423, -0.541, 0.234, -0.143, -0.263, 0.079, 0.155, 0.139, 0.252]}
    participant.cues.vestibular.noise_together.median: {value: 1.655, low: 1.278, high: 2.142, within: [0.25, 4], r: [-0.55, 0.024, 0.136, -0.04, -0.283, 0.164, -0.225, 0.308, 0.139, 0.154, -0.103, 0.173]}
    participant.cues.visual.noise_together.median: {value: 1.496, low: 1.282, high: 1.747, within: [0.25, 4], r: [-0.295, -0.499, -0.197, 0.112, 0.188, 0.264, 0.119, 0.021, 0.294, 0.314, 0.465, 0.118, 0.138]}
    participant.cues.vestibular.noise.log_sd: {value: 0.3704, low: 0.2222, high: 0.6889, within: [0.0007601, 3.8]}
    participant.cues.visual.noise.log_sd: {value: 0.3896, low: 0.2581, high: 0.7037, within: [0.0007601, 3.8]}
    participant.cues.visual.noise_at.medium.log_sd: {value: 0.1502, low: 0.08975, high: 0.2842, within: [0.0006908, 3.454]}
    participant.cues.visual.noise_at.low.log_sd: {value: 0.3206, low: 0.2108, high: 0.5749, within: [0.0006908, 3.454]}
    participant.lapse.log_sd: {value: 1.087, low: 0.6002, high: 1.901, within: [0.001082, 5.41]}
    participant.causal.criterion.log_sd: {value: 0.4052, low: 0.2802, high: 0.7017, within: [0.0005991, 2.996]}
    participant.disparity.sd.log_sd: {value: 0.518, low: 0.303, high: 0.9195, within: [0.0006908, 3.454]}
    participant.position.sd.log_sd: {value: 0.4309, low: 0.2531, high: 0.6614, within: [0.0008294, 4.147]}
    participant.cues.vestibular.offset.sd: {value: 1.386, low: 0.9246, high: 2.576, within: [0.009, 45]}
    participant.cues.visual.offset.sd: {value: 0.9455, low: 0.6033, high: 1.754, within: [0.009, 45]}
    participant.cues.vestibular.noise_growth.log_sd: {value: 0.7134, low: 0.4358, high: 1.189, within: [0.0005704, 2.852]}
    participant.cues.visual.noise_growth.log_sd: {value: 0.8001, low: 0.517, high: 1.295, within: [0.0005704, 2.852]}
    participant.cues.vestibular.noise_together.log_sd: {value: 0.3532, low: 0.2164, high: 0.5901, within: [0.0002773, 1.386]}
    participant.cues.visual.noise_together.log_sd: {value: 0.2027, low: 0.119, high: 0.3612, within: [0.0002773, 1.386]}

origins:  # the values as they were fitted; one that differs above is reported as changed
  - origin: fitted
    source: Acerbi et al. (2018)
    participants: 11
    values:
      participant.cues.vestibular.noise: {median: 3.958, log_sd: 0.3704}
      participant.cues.visual.noise: {median: 3.481, log_sd: 0.3896}
      participant.cues.visual.noise_at.medium: {median: 1.422, log_sd: 0.1502}
      participant.cues.visual.noise_at.low: {median: 2.353, log_sd: 0.3206}
      participant.lapse: {median: 0.001947, log_sd: 1.087}
      participant.causal.criterion: {median: 18.63, log_sd: 0.4052}
      participant.disparity.sd: {median: 4.599, log_sd: 0.518}
      participant.position.sd: {median: 6.632, log_sd: 0.4309}
      participant.cues.vestibular.offset: {mean: 0.06932, sd: 1.386}
      participant.cues.visual.offset: {mean: -0.07308, sd: 0.9455}
      participant.cues.vestibular.noise_growth: {median: 0.02001, log_sd: 0.7134}
      participant.cues.visual.noise_growth: {median: 0.02805, log_sd: 0.8001}
      participant.cues.vestibular.noise_together: {median: 1.655, log_sd: 0.3532}
      participant.cues.visual.noise_together: {median: 1.496, log_sd: 0.2027}
      participant.correlations:
        - {between: [cues.vestibular.noise, cues.visual.noise], r: 0.167}
        - {between: [cues.vestibular.noise, cues.visual.noise_at.medium], r: 0.072}
        - {between: [cues.vestibular.noise, cues.visual.noise_at.low], r: -0.329}
        - {between: [cues.vestibular.noise, lapse], r: 0.261}
        - {between: [cues.vestibular.noise, causal.criterion], r: 0.249}
        - {between: [cues.vestibular.noise, disparity.sd], r: -0.42}
        - {between: [cues.vestibular.noise, position.sd], r: -0.216}
        - {between: [cues.vestibular.noise, cues.vestibular.offset], r: -0.084}
        - {between: [cues.vestibular.noise, cues.visual.offset], r: 0.111}
        - {between: [cues.vestibular.noise, cues.vestibular.noise_growth], r: -0.248}
        - {between: [cues.vestibular.noise, cues.visual.noise_growth], r: 0.133}
        - {between: [cues.vestibular.noise, cues.vestibular.noise_together], r: -0.457}
        - {between: [cues.vestibular.noise, cues.visual.noise_together], r: -0.39}
        - {between: [cues.visual.noise, cues.visual.noise_at.medium], r: 0.735}
        - {between: [cues.visual.noise, cues.visual.noise_at.low], r: 0.435}
        - {between: [cues.visual.noise, lapse], r: -0.553}
        - {between: [cues.visual.noise, causal.criterion], r: 0.394}
        - {between: [cues.visual.noise, disparity.sd], r: -0.29}
        - {between: [cues.visual.noise, position.sd], r: 0.341}
        - {between: [cues.visual.noise, cues.vestibular.offset], r: 0.064}
        - {between: [cues.visual.noise, cues.visual.offset], r: -0.086}
        - {between: [cues.visual.noise, cues.vestibular.noise_growth], r: -0.555}
        - {between: [cues.visual.noise, cues.visual.noise_growth], r: -0.6}
        - {between: [cues.visual.noise, cues.vestibular.noise_together], r: 0.034}
        - {between: [cues.visual.noise, cues.visual.noise_together], r: -0.487}
        - {between: [cues.visual.noise_at.medium, cues.visual.noise_at.low], r: 0.546}
        - {between: [cues.visual.noise_at.medium, lapse], r: -0.591}
        - {between: [cues.visual.noise_at.medium, causal.criterion], r: 0.435}
        - {between: [cues.visual.noise_at.medium, disparity.sd], r: -0.24}
        - {between: [cues.visual.noise_at.medium, position.sd], r: 0.506}
        - {between: [cues.visual.noise_at.medium, cues.vestibular.offset], r: 0.244}
        - {between: [cues.visual.noise_at.medium, cues.visual.offset], r: -0.106}
        - {between: [cues.visual.noise_at.medium, cues.vestibular.noise_growth], r: -0.555}
        - {between: [cues.visual.noise_at.medium, cues.visual.noise_growth], r: -0.516}
        - {between: [cues.visual.noise_at.medium, cues.vestibular.noise_together], r: 0.172}
        - {between: [cues.visual.noise_at.medium, cues.visual.noise_together], r: -0.258}
        - {between: [cues.visual.noise_at.low, lapse], r: -0.387}
        - {between: [cues.visual.noise_at.low, causal.criterion], r: 0.17}
        - {between: [cues.visual.noise_at.low, disparity.sd], r: 0.344}
        - {between: [cues.visual.noise_at.low, position.sd], r: 0.154}
        - {between: [cues.visual.noise_at.low, cues.vestibular.offset], r: 0.233}
        - {between: [cues.visual.noise_at.low, cues.visual.offset], r: -0.288}
        - {between: [cues.visual.noise_at.low, cues.vestibular.noise_growth], r: -0.146}
        - {between: [cues.visual.noise_at.low, cues.visual.noise_growth], r: -0.605}
        - {between: [cues.visual.noise_at.low, cues.vestibular.noise_together], r: -0.053}
        - {between: [cues.visual.noise_at.low, cues.visual.noise_together], r: 0.119}
        - {between: [lapse, causal.criterion], r: -0.027}
        - {between: [lapse, disparity.sd], r: 0.122}
        - {between: [lapse, position.sd], r: -0.609}
        - {between: [lapse, cues.vestibular.offset], r: -0.176}
        - {between: [lapse, cues.visual.offset], r: 0.244}
        - {between: [lapse, cues.vestibular.noise_growth], r: 0.548}
        - {between: [lapse, cues.visual.noise_growth], r: 0.352}
        - {between: [lapse, cues.vestibular.noise_together], r: -0.44}
        - {between: [lapse, cues.visual.noise_together], r: 0.293}
        - {between: [causal.criterion, disparity.sd], r: -0.392}
        - {between: [causal.criterion, position.sd], r: 0.304}
        - {between: [causal.criterion, cues.vestibular.offset], r: 0.341}
        - {between: [causal.criterion, cues.visual.offset], r: 0.596}
        - {between: [causal.criterion, cues.vestibular.noise_growth], r: 0.108}
        - {between: [causal.criterion, cues.visual.noise_growth], r: -0.15}
        - {between: [causal.criterion, cues.vestibular.noise_together], r: 0.188}
        - {between: [causal.criterion, cues.visual.noise_together], r: 0.302}
        - {between: [disparity.sd, position.sd], r: -0.413}
        - {between: [disparity.sd, cues.vestibular.offset], r: -0.199}
        - {between: [disparity.sd, cues.visual.offset], r: -0.231}
        - {between: [disparity.sd, cues.vestibular.noise_growth], r: 0.291}
        - {between: [disparity.sd, cues.visual.noise_growth], r: -0.371}
        - {between: [disparity.sd, cues.vestibular.noise_together], r: -0.341}
        - {between: [disparity.sd, cues.visual.noise_together], r: 0.218}
        - {between: [position.sd, cues.vestibular.offset], r: 0.342}
        - {between: [position.sd, cues.visual.offset], r: 0.068}
        - {between: [position.sd, cues.vestibular.noise_growth], r: -0.352}
        - {between: [position.sd, cues.visual.noise_growth], r: 0.044}
        - {between: [position.sd, cues.vestibular.noise_together], r: 0.725}
        - {between: [position.sd, cues.visual.noise_together], r: 0.001}
        - {between: [cues.vestibular.offset, cues.visual.offset], r: 0.33}
        - {between: [cues.vestibular.offset, cues.vestibular.noise_growth], r: 0.209}
        - {between: [cues.vestibular.offset, cues.visual.noise_growth], r: 0.175}
        - {between: [cues.vestibular.offset, cues.vestibular.noise_together], r: 0.17}
        - {between: [cues.vestibular.offset, cues.visual.noise_together], r: 0.358}
        - {between: [cues.visual.offset, cues.vestibular.noise_growth], r: 0.498}
        - {between: [cues.visual.offset, cues.visual.noise_growth], r: 0.167}
        - {between: [cues.visual.offset, cues.vestibular.noise_together], r: 0.187}
        - {between: [cues.visual.offset, cues.visual.noise_together], r: 0.407}
        - {between: [cues.vestibular.noise_growth, cues.visual.noise_growth], r: 0.302}
        - {between: [cues.vestibular.noise_growth, cues.vestibular.noise_together], r: -0.112}
        - {between: [cues.vestibular.noise_growth, cues.visual.noise_together], r: 0.672}
        - {between: [cues.visual.noise_growth, cues.vestibular.noise_together], r: 0.211}
        - {between: [cues.visual.noise_growth, cues.visual.noise_together], r: 0.183}
        - {between: [cues.vestibular.noise_together, cues.visual.noise_together], r: 0.182}
