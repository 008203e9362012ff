"""`stats`: hypothesis tests on long-format tables."""

import logging
from collections.abc import Sequence
from itertools import combinations
from typing import Any, NamedTuple, Unpack

import numpy as np
import pandas as pd

from sim import stats
from sim.core.arrays import FloatArray
from sim.core.errors import InputError, format_option
from sim.core.formatting import format_list
from sim.stats.hypothesis_tests.bayes import POOLING_MESSAGE
from sim.tables import InputTable, ReadingOptions, TableSources, read_table
from sim.tables.adapters.subject_means import compute_subject_means

ANOVA_FIELDS = ("df1", "df2", "F", "p", "pes", "ges")
SPHERICITY_FIELDS = ("eps_gg", "p_gg", "eps_hf", "p_hf", "mauchly_w", "mauchly_p")
MAX_PAIRWISE_LEVEL_COUNT = 50

logger = logging.getLogger(__name__)


def anova(
    files: TableSources,
    *,
    dv: str,
    subject: str | None = None,
    between: str | Sequence[str] = (),
    within: str | Sequence[str] = (),
    drop_incomplete: bool = False,
    pooled: bool = False,
    **reading: Unpack[ReadingOptions],
) -> pd.DataFrame:
    """Run a Type III ANOVA with any between-subjects and within-subject factors.

    Parameters
    ----------
    files : str, path, pandas.DataFrame or a list of these
        Files, directories or DataFrames in long format: a row for each value.
    dv : str
        The column of the dependent variable.
    subject : str, optional
        The column of participant ids. A participant's rows in one cell are averaged. By default each row is
        a participant.
    between : str or list of str, optional
        The columns of the between-subjects factors.
    within : str or list of str, optional
        The columns of the repeated measures. They require `subject`.
    drop_incomplete : bool, default False
        Exclude the participants who lack a within-subject cell, instead of raising an error.
    pooled : bool, default False
        Use the single error term of Yildirim and Jacobs (2013), which treats repeated measures as
        independent. It is only for comparisons with their F values.
    map, where, missing, score, recode, carry, wide, columns : optional
        How to read `files`. See `sim.tables.ReadingOptions`, or docs/data.md.

    Returns
    -------
    pandas.DataFrame
        A row for each `effect`, with the uncorrected `df1`, `df2`, `F` and `p`, the effect sizes `pes` and
        `ges`, the sphericity corrections and test, `n` and `apa`.

    Raises
    ------
    InputError
        If the data or an argument is invalid.

    Examples
    --------
    >>> import pandas as pd
    >>> import sim
    >>> table = pd.DataFrame({"group": list("aaabbb"), "score": [1, 2, 3, 4, 5, 6]})
    >>> sim.anova(table, dv="score", between="group")["F"].round(2).tolist()
    [13.5]
    """
    between = [between] if isinstance(between, str) else list(between)
    within = [within] if isinstance(within, str) else list(within)
    if not (between or within):
        raise InputError(
            f"an ANOVA needs at least one factor: give {format_option('between')} or "
            f"{format_option('within')}"
        )
    table = _read_long_table(files, dv, subject, [*between, *within], reading)
    means = compute_subject_means(table, dv, subject, between, within, drop_incomplete)
    table.rows.log_summary()
    run_anova = stats.pooled_anova if pooled else stats.anova
    # The tests take a leading axis of studies, of which there is one here.
    effects = run_anova(means.values[None], means.between_codes, within)
    return pd.DataFrame(
        {"effect": name} | _build_test_columns(effect, *ANOVA_FIELDS, *SPHERICITY_FIELDS, "n")
        for name, effect in effects.items()
    )


