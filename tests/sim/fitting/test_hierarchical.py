"""`fit` on a table without a scenario, against a simulator that shares no code with the product."""

import json
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import sim
from sim.core.errors import InputError
from sim.fitting.hierarchical.posterior_summary import iterate_quantities
from sim.fitting.hierarchical.threshold_scale import make_observer_curve
from sim.scenario.variants import draw_posterior_scenario
from sim.stats.psychometric.hierarchical import sample_hierarchical_posterior
from tests.sim.fitting.pilots import BETWEEN, COLUMNS, ODDITY, PilotGenerator

COLUMN_FLAGS = [f"--{name}={column}" for name, column in COLUMNS.items()]
MEASURES = ("threshold", "pse")


def fit_table(table, task="2ifc", **options):
    return sim.fit(table, task=task, **COLUMNS | options)


def get_first_row(result, parameter):
    return result.parameters.set_index("parameter").loc[[parameter]].iloc[0]


@pytest.fixture(scope="module")
def default_fit():
    return fit_table(PilotGenerator().simulate_table(9))


@pytest.mark.slow
def test_intervals_have_nominal_coverage_and_sds_exclude_measurement_error():
    generator = PilotGenerator(repetitions=15)
    rng = np.random.default_rng(0)
    hits = np.array([generator.simulate_hits(12, rng) for _ in range(60)], float)
    levels, totals = np.zeros_like(hits) + generator.levels, np.full_like(hits, 15)
    posterior = sample_hierarchical_posterior(
        "2ifc", make_observer_curve("2ifc"), levels, hits, totals, chain_count=1
    )
    draws = posterior["threshold"]
    true_means = np.log(generator.noise) + np.log(2) / 2
    true_covariance = generator.log_sd**2 * np.array([[1, generator.r], [generator.r, 1]])
    true_quantities = iterate_quantities("threshold", true_means, true_covariance, "ab", [0, 0])
    fitted_quantities = iterate_quantities("threshold", draws.mean, draws.covariance, "ab", [0, 0])
    is_covered = []
    for (name, _, true_value), (_, _, drawn_values) in zip(true_quantities, fitted_quantities, strict=True):
        low, estimate, high = np.quantile(drawn_values, [0.025, 0.5, 0.975], axis=(0, 1))
        is_covered.append((low < true_value) & (true_value < high))
        # Separate fits would put the log_sd of the ratio, 0.19, above 0.3; the prior shrinks it to 0.16.
        assert estimate.mean() == pytest.approx(true_value, abs=0.04, rel=0.06), name
    assert 0.9 <= np.mean(is_covered) <= 0.98


@pytest.mark.slow
@pytest.mark.parametrize(
    "generator", [PilotGenerator(noise=(2.5, 3.2)), replace(ODDITY, noise=(1, 1.25))], ids=["2ifc", "oddity"]
)
def test_large_pilot_predicts_true_power(generator):
    result = fit_table(generator.simulate_table(120), generator.task)
    for cue, true_median in zip("ab", generator.noise, strict=True):
        noise = result.scenario.participant.cues[cue].noise
        assert (noise.median, noise.log_sd) == pytest.approx(
            (true_median, generator.log_sd), rel=0.08, abs=0.05
        )
    power_table = sim.power(result.scenario, 10, reps=300, workers=1, set={"uncertainty": None}).table
    assert power_table["power"][0] == pytest.approx(generator.compute_power(10, 300), abs=0.1)
    # The analysis measures the same thresholds in simulated participants as in the pilot's.
    measures = sim.run(result.scenario, set={"cohort.n": 300}, workers=1).measures
    simulated_threshold = measures.query("measure == 'threshold' and condition == 'a'")["value"].median()
    pilot_threshold = result.curves.query("condition == 'a'")["own_threshold"].median()
    assert simulated_threshold == pytest.approx(pilot_threshold, rel=0.06)


def test_scenario_has_the_pilot_design(default_fit):
    scenario, fitted = default_fit.scenario, default_fit.fitted
    protocol = scenario.protocol
    assert protocol.levels == list(PilotGenerator.levels)
    assert (protocol.repetitions, protocol.standard) == (40, 8.5)
    assert (protocol.design, scenario.cohort.n) == ("within", 9)
    assert scenario.tests == ["threshold:condition"]
    assert scenario.analysis_steps[0].log
    assert (len(default_fit.participants), len(default_fit.curves)) == (9, 18)
    assert fitted["trials"].sum() == 9 * 560
    assert (fitted["observed"] - fitted["fitted"]).std() < 0.07
    null_cues = sim.load(scenario, set=scenario.null_hypothesis).participant.cues
    assert null_cues["a"].noise.median == null_cues["b"].noise.median


