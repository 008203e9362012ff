"""Agreement: `run`, `analyze` and the `stats` commands give the same result on the same trials."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import sim
from tests.validation.comparison import (
    compare_measures,
    compare_tests,
    is_close,
    is_p_close,
    normalize_measures,
)


def check_agreement(case):
    """Yield a message for each result of `run` that `analyze` or `stats` does not reproduce."""
    design = case.generate()
    results = sim.run(design.scenario, workers=1)
    for message in compare_with_analyze(results, design.scenario):
        yield f"analyze: {message}"
    if "analysis" in design.scenario:
        default_scenario = design.get_default_scenario()
        for message in compare_with_analyze(sim.run(default_scenario, workers=1), default_scenario):
            yield f"analyze, default tests: {message}"
    for step in design.scenario.get("analysis", []):
        for message in STEP_COMPARISONS[step["test"]](results, step):
            yield f"stats, {step['test']}: {message}"
    for message in compare_curves(results, design):
        yield f"stats, psychometric: {message}"


def compare_with_analyze(results, scenario):
    with TemporaryDirectory() as directory:
        path = Path(directory, "trials.csv")
        results.trials.to_csv(path, index=False)
        analysis = sim.analyze(scenario, path, reps=0)
    yield from compare_tests(analysis.tests.set_index("test"), results.tests.set_index("test"))
    is_from_trials = ~results.measures["measure"].isin(["silhouette_iou", "parts"])
    yield from compare_measures(
        normalize_measures(analysis.measures), normalize_measures(results.measures[is_from_trials])
    )


def select_retained(results, table):
    participants = results.participants
    return table[table["participant"].isin(participants.loc[participants["excluded"] == 0, "participant"])]


def select_values(results, step):
    """Return the rows of the step's measure, for the participants who have all the cells that it needs."""
    rows = select_retained(results, results.measures)
    rows = rows[rows["measure"] == step["measure"]]
    if "disparity" in rows:  # the overall value has none
        rows = rows[rows["disparity"].notna() == ("disparity" in step.get("within", []))]
    for column, first in step.get("first", {}).items():
        rows = rows[rows[column].isin([first, step["second"][column]])]
    rows = rows[~rows["participant"].isin(rows.loc[rows["value"].isna(), "participant"])]
    return rows.assign(value=np.log(rows["value"]) if step.get("log") else rows["value"])


def compare_contrast(results, step):
    expected = results.tests.set_index("test").loc[step["name"]]
    command = sim.ttest if step["test"] == "t" else sim.wilcoxon
    options = {}
    for column in step.get("first", {}):
        options = {"by": column, "paired": column != "group"}
    actual = command(select_values(results, step), dv="value", subject="participant", **options).iloc[0]
    if not any(is_p_close(actual[column], expected["p"]) for column in ("p", "p_exact") if column in actual):
        yield f"p = {actual['p']:.4g}, expected {expected['p']:.4g}"
    sign = -1 if actual["second"] in step.get("first", {}).values() else 1
    if "difference" in actual and not is_close(sign * actual["difference"] / expected["effect"], 1):
        yield f"the difference is {sign * actual['difference']:.4g}, expected {expected['effect']:.4g}"


def compare_anova(results, step):
    factors = {"between": step.get("between", []), "within": step["within"]}
    actual = sim.anova(select_values(results, step), dv="value", subject="participant", **factors)
    expected = results.tests.set_index("test")["p"]
    for effect in actual.itertuples():
        p = effect.p if np.isnan(effect.p_gg) else effect.p_gg
        expected_p = expected[f"{step['name']}:{effect.effect}"]
        if not is_p_close(p, expected_p):
            yield f"{effect.effect} has p = {p:.4g}, expected {expected_p:.4g}"


def compare_mixed_model(results, step):
    trials = select_retained(results, results.trials.query("kind == 'test'"))
    actual = sim.glmm(trials, formula=step["formula"], family="binomial").iloc[1]
    expected = results.tests.set_index("test").loc[f"{step['name']}:condition"]
    if not (
        is_close(actual["estimate"], expected["effect"]) and is_p_close(actual["p_adjusted"], expected["p"])
    ):
        yield (
            f"{actual['term']} is {actual['estimate']:.4g} with p = {actual['p_adjusted']:.4g}, "
            f"expected {expected['effect']:.4g} with {expected['p']:.4g}"
        )


def compare_curves(results, design):
    """Compare the thresholds of constant stimuli in the first phase, whose curves share a lapse rate."""
    protocol = design.scenario["protocol"]
    if protocol.get("kind") != "discrimination" or "repetitions" not in protocol:
        return
    phase = results.trials["phase"].iloc[0]
    trials = results.trials[(results.trials["phase"] == phase) & (results.trials["kind"] == "test")]
    if protocol["task"] == "2ifc":
        trials = trials.assign(hit=(trials["response"] == trials["comparison_interval"]).astype(int))
    else:
        trials = trials.assign(hit=trials["correct"], level=trials["level"] - protocol["standard"])
    curves = sim.psychometric(
        trials,
        task=protocol["task"],
        level="level",
        response="hit",
        subject="participant",
        condition="condition",
        shared_lapse=True,
    ).set_index(["subject", "condition"])
    thresholds = results.measures.query("measure == 'threshold'").dropna(subset="value")
    for row in thresholds[thresholds["phase"] == phase].itertuples():
        actual = curves.loc[(row.participant, row.condition), "threshold"]
        if not is_close(actual / row.value, 1):
            yield f"the threshold of {row.participant} is {actual:.4g}, expected {row.value:.4g}"
            return


STEP_COMPARISONS = {
    "t": compare_contrast,
    "signed_rank": compare_contrast,
    "rank_sum": compare_contrast,
    "anova": compare_anova,
    "glmm": compare_mixed_model,
}