def ttest(
    files: TableSources,
    *,
    dv: str,
    by: str | None = None,
    subject: str | None = None,
    paired: bool = False,
    mu: float | None = None,
    alternative: stats.Alternative = "two-sided",
    equal_var: bool = False,
    equivalence: float | None = None,
    pairwise: bool = False,
    drop_incomplete: bool = False,
    **reading: Unpack[ReadingOptions],
) -> pd.DataFrame:
    """Run Welch's, Student's, the paired or the one-sample t test, with its Bayes factor.

    Parameters
    ----------
    files : str, path, pandas.DataFrame or a list of these
        Files, directories or DataFrames in long format: a row for each value.
    dv : str
        The column of the dependent variable.
    by : str, optional
        The column whose first level is compared with its second. By default one sample is tested.
    subject : str, optional
        The column of participant ids. A participant's rows in one cell are averaged. By default each row is
        a participant.
    paired : bool, default False
        Match the levels of `by` within each `subject`.
    mu : float, optional
        Without `by`, the value to test the sample against, which is 0 by default.
    alternative : {"two-sided", "greater", "less"}, default "two-sided"
        The alternative hypothesis about the first level, or the sample.
    equal_var : bool, default False
        Use Student's test instead of Welch's.
    equivalence : float, optional
        Run two one-sided tests that the difference lies within ± this bound, in the units of `dv`. The
        intervals are then 90% instead of 95%.
    pairwise : bool, default False
        Compare every two levels of `by`, and add Holm's adjustment as `p_holm`.
    drop_incomplete : bool, default False
        With `paired`, exclude the participants who lack a level, instead of raising an error.
    map, where, missing, score, recode, carry, wide, columns : optional
        How to read `files`. See `sim.tables.ReadingOptions`, or docs/data.md.

    Returns
    -------
    pandas.DataFrame
        A row for each comparison of `first` with `second`: `method`, `statistic`, `df`, `p`, `difference`
        with `low` and `high`, `d` with `d_low` and `d_high`, `bf10`, `ln_bf10`, `n` and `apa`.

    Raises
    ------
    InputError
        If the data or an argument is invalid.

    Examples
    --------
    >>> import pandas as pd
    >>> import sim
    >>> table = pd.DataFrame({"group": list("aaabbb"), "score": [1, 2, 3, 4, 5, 6]})
    >>> sim.ttest(table, dv="score", by="group")["statistic"].round(2).tolist()
    [-3.67]
    """
    if equivalence is not None and alternative != "two-sided":
        raise InputError(
            f"give {format_option('equivalence')} or {format_option('alternative')}, not both: "
            "equivalence is tested on both sides"
        )
    _validate_comparison_options(by, paired, mu, pairwise)
    table = _read_long_table(files, dv, subject, [by] if by else [], reading)
    # Each result of a test is an array over studies, of which there is one here, at index 0.
    confidence_level = 0.95 if equivalence is None else 0.9
    rows = []
    for pair in _build_sample_pairs(table, dv, by, subject, paired, mu, pairwise, drop_incomplete):
        t_test = stats.ttest(
            pair.first_sample, pair.second_sample, paired=paired, equal_var=equal_var, alternative=alternative
        )
        primary_test: stats.TTest | stats.Equivalence = t_test
        if equivalence is not None:
            primary_test = stats.tost(
                pair.first_sample, pair.second_sample, equivalence, paired=paired, equal_var=equal_var
            )
        if np.isnan(t_test.ln_bf10[0]) and not t_test.undefined[0]:
            logger.warning(
                "%s - %s has no Bayes factor: %s.", pair.first_label, pair.second_label, POOLING_MESSAGE
            )
        low, high = t_test.compute_interval(confidence_level, study=0)
        d_low, d_high = t_test.compute_d_interval(confidence_level)
        rows.append(
            {"first": pair.first_label, "second": pair.second_label, "method": t_test.method}
            | _get_fields(primary_test, "statistic", "df", "p", "difference")
            | {"low": low, "high": high, "d": t_test.d[0], "d_low": d_low[0], "d_high": d_high[0]}
            | _get_fields(t_test, "bf10", "ln_bf10")
            | _build_test_columns(primary_test, "n")
        )
    return _build_comparison_table(rows, pairwise)


