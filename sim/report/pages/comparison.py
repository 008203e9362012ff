"""The report of `compare`."""

from collections.abc import Iterator

import pandas as pd

from sim.core.formatting import format_count, format_number
from sim.protocols.report import Chart, Table, plots
from sim.report import methods
from sim.report.interval_charts import build_interval_charts, build_proportion_charts
from sim.report.page import ReportPage
from sim.results.analysis_methods import describe_analysis
from sim.results.comparison import ComparisonResult
from sim.stats.proportions import compute_wilson_interval

CLAIM_COLUMNS = ["claim", "holds", "headline", "role", "published", "median", "verdict", "source"]
MAX_CLAIM_LENGTH = 80  # characters, in a chart
ROLES_NOTE = (
    "A calibrated claim had a parameter fitted to it, and the design was changed until a targeted one held. "
    "Only a predicted claim is a test of the model."
)


def build_page(result: ComparisonResult) -> ReportPage:
    """Return the report of `result`, which compares published claims with simulated studies."""
    scenario = result.scenario
    claim_texts = result.table["claim"]
    # The column "ours" marks a claim whose bound the scenario's author chose, and not the paper.
    claims = result.table.assign(claim=claim_texts.mask(result.table["ours"], claim_texts + " (our bound)"))
    studies = format_count(int(claims["reps"].max()), "simulated study", "simulated studies")
    prediction_holds = claims.loc[(claims["role"] == "predicted") & claims["counted"], "holds"]
    prediction_summary = f"Of the {len(prediction_holds)} predicted, {prediction_holds.sum()} hold."
    criteria = (
        f"Each claim was judged on {studies}. A published value holds if it lies in their central 95%, "
        "or within its tolerance of their median; a conclusion holds if more than half of them reach it, and "
        "an ordering if clearly more than half do."
    )
    published_texts = [format_number(value, 6) for value in claims["published"]]
    return ReportPage(
        kind="Published against simulated",
        title=scenario.title,
        answer=result.conclusions(),
        basis=f"{studies}. {ROLES_NOTE} {prediction_summary}",
        charts=list(_build_charts(claims)),
        tables=[
            Table(
                "Claims",
                claims[CLAIM_COLUMNS].assign(published=published_texts),
                headings={"median": "Simulated median"},
            ),
            methods.build_parameter_section(scenario),
        ],
        methods=[
            f"{criteria} {methods.describe_population(scenario)} {methods.format_procedure(scenario)}",
            describe_analysis(scenario),
        ],
        seed=scenario.seed,
    )


def _build_charts(claims: pd.DataFrame) -> Iterator[Chart]:
    """Yield the charts of the published values, and then those of the conclusions. Headline claims lead.

    `claims` has a row for each published result. For a conclusion, `share` is the fraction of the `reps`
    simulated studies that reach it; other claims have NaN.
    """
    claims = claims.sort_values("headline", ascending=False, kind="stable")
    labels = [
        f"{plots.format_label(row.claim, MAX_CLAIM_LENGTH)} ({row.role})" for row in claims.itertuples()
    ]
    labelled_claims = claims.assign(name=labels)
    yield from build_interval_charts(
        "published and simulated",
        "Published values against the simulated studies, each on its own scale: published against the median "
        "[central 95%].",
        labelled_claims.assign(point=claims["published"]),
        ("simulated", "published", "published, claim fails"),
    )
    conclusions = labelled_claims[labelled_claims["share"].notna()]
    intervals = [
        compute_wilson_interval(round(row["share"] * row["reps"]), row["reps"])
        for row in conclusions.to_dict("records")
    ]
    yield from build_proportion_charts(
        "conclusions",
        "The proportion of simulated studies that reach each conclusion, with its 95% interval.",
        conclusions.assign(low=[low for low, _ in intervals], high=[high for _, high in intervals]),
        target=0.5,  # a conclusion holds if more than half of the studies reach it
        legend_labels=("holds", "fails"),
    )
