"""Charts of one simulated participant's coupling prior: its trajectory, and Ernst's (2007) Fig. 2."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from sim.core.arrays import FloatArray
from sim.core.labels import Labels
from sim.participants.cues.theory import discrimination_map
from sim.protocols.report import Chart, Study, plots

CONTOUR_LEVELS = np.linspace(0.3, 1, 8)  # of the probability of a correct response
MAP_TRIAL_COUNT = 5000
MAP_TICKS_JND = [-2, 0, 2]
MAX_LABELLED_PHASES = 5


def build_prior_charts(study: Study) -> Iterator[Chart]:
    """Yield the charts of the first included participant, if the study simulates a prior over two cues.

    The coupling prior is the participant's belief about how the two cues covary. The charts show its effect
    on discrimination before and after the experiment, and its variances by trial.
    """
    cues = study.protocol.get_cues()
    if not study.simulation or study.included_participants.empty or len(cues) != 2:
        return
    if study.battery_study and study.battery_study.protocol.get_cues() != cues:
        return  # the battery's other tasks have other priors
    participant_name = study.included_participants["participant"].iloc[0]
    trajectory = study.simulation.prior_course(participant_name)
    if trajectory is None:
        return
    variances, initial_prior, final_prior = trajectory
    yield Chart(
        "discrimination maps",
        f"The probability that the model of {participant_name} identifies the odd stimulus, for each "
        "comparison with a standard at the centre, under the initial and the final prior.",
        partial(
            _draw_maps,
            priors=(initial_prior, final_prior),
            cue_names=[study.labels.format_name(cue.name) for cue in cues],
        ),
        size_inches=(2.6, 1.24),
    )
    yield Chart(
        "prior course",
        f"The coupling prior of {participant_name} over the experiment: its variance, relative to the "
        "sensory noise's, along and across the diagonal on which it ends up wider. "
        "A small variance across means fused cues.",
        partial(_draw_trajectory, variances=variances, labels=study.labels),
    )


def _draw_maps(axes: Axes, priors: Sequence[FloatArray], cue_names: list[str]) -> None:
    """Draw the discrimination maps under the initial and the final prior side by side.

    A map is the probability of a correct oddity response by the difference in each of two cues, in
    just-noticeable differences (JND). `priors` has the two covariance matrices [cue, cue].
    """
    axes.set_axis_off()
    x_label, y_label = (plots.wrap_label(f"{name} (JND)", 22) for name in cue_names)
    for panel_index, (title, prior) in enumerate(zip(("Before", "After"), priors, strict=True)):
        is_first_panel = panel_index == 0
        accuracy_map = discrimination_map(prior, trials=MAP_TRIAL_COUNT)
        accuracies = accuracy_map.correct.clip(CONTOUR_LEVELS[0], CONTOUR_LEVELS[-1])
        # (left, bottom, width, height) as fractions of `axes`: two equal panels with a gap.
        bounds = (0.523 * panel_index, 0, 0.477, 1)
        panel = axes.inset_axes(bounds, xticks=MAP_TICKS_JND, yticks=MAP_TICKS_JND if is_first_panel else [])
        contours = panel.contourf(
            accuracy_map.axis, accuracy_map.axis, accuracies, CONTOUR_LEVELS, cmap="cividis"
        )
        panel.spines[:].set_visible(True)
        panel.set(title=title, xlabel=x_label)
        if is_first_panel:
            panel.set_ylabel(y_label)
    colorbar_axes = axes.inset_axes((1.04, 0, 0.035, 1))  # a narrow strip right of the panels
    axes.figure.colorbar(contours, cax=colorbar_axes, ticks=CONTOUR_LEVELS[1::2], label="Proportion correct")


def _draw_trajectory(axes: Axes, variances: pd.DataFrame, labels: Labels) -> None:
    """Draw the variances of a prior over two cues by trial, on a logarithmic axis.

    `variances` has the columns `trial`, `phase`, and the variances `along` and `across` the diagonal on which
    the final prior is wider. matplotlib's log scale is avoided, as it loads mathtext.
    """
    log_variances = np.log10(variances[["along", "across"]].clip(lower=1e-6))  # keeps the logarithm finite
    handles = {}
    for name, line_style, colour in (("along", "-", plots.BLUE), ("across", "--", plots.RED)):
        (handles[f"{name} the diagonal"],) = axes.plot(
            variances["trial"], log_variances[name], line_style, color=colour
        )
    min_exponent = np.floor(log_variances.min().min())
    max_exponent = max(np.ceil(log_variances.max().max()), min_exponent + 1)
    exponents = np.arange(min_exponent, max_exponent + 1)
    axes.set_yticks(exponents, [f"{10**exponent:g}" for exponent in exponents])
    axes.set_ylim(min_exponent - 0.15 * np.ptp(exponents), max_exponent)  # with a margin for the phase names
    _mark_phase_starts(axes, variances, labels)
    axes.set(xlabel="Trial", ylabel="Prior variance / noise variance")
    plots.draw_legend(axes, handles)


def _mark_phase_starts(axes: Axes, rows: pd.DataFrame, labels: Labels) -> None:
    """Draw a labelled vertical line at the first trial of each phase, unless there are too many phases."""
    start_rows = rows[rows["phase"] != rows["phase"].shift()]
    if len(start_rows) > MAX_LABELLED_PHASES:
        return
    for trial, phase in zip(start_rows["trial"], start_rows["phase"], strict=True):
        axes.axvline(trial, color=plots.GREY, linewidth=0.4, zorder=0)
        axes.annotate(
            plots.format_label(labels.format_name(phase), max_length=14),
            (trial, 0),
            xycoords=("data", "axes fraction"),
            xytext=(2, 3),
            textcoords="offset points",
            color=plots.GREY,
            size=7,
        )
