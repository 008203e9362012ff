# The public interface: what the manual of a release shows, and what its commands write.
# Add to it with each release. Removing an entry breaks users' programs, and needs an upgrade step in
# CHANGELOG.md.

# Each function, method or constructor, with its parameters.
functions:
  sim.StandIn: [scenario, place, seed, set, trial_s]
  sim.analyze: [scenario, files, reps, seed, set, workers, out, map, where, missing, score, recode, carry,
    wide, columns]
  sim.anova: [files, dv, subject, between, within, drop_incomplete, pooled, map, where, missing, score,
    recode, carry, wide, columns]
  sim.check: [scenario, seed, set, workers]
  sim.compare: [scenario, reps, seed, set, workers, out]
  sim.describe: [scenario, seed, set]
  sim.design: [scenario, n, test, vary, target, budget_hours, person_hours, alpha, studies, seed, set,
    workers, scheduler, out]
  sim.export: [run, format, out]
  sim.fit: [files, scenario, observer, free, reps, task, level, response, total, rest, subject, condition,
    lapse, standard, design, seed, set, workers, out, map, where, missing, score, recode, carry, wide,
    columns]
  sim.glmm: [files, formula, family, link, map, where, missing, score, recode, carry, wide, columns]
  sim.grubbs: [files, dv, subject, iterate, alpha, trials, map, where, missing, score, recode, carry, wide,
    columns]
  sim.load: [scenario, seed, set]
  sim.new: [name, file]
  sim.power: [scenario, n, looks, spending, vary, test, reps, alpha, target, evidence, "null", seed, set,
    workers, scheduler, out]
  sim.psychometric: [files, task, level, response, total, rest, falling, lapse, shared_lapse, subject,
    condition, map, where, missing, score, recode, carry, wide, columns]
  sim.recover: [scenario, observer, free, reps, seed, set, workers, out]
  sim.run: [scenario, seed, set, workers, out]
  sim.schedule: [scenario, seed, set, out]
  sim.stimuli: [scenario, grasps, seed, set, workers, out]
  sim.ttest: [files, dv, by, subject, paired, mu, alternative, equal_var, equivalence, pairwise,
    drop_incomplete, map, where, missing, score, recode, carry, wide, columns]
  sim.verify: [folder, workers]
  sim.wilcoxon: [files, dv, by, subject, paired, mu, alternative, pairwise, drop_incomplete, map, where,
    missing, score, recode, carry, wide, columns]
  sim.StandIn.judge: [cues, noise, asynchrony_s, feedback]
  sim.StandIn.answer: [question, cues]
  sim.StandIn.answers: [questions, cues]
  sim.StandIn.categorize: [shape, categories, modality, exposure_s, feedback]
  sim.StandIn.feedback: [correct, label]
  sim.StandIn.rest: [seconds]
  sim.stats.anova: [y, between, within, mask]
  sim.stats.pooled_anova: [y, between, within, mask]
  sim.stats.ttest: [a, b, paired, equal_var, alternative, mask_a, mask_b]
  sim.stats.tost: [a, b, bound, paired, equal_var, mask_a, mask_b]
  sim.stats.bayes_factor: [t, n, n2, alternative, scale]
  sim.stats.rank_sum: [a, b, alternative, mask_a, mask_b]
  sim.stats.signed_rank: [a, b, alternative, mask_a, mask_b]
  sim.stats.sign_test: [a, b, alternative, mask_a, mask_b]
  sim.stats.grubbs: [x, mask, trials]
  sim.stats.grubbs_iterated: [x, mask, alpha, trials]
  sim.stats.holm: [p]
  sim.stats.psychometric_curve: [task, levels, threshold, pse, lapse, falling]
  sim.stats.fit_psychometric: [task, levels, hits, totals, lapse, falling]
  sim.stats.psychometric_intervals: [fit, level]
  sim.stats.goodness_of_fit: [fit, seed]
  sim.stats.nominal_alphas: [looks, alpha, spending, sides]
  sim.stats.boundaries: [looks, alpha, spending, sides]
  sim.participants.cues.theory.coupling_prior: [across, sign]
  sim.participants.cues.theory.map_estimate: [prior, noise]
  sim.participants.cues.theory.densities: [prior, stimulus, noise]
  sim.participants.cues.theory.discrimination_map: [prior, trials]
  sim.participants.cues.theory.robustness: [prior, asynchrony_s, window_s]
  sim.course.prior_course: [scenario, place, group, seed, set]
  sim.participants.Cue: [name, modality, unit]
  sim.participants.CueTrials.of: [cues, values, noise, asynchrony_s, task]
  sim.participants.Percept: [estimates, one_cause, evidence]
  sim.participants.Responses: [response, rt_s, confidence]
  sim.protocols.Lab.present: [trials, key, trial_s, phase, modality, block, feedback, answers]
  sim.protocols.Lab.rest: [seconds]
  sim.protocols.Lab.next_day: []
  sim.protocols.Measures.add: [measure, value]
  sim.protocols.Measures.exclude: [reason]
  sim.protocols.report.Chart: [name, draw]
  sim.protocols.report.Section: [lead, charts, means]
  sim.protocols.report.Table: [title, rows]

