"""`stats`: tests on tables."""

import math
from typing import Annotated, Any

from typer import Option, Typer
lazy import pandas as pd

import sim
from sim.cli.curve_options import (
    LEVEL_OPTION,
    RESPONSE_OPTION,
    ConditionOption,
    LapseOption,
    RestOption,
    SubjectOption,
    TotalOption,
)
from sim.cli.options import FilesArgument, JsonFlag, StrictCommandGroup, add_reading_options
from sim.cli.printing import print_json, print_table

app = Typer(
    help="Tests and fits on tables, with R's conventions.",
    no_args_is_help=True,
    rich_markup_mode=None,
    cls=StrictCommandGroup,
)

DvOption = Annotated[str, Option(metavar="COLUMN", help="The measured value.")]
ByOption = Annotated[
    str | None, Option(metavar="COLUMN", help="Its first level is compared with its second.")
]
MuOption = Annotated[
    float | None, Option(help="Without --by, the value to test one sample against. Default: 0.")
]
AlternativeOption = Annotated[
    Any,
    Option(parser=str, metavar="greater|less", help="A one-sided test of the first level, or the sample."),
]
PairedFlag = Annotated[bool, Option("--paired", help="Match the rows by --subject.")]
PairwiseFlag = Annotated[bool, Option("--pairwise", help="Every two levels of --by, with Holm's correction.")]
DropIncompleteFlag = Annotated[
    bool, Option("--drop-incomplete", help="Leave out participants who lack a cell.")
]


@app.command("anova")
@add_reading_options
def handle_anova(
    files: FilesArgument,
    dv: DvOption,
    subject: SubjectOption = None,
    between: Annotated[list[str] | None, Option(metavar="COLUMN", help="A factor between people.")] = None,
    within: Annotated[list[str] | None, Option(metavar="COLUMN", help="A repeated measure.")] = None,
    drop_incomplete: DropIncompleteFlag = False,
    pooled: Annotated[
        bool, Option("--pooled", help="Yildirim and Jacobs's one error term; only to compare with them.")
    ] = False,
    json: JsonFlag = False,
    **reading_options: Any,
) -> None:
    """Type III ANOVA with any between and within factors."""
    rows = sim.anova(
        files, dv=dv, subject=subject, between=between or (), within=within or (),
        drop_incomplete=drop_incomplete, pooled=pooled, **reading_options,
    )  # fmt: skip
    _print_test_results(rows, json, ["effect"], hidden_columns=["pes", "eps_gg", "eps_hf", "mauchly_w", "n"])


@app.command("ttest")
@add_reading_options
def handle_ttest(
    files: FilesArgument,
    dv: DvOption,
    by: ByOption = None,
    subject: SubjectOption = None,
    paired: PairedFlag = False,
    mu: MuOption = None,
    alternative: AlternativeOption = "two-sided",
    equal_var: Annotated[bool, Option("--equal-var", help="Student's test instead of Welch's.")] = False,
    equivalence: Annotated[
        float | None, Option(metavar="BOUND", help="Test that the difference lies within ± this (TOST).")
    ] = None,
    pairwise: PairwiseFlag = False,
    drop_incomplete: DropIncompleteFlag = False,
    json: JsonFlag = False,
    **reading_options: Any,
) -> None:
    """Welch's, Student's, the paired or the one-sample t test, with its Bayes factor."""
    rows = sim.ttest(
        files, dv=dv, by=by, subject=subject, paired=paired, mu=mu, alternative=alternative,
        equal_var=equal_var, equivalence=equivalence, pairwise=pairwise, drop_incomplete=drop_incomplete,
        **reading_options,
    )  # fmt: skip
    # The Bayes factor is printed once: as its logarithm if any value overflows.
    redundant_column = "bf10" if (rows["bf10"] == math.inf).any() else "ln_bf10"
    _print_test_results(
        rows, json, ["first", "second"], hidden_columns=["difference", "low", "high", "df", redundant_column]
    )


@app.command("wilcoxon")
@add_reading_options
def handle_wilcoxon(
    files: FilesArgument,
    dv: DvOption,
    by: ByOption = None,
    subject: SubjectOption = None,
    paired: PairedFlag = False,
    mu: MuOption = None,
    alternative: AlternativeOption = "two-sided",
    pairwise: PairwiseFlag = False,
    drop_incomplete: DropIncompleteFlag = False,
    json: JsonFlag = False,
    **reading_options: Any,
) -> None:
    """The rank-sum test, or the signed-rank test for pairs or one sample."""
    rows = sim.wilcoxon(
        files, dv=dv, by=by, subject=subject, paired=paired, mu=mu, alternative=alternative,
        pairwise=pairwise, drop_incomplete=drop_incomplete, **reading_options,
    )  # fmt: skip
    _print_test_results(rows, json, ["first", "second"], hidden_columns=["r"])


