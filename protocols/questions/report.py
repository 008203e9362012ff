"""The report section of a `questions` protocol."""

from collections.abc import Iterator
from dataclasses import replace
from typing import cast

import pandas as pd

from sim.core.labels import append_unit
from sim.protocols.questions.protocol import Questions
from sim.protocols.questions.timed_report import build_timed_section, get_target_values
from sim.protocols.report import Chart, Section, Study, measures, psychometric

MAIN_MEASURES = (
    "aftereffect", "order_aftereffect", "bias", "same", "window", "pss", "jnd", "order_pss",
    "d_prime", "criterion", "threshold", "pse", "confidence", "response",
)  # fmt: skip
# By question: the task of its psychometric function, and the labels of the x and y axes.
CURVE_SETTINGS = {
    "left_right": ("2ifc", "Position", "Proportion “right”"),
    "order": ("2ifc", "Lag", "Proportion “light first”"),
    "simultaneity": ("simultaneity", "Lag", "Proportion “simultaneous”"),
}


def section(study: Study) -> Section:
    """Build the section; `Protocol.report` finds this function by its name."""
    protocol = cast(Questions, study.protocol)
    if protocol.deadline_s:
        return build_timed_section(study, protocol)
    pooled_study = _select_pooled_measures(study, protocol)
    sentences = list(_describe_conflicts(pooled_study))
    if not sentences:
        # Without sentences on conflicts, the first two sentences on the main measures lead.
        sentences = measures.build_lead_sentences(_select_main_measures(pooled_study))[:2]
    main_study = _select_main_measures(study)
    return Section(
        sentences, _build_charts(study, main_study, protocol), measures.build_mean_tables(main_study)
    )


def _select_pooled_measures(study: Study, protocol: Questions) -> Study:
    """Return `study` with only the measures that are pooled over the factors that just label stimuli."""
    rows = study.all_measures
    return replace(study, all_measures=rows[rows.filter(protocol.naming_factors).isna().all(axis=1)])


def _describe_conflicts(study: Study) -> Iterator[str]:
    """Yield sentences on `bias` and `same` at the extreme disparities, unless there is an after-effect.

    `bias` is the fraction of the disparity between two cues by which one is pulled to the other, and `same`
    the proportion of trials on which one cause is reported.
    """
    rows = study.measures
    if "disparity" not in rows or (rows["measure"] == "aftereffect").any():
        return
    rows = rows[rows["disparity"].notna()]
    labels = study.labels
    unit = labels.units.get("disparity", "")
    if "cue" in rows:
        for cue, bias_rows in rows[rows["measure"] == "bias"].groupby("cue", sort=False):
            biases_text = _format_extreme_means(bias_rows, "of a disparity of", unit)
            yield f"The {labels.format_name(cue)} cue was shifted towards the other by {biases_text}."
    same_rows = rows[rows["measure"] == "same"]
    if len(same_rows):
        proportions_text = _format_extreme_means(same_rows, "of trials at a disparity of", unit)
        yield f"A common cause was reported on {proportions_text}."


def _format_extreme_means(rows: pd.DataFrame, separator: str, unit: str) -> str:
    """Format the means at the extreme disparities, each as "mean `separator` disparity `unit`"."""
    means = rows.groupby("disparity")["value"].mean()
    extreme_means = means.iloc[[0, -1]] if len(means) > 2 else means
    return " and ".join(
        f"{mean:z.0%} {separator} {disparity:g} {unit}".strip() for disparity, mean in extreme_means.items()
    )


def _select_main_measures(study: Study) -> Study:
    """Return `study` with only the `MAIN_MEASURES`, in that order, and the derived ones, if it has any."""
    rows = study.all_measures
    if "disparity" in rows:  # `bias` and `same` also have rows without a disparity, for the tests
        rows = rows[rows["disparity"].notna() | ~rows["measure"].isin(["bias", "same"])]
    if (rows["measure"] == "aftereffect").any():
        rows = rows[rows["measure"] != "bias"]
    derived_names = [step.get_derived_measure() for step in study.steps]
    main_rows = pd.concat(
        [rows[rows["measure"] == name] for name in dict.fromkeys([*MAIN_MEASURES, *derived_names])]
    )
    return replace(study, all_measures=main_rows if len(main_rows) else rows)


def _build_charts(study: Study, main_study: Study, protocol: Questions) -> Iterator[Chart]:
    """Yield the charts of the tested measures, the psychometric functions, and the other main measures.

    `main_study` has only the main measures of `study`.
    """
    tested_names, _ = study.split_measure_names()
    main_names = list(main_study.measures["measure"].unique())
    leading_names = [name for name in main_names if name in tested_names]
    yield from measures.build_measure_charts(main_study, leading_names)
    yield from measures.build_measure_charts(study, [name for name in tested_names if name not in main_names])
    unit = next(iter(protocol.cues.values())).unit
    question_names = {item.question.name for item in protocol.plan.items} & CURVE_SETTINGS.keys()
    for question_name, (task, quantity, response_label) in CURVE_SETTINGS.items():
        if question_name in question_names:
            yield from psychometric.build_psychometric_charts(
                study,
                _select_curve_trials(study, protocol, question_name),
                task,
                append_unit(quantity, unit),
                response_label=response_label,
                name=f"psychometric {question_name}" if len(question_names) > 1 else "psychometric",
            )
    yield from measures.build_measure_charts(
        main_study, [name for name in main_names if name not in tested_names]
    )


def _select_curve_trials(study: Study, protocol: Questions, question_name: str) -> pd.DataFrame:
    """Return one question's trials, with the target cue's value as their `level`. Conflicts are pooled.

    The column `shown` names the presented cues, and `hit` is the response, 0 or 1.
    """
    trials = study.trials("phase", "question", "cue", *protocol.cues, *protocol.plan.factors, "response")
    trials = trials[trials["response"].notna() & (trials.get("question", question_name) == question_name)]
    cues_labels = pd.Series("", trials.index)
    for cue in protocol.cues:
        cues_labels += trials[cue].astype(float).notna().map({True: f" and {cue}", False: ""})
    factors = [factor for factor in protocol.plan.factors if factor not in protocol.naming_factors]
    curve_trials = trials.filter(["phase", "group", *factors]).fillna("")
    # Insert as the third column, after `phase` and `group`.
    curve_trials.insert(2, "shown", cues_labels.str.removeprefix(" and "))
    levels = get_target_values(trials, list(protocol.cues))
    curve_trials = curve_trials.assign(level=levels, hit=trials["response"].astype(float))
    design = {
        "phase": [phase.name for phase in protocol.phases],
        "group": study.protocols,
        "shown": sorted(curve_trials["shown"].unique(), key=lambda name: (name not in protocol.cues, name)),
    }
    return psychometric.sort_trials(curve_trials, design | protocol.factors)
