"""The Methods section of a report, generated from the scenario."""

from collections.abc import Sequence

from sim import __version__
from sim.protocols.report import Table
from sim.report.effect_origins import describe_effect_origins
from sim.report.population_text import describe_parameters, format_population_models
from sim.results.description import build_parameter_table
from sim.results.model_parameters import list_model_parameters
from sim.results.pilot_check_text import describe_correction
from sim.results.procedure import describe_procedure
from sim.scenario.schema import Scenario

MAX_JUSTIFICATION_VALUES = 40  # the other values are only counted


def describe_population(scenario: Scenario) -> str:
    """Return a paragraph on the model, and on the value and the origin of each of its parameters."""
    parameters = list_model_parameters(scenario)
    software = f"virtual-participants {__version__} (seed {scenario.seed})"
    model_sentence = (
        f"Responses were simulated in {software} with {format_population_models(scenario, parameters)}."
    )
    return " ".join(
        [model_sentence, *describe_parameters(scenario, parameters), *describe_correction(scenario)]
    )


def describe_origins(scenario: Scenario, test_names: Sequence[str]) -> list[str]:
    """Return sentences on the model, its parameters' values and origins, and the effects in `test_names`."""
    parameters = list_model_parameters(scenario)
    return [
        f"The simulated participants followed {format_population_models(scenario, parameters)}.",
        *describe_parameters(scenario, parameters, MAX_JUSTIFICATION_VALUES),
        *describe_effect_origins(scenario, test_names, parameters),
        *describe_correction(scenario),
    ]


def format_procedure(scenario: Scenario) -> str:
    """Return the procedure as one paragraph."""
    return " ".join(describe_procedure(scenario))


def build_parameter_section(scenario: Scenario) -> Table:
    """Return the collapsed table of the scenario's parameters and their origins."""
    note = (
        "Each value comes from a paper, was calibrated to published results, was fitted to data, is assumed, "
        "or was changed by the user."
    )
    return Table("Parameters", build_parameter_table(scenario), note, is_collapsed=True)