def wilcoxon(
    files: TableSources,
    *,
    dv: str,
    by: str | None = None,
    subject: str | None = None,
    paired: bool = False,
    mu: float | None = None,
    alternative: stats.Alternative = "two-sided",
    pairwise: bool = False,
    drop_incomplete: bool = False,
    **reading: Unpack[ReadingOptions],
) -> pd.DataFrame:
    """Run Wilcoxon's rank-sum test, or the signed-rank test for pairs or for one sample.

    Parameters
    ----------
    files : str, path, pandas.DataFrame or a list of these
        Files, directories or DataFrames in long format: a row for each value.
    dv : str
        The column of the dependent variable.
    by : str, optional
        The column whose first level is compared with its second. By default one sample is tested.
    subject : str, optional
        The column of participant ids. A participant's rows in one cell are averaged. By default each row is
        a participant.
    paired : bool, default False
        Match the levels of `by` within each `subject`.
    mu : float, optional
        Without `by`, the value to test the sample against, which is 0 by default.
    alternative : {"two-sided", "greater", "less"}, default "two-sided"
        The alternative hypothesis about the first level, or the sample.
    pairwise : bool, default False
        Compare every two levels of `by`, and add Holm's adjustment as `p_holm`.
    drop_incomplete : bool, default False
        With `paired`, exclude the participants who lack a level, instead of raising an error.
    map, where, missing, score, recode, carry, wide, columns : optional
        How to read `files`. See `sim.tables.ReadingOptions`, or docs/data.md.

    Returns
    -------
    pandas.DataFrame
        A row for each comparison of `first` with `second`: `method`, `statistic`, `p` as in R 4.5, `p_exact`,
        which allows for ties, the rank-biserial correlation `r`, `n` and `apa`.

    Raises
    ------
    InputError
        If the data or an argument is invalid.

    Examples
    --------
    >>> import pandas as pd
    >>> import sim
    >>> table = pd.DataFrame({"group": list("aaabbb"), "score": [1, 2, 3, 4, 5, 6]})
    >>> sim.wilcoxon(table, dv="score", by="group")["p"].round(2).tolist()
    [0.1]
    """
    _validate_comparison_options(by, paired, mu, pairwise)
    table = _read_long_table(files, dv, subject, [by] if by else [], reading)
    run_rank_test = stats.rank_sum if by and not paired else stats.signed_rank
    rows = []
    for pair in _build_sample_pairs(table, dv, by, subject, paired, mu, pairwise, drop_incomplete):
        rank_test = run_rank_test(pair.first_sample, pair.second_sample, alternative=alternative)
        rows.append(
            {"first": pair.first_label, "second": pair.second_label, "method": rank_test.method}
            | _build_test_columns(rank_test, "statistic", "p", "p_exact", "r", "n")
        )
    return _build_comparison_table(rows, pairwise)


def grubbs(
    files: TableSources,
    *,
    dv: str,
    subject: str | None = None,
    iterate: bool = False,
    alpha: float = 0.05,
    trials: int | None = None,
    **reading: Unpack[ReadingOptions],
) -> pd.DataFrame:
    """Run Grubbs's test for an outlier on the most extreme row, or participant's mean.

    Parameters
    ----------
    files : str, path, pandas.DataFrame or a list of these
        Files, directories or DataFrames in long format: a row for each value.
    dv : str
        The column of the dependent variable.
    subject : str, optional
        The column of participant ids. A participant's rows in one cell are averaged. By default each row is
        a participant.
    iterate : bool, default False
        Remove each outlier and test again.
    alpha : float, default 0.05
        The significance level at which a value is an outlier.
    trials : int, optional
        The number of trials behind each value, if `dv` is a proportion. It prevents a single error at ceiling
        from being an outlier.
    map, where, missing, score, recode, carry, wide, columns : optional
        How to read `files`. See `sim.tables.ReadingOptions`, or docs/data.md.

    Returns
    -------
    pandas.DataFrame
        A row for each iteration: `subject` (or the file and row), `outlier` (1 or 0), `statistic`, `p`,
        `value`, `n` and `apa`.

    Raises
    ------
    InputError
        If the data or an argument is invalid.

    Examples
    --------
    >>> import pandas as pd
    >>> import sim
    >>> table = pd.DataFrame({"id": list("abcde"), "score": [1, 2, 3, 2, 40]})
    >>> sim.grubbs(table, dv="score", subject="id")[["subject", "outlier"]].to_numpy().tolist()
    [['e', 1]]
    """
    if not 0 < alpha < 1:
        raise InputError(f"{format_option('alpha')} must lie between 0 and 1, not {alpha}")
    table = _read_long_table(files, dv, subject, [], reading)
    means = compute_subject_means(table, dv, subject)
    table.rows.log_summary()
    # The tests take and return a leading axis of studies, of which there is one here.
    if iterate:
        tests = stats.grubbs_iterated(means.values[None], None, alpha, trials=trials).steps
    else:
        tests = (stats.grubbs(means.values[None], trials=trials),)
    rows = []
    for test in tests:
        extreme_index = test.index[0]
        extreme_name = None
        if extreme_index >= 0:  # it is -1 if the test is undefined
            extreme_name = (
                means.names[extreme_index] if subject else table.rows.format_location(extreme_index)
            )
        rows.append(
            {"subject": extreme_name, "outlier": int(test.p[0] < alpha)}
            | _build_test_columns(test, "statistic", "p", "value", "n")
        )
    return pd.DataFrame(rows)


