# The conjecture in section 8 of Yildirim & Jacobs (2013) about the newly sighted of Held et al. (2011):
# what was learnt by touch is no use to sight until the visual forward model has become accurate.
# The form of the fault and its time course are ours, chosen to fit that account.
extends: h_v.yaml
title: Transfer from touch while the visual forward model recovers (after Held et al. 2011)

participant:
  shapes:
    misalignment_deg: {dist: uniform, low: 120, high: 180}
    realignment_days: {dist: lognormal, median: 1.5, log_sd: 0.1}

protocol:
  test: {after_days: [2, 3]}  # two and five days after sight is restored

expect:
  - {claim: Transfer is under 0.6 on day 2, source: "8: poor at first", role: targeted, ours: true,
     measure: accuracy, where: {phase: test, block: 1}, below: 0.6}
  - {claim: Transfer is significantly better on day 5, source: "8", role: targeted, headline: true,
     test: "retest:block", significant: true, value: effect, below: 0}
  - {claim: With a sound forward model it is good on day 2, source: not in the paper, ours: true,
     role: targeted, set: {participant.shapes.misalignment_deg: 0},
     measure: accuracy, where: {phase: test, block: 1}, above: 0.75}

origins:
  - origin: assumed
    values:
      protocol.test.after_days: [2, 3]
