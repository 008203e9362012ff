"""The result of `fit`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, override

import pandas as pd

from sim.fitting.estimate import PopulationEstimate
from sim.output import get_versions
from sim.results.result import ReportableResult
from sim.scenario.yaml_io import dump_yaml

CHECK_COLUMNS = ["test", "observed", "predicted", "low", "high", "consistent"]
FINAL_SECTIONS = ("checks", "discrepancy")  # written below those that the user may edit
# Written above the sections of a scenario that was inferred from a table, for the user to edit.
SECTION_COMMENTS = {
    "participant": ["One cue per condition. A threshold is 1.41 (2IFC) or about 2 (oddity) times its noise."],
    "protocol": ["The pilot's design. Set trial_s to the length of your trials, for the lab hours."],
    "null_hypothesis": ["No effect, for `power --null`."],
    "uncertainty": [
        "How little the pilot pins the population; `power` gives the assurance over it.",
        "smallest_effect: 1.1 plans for thresholds 10% apart, in place of the pilot's effect.",
    ],
    "checks": ["Each test's effect in the pilot, beside that in simulated studies of the pilot's size."],
    "discrepancy": [
        "The model misses the pilot's mean responses, so simulated responses are corrected to these curves.",
        "Delete this section, or set it to null, for the model alone.",
    ],
    "origins": ["The estimates as they were fitted. Leave these: a value above that differs is `changed`."],
    "versions": ["What fitted it."],
}


@dataclass(frozen=True, repr=False)
class FitResult(ReportableResult):
    """A fitted population.

    Attributes
    ----------
    scenario : Scenario
        The scenario at the estimates, with their uncertainty, ready for `run` and `power`.
    parameters : pandas.DataFrame
        Each `parameter` of the population, with its `estimate`, its 95% interval from `low` to `high`, and
        a `flag` if the estimate is doubtful.
    participants : pandas.DataFrame
        Each participant's estimates or measures, and their `flag`. Empty for a fit to claims.
    fitted : pandas.DataFrame
        The hit rates, means or claims that were fitted, as `observed` beside `fitted`.
    checks : pandas.DataFrame
        Each `test` with its `observed` effect in the pilot, the `predicted` mean and the 95% prediction
        interval from `low` to `high` in simulated studies of the pilot's size, and whether they are
        `consistent` (0 or 1). Empty for a fit to claims.
    method : str
        A description of the data and the method.
    curves : pandas.DataFrame or None
        For a table without a scenario, each participant's psychometric function in each condition.
    models : pandas.DataFrame or None
        For observers that were fitted to each participant, their comparison.
    individuals : pandas.DataFrame or None
        For the same fits, each observer's parameters for each participant.
    discrepancy : pandas.DataFrame or None
        If the scenario has a `discrepancy`, the mean at each of the pilot's stimuli: `observed`, under the
        `model`, and `corrected`.
    is_pooled : bool
        Whether observers were fitted with the population as each participant's prior, for lack of trials.
    folder : pathlib.Path or None
        The output directory, or None if `out` was not given.
    warnings : list of str
        The warnings that the fit logged.
    """

    command = "fit"

    parameters: pd.DataFrame
    participants: pd.DataFrame
    fitted: pd.DataFrame
    checks: pd.DataFrame
    method: str
    curves: pd.DataFrame | None
    models: pd.DataFrame | None
    individuals: pd.DataFrame | None
    discrepancy: pd.DataFrame | None
    is_pooled: bool
    inferred_sections: dict[str, Any] | None  # `scenario` without its defaults, if a table alone defines it

    @classmethod
    def from_estimate(
        cls, estimate: PopulationEstimate, sources: tuple[str, ...], data_name: str
    ) -> FitResult:
        """Return the result of `estimate`, which was fitted to the files `sources`, called `data_name`."""
        update = estimate.scenario_update.add_origins(estimate.get_origin(data_name))
        # The scenario was inferred from a table alone if the update has no base scenario and no new values.
        return cls(
            update.to_scenario(),
            estimate.parameters,
            estimate.participants,
            estimate.fitted,
            _build_check_table(estimate),
            estimate.method,
            estimate.curves,
            estimate.models,
            estimate.individuals,
            estimate.discrepancy,
            is_pooled=estimate.is_pooled,
            inferred_sections=update.sections if update.base is None and not update.values else None,
            sources=sources,
        )

    @override
    def get_tables(self) -> dict[str, pd.DataFrame]:
        tables = {
            "parameters": self.parameters,
            "participants": self.participants,
            "fitted": self.fitted,
            "checks": self.checks,
            "curves": self.curves,
            "models": self.models,
            "individuals": self.individuals,
            "discrepancy": self.discrepancy,
        }
        return {name: table for name, table in tables.items() if table is not None}

    @override
    def write_scenario(self, path: Path) -> None:
        """Write the fitted scenario to `path`.

        One that was inferred from a table alone is written without its defaults, and with a comment above
        each section.
        """
        if self.inferred_sections is None:
            super().write_scenario(path)
            return
        sections = dict(sorted(self.inferred_sections.items(), key=lambda item: item[0] in FINAL_SECTIONS))
        text = dump_yaml(sections | {"versions": get_versions(self.command)})
        for section, comment_lines in SECTION_COMMENTS.items():
            comment = "".join(f"# {line}\n" for line in comment_lines)
            text = text.replace(f"\n{section}:", f"\n\n{comment}{section}:")
        path.write_text(text, encoding="utf-8")

    def __repr__(self) -> str:
        return f"{self.method}\n{self.parameters.to_string(index=False, float_format='{:.3g}'.format)}"


def _build_check_table(estimate: PopulationEstimate) -> pd.DataFrame:
    """Return a row for each checked test of the scenario as it was fitted, before any later change."""
    checks = estimate.scenario_update.to_pilot_scenario().pilot_checks
    rows = [
        (name, effect.observed, effect.predicted, effect.low, effect.high, int(effect.is_consistent))
        for name, effect in (checks.tests if checks else {}).items()
    ]
    return pd.DataFrame(rows, columns=CHECK_COLUMNS)