def test_assurance_draws_have_the_posterior_width(default_fit):
    log_ratios = []
    for study_index in range(500):
        cues = draw_posterior_scenario(default_fit.scenario, study_index).participant.cues
        log_ratios.append(np.log(cues["b"].noise.median / cues["a"].noise.median))
    low, high = np.quantile(log_ratios, [0.025, 0.975])
    ratio = get_first_row(default_fit, "threshold ratio")
    assert high - low == pytest.approx(np.log(ratio["high"] / ratio["low"]), rel=0.2)


def test_fitted_scenario_analyses_the_pilot_columns(default_fit):
    counts = PilotGenerator().simulate_table(9)
    trials = counts.loc[counts.index.repeat(40)]
    trials["yes"] = (trials.groupby(level=0).cumcount() < trials["yes"]).astype(int)
    column_map = {"participant": "id", "condition": "cond", "level": "x", "response": "yes"}
    measures = sim.analyze(default_fit.scenario, trials, map=column_map, reps=0).measures
    thresholds = measures.loc[measures["measure"] == "threshold", "value"]
    assert thresholds.tolist() == pytest.approx(default_fit.curves["own_threshold"].tolist(), rel=1e-4)


def test_scenario_file_has_comments_and_loads_unchanged(default_fit, tmp_path):
    path = tmp_path / "scenario.yaml"
    default_fit.write_scenario(path)
    assert "\n\n# No effect, for `power --null`.\nnull_hypothesis:" in path.read_text("utf-8")
    assert sim.load(path, set={"versions": {}}).to_dict() == default_fit.scenario.to_dict()


@cache
def compute_power_and_p_values(level_scale):
    """Return a pilot's power, assurance and p values, with its levels multiplied by `level_scale`."""
    pilot = PilotGenerator(noise=(2.5, 3)).simulate_table(4)
    tests = [{"name": name, "test": "anova", "measure": name, "within": "condition"} for name in MEASURES]
    scenario = fit_table(
        pilot.assign(x=pilot["x"] * level_scale), lapse=0.02, set={"analysis": tests}
    ).scenario
    power_table = sim.power(scenario, 6, reps=20, workers=1).table
    return [*power_table["power"], *power_table["assurance"], *sim.run(scenario, workers=1).tests["p"]]


@pytest.mark.slow
@settings(max_examples=2, deadline=None, derandomize=True)
@given(st.integers(-9, 9).filter(bool))
@example(-9)
@example(9)
def test_power_and_p_values_are_invariant_to_the_level_unit(exponent):
    expected = compute_power_and_p_values(1.0)
    assert compute_power_and_p_values(10.0**exponent) == pytest.approx(expected, rel=1e-5)


def test_estimates_are_invariant_to_unit_and_row_order(default_fit):
    shuffled_table = PilotGenerator().simulate_table(9).sample(frac=1, random_state=0)
    rescaled_fit = fit_table(shuffled_table.assign(x=shuffled_table["x"] / 1024 + 1))
    for parameter, factor in (("threshold median", 1024), ("pse sd", 1024), ("threshold ratio", 1)):
        expected = get_first_row(default_fit, parameter)["estimate"]
        assert get_first_row(rescaled_fit, parameter)["estimate"] * factor == pytest.approx(
            expected, rel=0.04
        )


@pytest.mark.slow
def test_between_design_is_fitted_with_unique_or_reused_ids():
    table = BETWEEN.simulate_table(8)
    reused_id_table = table.assign(id=table["id"].str[1:].astype(int) % 8)
    for result in (fit_table(table, lapse=0.02), fit_table(reused_id_table, design="between", lapse=0.02)):
        scenario = result.scenario
        assert (scenario.groups, scenario.cohort.n, len(result.participants)) == (["a", "b"], 8, 16)
        assert scenario.participant.lapse == scenario.protocol.lapse == 0.02
        assert not scenario.participant.correlations
    assert sim.power(scenario, 8, reps=5, workers=1).table["failed"][0] == 0


