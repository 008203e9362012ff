"""The report of `run` and `analyze`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import cast

import pandas as pd

from sim.core.errors import InputError
from sim.core.formatting import format_count, format_name
from sim.core.labels import Labels
from sim.course import PriorTrajectory, prior_course
from sim.introspection.analysis_context import build_analysis_context
from sim.participants.adapters import PluginAdapter
from sim.participants.interface import Responder
from sim.protocols.analysis.context import AnalysisContext
from sim.protocols.report import Chart, Section, Study, Table
from sim.protocols.report.measures import build_mean_tables
from sim.protocols.report.study import SimulationHandle
from sim.report import methods
from sim.report.canvas import draw_figure
from sim.report.page import ReportPage, skip_on_error
from sim.report.prediction_charts import build_prediction_charts, build_prediction_table
from sim.results.analysis_methods import describe_analysis
from sim.results.effect_text import format_tests
from sim.results.study import StudyResult
from sim.scenario.schema import Scenario
from sim.simulation.participants import ParticipantId, create_participant, run_protocol

ALPHA = 0.05
MAX_QUOTED_TESTS = 4
PREDICTION_CHART_INDEX = 3  # the first comparison with the model is the last of the leading charts


def build_page(result: StudyResult) -> ReportPage:
    """Return the contents of the report of `result`."""
    study = build_report_study(result)
    section = build_section(result)
    charts: list[Chart] = []
    with skip_on_error("some of the protocol's figures"):
        charts.extend(Chart(*chart) for chart in section.charts)
    tables = [_build_test_table(result), _build_exclusion_table(result.participants)]
    if len(result.bands):
        prediction_charts = list(build_prediction_charts(study, result.bands))
        charts.insert(min(len(charts), PREDICTION_CHART_INDEX), prediction_charts[0])
        charts += prediction_charts[1:]
        tables.append(build_prediction_table(study, result.bands))
    paragraphs = []
    with skip_on_error("the Methods"):
        paragraphs = _build_methods_paragraphs(result)
    with skip_on_error("the means"):
        tables += _collect_mean_tables(study, section)
    if result.is_simulated:
        tables.append(methods.build_parameter_section(result.scenario))
    return ReportPage(
        kind="Simulated study" if result.is_simulated else "Analysis of participants' data",
        title=result.scenario.title,
        answer=section.lead,
        basis=describe_basis(result),
        charts=charts,
        tables=tables,
        methods=paragraphs,
        seed=result.scenario.seed,
    )


def build_section(result: StudyResult) -> Section:
    """Return the protocol's section, with the tests added to its lead unless it states them."""
    section = Section()
    with skip_on_error("the protocol's section"):
        section = _call_protocol_report(result)
    if result.participants["excluded"].all():
        lead = "Every participant was excluded, so there is no result. The reasons are listed below."
        return section._replace(lead=[lead])
    if section.lead and section.states_tests and result.scenario.analysis is None:
        return section
    return section._replace(lead=[*section.lead, *_describe_tests(result)])


def validate_section(result: StudyResult) -> None:
    """Build and draw the protocol's section, raising the errors that a report would only log."""
    for chart in _call_protocol_report(result).charts:
        draw_figure(chart.draw, chart.size_inches)


def build_report_study(result: StudyResult) -> Study:
    """Return the argument of `Protocol.report`."""
    scenario = result.scenario
    simulation = None
    if result.is_simulated:
        simulation = SimulationHandle(
            scenario.participant,
            partial(_rerun_participant, result),
            partial(_compute_prior_trajectory, result),
        )
    tables = (result.participants, result.measures, result.trials, result.tests)
    return Study(
        scenario.protocol.group_protocols,
        *tables,
        simulation,
        scenario.analysis_steps,
        partial(_get_unit, build_analysis_context(scenario)),
        has_custom_analysis=scenario.analysis is not None,
        labels=_build_labels(scenario),
    )


def build_test_summary(result: StudyResult) -> pd.DataFrame:
    """Return each `test` with its APA `result`. Built-in names lose their underscores; the user's do not."""
    summary = result.tests[["test", "apa"]].rename(columns={"apa": "result"})
    if result.scenario.analysis:
        return summary
    return summary.assign(test=summary["test"].map(format_name))


def describe_basis(result: StudyResult) -> str:
    """State the numbers of participants, exclusions and trials."""
    noun = "virtual participant" if result.is_simulated else "participant"
    counts = (
        f"{format_count(len(result.participants), noun)}, {_format_excluded_count(result)} excluded; "
        f"{format_count(len(result.trials), 'trial')}."
    )
    if result.is_simulated:
        return f"{counts} This is one simulated study: another seed gives other numbers."
    return f"{counts} {result.account}"


def _get_unit(context: AnalysisContext, measure: str, levels: Mapping[str, Sequence[str]]) -> str:
    """Return the unit of `measure` at `levels`, which also identifies a derived logarithm."""
    return "natural log units" if context.is_logarithm(measure) else context.get_unit(measure, levels)


def _build_labels(scenario: Scenario) -> Labels:
    """Return the labels with the protocol's defaults, except for the names of derived measures."""
    labels = scenario.display_labels
    derived_names = filter(None, (step.get_derived_measure() for step in scenario.analysis_steps))
    derived_texts = {name: labels.format_name(name) for name in derived_names}
    labels = replace(labels, default_texts={**labels.default_texts, **derived_texts})
    return next(iter(scenario.protocol.group_protocols.values())).extend_labels(labels)