# Each class with its attributes. `f()` stands for the class that `f` returns.
classes:
  "sim.run()": [account, bands, figures, folder, measures, participants, scenario, tests, trials, warnings,
    write_report]
  "sim.analyze()": [account, bands, figures, folder, measures, participants, scenario, tests, trials,
    warnings, write_report]
  "sim.describe()": [parameters, scenario, schedule, separability, totals]
  "sim.power()": [conclusions, figures, folder, justification, scenario, table, warnings, write_report]
  "sim.design()": [conclusions, figures, folder, justification, scenario, table, warnings, write_report]
  "sim.compare()": [assert_holds, conclusions, figures, folder, holds, scenario, table, warnings,
    write_report]
  "sim.verify()": [assert_holds, holds, table]
  "sim.fit()": [curves, figures, fitted, folder, individuals, method, models, parameters, participants,
    scenario, warnings, write_report]
  "sim.recover()": [confusion, estimates, figures, folder, method, scenario, table, warnings, write_report]
  "sim.stimuli()": [grasps, objects, poses, scenario, shapes, views]
  "sim.schedule()": [folder, scenario, table]
  "sim.course.prior_course()": [table, maps]
  "sim.participants.cues.theory.map_estimate()": [s_map, covariance]
  "sim.participants.cues.theory.densities()": [likelihood, prior, posterior]
  "sim.participants.cues.theory.discrimination_map()": [correct]
  "sim.participants.cues.theory.robustness()": [across, fusion]
  "sim.StandIn.answer()": [response, confidence, rt_s]
  sim.participants.Observer: [perceive, free, judges_by_criterion, learns, samples]
  sim.participants.Sensed: [measurements, variances, cues, person, onset_s, asynchrony_s]
  sim.participants.Percept: [estimates, one_cause, evidence]
  sim.participants.Cue: [name, modality]
  sim.participants.CueTrials: [choices, onset_s, feedback, cues, values, noise, asynchrony_s, tasks, asked,
    person]
  sim.participants.ObjectTrials: [choices, onset_s, feedback, objects, modality, exposure_s]
  sim.participants.Outcome: [correct, label]
  sim.participants.tasks.questions.LeftRight: [name]
  sim.participants.tasks.questions.Localise: [name, low, high]
  sim.protocols.Protocol: [process, measure, analysis, report, physical, measure_each]
  sim.protocols.LockStep: [process, measure_each, longest_run]
  sim.protocols.Log: [where]
  sim.protocols.Anova: [name, measure, within, between]
  sim.protocols.Contrast: [name, test, measure]
  sim.protocols.Limits: [measure, low, high]
  sim.protocols.Grubbs: [measure, alpha]
  sim.protocols.ernst.Ernst: [report]
  sim.protocols.report.Section: [lead, charts, means, _replace]
  sim.protocols.report.Study: [measure, trials, test, simulation]

commands:
  run: [--seed, --set, --workers, --out, --json]
  describe: [--seed, --set, --json]
  new: [--json]
  stimuli: [--grasps, --seed, --set, --workers, --out, --json]
  power: [--n, --looks, --spending, --vary, --test, --reps, --alpha, --target, --evidence, --null,
    --scheduler, --seed, --set, --workers, --out, --json]
  design: [--n, --test, --vary, --target, --budget-hours, --person-hours, --alpha, --studies, --scheduler,
    --seed, --set, --workers, --out, --json]
  schedule: [--seed, --set, --out, --json]
  compare: [--reps, --seed, --set, --workers, --out, --json]
  verify: [--workers, --json]
  check: [--seed, --set, --workers, --json]
  analyze: [--reps, --seed, --set, --workers, --out, --json, --map, --where, --missing, --score, --recode,
    --carry, --wide, --columns]
  export: [--format, --out, --json]
  fit: [--scenario, --observer, --free, --reps, --task, --level, --response, --total, --rest, --subject,
    --condition, --lapse, --standard, --design, --seed, --set, --workers, --out, --json, --map, --where,
    --missing, --score, --recode, --carry, --wide, --columns]
  recover: [--observer, --free, --reps, --seed, --set, --workers, --out, --json]
  "stats anova": [--dv, --subject, --between, --within, --drop-incomplete, --pooled, --json, --map, --where,
    --missing, --score, --recode, --carry, --wide, --columns]
  "stats ttest": [--dv, --by, --subject, --paired, --mu, --alternative, --equal-var, --equivalence,
    --pairwise, --drop-incomplete, --json, --map, --where, --missing, --score, --recode, --carry, --wide,
    --columns]
  "stats wilcoxon": [--dv, --by, --subject, --paired, --mu, --alternative, --pairwise, --drop-incomplete,
    --json, --map, --where, --missing, --score, --recode, --carry, --wide, --columns]
  "stats grubbs": [--dv, --subject, --iterate, --alpha, --trials, --json, --map, --where, --missing, --score,
    --recode, --carry, --wide, --columns]
  "stats psychometric": [--task, --level, --response, --total, --rest, --falling, --lapse, --shared-lapse,
    --subject, --condition, --json, --map, --where, --missing, --score, --recode, --carry, --wide, --columns]
  "stats glmm": [--formula, --family, --link, --json, --map, --where, --missing, --score, --recode, --carry,
    --wide, --columns]

