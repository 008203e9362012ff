"""The interface of the fitting methods."""

from abc import ABC, abstractmethod
from typing import ClassVar

from sim.fitting.estimate import PopulationEstimate
from sim.fitting.recovery import RecoveryProcedure
from sim.fitting.request import DataKind, FitRequest


class Estimator[Data](ABC):
    """One method of fitting a population to `Data`. Its constructor validates the request."""

    data_kinds: ClassVar[tuple[DataKind, ...]]  # those that it accepts

    def __init__(self, request: FitRequest) -> None:
        self.request = request

    @classmethod
    def get_unsupported_reason(cls, request: FitRequest) -> str | None:
        """Return why the method cannot serve `request`, which has one of `data_kinds`, or None if it can."""
        return None

    @abstractmethod
    def fit_population(self, observations: Data, /) -> PopulationEstimate | FitRequest:
        """Return the estimate, or a revised request if the fit needs other ranges or another scenario."""

    def prepare_recovery(self) -> RecoveryProcedure:
        """Return the procedure that simulates and refits studies. Required for `DataKind.SIMULATED`."""
        raise NotImplementedError(f"{type(self).__name__} does not fit simulated studies")
