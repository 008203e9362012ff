"""The description of a fit, from which an estimator is selected."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property

from sim.fitting.parameter_space import FreeParameters
from sim.fitting.scenario_keys.search import KeySearch
from sim.scenario.overrides import Overrides
from sim.scenario.schema import Scenario


class DataKind(Enum):
    """What a population is fitted to."""

    COUNTS = "a table of counts without a scenario"
    TRIALS = "trials in the design of a scenario"
    CLAIMS = "the published values of a scenario's claims"
    SIMULATED = "studies simulated from a scenario"


@dataclass(frozen=True)
class FitRequest:
    """The options of `fit` or `recover` that decide the method and its parameters."""

    data_kind: DataKind
    initial_scenario: Scenario | None = None  # None only for COUNTS, whose scenario is inferred
    free: FreeParameters = field(default_factory=dict)
    observers: str | Sequence[str] | None = None  # to fit to TRIALS, or the alternatives for SIMULATED
    simulation_count: int | None = None  # the studies that a fit by simulation may use
    overrides: Overrides = field(default_factory=dict)  # the keys that the user has set
    worker_count: int | None = None
    recentred_search: KeySearch | None = None  # replaces the search around the scenario's values

    @property
    def scenario(self) -> Scenario:
        """The scenario from which the fit starts."""
        if self.initial_scenario is None:
            raise RuntimeError(f"a request to fit {self.data_kind.value} has no initial_scenario")
        return self.initial_scenario

    @cached_property
    def key_search(self) -> KeySearch:
        """The scenario keys, their ranges and the candidate models of a marginal or synthetic fit."""
        if self.recentred_search:
            return self.recentred_search
        include_alternatives = self.data_kind is DataKind.TRIALS
        return KeySearch.from_scenario(self.scenario, self.free, include_alternatives)