scenarios: [acerbi_2018, battery, binding_window, cue_conflict, detection, drugowitsch_2014, ernst_2007, h_v,
  metamers, mvh_simulation, newly_sighted, recalibration, redundant_signals, staircase, v_h, ventriloquism,
  vs_h, yildirim_jacobs_2013]

# Each scenario key, with the values that it takes by name.
keys:
  extends: []
  format: ["2"]
  title: []
  seed: []
  cohort.n: []
  cohort.replace: []
  protocol: []
  analysis: []
  null_hypothesis: []
  null_leaves: []
  expect: []
  expect.N.test: []
  expect.N.value: [statistic, p, effect, mean_square, df1, df2, n]
  expect.N.measure: []
  expect.N.among: [kept, excluded, all]
  expect.N.where: []
  expect.N.summary: [mean, sd, rms, min, max]
  expect.N.excluded: []
  expect.N.claim: []
  expect.N.source: []
  expect.N.role: [calibrated, targeted, predicted]
  expect.N.headline: []
  expect.N.ours: []
  expect.N.set: []
  expect.N.published: []
  expect.N.tolerance: []
  expect.N.significant: []
  expect.N.above: []
  expect.N.below: []
  calibrate: []
  calibrate.NAME.low: []
  calibrate.NAME.high: []
  uncertainty: []
  uncertainty.smallest_effect: []
  uncertainty.samples: []
  uncertainty.samples.N.people: []
  uncertainty.samples.N.errors: []
  uncertainty.estimates: []
  uncertainty.estimates.NAME.low: []
  uncertainty.estimates.NAME.high: []
  uncertainty.estimates.NAME.value: []
  uncertainty.estimates.NAME.within: []
  uncertainty.estimates.NAME.r: []
  versions: []
  participant.model: []
  participant.lapse: []
  participant.vision.acuity: []
  participant.touch.acuity: []
  participant.hand.engine: [compiled, pybullet]
  participant.shapes.learner: [mvh, batch, exemplar]
  participant.shapes.pixels_per_s: []
  participant.shapes.pixel_noise: []
  participant.shapes.grasps_per_s: []
  participant.shapes.joint_noise_deg: []
  participant.shapes.skin_noise_mm: []
  participant.shapes.encoding: []
  participant.shapes.steps_per_s: []
  participant.shapes.decision_noise: []
  participant.shapes.misalignment_deg: []
  participant.shapes.realignment_days: []
  participant.shapes.sensitivity: []
  participant.shapes.response_scaling: []
  participant.fatigue_per_hour: []
  participant.observer: []
  participant.coupling.variance: []
  participant.coupling.correlation: []
  participant.coupling.learning_rate: []
  participant.coupling.rate_without_feedback: []
  participant.coupling.window_s: []
  participant.coupling.forgetting_per_day: []
  participant.causal.common: []
  participant.causal.spread: []
  participant.causal.strategy: [averaging, selection, matching]
  participant.causal.criterion: []
  participant.position: []
  participant.position.mean: []
  participant.position.sd: []
  participant.position.tails: []
  participant.position.tails_width: []
  participant.disparity: []
  participant.disparity.sd: []
  participant.recalibration.rate: []
  participant.answering.motor_noise: []
  participant.answering.detection_criterion: []
  participant.answering.confidence_step: []
  participant.answering.confidence_noise: []
  participant.timing.model: [race, coactivation]
  participant.timing.bound: []
  participant.timing.bound_with: []
  participant.timing.bound_growth: []
  participant.timing.build_up: []
  participant.timing.non_decision_s: []
  participant.timing.non_decision_range_s: []
  participant.timing.delay_s: []
  participant.timing.stray: []
  participant.cues: []
  participant.cues.NAME.noise: []
  participant.cues.NAME.bias: []
  participant.cues.NAME.gain: []
  participant.cues.NAME.offset: []
  participant.cues.NAME.noise_growth: []
  participant.cues.NAME.noise_together: []
  participant.cues.NAME.noise_at: []
  participant.parameters: []
  participant.correlations: []
  participant.correlations.N.between: []
  participant.correlations.N.r: []
  participant.groups: []
  "protocol: any kind: protocol.kind": []
  "protocol: any kind: protocol.groups": []
  "protocol: categories: protocol.stimuli.seed": []
  "protocol: categories: protocol.stimuli.folder": []
  "protocol: categories: protocol.stimuli.units": [m, cm, mm, in]
  "protocol: categories: protocol.stimuli.sizes": [relative, equal]
  "protocol: categories: protocol.stimuli.poses": [saved, aligned]
  "protocol: categories: protocol.stimuli.trained": []
  "protocol: categories: protocol.train.modality": [visual, haptic, both]
  "protocol: categories: protocol.train.exposure_s": []
  "protocol: categories: protocol.train.blocks": []
  "protocol: categories: protocol.train.feedback": [correctness, label, none]
  "protocol: categories: protocol.test.modality": [visual, haptic, both]
  "protocol: categories: protocol.test.exposure_s": []
  "protocol: categories: protocol.test.after_days": []
  "protocol: categories: protocol.response_s": []
  "protocol: categories: protocol.break_s": []
  "protocol: categories: protocol.outlier_alpha": []
  "protocol: categories: protocol.equivalence_bound": []
  "protocol: categories: protocol.grasp_space": []
  "protocol: ernst: protocol.repetitions": []
  "protocol: ernst: protocol.catch": []
  "protocol: ernst: protocol.train.trials": []
  "protocol: ernst: protocol.train.feedback": [correctness, label, none]
  "protocol: ernst: protocol.train.diagonal": [balanced, positive, negative]
  "protocol: ernst: protocol.train.refresher": []
  "protocol: ernst: protocol.train.break_s": []
  "protocol: ernst: protocol.asynchrony_s": []
  "protocol: ernst: protocol.response_s": []
  "protocol: ernst: protocol.asymmetry_alpha": []
  "protocol: discrimination: protocol.task": ["2ifc", oddity]
  "protocol: discrimination: protocol.cues": []
  "protocol: discrimination: protocol.cues.NAME.modality": []
  "protocol: discrimination: protocol.cues.NAME.unit": []
  "protocol: discrimination: protocol.conditions.NAME.cues": []
  "protocol: discrimination: protocol.conditions.NAME.noise": []
  "protocol: discrimination: protocol.conditions.NAME.direction": []
  "protocol: discrimination: protocol.conditions.NAME.conflict": []
  "protocol: discrimination: protocol.conditions.NAME.asynchrony_s": []
  "protocol: discrimination: protocol.conditions.NAME.levels": []
  "protocol: discrimination: protocol.conditions.NAME.by": []
  "protocol: discrimination: protocol.factors": []
  "protocol: discrimination: protocol.design": [within, between]
  "protocol: discrimination: protocol.standard": []
  "protocol: discrimination: protocol.levels": []
  "protocol: discrimination: protocol.spread": []
  "protocol: discrimination: protocol.repetitions": []
  "protocol: discrimination: protocol.catch": []
  "protocol: discrimination: protocol.order": [random, standard_first]
  "protocol: discrimination: protocol.trial_s": []
  "protocol: discrimination: protocol.phases.N.name": []
  "protocol: discrimination: protocol.phases.N.repetitions": []
  "protocol: discrimination: protocol.phases.N.blocks": []
  "protocol: discrimination: protocol.phases.N.block_break_s": []
  "protocol: discrimination: protocol.phases.N.feedback": [correctness, label, none]
  "protocol: discrimination: protocol.phases.N.new_day": []
  "protocol: discrimination: protocol.phases.N.break_s": []
  "protocol: discrimination: protocol.phases.N.conditions": []
  "protocol: discrimination: protocol.phases.N.training.condition": []
  "protocol: discrimination: protocol.phases.N.training.trials": []
  "protocol: discrimination: protocol.phases.N.training.span": []
  "protocol: discrimination: protocol.staircase": []
  "protocol: discrimination: protocol.staircase.start": []
  "protocol: discrimination: protocol.staircase.steps": []
  "protocol: discrimination: protocol.staircase.step_type": [lin, db, log]
  "protocol: discrimination: protocol.staircase.down": []
  "protocol: discrimination: protocol.staircase.up": []
  "protocol: discrimination: protocol.staircase.trials": []
  "protocol: discrimination: protocol.staircase.reversals": []
  "protocol: discrimination: protocol.staircase.initial_rule": []
  "protocol: discrimination: protocol.staircase.min": []
  "protocol: discrimination: protocol.staircase.max": []
  "protocol: discrimination: protocol.staircase.discard": []
  "protocol: discrimination: protocol.staircase.down_step": []
  "protocol: discrimination: protocol.quest": []
  "protocol: discrimination: protocol.quest.trials": []
  "protocol: discrimination: protocol.quest.threshold": []
  "protocol: discrimination: protocol.quest.pse_within": []
  "protocol: discrimination: protocol.quest.lapse": []
  "protocol: discrimination: protocol.quest.grid": []
  "protocol: discrimination: protocol.lapse": []
  "protocol: questions: protocol.cues": []
  "protocol: questions: protocol.cues.NAME.modality": []
  "protocol: questions: protocol.cues.NAME.unit": []
  "protocol: questions: protocol.cues.NAME.values": []
  "protocol: questions: protocol.cues.NAME.quality": []
  "protocol: questions: protocol.factors": []
  "protocol: questions: protocol.trial_types": []
  "protocol: questions: protocol.trial_types.NAME.ask": []
  "protocol: questions: protocol.trial_types.NAME.cues": []
  "protocol: questions: protocol.trial_types.NAME.values": []
  "protocol: questions: protocol.trial_types.NAME.disparity": []
  "protocol: questions: protocol.trial_types.NAME.noise": []
  "protocol: questions: protocol.trial_types.NAME.asynchrony_s": []
  "protocol: questions: protocol.trial_types.NAME.times": []
  "protocol: questions: protocol.trial_types.NAME.by": []
  "protocol: questions: protocol.repetitions": []
  "protocol: questions: protocol.scale": []
  "protocol: questions: protocol.scale.low": []
  "protocol: questions: protocol.scale.high": []
  "protocol: questions: protocol.scale.positions": []
  "protocol: questions: protocol.confidence": []
  "protocol: questions: protocol.trial_s": []
  "protocol: questions: protocol.deadline_s": []
  "protocol: questions: protocol.phases.N.name": []
  "protocol: questions: protocol.phases.N.repetitions": []
  "protocol: questions: protocol.phases.N.blocks": []
  "protocol: questions: protocol.phases.N.block_break_s": []
  "protocol: questions: protocol.phases.N.feedback": [correctness, label, none]
  "protocol: questions: protocol.phases.N.new_day": []
  "protocol: questions: protocol.phases.N.break_s": []
  "protocol: questions: protocol.phases.N.trial_types": []
  "protocol: battery: protocol.tasks": []
  "analysis: anova, pooled_anova: measure": []
  "analysis: anova, pooled_anova: where": []
  "analysis: anova, pooled_anova: log": []
  "analysis: anova, pooled_anova: name": []
  "analysis: anova, pooled_anova: include_excluded": []
  "analysis: anova, pooled_anova: test": [anova, pooled_anova]
  "analysis: anova, pooled_anova: between": []
  "analysis: anova, pooled_anova: within": []
  "analysis: t, student, signed_rank, rank_sum, sign, equivalence: measure": []
  "analysis: t, student, signed_rank, rank_sum, sign, equivalence: where": []
  "analysis: t, student, signed_rank, rank_sum, sign, equivalence: log": []
  "analysis: t, student, signed_rank, rank_sum, sign, equivalence: name": []
  "analysis: t, student, signed_rank, rank_sum, sign, equivalence: include_excluded": []
  "analysis: t, student, signed_rank, rank_sum, sign, equivalence: test": [t, student, signed_rank, rank_sum,
    equivalence, sign]
  "analysis: t, student, signed_rank, rank_sum, sign, equivalence: first": []
  "analysis: t, student, signed_rank, rank_sum, sign, equivalence: second": []
  "analysis: t, student, signed_rank, rank_sum, sign, equivalence: bound": []
  "analysis: t, student, signed_rank, rank_sum, sign, equivalence: alternative": [two-sided, greater, less]
  "analysis: t, student, signed_rank, rank_sum, sign, equivalence: each_group": []
  "analysis: race_model: where": []
  "analysis: race_model: name": []
  "analysis: race_model: include_excluded": []
  "analysis: race_model: test": [race_model]
  "analysis: glmm: where": []
  "analysis: glmm: name": []
  "analysis: glmm: include_excluded": []
  "analysis: glmm: test": [glmm]
  "analysis: glmm: formula": []
  "analysis: glmm: family": [binomial, gaussian]
  "analysis: glmm: link": [logit, probit]
  "analysis: glmm: wald": [t, z]
  "analysis: glmm: alternative": [two-sided, greater, less]
  "analysis: outside: measure": []
  "analysis: outside: where": []
  "analysis: outside: log": []
  "analysis: outside: exclude": [outside]
  "analysis: outside: low": []
  "analysis: outside: high": []
  "analysis: outside: reason": []
  "analysis: grubbs: measure": []
  "analysis: grubbs: where": []
  "analysis: grubbs: log": []
  "analysis: grubbs: exclude": [grubbs]
  "analysis: grubbs: alpha": []
  "analysis: grubbs: trials": []
  "analysis: derive: where": []
  "analysis: derive: derive": []
  "analysis: derive: formula": []
  "analysis: derive: per": []
  "analysis: trim: where": []
  "analysis: trim: trim": [rt_s]
  "analysis: trim: below": []
  "analysis: trim: above": []
  "analysis: trim: sds": []
  "analysis: trim: per": []
  "analysis: a test of your own: where": []
  "analysis: a test of your own: name": []
  "analysis: a test of your own: include_excluded": []
  "analysis: a test of your own: test": []

