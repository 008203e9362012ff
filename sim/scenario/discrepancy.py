"""The `discrepancy:` section: the correction of a fitted population's mean responses."""

from collections.abc import Sequence
from functools import cached_property

from pydantic import Field

from sim.core.errors import InputError
from sim.core.formatting import format_list
from sim.core.settings import Settings
from sim.participants.discrepancy.curve import DiscrepancyCurve
from sim.participants.population import Population
from sim.protocols.protocol import DEFAULT_GROUP_NAME
from sim.scenario.checks import PilotChecks
lazy from sim.participants.discrepancy.correction import ResponseCorrection

MAX_CURVE_COUNT = 2000
REMEDY = "rename it in the curves too, or set `discrepancy` to null"


class Discrepancy(Settings):
    """The difference between a pilot's mean responses and those of the population that was fitted to it."""

    observer: str = Field(description="The observer that was fitted. With another, the section is dropped.")
    checks: PilotChecks | None = Field(None, description="As the top-level `checks`, after the correction.")
    curves: list[DiscrepancyCurve] = Field(
        min_length=1, max_length=MAX_CURVE_COUNT, description="One for each group, task and display."
    )

    @cached_property
    def _corrections(self) -> dict[str, ResponseCorrection]:
        """The correction of each group that has curves, by its name."""
        return {
            group: ResponseCorrection([curve for curve in self.curves if curve.group == group])
            for group in {curve.group for curve in self.curves}
        }

    def validate_names(self, groups: Sequence[str], populations: Sequence[Population]) -> None:
        """Raise `InputError` if a curve names a cue or a quality that no population has, or no group exists.

        Such curves would never apply, although the checks would assume that they do.
        """
        if not any(curve.group in (*groups, DEFAULT_GROUP_NAME) for curve in self.curves):
            raise InputError(f"discrepancy: no curve is of one of the groups {format_list(groups)}; {REMEDY}")
        displays = {
            (name, quality)
            for population in populations
            for name, sense in population.cues.items()
            for quality in ("", *sense.noise_at)
        }
        for index, curve in enumerate(self.curves):
            if not displays.issuperset(curve.shown.items()):
                raise InputError(
                    f"discrepancy.curves.{index}: participant.cues does not have {curve.shown_text}; {REMEDY}"
                )

    def get_correction(self, group: str) -> ResponseCorrection | None:
        """Return the correction of `group`. That of a pilot without groups applies to every group."""
        return self._corrections.get(group) or self._corrections.get(DEFAULT_GROUP_NAME)


def format_observer_name(population: Population) -> str:
    """Return the name of the model of `population`, as `Discrepancy.observer` records it.

    A plug-in's file is omitted, since its path changes when a scenario is moved.
    """
    name = (population.model or population.observer).rpartition(":")[2]
    return f"{name}:{population.causal.strategy}" if name == "causal_inference" else name