def _format_excluded_count(result: StudyResult) -> str:
    """Return the number of excluded participants, or "none"."""
    return str(int(result.participants["excluded"].sum()) or "none")


def _call_protocol_report(result: StudyResult) -> Section:
    """Call the protocol's `report` method, which may be a plug-in's, and validate what it returns."""
    study = build_report_study(result)
    section = study.protocol.report(study)
    if not isinstance(section, Section):
        raise InputError("`report` must return a sim.protocols.report.Section")
    if isinstance(section.lead, str) or not all(isinstance(sentence, str) for sentence in section.lead):
        raise InputError("a Section's `lead` must be a list of sentences")
    if not all(isinstance(table, Table) and isinstance(table.rows, pd.DataFrame) for table in section.means):
        raise InputError("a Section's `means` must be a list of Table(title, DataFrame)")
    return section


def _find_participant_id(result: StudyResult, name: str) -> ParticipantId:
    """Return the id of the simulated participant called `name`."""
    group_by_name = result.participants.set_index("participant")["group"]
    group = group_by_name[name]
    group_members = list(group_by_name.index[group_by_name == group])
    return ParticipantId(result.scenario.groups.index(group), 0, group_members.index(name))


def _rerun_participant(result: StudyResult, name: str) -> Responder:
    """Simulate the participant `name` again, and return their model in its final state."""
    participant_id = _find_participant_id(result, name)
    responder = create_participant(result.scenario, participant_id)[0]
    run_protocol(result.scenario, participant_id, responder)
    if isinstance(responder, PluginAdapter):
        return cast(Responder, responder.model)
    return responder


def _compute_prior_trajectory(result: StudyResult, name: str) -> PriorTrajectory | None:
    """Return the trajectory of the coupling prior of the participant `name`, if it changes."""
    participant_id = _find_participant_id(result, name)
    return prior_course(result.scenario, participant_id.participant_index, participant_id.group_index)


def _describe_tests(result: StudyResult) -> list[str]:
    """Quote each test or, if there are many, count the significant ones."""
    tests = result.tests
    if tests.empty:
        return ["The scenario has no statistical test."]
    if len(tests) <= MAX_QUOTED_TESTS:
        phrases = format_tests(result.scenario)
        return [
            f"{_format_subject(phrases[name])}: {apa}." for name, apa in tests[["test", "apa"]].to_numpy()
        ]
    summary = f"{(tests['p'] < ALPHA).sum()} of the {len(tests)} tests below have p < .05, uncorrected"
    if undefined_count := int(tests["p"].isna().sum()):
        summary += f"; {undefined_count} cannot be computed"
    return [summary + "."]


def _format_subject(phrase: str) -> str:
    """Return the noun `phrase` for a test as the start of a sentence."""
    return f"The {phrase.removeprefix('the ')}" if phrase.startswith("the ") else f"Test of {phrase}"


def _build_methods_paragraphs(result: StudyResult) -> list[str]:
    """Return a paragraph on the participants and the procedure, and one on the analysis."""
    scenario = result.scenario
    sample = format_count(len(result.participants), "participant")
    group_sizes = result.participants["group"].value_counts(sort=False)
    if len(group_sizes) > 1:
        group_texts = scenario.display_labels.format_distinct_names(group_sizes.index)
        size_texts = [f"{size:,} in the group {group_texts[group]}" for group, size in group_sizes.items()]
        sample += f" ({', '.join(size_texts)})"
    if result.is_simulated:
        data_origin = f"We simulated {sample}. {methods.describe_population(scenario)}"
    else:
        data_origin = (
            f"The data of {sample} were read from {', '.join(result.sources)}. "
            "The following procedure is the scenario's; check it against the actual one."
        )
    verb = "were" if result.participants["excluded"].sum() > 1 else "was"
    exclusions = f"Of the {len(result.participants):,}, {_format_excluded_count(result)} {verb} excluded."
    return [
        f"{data_origin} {methods.format_procedure(scenario)}",
        f"{describe_analysis(scenario)} {exclusions}",
    ]


def _collect_mean_tables(study: Study, section: Section) -> list[Table]:
    """Return the section's tables of means and the default ones that it does not repeat, all collapsed."""
    tables = list(section.means)
    for table in build_mean_tables(study):
        if not any(table.rows.equals(section_table.rows) for section_table in section.means):
            tables.append(table)
    return [
        table._replace(note=table.note or "Means of the included participants.", is_collapsed=True)
        for table in tables
    ]


def _build_test_table(result: StudyResult) -> Table:
    """Return the table of tests, each with a phrase for what it tests."""
    rows = result.tests[["test", "apa", "n"]].rename(columns={"apa": "result"})
    rows.insert(1, "description", rows["test"].map(format_tests(result.scenario)))
    return Table("Tests", rows, "No correction is made for the number of tests.")


def _build_exclusion_table(participants: pd.DataFrame) -> Table:
    """Return the table of participants who are excluded, or omitted from some tests."""
    has_reason = participants["reason"].fillna("") != ""
    return Table("Exclusions", participants.loc[has_reason, ["participant", "group", "reason"]])