@pytest.mark.slow
@pytest.mark.parametrize("label_format", ["{group}_{cond}", "{cond}, {group}"])
def test_mixed_design_is_inferred_from_condition_names(label_format):
    young_table = PilotGenerator(noise=(2, 3)).simulate_table(6)
    old_table = PilotGenerator(noise=(4, 4)).simulate_table(5, seed=1)
    table = pd.concat(
        [young_table.assign(group="young"), old_table.assign(group="old", id="o" + old_table["id"])]
    )
    table["cond"] = [label_format.format(**row) for row in table.to_dict("records")]
    result = fit_table(table, lapse=0.02)
    scenario = result.scenario
    assert sorted(scenario.groups) == sorted(set(result.participants["group"])) == ["old", "young"]
    assert scenario.tests == ["threshold:group", "threshold:condition", "threshold:group:condition"]
    medians = {}
    for group, protocol in scenario.protocol.group_protocols.items():
        for name, condition in protocol.conditions.items():
            medians[group, name] = scenario.participant.cues[condition.cues[0]].noise.median
    true_medians = {("young", "a"): 2, ("young", "b"): 3, ("old", "a"): 4, ("old", "b"): 4}
    assert medians == pytest.approx(true_medians, rel=0.25)
    ratios = result.parameters.query("parameter == 'threshold ratio'")
    assert sorted(ratios["estimate"]) == pytest.approx([0.5, 1, 1.5], rel=0.25)
    assert len(scenario.participant.correlations) == 4  # of noise and of bias, in each group
    assert not sim.power(scenario, 5, reps=5, workers=1).table["failed"].any()
    assert len(sim.recover(scenario, reps=1, workers=1).table.dropna(subset="bias")) == len(result.parameters)


@pytest.mark.slow
def test_guessing_participant_is_flagged_and_incomplete_participant_is_included(caplog):
    table = PilotGenerator().simulate_table(6).query("not (id == 's1' and cond == 'b')")
    table.loc[table["id"] == "s0", "yes"] = 20
    participants = fit_table(table).participants.set_index("participant")
    expected_flags = {f"s{index}": "" for index in range(6)} | {"s0": "poorly constrained in a, b"}
    assert participants["flag"].to_dict() == expected_flags
    assert participants.loc["s1", "trials"] == 280
    assert "missed a condition, and their other trials are used: s1." in caplog.text


def test_participant_with_reversed_responses_is_flagged_and_excluded():
    table = PilotGenerator().simulate_table(5)
    reversed_table = table.assign(yes=np.where(table["id"] == "s4", 40 - table["yes"], table["yes"]))
    result = fit_table(reversed_table, lapse=0.02)
    assert result.participants.set_index("participant")["flag"]["s4"] == "left out: reversed answers"
    assert result.parameters.equals(fit_table(table.query("id != 's4'"), lapse=0.02).parameters)


def test_unsigned_differences_require_a_standard_and_give_the_threshold():
    generator = PilotGenerator(
        pse=(0, 0), pse_sd=0, log_sd=0.05, levels=(0.5, 1, 2, 4, 6, 9), repetitions=100
    )
    table = generator.simulate_table(8)
    with pytest.raises(InputError, match="half a curve"):
        fit_table(table)
    result = fit_table(table, standard=0, lapse=0.02)
    assert get_first_row(result, "threshold median")["estimate"] == pytest.approx(2.5 * 2**0.5, rel=0.1)
    assert result.scenario.protocol.levels[:2] == [-9, -6]


def test_single_condition_with_irregular_levels_supports_power():
    rng = np.random.default_rng(1)
    levels = rng.normal(0, 2, 400).round(2)
    responses = (levels + rng.normal(0, 1.5, 400) > 0).astype(int)
    trials = pd.DataFrame({"id": np.arange(400) % 4, "x": levels, "yes": responses})
    scenario = fit_table(trials, total=None, condition=None).scenario
    assert len(scenario.protocol.levels) * scenario.protocol.repetitions == 100
    assert np.std(scenario.protocol.levels) == pytest.approx(2, rel=0.15)
    assert sim.power(scenario, 6, reps=5, null=True, workers=1).table["test"].tolist() == ["bias"]


