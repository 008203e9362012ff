"""`stats psychometric`: a psychometric function for each subject and condition of a table."""

import logging
from collections.abc import Sequence
from typing import Unpack

import numpy as np
import pandas as pd

from sim import stats
from sim.core.errors import InputError, format_option
from sim.core.formatting import format_list
from sim.stats.psychometric.curves import PARAMETER_NAMES_BY_TASK
from sim.tables import CountTable, ReadingOptions, TableSources, read_counts
from sim.tables.adapters.validation.response_coding import (
    compute_count_agreement,
    find_count_reversal,
    warn_of_reversal,
)

logger = logging.getLogger(__name__)


def psychometric(
    files: TableSources,
    *,
    task: str,
    level: str,
    response: str,
    total: str | None = None,
    rest: str | None = None,
    falling: bool = False,
    lapse: float | None = None,
    shared_lapse: bool = False,
    subject: str | None = None,
    condition: str | Sequence[str] | None = None,
    **reading: Unpack[ReadingOptions],
) -> pd.DataFrame:
    """Fit a psychometric function to each subject and condition, by maximum likelihood.

    Parameters
    ----------
    files : str, path, pandas.DataFrame or a list of these
        Files, directories or DataFrames with a row for each trial, or for each count of trials.
    task : {"2ifc", "2afc", "oddity", "simultaneity"}
        The type of trial, which determines the curve. docs/statistics.md gives the equations.
    level : str
        The column of stimulus levels.
    response : str
        The column of responses: 0 or 1 in each trial (or 1 or 2 for "2ifc"), or a count if `total` or `rest`
        is given.
    total : str, optional
        The column with each row's number of trials.
    rest : str, optional
        Instead of `total`, the column that counts the other response.
    falling : bool, default False
        Fit a "2ifc" or "2afc" curve that falls as the level rises.
    lapse : float, optional
        A fixed lapse rate. By default it is fitted for each curve.
    shared_lapse : bool, default False
        Fit one lapse rate for each subject.
    subject : str, optional
        The column of participant ids. By default all rows belong to one subject.
    condition : str or list of str, optional
        The columns whose combinations of labels each get a curve.
    map, where, missing, score, recode, carry, wide, columns : optional
        How to read `files`. See `sim.tables.ReadingOptions`, or docs/data.md.

    Returns
    -------
    pandas.DataFrame
        A row for each `subject` and `condition`: the task's three parameters, each with the `_low` and
        `_high` limits of its 95% interval, `trials`, `deviance`, `p_fit`, `flag` and `apa`.

    Raises
    ------
    InputError
        If the data or an argument is invalid.

    Examples
    --------
    >>> import pandas as pd
    >>> import sim
    >>> counts = pd.DataFrame({"size": [8, 9, 11, 12], "greater": [2, 6, 14, 18], "n": 20})
    >>> fits = sim.psychometric(counts, task="2ifc", level="size", response="greater", total="n", lapse=0)
    >>> fits["pse"].round(2).tolist()
    [10.0]
    """
    stats.check_task(task, falling)
    if shared_lapse and lapse is not None:
        raise InputError(f"give {format_option('lapse')} or {format_option('shared_lapse')}, not both")
    counts = read_counts(
        files,
        task=task,
        level=level,
        response=response,
        total=total,
        rest=rest,
        subject=subject,
        condition=condition,
        **reading,
    )
    _check_curve_shape(counts, level, response, falling)
    curves = _fit_curves(counts, lapse, shared_lapse, falling)
    _warn_of_flags(curves, task, has_conditions=bool(condition))
    return curves


def _check_curve_shape(counts: CountTable, level: str, response: str, falling: bool) -> None:
    """Raise if 2IFC counts start at one half. Warn of reversed subjects, and of the wrong direction.

    `level` and `response` are column names, for messages. `falling` is true if the responses should fall as
    the level rises. A reversed subject's responses are far below chance.
    """
    task = counts.task
    if task == "2ifc" and (evidence := counts.describe_half_curve(falling)):
        raise InputError(
            f"{evidence}, and {format_option('task', '2ifc')} fits one that runs from 0 to 1. If {response} "
            f"counts correct responses, give {format_option('task', '2afc')}"
        )
    if task != "simultaneity" and (reversal := find_count_reversal(counts, falling=falling)):
        warn_of_reversal(reversal)
    if task in ("2ifc", "2afc"):
        trend_z = compute_count_agreement(task, counts.levels, counts.hits, counts.totals).z
        option_text = format_option("falling", True)
        if falling and trend_z > 0:
            logger.warning("%s rises with %s; omit %s.", response, level, option_text)
        elif not falling and trend_z < 0:
            logger.warning("%s falls as %s rises; if it should, give %s.", response, level, option_text)


