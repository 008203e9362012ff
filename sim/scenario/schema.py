"""The top-level schema of a scenario."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Final, Literal, Self, override

from pydantic import Field, model_validator

from sim.core.errors import InputError, suggest_name
from sim.core.labels import Labels
from sim.core.plugins import find_plugin_files, load_plugin
from sim.core.settings import Settings
from sim.participants.population import Population
from sim.protocols.analysis.registry import AnyStep
from sim.protocols.analysis.selection import Selection
from sim.protocols.analysis.step import Step, Test
from sim.protocols.registry import AnyProtocol
from sim.scenario.checks import EffectPrediction, PilotChecks, compute_test_digest
from sim.scenario.claims import CalibrationRange, Claim
from sim.scenario.discrepancy import Discrepancy, format_observer_name
from sim.scenario.groups import GroupedPopulation, Recruitment
from sim.scenario.origins import OriginEntry
from sim.scenario.uncertainty import Uncertainty

FORMAT: Final = 2
# The top-level keys that do not affect a simulated study.
NON_SIMULATION_KEYS = (
    "title", "labels", "expect", "calibrate", "null_hypothesis", "null_leaves", "checks", "origins",
    "versions",
)  # fmt: skip

CohortSize = int | Sequence[int] | None
"""Participants per group: one number for all groups, one for each, or None for the scenario's sizes."""