class _SamplePair(NamedTuple):
    """Two samples to compare, each [1, subject]. In a one-sample test, the second is `mu`."""

    first_label: str
    second_label: str
    first_sample: FloatArray
    second_sample: FloatArray | float


def _read_long_table(
    files: TableSources, dv: str, subject: str | None, factors: list[str], reading: ReadingOptions
) -> InputTable:
    """Read a table with the dependent variable `dv`, the `factors` and, if given, the id column `subject`."""
    id_columns = [subject] if subject else []
    column_names = [name for name in (dv, *id_columns, *factors) if name]
    return read_table(files, column_names, participant_columns=id_columns, **reading)


def _validate_comparison_options(by: str | None, paired: bool, mu: float | None, pairwise: bool) -> None:
    """Raise unless the options describe either a one-sample test or a comparison of the levels of `by`.

    `by` is the column to compare by, and `mu` the value against which one sample is tested. `paired` and
    `pairwise` require `by`.
    """
    if by and mu is not None:
        raise InputError(
            f"give {format_option('by')} to compare two levels, or {format_option('mu')} to test one sample, "
            "not both"
        )
    if not by and (paired or pairwise):
        option_text = format_option("paired" if paired else "pairwise")
        raise InputError(f"{option_text} needs {format_option('by')}, the column whose levels differ")
    if not np.isfinite(mu or 0):
        raise InputError(f"{format_option('mu')} must be a finite number, not {mu}")


def _build_sample_pairs(
    table: InputTable,
    dv: str,
    by: str | None,
    subject: str | None,
    paired: bool,
    mu: float | None,
    pairwise: bool,
    drop_incomplete: bool,
) -> list[_SamplePair]:
    """Return the subject means of each two levels of `by`, or without `by` those of the table and `mu`.

    `dv`, `by` and `subject` name the columns of values, levels and ids, and `mu` is the value that one sample
    is tested against. More than two levels require `pairwise`. If `paired`, each subject has every level, or
    is excluded with `drop_incomplete`. Each sample is [1, subject].
    """
    if not by:
        means = compute_subject_means(table, dv, subject)
        table.rows.log_summary()
        return [_SamplePair(dv, f"{mu or 0:.15g}", means.values[None], mu or 0.0)]

    labels = table.columns.parse_labels(by)
    has_value = ~np.isnan(table.columns.parse_numbers(dv, is_outcome=True))
    levels = labels[has_value].remove_unused_categories().categories
    if len(levels) > (MAX_PAIRWISE_LEVEL_COUNT if pairwise else 2):
        raise InputError(
            f"{by} has {len(levels)} levels ({format_list(levels)}); choose two with "
            f"{format_option('where', f'{by}=A,B')}, or compare up to {MAX_PAIRWISE_LEVEL_COUNT} with "
            f"{format_option('pairwise', True)}"
        )
    if paired:
        means = compute_subject_means(table, dv, subject, within=[by], drop_incomplete=drop_incomplete)
    else:
        means = compute_subject_means(table, dv, subject, between=[by])
    table.rows.log_summary()
    samples = {
        level: means.values[:, index] if paired else means.values[means.between_codes[by] == index]
        for index, level in enumerate(means.levels[by])
    }
    return [
        _SamplePair(first_level, second_level, samples[first_level][None], samples[second_level][None])
        for first_level, second_level in combinations(samples, 2)
    ]


def _build_comparison_table(rows: list[dict[str, Any]], pairwise: bool) -> pd.DataFrame:
    """Convert `rows` to a table, with Holm's adjustment in `p_holm` if `pairwise`."""
    table = pd.DataFrame(rows)
    if pairwise:
        table.insert(list(table).index("p") + 1, "p_holm", stats.holm(table["p"]))
    return table


def _build_test_columns(test: Any, *field_names: str) -> dict[str, Any]:
    """Return the named fields of `test` and its `apa` text. Log a warning if it is undefined.

    The arrays of `test` hold one study, at index 0. `apa` is the result as a sentence in APA style.
    """
    if test.undefined[0]:
        logger.warning("%s.", test.apa())
    return _get_fields(test, *field_names) | {"apa": test.apa()}


def _get_fields(test: Any, *field_names: str) -> dict[str, Any]:
    """Return the named fields of `test`, whose arrays hold one study."""
    return {name: getattr(test, name)[0] for name in field_names}