# The tables of each command line, run in a copy of tests/stored.
columns:
  "run v_h --set cohort.n=2 --out out":
    measures.csv: [participant, group, phase, block, familiar, category, measure, value]
    participants.csv: [participant, group, excluded, reason, lapse, vision.acuity, touch.acuity,
      shapes.pixels_per_s, shapes.pixel_noise, shapes.grasps_per_s, shapes.joint_noise_deg,
      shapes.skin_noise_mm, shapes.encoding, shapes.steps_per_s, shapes.decision_noise,
      shapes.misalignment_deg, shapes.realignment_days]
    tests.csv: [test, statistic, df1, df2, p, n, effect, bf10, apa]
    trials.csv: [participant, group, phase, block, trial, onset_s, modality, stimulus, category, familiar,
      response, correct, feedback]
  "run ernst_2007 --set cohort.n=2 --out out":
    measures.csv: [participant, group, phase, modality, direction, measure, value]
    participants.csv: [participant, group, excluded, reason, lapse, vision.acuity, touch.acuity,
      fatigue_per_hour, coupling.variance, coupling.correlation, coupling.learning_rate,
      coupling.rate_without_feedback, coupling.window_s, coupling.forgetting_per_day, recalibration.rate,
      cues.luminance.noise, cues.luminance.gain, cues.luminance.offset, cues.luminance.noise_growth,
      cues.luminance.noise_together, cues.stiffness.noise, cues.stiffness.gain, cues.stiffness.offset,
      cues.stiffness.noise_growth, cues.stiffness.noise_together]
    tests.csv: [test, statistic, df1, df2, p, n, effect, bf10, apa]
    trials.csv: [participant, group, phase, block, trial, onset_s, modality, day, kind, level, odd_interval,
      response, correct, feedback, trained, direction]
  "run cue_conflict --set cohort.n=2 --out out":
    measures.csv: [participant, group, phase, condition, measure, value]
    participants.csv: [participant, group, excluded, reason, lapse, vision.acuity, touch.acuity,
      fatigue_per_hour, recalibration.rate, cues.seen.noise, cues.seen.bias, cues.seen.gain, cues.seen.offset,
      cues.seen.noise_growth, cues.seen.noise_together, cues.felt.noise, cues.felt.bias, cues.felt.gain,
      cues.felt.offset, cues.felt.noise_growth, cues.felt.noise_together]
    tests.csv: [test, statistic, df1, df2, p, n, effect, bf10, apa]
    trials.csv: [participant, group, phase, block, trial, onset_s, modality, kind, condition, level,
      comparison_interval, response, correct, feedback]
  "run staircase --set cohort.n=2 --out out":
    measures.csv: [participant, group, phase, condition, measure, value]
    participants.csv: [participant, group, excluded, reason, lapse, vision.acuity, fatigue_per_hour,
      cues.size.noise, cues.size.bias, cues.size.gain, cues.size.offset, cues.size.noise_growth]
    tests.csv: [test, statistic, df1, df2, p, n, effect, bf10, apa]
    trials.csv: [participant, group, phase, block, trial, onset_s, modality, track, kind, condition, level,
      comparison_interval, response, correct, feedback]
  "run ventriloquism --set cohort.n=2 --out out":
    measures.csv: [participant, group, phase, cue, reliability, disparity, measure, value]
    participants.csv: [participant, group, excluded, reason, lapse, vision.acuity, fatigue_per_hour,
      causal.common, position.mean, position.sd, position.tails, recalibration.rate, answering.motor_noise,
      cues.auditory.noise, cues.auditory.gain, cues.auditory.offset, cues.auditory.noise_growth,
      cues.auditory.noise_together, cues.visual.noise, cues.visual.gain, cues.visual.offset,
      cues.visual.noise_growth, cues.visual.noise_together, cues.visual.noise_at.high,
      cues.visual.noise_at.medium, cues.visual.noise_at.low]
    tests.csv: [test, statistic, df1, df2, p, n, effect, bf10, apa]
    trials.csv: [participant, group, phase, block, trial, onset_s, modality, question, cue, auditory, visual,
      reliability, response, feedback]
  "run binding_window --set cohort.n=2 --out out":
    measures.csv: [participant, group, phase, measure, value]
    participants.csv: [participant, group, excluded, reason, lapse, fatigue_per_hour, causal.criterion,
      recalibration.rate, cues.soa_ms.noise, cues.soa_ms.gain, cues.soa_ms.offset, cues.soa_ms.noise_growth]
    tests.csv: [test, statistic, df1, df2, p, n, effect, bf10, apa]
    trials.csv: [participant, group, phase, block, trial, onset_s, modality, question, soa_ms, response,
      feedback]
  "run detection --set cohort.n=2 --out out":
    measures.csv: [participant, group, phase, condition, question, measure, value]
    participants.csv: [participant, group, excluded, reason, lapse, vision.acuity, fatigue_per_hour,
      answering.detection_criterion, answering.confidence_step, answering.confidence_noise,
      cues.present.noise, cues.present.gain, cues.present.offset, cues.present.noise_growth]
    tests.csv: [test, statistic, df1, df2, p, n, effect, bf10, apa]
    trials.csv: [participant, group, phase, block, trial, onset_s, modality, question, present, condition,
      response, correct, confidence, feedback]
  "run redundant_signals --set cohort.n=2 --out out":
    measures.csv: [participant, group, phase, modality, quantile, measure, value]
    participants.csv: [participant, group, excluded, reason, lapse, vision.acuity, fatigue_per_hour,
      coupling.variance, coupling.correlation, coupling.learning_rate, coupling.rate_without_feedback,
      coupling.window_s, coupling.forgetting_per_day, recalibration.rate, timing.bound, timing.non_decision_s,
      timing.non_decision_range_s, timing.delay_s.visual, timing.stray, cues.auditory.noise,
      cues.auditory.gain, cues.auditory.offset, cues.auditory.noise_growth, cues.auditory.noise_together,
      cues.visual.noise, cues.visual.gain, cues.visual.offset, cues.visual.noise_growth,
      cues.visual.noise_together]
    tests.csv: [test, statistic, df1, df2, p, n, effect, bf10, apa]
    trials.csv: [participant, group, phase, block, trial, onset_s, modality, question, cue, auditory, visual,
      response, correct, rt_s, feedback]
  "run acerbi_2018 --set cohort.n=2 --out out":
    measures.csv: [participant, group, phase, shown, cue, reliability, disparity, measure, value]
    participants.csv: [participant, group, excluded, reason, lapse, vision.acuity, fatigue_per_hour,
      causal.criterion, position.mean, position.sd, position.tails, disparity.sd, recalibration.rate,
      cues.vestibular.noise, cues.vestibular.gain, cues.vestibular.offset, cues.vestibular.noise_growth,
      cues.vestibular.noise_together, cues.visual.noise, cues.visual.gain, cues.visual.offset,
      cues.visual.noise_growth, cues.visual.noise_together, cues.visual.noise_at.high,
      cues.visual.noise_at.medium, cues.visual.noise_at.low]
    tests.csv: [test, statistic, df1, df2, p, n, effect, bf10, apa]
    trials.csv: [participant, group, phase, block, trial, onset_s, modality, question, cue, vestibular,
      visual, reliability, response, correct, feedback]
  "run battery --set cohort.n=2 --out out":
    measures.csv: [participant, group, task, phase, modality, direction, block, familiar, category, measure,
      value]
    participants.csv: [participant, group, excluded, reason, lapse, vision.acuity, touch.acuity,
      shapes.pixels_per_s, shapes.pixel_noise, shapes.grasps_per_s, shapes.joint_noise_deg,
      shapes.skin_noise_mm, shapes.encoding, shapes.steps_per_s, shapes.decision_noise,
      shapes.misalignment_deg, shapes.realignment_days, fatigue_per_hour, coupling.variance,
      coupling.correlation, coupling.learning_rate, coupling.rate_without_feedback, coupling.window_s,
      coupling.forgetting_per_day, recalibration.rate, cues.luminance.noise, cues.luminance.gain,
      cues.luminance.offset, cues.luminance.noise_growth, cues.luminance.noise_together, cues.stiffness.noise,
      cues.stiffness.gain, cues.stiffness.offset, cues.stiffness.noise_growth, cues.stiffness.noise_together]
    tests.csv: [test, statistic, df1, df2, p, n, effect, bf10, apa]
    trials.csv: [participant, group, task, phase, block, trial, onset_s, modality, day, kind, level,
      odd_interval, response, correct, feedback, trained, direction, stimulus, category, familiar]
  "analyze detection format-2/run-detection/trials.csv --reps 40 --json --out out":
    stdout: [test, statistic, df1, df2, p, n, effect, bf10, apa]
    bands.csv: [group, phase, condition, question, measure, n, observed, low, median, high, inside,
      person_low, person_high, simulated]
    measures.csv: [participant, group, phase, condition, question, measure, value]
    participants.csv: [participant, group, excluded, reason, trials]
    tests.csv: [test, statistic, df1, df2, p, n, effect, bf10, apa]
    trials.csv: [participant, group, phase, block, trial, onset_s, modality, question, present, condition,
      response, correct, confidence, feedback]
  "describe staircase --json":
    stdout: [key, value, origin, description]
  "check staircase --json":
    stdout: [check, holds, mistake]
  "verify format-2/run-staircase --json":
    stdout: [check, holds, detail]
  "compare detection --reps 40 --json --out out":
    stdout: [claim, published, low, median, high, share, role, headline, ours, counted, holds, verdict,
      source, reps, failed]
    compare.csv: [claim, published, low, median, high, share, role, headline, ours, counted, holds, verdict,
      source, reps, failed]
  "power ernst_2007 --n 4 --null --reps 10 --json --out out":
    stdout: [test, n, power, low, high, failed, reps, assurance, assurance_low, assurance_high,
      assurance_failed, false_positives, false_positives_low, false_positives_high, false_positives_failed,
      effect, wrong_sign, analysed, excluded, lab_hours, null_leaves]
    power.csv: [test, n, power, low, high, failed, reps, assurance, assurance_low, assurance_high,
      assurance_failed, false_positives, false_positives_low, false_positives_high, false_positives_failed,
      effect, wrong_sign, analysed, excluded, lab_hours, null_leaves]
  "power detection --looks 4,8 --null --reps 10 --out out":
    looks.csv: [test, look, n, p_below, z, power, false_positives, lab_hours]
    power.csv: [test, n, mean_n, power, low, high, failed, reps, false_positives, false_positives_low,
      false_positives_high, false_positives_failed, effect, wrong_sign, analysed, excluded, lab_hours,
      null_leaves, null_mean_n]
  "design detection --n 4:20 --test d_prime:condition --studies 400 --json --out out":
    stdout: [n, power, low, high, failed, lab_hours, analysed, excluded, cost_hours, reps,
      false_positives_reps, confirmed, studies]
    design.csv: [n, power, low, high, failed, lab_hours, analysed, excluded, cost_hours, reps,
      false_positives_reps, confirmed, studies]
  "schedule cue_conflict --set cohort.n=1 --out out":
    P01.csv: [participant, group, phase, block, trial, modality, kind, condition, level, comparison_interval,
      feedback, day, break_s, trial_s, seen_1, seen_2, seen_noise, felt_1, felt_2, right_answer]
  "schedule detection --set cohort.n=1 --out out":
    P01.csv: [participant, group, phase, block, trial, modality, question, present, condition, feedback, day,
      break_s, trial_s, present_1, present_noise, right_answer]
  "schedule v_h --set cohort.n=1 --out out":
    V-H-01.csv: [participant, group, phase, block, trial, modality, stimulus, category, familiar, feedback,
      day, break_s, trial_s, exposure_s, right_answer]
  "stimuli v_h --out out":
    grasps.csv: [stimulus, category, grasp, index_abd, index_mcp, index_pip, middle_abd, middle_mcp,
      middle_pip, ring_abd, ring_mcp, ring_pip, little_abd, little_mcp, little_pip, thumb_cmc_abd, thumb_cmc,
      thumb_mcp, thumb_ip]
    objects.csv: [stimulus, category, familiar, length_mm, width_mm, height_mm, scale, faces, file]
    poses.csv: [grasp, r11, r12, r13, r21, r22, r23, r31, r32, r33]
  "export format-2/run-cue-conflict --out out":
    participants.tsv: [participant_id, participant, group, excluded, reason, lapse, vision.acuity,
      touch.acuity, fatigue_per_hour, recalibration.rate, cues.seen.noise, cues.seen.bias, cues.seen.gain,
      cues.seen.offset, cues.seen.noise_growth, cues.seen.noise_together, cues.felt.noise, cues.felt.bias,
      cues.felt.gain, cues.felt.offset, cues.felt.noise_growth, cues.felt.noise_together, simulated]
    sub-P01/beh/sub-P01_task-discrimination_beh.tsv: [participant, group, phase, block, trial, onset_s,
      modality, kind, condition, level, comparison_interval, response, correct, feedback]
    sub-P02/beh/sub-P02_task-discrimination_beh.tsv: [participant, group, phase, block, trial, onset_s,
      modality, kind, condition, level, comparison_interval, response, correct, feedback]
    sub-P03/beh/sub-P03_task-discrimination_beh.tsv: [participant, group, phase, block, trial, onset_s,
      modality, kind, condition, level, comparison_interval, response, correct, feedback]
  "fit format-1/pilot.csv --task 2ifc --level speed --response faster --subject subject --condition masker --json --out out":
    stdout: [parameter, condition, estimate, low, high, flag]
    curves.csv: [participant, condition, trials, threshold, threshold_low, threshold_high, pse, pse_low,
      pse_high, lapse, lapse_low, lapse_high, own_threshold, flag]
    fitted.csv: [participant, condition, level, trials, observed, fitted]
    parameters.csv: [parameter, condition, estimate, low, high, flag]
    participants.csv: [participant, group, trials, lapse, cues.off.noise, cues.off.bias, cues.on.noise,
      cues.on.bias, flag]
  "fit format-2/run-staircase/trials.csv --scenario staircase --out out":
    fitted.csv: [participant, condition, level, trials, observed, fitted]
    parameters.csv: [parameter, estimate, low, high, flag]
    participants.csv: [participant, group, flag, threshold.test.clear, threshold.test.noisy,
      accuracy.test.clear, accuracy.test.noisy, lapse, vision.acuity]
  "fit format-2/run-binding-window/trials.csv --scenario binding_window --observer causal_inference,fixed_criterion --out out":
    fitted.csv: [participant, group, question, cue, shown, quality, value, disparity, trials, observed,
      fitted]
    individuals.csv: [participant, observer, log_likelihood, log_evidence, cues.soa_ms.noise, lapse,
      causal.criterion, cues.soa_ms.offset, cues.soa_ms.noise_growth, causal.common, left_open]
    models.csv: [observer, log_likelihood, parameters, log_evidence, difference, se, best_for, best, tied,
      explained, flag]
    parameters.csv: [parameter, estimate, low, high, flag]
    participants.csv: [participant, group, trials, flag, best, tied_with, explained, cues.soa_ms.noise, lapse,
      causal.common, cues.soa_ms.offset]
  "recover binding_window --set cohort.n=3 --reps 3 --json --out out":
    stdout: [parameter, condition, "true", bias, rmse, width, coverage, coverage_low, coverage_high, reps,
      failed]
    confusion.csv: [simulated, chosen, share]
    estimates.csv: [study, parameter, condition, "true", estimate, low, high]
    recovery.csv: [parameter, condition, "true", bias, rmse, width, coverage, coverage_low, coverage_high,
      reps, failed]
  "stats anova format-2/run-staircase/measures.csv --dv value --subject participant --where measure=threshold --within condition --json":
    stdout: [effect, df1, df2, F, p, pes, ges, eps_gg, p_gg, eps_hf, p_hf, mauchly_w, mauchly_p, n, apa]
  "stats ttest format-2/run-staircase/measures.csv --dv value --subject participant --where measure=threshold --by condition --paired --json":
    stdout: [first, second, method, statistic, df, p, difference, low, high, d, d_low, d_high, bf10, n, apa]
  "stats wilcoxon format-2/run-staircase/measures.csv --dv value --subject participant --where measure=threshold --by condition --paired --json":
    stdout: [first, second, method, statistic, p, p_exact, r, n, apa]
  "stats grubbs format-2/run-staircase/measures.csv --dv value --subject participant --where measure=threshold --json":
    stdout: [subject, outlier, statistic, p, value, n, apa]
  "stats psychometric format-1/pilot.csv --task 2ifc --level speed --response faster --subject subject --condition masker --json":
    stdout: [subject, condition, threshold, threshold_low, threshold_high, pse, pse_low, pse_high, lapse,
      lapse_low, lapse_high, trials, deviance, p_fit, flag, apa]
  'stats glmm format-1/pilot.csv --formula "faster ~ speed + (1 | subject)" --family binomial --json':
    stdout: [term, estimate, se, low, high, statistic, p, df_adjusted, p_adjusted, singular, apa]