class Scenario(Settings):
    """A study: its cohort, population, protocol and analysis, and the claims made about it."""

    format: Literal[2] = Field(FORMAT, description="Version of the scenario format. Format 1 is migrated.")
    title: str = Field("", description="Heads the output and the report.")
    labels: dict[str, Annotated[str, Field(min_length=1)]] = Field(
        {}, description="The text that reports show for a level, factor, cue, measure or test, by its name."
    )
    seed: int = Field(1, ge=0, description="Fixes every random number.")
    cohort: Recruitment = Recruitment()
    participant: GroupedPopulation = GroupedPopulation()
    protocol: AnyProtocol = Field(description="The experiment; its `kind` decides its keys.")
    analysis: list[AnyStep] | None = Field(
        None, description="Tests and exclusion rules; the protocol's if absent."
    )
    null_hypothesis: dict[str, Any] = Field(
        {}, description="Keys and values, as for --set, that remove the effect."
    )
    null_leaves: dict[str, str] = Field(
        {}, description="Tests to which that null leaves a true effect, each with the reason."
    )
    expect: list[Claim] = Field([], description="Claims for `compare`.")
    calibrate: dict[str, CalibrationRange] = Field(
        {}, description="The keys fitted to the `calibrated` claims."
    )
    uncertainty: Uncertainty | None = Field(None, description="Written by `fit`; `power` adds the assurance.")
    checks: PilotChecks | None = Field(None, description="Written by `fit`: the model against the pilot.")
    discrepancy: Discrepancy | None = Field(
        None, description="Written by `fit` where the model misses the pilot: corrects the mean responses."
    )
    origins: list[OriginEntry] = Field([], description="Where values came from; `fit` and --set add to it.")
    versions: dict[str, str] = Field({}, description="What produced a saved run. Not an input.")

    @model_validator(mode="after")
    def _validate_test_names(self) -> Self:
        """Reject two tests of the same name."""
        if duplicate_names := [name for name, count in Counter(self.tests).items() if count > 1]:
            raise InputError(f"analysis: two tests are named {duplicate_names[0]!r}")
        return self

    @model_validator(mode="after")
    def _validate_group_names(self) -> Self:
        """Require `cohort.n` and `participant.groups` to use the protocol's groups, and a size for each."""
        sized_groups = list(self.cohort.n) if isinstance(self.cohort.n, dict) else self.groups
        for key, names in (("cohort.n", sized_groups), ("participant.groups", self.participant.groups)):
            for name in names:
                if name not in self.groups:
                    hint = (
                        suggest_name(name, self.groups) if self.protocol.groups else "list the groups there"
                    )
                    raise InputError(f"{key}: protocol.groups has no group {name!r}; {hint}")
        for name in self.groups:
            if name not in sized_groups:
                raise InputError(f"cohort.n: the group {name!r} has no size")
        return self

    @model_validator(mode="after")
    def _apply_smallest_effect(self) -> Self:
        """Replace the pilot's effect with `uncertainty.smallest_effect`, if it is set."""
        if self.uncertainty is None:
            return self
        population = self.uncertainty.apply_smallest_effect(self.participant)
        return self.model_copy(update={"participant": population})

    @model_validator(mode="after")
    def _restrict_discrepancy(self) -> Self:
        """Drop `discrepancy` if the observer or the pilot's effect is replaced, and remove it in the null.

        It carries real effects, and it describes the errors of one observer.
        """
        if self.discrepancy is None:
            return self
        observer_names = {format_observer_name(population) for population in self.populations}
        if observer_names != {self.discrepancy.observer} or self._has_smallest_effect():
            return self.model_copy(update={"discrepancy": None})
        self.discrepancy.validate_names(self.groups, self.populations)
        if not self.null_hypothesis:
            return self
        return self.model_copy(update={"null_hypothesis": self.null_hypothesis | {"discrepancy": None}})

    def _has_smallest_effect(self) -> bool:
        """Return whether `uncertainty.smallest_effect` replaces the pilot's effect."""
        return self.uncertainty is not None and self.uncertainty.smallest_effect is not None

    @property
    def pilot_checks(self) -> PilotChecks | None:
        """The checks of the population as it is simulated: after `discrepancy`, if there is one.

        They are None if the scenario was not fitted, or if the pilot's effect has been replaced.
        """
        if self.checks is None or self._has_smallest_effect():
            return None
        return self.discrepancy.checks if self.discrepancy else self.checks

    def get_effect_prediction(self, test_name: str) -> EffectPrediction | None:
        """Return the check of the test `test_name`, or None if it was not checked as it is now defined."""
        checks = self.pilot_checks
        if checks is None or test_name not in checks.tests:
            return None
        prediction = checks.tests[test_name]
        return prediction if prediction.digest == compute_test_digest(self.get_test_step(test_name)) else None

    @cached_property
    def directory(self) -> Path:
        """The directory of the scenario's file, which `load` sets. Reports give paths relative to it."""
        return Path.cwd()

    @property
    def display_labels(self) -> Labels:
        """The display text of every name, from `labels` or by default."""
        return Labels(self.labels)

    @cached_property
    def groups(self) -> list[str]:
        """The names of the groups."""
        return list(self.protocol.group_protocols)

    @property
    def populations(self) -> list[Population]:
        """The population of each group."""
        return [self.participant.by_group.get(group, self.participant) for group in self.groups]

    @property
    def sizes(self) -> tuple[int, ...]:
        """The number of participants in each group."""
        n = self.cohort.n
        return tuple(n[group] if isinstance(n, dict) else n for group in self.groups)

    @cached_property
    def analysis_steps(self) -> list[Step]:
        """The protocol's exclusion rules, followed by `analysis` or else the protocol's default analysis."""
        steps = self.protocol.analysis() if self.analysis is None else self.analysis
        if not isinstance(steps, list | tuple):
            raise InputError("the protocol's `analysis` must return a list of steps: [Anova(...)]")
        return [*self.protocol.build_exclusion_rules(), *steps]

    @cached_property
    def tests(self) -> list[str]:
        """The names of all tests."""
        return [name for step in self.analysis_steps for name in step.list_test_names(self.groups)]

    @cached_property
    def requires_trials(self) -> bool:
        """Whether a test needs all trials of a study."""
        return any(step.required_data == "trials" for step in self._list_test_steps())

    @cached_property
    def participant_class(self) -> type | None:
        """The plug-in class that `participant.model` names, or None for the built-in participant."""
        return load_plugin(self.participant.model) if self.participant.model else None

    def resolve_sizes(self, n: CohortSize) -> tuple[int, ...]:
        """Return the size of each group that `n` specifies.

        `n` is one size for all groups, a size for each, or None for the scenario's sizes.
        """
        if isinstance(n, Sequence):
            return tuple(n)
        return self.sizes if n is None else (n,) * len(self.groups)

    def get_max_sizes(self, sizes: Sequence[CohortSize]) -> tuple[int, ...]:
        """Return each group's largest size among `sizes`, or the scenario's sizes if there are none."""
        resolved_sizes = [self.resolve_sizes(n) for n in sizes] or [self.sizes]
        return tuple(max(group_sizes) for group_sizes in zip(*resolved_sizes, strict=True))

    def get_analysed_measures(self) -> set[str]:
        """Return the names of the measures that the steps select."""
        steps: Sequence[Settings] = self.analysis_steps  # mypy cannot narrow a `Step` to a `Selection`
        return {step.measure for step in steps if isinstance(step, Selection)}

    def get_test_step(self, test_name: str) -> Test:
        """Return the step that runs the test `test_name`, which is one of `tests`."""
        return next(
            step for step in self._list_test_steps() if test_name in step.list_test_names(self.groups)
        )

    def get_null_leaves_reason(self, test_name: str) -> str:
        """Return the reason that `null_leaves` gives for the test `test_name`, or "" if it has no entry."""
        for name in (test_name, self.get_test_step(test_name).name):
            if name in self.null_leaves:
                return self.null_leaves[name] or "the scenario says so"
        return ""

    def list_input_files(self) -> list[Path]:
        """Return the user's files that the results depend on, such as plug-ins and meshes."""
        references = [self.participant.model or "", self.protocol.kind]
        references += [population.observer for population in self.populations]
        references += [step.test for step in self._list_test_steps()]
        files = set(find_plugin_files(*references))
        for protocol in self.protocol.group_protocols.values():
            files.update(protocol.list_input_files())
        return sorted(files)

    def to_dict(self) -> dict[str, Any]:
        """Return JSON-compatible data with every default filled in, to save or to send to a worker."""
        return self.model_dump(mode="json")

    @override
    def __reduce__(self) -> tuple[Any, ...]:
        # Plug-in classes cannot be pickled, but their references can.
        return Scenario.model_validate, (self.to_dict(),)

    def _list_test_steps(self) -> list[Test]:
        """Return those of `analysis_steps` that run tests."""
        return [step for step in self.analysis_steps if isinstance(step, Test)]
