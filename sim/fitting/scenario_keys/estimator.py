"""The base classes of the marginal and synthetic estimators and of their recovery procedures."""

import logging
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import override

import pandas as pd

from sim.core.errors import InputError
from sim.fitting.effect_review import review_heterogeneity, validate_levels
from sim.fitting.effects.search_space import EffectSpace
from sim.fitting.estimate import NormalizedEstimate, PopulationEstimate
from sim.fitting.estimator import Estimator
from sim.fitting.recovery import RecoveryProcedure
from sim.fitting.request import DataKind, FitRequest
from sim.fitting.scenario_keys.model_fit import ModelFit, combine_model_fits, compute_model_probabilities
from sim.fitting.study_data import StudyLogs
from sim.fitting.synthetic.search import is_simulation_expensive
from sim.scenario.schema import Scenario

MAX_RECENTRINGS = 2
RECENTRING_MARGIN = 0.02  # an estimate within this fraction of its range from a bound is at the bound

logger = logging.getLogger(__name__)


class KeyEstimator(Estimator[StudyLogs]):
    """Fits numeric keys of a scenario to trials in its design, and averages over its candidate models."""

    data_kinds = (DataKind.TRIALS, DataKind.SIMULATED)

    def __init__(self, request: FitRequest) -> None:
        super().__init__(request)
        self.search = request.key_search

    @abstractmethod
    def fit_model(self, scenario: Scenario, study: StudyLogs) -> ModelFit:
        """Fit the free parameters to the trials of `study`, under the model that `scenario` selects."""

    @override
    def fit_population(self, study: StudyLogs, /) -> PopulationEstimate | FitRequest:
        """Fit each candidate model to the trials of `study`, and return their combined estimate.

        Return a revised request instead if the best estimate is cut off by its search range, or if a tested
        difference between conditions varies between participants.
        """
        search = self.search
        self._validate_groups(study)
        fits = [self.fit_model(scenario, study) for scenario in search.model_scenarios]
        best_estimate = fits[compute_model_probabilities(fits).argmax()].estimate
        if self._should_recentre(best_estimate):
            logger.info("An estimate is at a bound of its range; searching again around the estimates.")
            return replace(self.request, recentred_search=search.move_centre(best_estimate.point))

        estimate = replace(combine_model_fits(search, fits), pilot_logs=study)
        validate_levels(estimate, search.selection.effect_keys)
        return review_heterogeneity(estimate, self.request, search.scenario)

    def _validate_groups(self, study: StudyLogs) -> None:
        """Raise InputError if a group of the scenario has no participant in `study`."""
        for group, participants in zip(self.search.scenario.groups, study, strict=True):
            if not participants:
                raise InputError(
                    f"these trials have no participant in the group {group!r}, so its effect cannot be "
                    "estimated; add its trials, or fit a scenario without that group"
                )

    def _should_recentre(self, estimate: NormalizedEstimate) -> bool:
        """Return whether to search again, with the default ranges centred on `estimate`.

        That requires a well-constrained coordinate whose estimate or interval reaches a bound that may be
        moved. The number of repeats is limited, and a scenario that is slow to simulate gets none.
        """
        search = self.search
        if search.recentring_count >= MAX_RECENTRINGS or is_simulation_expensive(search.scenario):
            return False
        is_cut_off = estimate.is_at_bound(RECENTRING_MARGIN) | estimate.reaches_bound
        return bool((is_cut_off & ~estimate.is_poorly_constrained & search.space.is_extensible).any())


class KeyRecovery(RecoveryProcedure):
    """Recovers the keys of `space`, whose initial values are the truth."""

    def __init__(self, scenario: Scenario, space: EffectSpace, model_names: Sequence[str]) -> None:
        super().__init__(scenario, model_names)
        self.space = space

    @override
    def get_true_parameters(self) -> pd.DataFrame:
        """Return each fitted scenario key (dotted path) with its value in the simulated scenario."""
        space = self.space
        space.validate_initial_values()
        return pd.DataFrame({"parameter": space.keys, "condition": "", "true": space.initial_values})
