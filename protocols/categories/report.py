"""The report section on category learning: Figs. 2 and 3 of Yildirim and Jacobs (2013)."""

from collections.abc import Iterator
from functools import partial
from typing import cast

import pandas as pd
from matplotlib.axes import Axes
from scipy.special import stdtrit

from sim.protocols.categories.protocol import MODALITY_PHRASES, Categories
from sim.protocols.categories.separability import SENSE_NAMES
from sim.protocols.categories.shape_charts import build_shape_charts
from sim.protocols.report import Chart, Section, Study, Table, panels, plots

ALPHA = 0.05
MAX_DESCRIBED_GROUPS = 6


def section(study: Study) -> Section:
    """Return the protocol's section of the report. `Protocol.report` calls it by this name."""
    return Section(_build_lead(study), _build_charts(study), _build_tables(study), states_tests=True)


def _get_protocol(study: Study, group: str) -> Categories:
    """Return the protocol of `group`."""
    return cast(Categories, study.protocols[group])


def _compute_chance_level(protocol: Categories) -> float:
    """Return the accuracy of guessing."""
    return 1 / len(protocol.stimuli.load_objects().categories)


def _select_block_accuracy(study: Study, phase: str) -> pd.DataFrame:
    """Return each participant's accuracy in each block of `phase`."""
    rows = study.measure("accuracy", "phase", "block")
    return rows[rows["phase"] == phase]


def _is_single_batch_training(study: Study) -> bool:
    """Return whether the study simulates the `batch` learner with one training block in every group.

    That learner's responses in such a block are only guesses, so its training accuracy is not reported.
    """
    if study.simulation is None or study.simulation.population.shapes.learner != "batch":
        return False
    return all(_get_protocol(study, group).train.blocks == 1 for group in study.protocols)


def _build_lead(study: Study) -> list[str]:
    """Return the report's opening paragraphs: one for each of the first groups that has results."""
    groups = list(study.protocols)[:MAX_DESCRIBED_GROUPS]
    paragraphs = []
    for group in groups:
        if text := " ".join(_describe_group(study, group)):
            paragraphs.append(f"Group {study.labels.format_name(group)}. {text}" if len(groups) > 1 else text)
    return paragraphs


def _describe_group(study: Study, group: str) -> Iterator[str]:
    """Yield the sentences on one group's transfer, training and test.

    Transfer is whether categories that were learned in one modality are recognised in the other. A curve is
    the mean accuracy by block.
    """
    protocol = _get_protocol(study, group)
    training_curve = _compute_mean_curve(study, group, "training")
    test_curve = _compute_mean_curve(study, group, "test")
    final_rows = study.measure("final_accuracy", "phase")
    test_accuracies = final_rows.loc[
        (final_rows["group"] == group) & (final_rows["phase"] == "test"), "value"
    ]
    training_phrase = MODALITY_PHRASES[protocol.train.modality]
    test_phrase = MODALITY_PHRASES[protocol.test.modality]
    is_training_at_chance = _is_single_batch_training(study)

    if len(test_curve) < 2 and not study.has_custom_analysis:
        yield from _describe_transfer(study, group, test_accuracies)
    if len(training_curve) and not is_training_at_chance:
        yield f"Accuracy in training {training_phrase} {_describe_curve(training_curve)}."
    if len(test_curve) > 1:
        yield f"In the tests {test_phrase}, accuracy {_describe_curve(test_curve)}."
    elif len(test_accuracies):
        test_clause = _format_transfer_test(study, group)
        yield f"In the test {test_phrase}, accuracy was {test_accuracies.mean():.0%}{test_clause}."
    if is_training_at_chance and len(iou_rows := study.measure("silhouette_iou", "category")):
        iou = iou_rows.loc[iou_rows["group"] == group, "value"].mean()
        yield f"Prototypes' silhouettes overlapped their objects' by {iou:.2f} (intersection over union)."


