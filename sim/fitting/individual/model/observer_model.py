"""An observer with its free parameters."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sim.core.arrays import BoolArray, FloatArray
from sim.fitting.individual.likelihood.answered_trials import AnsweredTrials
from sim.fitting.individual.likelihood.display_conditions import DISPLAY_NOISE_PREFIX, DisplayConditions
from sim.fitting.individual.likelihood.trial_likelihood import TrialLikelihood
from sim.fitting.individual.search.optimizer import LikelihoodObjective
from sim.fitting.parameter_space import ParameterSpace
from sim.fitting.ranges import LOCATION_KEYS
from sim.participants.population import Population, Traits

# The coordinates of a log-scaled trait that is 0 in the scenario, as fractions of its range:
DISABLED_TRAIT_START = 0.4  # the start of the search
DISABLED_TRAIT_PRIOR_CENTRE = 0.1  # the centre of the prior on its population median


@dataclass(frozen=True)
class ObserverModel:
    """An observer as a function of a point in the unit cube of `space`.

    `space` has keys under `participant`, and contrasts in display noise. Every other trait is fixed at its
    group's median.
    """

    populations: Sequence[Population]  # by group
    space: ParameterSpace
    display_conditions: Sequence[Sequence[DisplayConditions]]  # by group
    estimated_cues: Collection[str]  # the display noise of the others stays as the scenario has it
    assumed_effect_traits: Sequence[str] = ()  # they carry an effect that this model cannot estimate

    @cached_property
    def is_display_noise_contrast(self) -> BoolArray:
        """A mask [parameter]: True for a display noise difference between conditions, False for a trait."""
        return np.array(
            [parameter_name.startswith(DISPLAY_NOISE_PREFIX) for parameter_name in self.space.keys], bool
        )

    @cached_property
    def is_disabled_trait(self) -> BoolArray:
        """A mask [parameter] of the log-scaled traits whose median is 0 in every group of the scenario."""
        is_zero = [
            all(traits.get(parameter_name) == 0 for traits in self._median_traits)
            for parameter_name in self.space.keys
        ]
        return np.asarray(self.space.is_log_scaled & np.array(is_zero, bool))

    @cached_property
    def _median_traits(self) -> list[Traits]:
        """The scenario's median traits, by group."""
        return [population.compute_quantile_traits(z=0) for population in self.populations]

    def list_estimated_conditions(self, group_index: int) -> list[DisplayConditions]:
        """Return the group's display conditions of each cue whose display noise is estimated."""
        return [
            conditions
            for conditions in self.display_conditions[group_index]
            if conditions.cue in self.estimated_cues
        ]

    def compute_traits(self, group_index: int, point: FloatArray) -> Traits:
        """Return the traits at `point`, with the display noise of each condition instead of its contrast.

        `point` [parameter] has a coordinate from 0 to 1 for each free parameter. A contrast is the parameter
        for the difference in display noise between two conditions. Other traits keep the group's median.
        """
        free_values = dict(zip(self.space.keys, self.space.to_values(point).tolist(), strict=True))
        traits = self._median_traits[group_index] | free_values
        for conditions in self.display_conditions[group_index]:
            is_estimated = conditions.cue in self.estimated_cues
            sds = conditions.compute_sds(free_values).tolist() if is_estimated else conditions.assumed_sds
            traits.update(zip(conditions.parameter_names, sds, strict=True))
        return traits

    def compute_display_sds(self, group_index: int, point: FloatArray) -> dict[str, float]:
        """Return the estimated display noise at `point`, by its dotted key in the group's protocol.

        `point` [parameter] has a coordinate from 0 to 1 for each free parameter.
        """
        traits = self.compute_traits(group_index, point)
        sds_by_protocol_key: dict[str, float] = {}
        for conditions in self.list_estimated_conditions(group_index):
            for name, protocol_keys in zip(conditions.parameter_names, conditions.tied_keys, strict=True):
                sds_by_protocol_key |= dict.fromkeys(protocol_keys, traits[name])
        return sds_by_protocol_key

    def describe_point(self, group_index: int, point: FloatArray) -> dict[str, float]:
        """Return the free traits and the estimated display noise at `point`, by their keys in a scenario.

        `point` [parameter] has a coordinate from 0 to 1 for each free parameter.
        """
        traits = self.compute_traits(group_index, point)
        free_trait_names = [name for name in self.space.keys if not name.startswith(DISPLAY_NOISE_PREFIX)]
        free_traits = {name: traits[name] for name in free_trait_names}
        return free_traits | self.compute_display_sds(group_index, point)

    def describe_key(self, group_index: int, parameter_name: str) -> str:
        """Return the name under which a free parameter is reported for the group.

        For the display noise of a condition, that is the first dotted scenario key that sets it. A trait
        keeps `parameter_name`.
        """
        for conditions in self.display_conditions[group_index]:
            if parameter_name in conditions.parameter_names:
                return conditions.tied_keys[conditions.parameter_names.index(parameter_name)][0]
        return parameter_name

    def compute_start_point(self, group_index: int) -> FloatArray:
        """Return the point [parameter] in the unit cube at which a search starts: the group's medians."""
        return self._locate_medians(group_index, DISABLED_TRAIT_START)

    def compute_prior_centre(self) -> FloatArray:
        """Return the centre of the prior on the population's means: the average of the groups' medians."""
        group_points = [
            self._locate_medians(group_index, DISABLED_TRAIT_PRIOR_CENTRE)
            for group_index in range(len(self.populations))
        ]
        is_lapse = np.array(self.space.keys, str) == "lapse"  # real participants lapse, whatever the scenario
        return np.where(
            is_lapse & self.is_disabled_trait, DISABLED_TRAIT_START, np.mean(group_points, axis=0)
        )

    def _locate_medians(self, group_index: int, zero_coordinate: float) -> FloatArray:
        """Return the group's median traits as a point [parameter] in the unit cube of the search space.

        Locations, and log-scaled traits beyond their bounds by over a factor of 2, get the mid-range
        coordinate 0.5. A trait that is 0 has no position on a log scale, and gets `zero_coordinate`.
        """
        space = self.space
        medians = np.array(
            [self._median_traits[group_index].get(parameter_name, 0.0) for parameter_name in space.keys]
        )
        point = replace(space, initial_values=medians).start_point
        # A value far outside its range is a default in another unit, such as a criterion of 10.
        is_far_outside_range = space.is_log_scaled & ((medians < space.low / 2) | (medians > 2 * space.high))
        point = np.where(np.isin(space.keys, LOCATION_KEYS) | is_far_outside_range, 0.5, point)
        return np.where(space.is_log_scaled & (medians <= 0), zero_coordinate, point)

    def build_likelihood(self, group_index: int, answers: AnsweredTrials) -> TrialLikelihood:
        """Return the likelihood of the `answers` of one participant in the group."""
        return TrialLikelihood(self.populations[group_index], answers)

    def build_objective(
        self, group_index: int, likelihood: TrialLikelihood, nodes_per_sd: float
    ) -> LikelihoodObjective:
        """Return `likelihood` as a function of a point in the unit cube of the free parameters.

        `nodes_per_sd` is the resolution of the integration grid, in nodes per SD of the sensory noise.
        """
        return LikelihoodObjective(
            lambda point: likelihood(self.compute_traits(group_index, point), nodes_per_sd),
            likelihood.row_counts,
        )

    def may_be_zero(self, parameter_name: str) -> bool:
        """Return whether 0 is valid for the trait, so that its lower bound means absence, as for lapses."""
        if parameter_name.startswith(DISPLAY_NOISE_PREFIX):
            return False
        _declared_value, limits = self.populations[0].declared_parameters[parameter_name]
        return limits.low == 0 and not limits.open  # an open range excludes its bounds

    def find_used_traits(self, group_index: int, answers: AnsweredTrials) -> set[str]:
        """Return the traits that the likelihood of `answers` reads."""
        traits = self.compute_traits(group_index, self.compute_start_point(group_index))
        return self.build_likelihood(group_index, answers).find_used_traits(traits)