@app.command("grubbs")
@add_reading_options
def handle_grubbs(
    files: FilesArgument,
    dv: DvOption,
    subject: SubjectOption = None,
    iterate: Annotated[bool, Option("--iterate", help="Remove each outlier and test again.")] = False,
    alpha: Annotated[float, Option(help="The level at which a value is an outlier.")] = 0.05,
    trials: Annotated[
        int | None, Option(min=1, help="For proportions of this many trials: guards against ceiling effects.")
    ] = None,
    json: JsonFlag = False,
    **reading_options: Any,
) -> None:
    """Grubbs's test for an outlier."""
    rows = sim.grubbs(
        files,
        dv=dv,
        subject=subject,
        iterate=iterate,
        alpha=alpha,
        trials=trials,
        **reading_options,
    )
    _print_test_results(rows, json, ["subject"], hidden_columns=[])


@app.command("psychometric")
@add_reading_options
def handle_psychometric(
    files: FilesArgument,
    task: Annotated[str, Option(metavar="2ifc|2afc|oddity|simultaneity", help="The kind of trial.")],
    level: Annotated[str, LEVEL_OPTION],
    response: Annotated[str, RESPONSE_OPTION],
    total: TotalOption = None,
    rest: RestOption = None,
    falling: Annotated[bool, Option("--falling", help="The response falls as the level rises.")] = False,
    lapse: LapseOption = None,
    shared_lapse: Annotated[bool, Option("--shared-lapse", help="One lapse rate for each subject.")] = False,
    subject: SubjectOption = None,
    condition: ConditionOption = None,
    json: JsonFlag = False,
    **reading_options: Any,
) -> None:
    """Fit a psychometric function to each subject and condition."""
    rows = sim.psychometric(
        files, task=task, level=level, response=response, total=total, rest=rest, falling=falling,
        lapse=lapse, shared_lapse=shared_lapse, subject=subject, condition=condition, **reading_options,
    )  # fmt: skip
    if json:
        print_json(rows)
        return
    table = rows[["subject", "condition", "trials"]].copy()
    # A parameter is a column with interval limits. The PSE of an oddity curve is not printed.
    parameter_names = [name for name in rows if f"{name}_low" in rows and (task, name) != ("oddity", "pse")]
    for name in parameter_names:
        estimates = rows[[name, f"{name}_low", f"{name}_high"]].dropna()
        table[f"{name} [95%]"] = estimates.apply(
            lambda row: "{:.3g} [{:.3g}, {:.3g}]".format(*row), axis=1, result_type="reduce"
        )
    print_table(table.join(rows[["p_fit", "flag"]]))


@app.command("glmm")
@add_reading_options
def handle_glmm(
    files: FilesArgument,
    formula: Annotated[str, Option(help='As in lme4: "y ~ level * condition + (1 + level | subject)".')],
    family: Annotated[str, Option(metavar="binomial|gaussian", help="Of the response.")],
    link: Annotated[str | None, Option(metavar="logit|probit", help="If binomial; logit by default.")] = None,
    within: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="An id is the same participant at all of its levels.")
    ] = None,
    json: JsonFlag = False,
    **reading_options: Any,
) -> None:
    """Fit a mixed model to trials, from an R formula."""
    rows = sim.glmm(files, formula=formula, family=family, link=link, within=within or (), **reading_options)
    _print_test_results(rows, json, ["term"], hidden_columns=["low", "high", "singular"])


def _print_test_results(
    rows: pd.DataFrame, is_json: bool, label_columns: list[str], hidden_columns: list[str]
) -> None:
    """Print `rows` as JSON, or as a table without `hidden_columns` and then a line for each row.

    That line has the row's values in `label_columns`, and its result in APA style, the column `apa`.
    """
    if is_json:
        print_json(rows)
        return
    print_table(rows.drop(columns=["apa", *hidden_columns]).dropna(axis=1, how="all"))
    for row in rows.to_dict("records"):
        label = " - ".join(row[column] for column in label_columns if isinstance(row[column], str))
        print(f"{label}: {row['apa']}" if label else row["apa"])