def _fit_curves(counts: CountTable, lapse: float | None, shared_lapse: bool, falling: bool) -> pd.DataFrame:
    """Fit `counts`, and return a row for each curve that has trials.

    A curve is the psychometric function of one subject and condition. `lapse` is a constant lapse rate, or
    None to estimate one for each curve or, with `shared_lapse`, for each subject. `falling` curves fall as
    the level rises. The center of a curve is its `pse`, the point of subjective equality.
    """
    # The arrays are [fit, curve, level], and the curves of one fit have the same lapse rate.
    shape = counts.hits.shape if shared_lapse else (-1, 1, counts.hits.shape[2])
    levels, hits, totals = (array.reshape(shape) for array in (counts.levels, counts.hits, counts.totals))
    if counts.task == "oddity":  # the fit sorts by magnitude, which is slow for thousands of unsorted levels
        order = np.abs(levels).argsort(2)
        levels, hits, totals = (np.take_along_axis(array, order, 2) for array in (levels, hits, totals))
    fit = stats.fit_psychometric(counts.task, levels, hits, totals, lapse, falling=falling)
    intervals = stats.psychometric_intervals(fit)
    goodness = stats.goodness_of_fit(fit)
    is_center_determined = fit.find_determined_pses().ravel()
    threshold_low, threshold_high = intervals.threshold
    has_open_interval = (threshold_low == 0) | np.isinf(threshold_high)
    fit = fit.mark_poorly_constrained(has_open_interval)

    curve_labels = pd.MultiIndex.from_product([counts.subjects, counts.conditions])
    curves = curve_labels.to_frame(index=False, name=["subject", "condition"])
    # In the order of `fit.parameter_names` and of `intervals`; each is [fit, curve].
    estimates = fit.threshold, fit.pse, np.broadcast_to(fit.lapse[:, None], fit.pse.shape)
    for name, estimate, (low, high) in zip(fit.parameter_names, estimates, intervals, strict=True):
        if counts.task == "simultaneity" and name == "lapse":
            name = "peak"
            estimate = 1 - estimate
            low, high = 1 - high, 1 - low
        curves[name] = estimate.ravel()
        curves[f"{name}_low"] = low.ravel()
        curves[f"{name}_high"] = high.ravel()
    curves["trials"] = counts.totals.sum(2).ravel().astype(np.int64)
    curves["deviance"] = goodness.deviance.ravel()
    curves["p_fit"] = goodness.p.ravel()
    curves["flag"] = [stats.Flag(flag).label for flag in fit.flag.ravel().tolist()]
    if counts.task != "oddity":
        _, center_name, _ = fit.parameter_names
        curves[f"{center_name}_flag"] = curves["flag"].mask(is_center_determined, stats.Flag.OK.label)
    curves["apa"] = [
        fit.apa(fit_index, curve_index, intervals.threshold[:, fit_index, curve_index])
        for fit_index, curve_index in np.ndindex(fit.pse.shape)
    ]
    if len(counts.factors) > 1:
        for factor, labels in counts.factors.items():
            column_name = f"by_{factor}" if factor in curves else factor
            curves[column_name] = labels * len(counts.subjects)
    return curves[curves["trials"] > 0].reset_index(drop=True)


def _warn_of_flags(curves: pd.DataFrame, task: str, *, has_conditions: bool) -> None:
    """Log a warning for each flag other than `ok`, with the curves that have it.

    `curves` has a row for each fitted psychometric function, whose `flag` names any problem of the fit.
    """
    curve_names = curves["subject"] + " in " + curves["condition"] if has_conditions else curves["subject"]
    _, center_name, _ = PARAMETER_NAMES_BY_TASK[task]  # the names of the SD, the center and the lapse rate
    for flag, flagged_names in curve_names[curves["flag"] != "ok"].groupby(curves["flag"]):
        message = (
            f"{len(flagged_names)} of {len(curves)} fits are flagged `{flag}`: {format_list(flagged_names)}."
        )
        if task != "oddity":
            determined_count = (curves.loc[flagged_names.index, f"{center_name}_flag"] == "ok").sum()
            if determined_count:
                message += (
                    f" The trials still determine the {center_name} of {determined_count}; "
                    f"see `{center_name}_flag`."
                )
        logger.warning(message)