def _compute_mean_curve(study: Study, group: str, phase: str) -> pd.Series[float]:
    """Return the group's mean accuracy in `phase`, indexed by block."""
    rows = _select_block_accuracy(study, phase)
    return rows[rows["group"] == group].groupby("block")["value"].mean()


def _describe_transfer(study: Study, group: str, test_accuracies: pd.Series[float]) -> Iterator[str]:
    """Yield the conclusion on cross-modal transfer, if any. It requires a test accuracy above chance.

    `test_accuracies` has a value per participant. The lower limit of their mean's confidence interval must
    exceed chance. The `transfer` test's effect is the test accuracy minus the final training accuracy.
    """
    protocol = _get_protocol(study, group)
    transfer_test = study.test(f"transfer:{group}")
    training_sense = SENSE_NAMES.get(protocol.train.modality)
    test_sense = SENSE_NAMES.get(protocol.test.modality)
    is_cross_modal = training_sense and test_sense and training_sense != test_sense
    if not (is_cross_modal and transfer_test) or pd.isna(transfer_test["p"]):
        return
    critical_t = stdtrit(len(test_accuracies) - 1, 1 - ALPHA / 2)  # a quantile of Student's t
    lower_limit = test_accuracies.mean() - critical_t * test_accuracies.sem()
    if not lower_limit > _compute_chance_level(protocol):  # also if the limit is NaN
        yield f"The test by {test_sense} was not significantly above chance, so it shows no transfer."
    elif transfer_test["p"] < ALPHA and transfer_test["effect"] < 0:
        yield f"What was learnt by {training_sense} transferred to {test_sense} only in part."
    else:
        yield f"What was learnt by {training_sense} transferred to {test_sense}, with no significant loss."


def _format_transfer_test(study: Study, group: str) -> str:
    """Return the clause that reports the group's `transfer` test, or "" if the scenario does not run it."""
    test = study.test(f"transfer:{group}")
    if not test:
        return ""
    if pd.isna(test["p"]) or study.has_custom_analysis:  # a custom test of this name may compare anything
        return f" (transfer: {test['apa']})"
    if test["p"] >= ALPHA:
        change = "no significant change"
    elif test["effect"] < 0:
        change = "a significant drop"
    else:
        change = "a significant rise"
    return f", {change} from the final block: {test['apa']}"


def _describe_curve(curve: pd.Series[float]) -> str:
    """Describe the accuracy in the first and last block of `curve`."""
    last_point = f"{curve.iloc[-1]:.0%} in block {curve.index[-1]}"
    if len(curve) == 1:
        return f"was {last_point}"
    return f"went from {curve.iloc[0]:.0%} in block {curve.index[0]} to {last_point}"


def _build_tables(study: Study) -> list[Table]:
    """Return the tables of mean accuracy in training and in the test."""
    tables = []
    if not _is_single_batch_training(study):
        training_rows = _add_block_labels(_select_block_accuracy(study, "training"))
        tables.append(_build_percent_table("Learning curve", training_rows))

    final_rows = study.measure("final_accuracy", "phase")
    familiarity_rows = study.measure("accuracy", "phase", "familiar")
    # The column `x` has the heading of the table column that a row is averaged into.
    test_parts = [
        final_rows[final_rows["phase"] == "test"].assign(x="all objects"),
        familiarity_rows.assign(x=familiarity_rows["familiar"].map({1: "familiar", 0: "novel"})),
    ]
    block_rows = _select_block_accuracy(study, "test")
    if block_rows["block"].nunique() > 1:
        test_parts.append(_add_block_labels(block_rows))
    tables.append(_build_percent_table("Test", pd.concat(test_parts)))
    return tables


def _add_block_labels(rows: pd.DataFrame) -> pd.DataFrame:
    """Add the column `x`, with labels such as "block 2"."""
    return rows.assign(x="block " + rows["block"].astype(str))


def _build_percent_table(title: str, rows: pd.DataFrame) -> Table:
    """Tabulate the mean `value` in percent, with a row per group and a column per label in `x`."""
    means = rows.groupby(["group", "x"], sort=False)["value"].mean()
    percentages = (100 * means).round().astype("Int64")
    return Table(f"{title} (% correct)", percentages.unstack(sort=False).reset_index())