def test_cli_fit_output_is_accepted_by_power(cli, tmp_path):
    table = PilotGenerator().simulate_table(5)
    table["cond"] = table["cond"].map({"a": "0.5", "b": "=on: yes"})
    table.to_csv(tmp_path / "p.csv", index=False)
    fit_process = cli("fit", "p.csv", "--task", "2ifc", *COLUMN_FLAGS, "--out", "fitted", "--json")
    assert {"parameter", "estimate", "low", "high"} <= json.loads(fit_process.stdout)[0].keys()
    settings_text, record_text = (tmp_path / "fitted/scenario.yaml").read_text("utf-8").split("\norigins:")
    assert len(settings_text.splitlines()) < 60
    origins_text, checks_text = record_text.split("\nchecks:")
    assert len(origins_text.splitlines()) < 20
    assert len(checks_text.splitlines()) < 15
    assert len(pd.read_csv(tmp_path / "fitted/participants.csv")) == 5
    design_flags = ["--n", "5,9", "--vary", "protocol.repetitions=9,20"]
    power_process = cli("power", "fitted/scenario.yaml", *design_flags, "--reps", 5, "--json")
    assert [0 <= row["assurance"] <= 1 for row in json.loads(power_process.stdout)] == [True] * 4


@pytest.mark.parametrize(
    ("edit_table", "options", "message"),
    [
        (lambda table: table.assign(yes=40 - table["yes"]), {}, "condition a the answers do not rise"),
        (lambda table: table.assign(yes=5), {"task": "oddity"}, "no better than chance"),
        (lambda table: table.assign(x=table["x"] + 50), {"task": "oddity"}, "lie far from the standard"),
        (lambda table: table.query("id < 's2'"), {}, "at least 3 participants"),
        (lambda table: table.query("x == 6"), {}, "has one level"),
        (
            lambda table: table.assign(cond=table["cond"] + (table["id"] < "s3").astype(str)),
            {},
            "do not match",
        ),
        (
            lambda table: table.query("(cond == 'a' and id < 's3') or (cond == 'b' and id > 's1')"),
            {},
            "neither within",
        ),
        (lambda table: table.assign(cond=range(len(table))), {}, "past the limit of 20"),
        (lambda table: table, {"subject": None}, "still needs `subject`"),
        (lambda table: table, {"lapse": 0.9}, "`lapse` must be"),
        (lambda table: table, {"standard": np.inf}, "`standard` must be a finite number, not inf"),
        (lambda table: table, {"standard": np.nan}, "`standard` must be a finite number, not nan"),
        (lambda table: table, {"seed": -1}, "`seed` must be 0 or more"),
        (lambda table: table, {"design": "mixed"}, "within or between"),
        (lambda table: table, {"scenario": "staircase"}, "`task` is for a table without a scenario"),
        (lambda table: table, {"reps": 50}, "`reps` requires `scenario`"),
    ],
)
def test_invalid_table_or_option_is_rejected(edit_table, options, message):
    with pytest.raises(InputError, match=message):
        fit_table(edit_table(PilotGenerator().simulate_table(6)), **options)


@pytest.mark.parametrize("task", ["2afc", "simultaneity", "2IFC"])
def test_unsupported_task_is_rejected_before_the_file_is_read(task, tmp_path):
    with pytest.raises(InputError, match=f"^`task` must be 2ifc or oddity, not '{task}'$"):
        fit_table(tmp_path / "missing.csv", task)


def test_dallmann_2015_threshold_ratio_matches_the_published_fits(reference):
    result = sim.fit(
        reference / "people/dallmann2015_tactile/vibro_exp3.csv", task="2ifc", level="speed",
        response="faster", rest="slower", subject="subject", condition="vibration", lapse=0,
    )  # fmt: skip
    ratio = get_first_row(result, "threshold ratio")
    assert 1 < ratio["low"] < ratio["estimate"] == pytest.approx(5.365 / 4.338, rel=0.03)
    assert get_first_row(result, "pse mean")["estimate"] == pytest.approx(8.565, abs=0.1)


@pytest.mark.slow
def test_acerbi_2018_poorly_constrained_curves_are_flagged(reference, caplog):
    trials = pd.read_csv(reference / "people/acerbi2018_visvest/unisensory.csv")
    # The codes for a timeout or an error occur only in the data set's other file, so some are added.
    timeout_trials = trials[trials["trial_type"] == 2].head(3).assign(response=[0, 4, 5])
    curves = sim.fit(
        pd.concat([trials, timeout_trials]), task="2ifc", level="vis_deg",
        response="response", subject="subject", condition="vis_noise_level",
        where={"trial_type": "2"}, missing=["0", "4", "5"],
    ).curves  # fmt: skip
    assert "used 4323, left out 1657" in caplog.text
    extreme_curves = curves[~curves["own_threshold"].between(0.5, 45)]
    assert len(extreme_curves) > 2
    assert (extreme_curves["flag"] != "").all()
    assert curves["threshold"].between(0.5, 45).all()
    assert (curves["flag"] != "").mean() < 0.3