def _build_charts(study: Study) -> Iterator[Chart]:
    """Yield the accuracy charts, and those of the shape model if the study is simulated."""
    chance_levels = {_compute_chance_level(_get_protocol(study, group)) for group in study.protocols}
    chance_level = chance_levels.pop() if len(chance_levels) == 1 else None
    yield from _build_curve_charts(study, "learning curves", "training", chance_level)
    yield from _build_curve_charts(study, "repeated tests", "test", chance_level)

    if not _is_single_batch_training(study):
        rows = study.measure("final_accuracy", "phase")
        # The column `x` has each row's label on the x axis.
        rows = rows.assign(
            x=rows["phase"].map({"training": "Final block", "test": study.labels.format_heading("test")})
        )
        caption = "Accuracy in the final training block and in the test."
        yield from _build_paired_charts(study, "final block and test", caption, rows, chance_level)
    rows = study.measure("accuracy", "phase", "familiar")
    rows = rows.assign(x=rows["familiar"].map({1: "Familiar", 0: "Novel"}))
    caption = "Test accuracy on the trained objects and on new ones."
    yield from _build_paired_charts(study, "familiar and novel", caption, rows, chance_level)

    if study.simulation:
        yield from build_shape_charts(study, study.simulation)


def _build_curve_charts(study: Study, name: str, phase: str, chance_level: float | None) -> Iterator[Chart]:
    """Yield charts of each group's accuracy by block, if `phase` has several blocks."""
    rows = _select_block_accuracy(study, phase)
    if rows["block"].nunique() < 2:
        return
    caption = f"Accuracy in each {study.labels.format_name(phase)} block: means with their standard errors."
    x_label = f"{study.labels.format_heading(phase)} {study.labels.format_name('block')}"
    draw = partial(_draw_curves, x_label=x_label, chance_level=chance_level)
    yield from panels.build_panel_charts(name, caption, draw, rows, ["group"], study.labels)


def _build_paired_charts(
    study: Study, name: str, caption: str, rows: pd.DataFrame, chance_level: float | None
) -> Iterator[Chart]:
    """Yield charts that join each participant's accuracies across the x-axis labels in `rows["x"]`.

    There are none if `rows` has fewer than two labels.
    """
    if rows["x"].nunique() < 2:
        return
    caption += f" {plots.format_participant_note({'': rows}, is_joined=True)}"
    draw = partial(_draw_pairs, chance_level=chance_level)
    yield from panels.build_panel_charts(
        name, caption, draw, rows, ["group"], study.labels, plots.MAX_PAIRED_SERIES
    )


def _draw_curves(axes: Axes, series: plots.SeriesRows, x_label: str, chance_level: float | None) -> None:
    """Draw the mean accuracy by block."""
    plots.draw_mean_curves(axes, series, "block")
    axes.set_xlabel(plots.wrap_label(x_label))
    _configure_accuracy_axis(axes, chance_level)


def _draw_pairs(axes: Axes, series: plots.SeriesRows, chance_level: float | None) -> None:
    """Draw each participant's accuracies, joined across the labels in the column `x` of `series`."""
    plots.draw_paired_plot(axes, series, "x")
    _configure_accuracy_axis(axes, chance_level)


def _configure_accuracy_axis(axes: Axes, chance_level: float | None) -> None:
    """Label the y axis in percent, and extend it to include a line at `chance_level`."""
    # The axis extends at least 0.05 below the chance level, and 0.03 above perfect accuracy.
    lower_limit = max(0, min(axes.get_ylim()[0], (chance_level or 0) - 0.05))
    axes.set_yticks([0, 0.25, 0.5, 0.75, 1], ["0", "25", "50", "75", "100"])
    axes.set(ylim=(lower_limit, 1.03), ylabel="Correct (%)")
    if chance_level:
        plots.draw_reference_line(axes, chance_level, "chance")
