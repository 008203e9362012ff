"""The traits that an observer's fit frees by default, and their ranges on the scale of the fitted stimuli."""

import fnmatch
from collections.abc import Collection, Sequence
from functools import cached_property

import numpy as np

from sim.core.errors import InputError
from sim.fitting.individual.likelihood.answered_trials import (
    AnsweredTrials,
    collect_asked_tasks,
    concatenate_stimuli,
)
from sim.fitting.individual.model.origin import is_about_disparity
from sim.fitting.individual.model.trait_defaults import (
    ASYNCHRONY_RANGES,
    CORE_RANGES,
    CUE_NOISE_RANGE,
    GAIN_RANGE,
    JOINT_NOISE_RANGE,
    MOTOR_NOISE_RANGE,
    PRIOR_SHAPE_RANGES,
    QUALITY_MULTIPLIER_RANGE,
    RelativeRange,
)
from sim.fitting.ranges import (
    LOCATION_KEYS,
    Bounds,
    StimulusScale,
    compute_default_range,
    compute_effect_range,
    format_free_range,
)
from sim.participants.interface import Cue
from sim.participants.population import Population

SCALE_FACTOR = 10  # a trait without a range of its own is searched within this factor of its value
SPAN_IN_NOISE_SDS = 10  # replaces the span if all stimuli are equal


class TraitRanges:
    """The default free traits and their search ranges, for one observer and one set of trials."""

    def __init__(self, populations: Sequence[Population], all_answers: Sequence[AnsweredTrials]) -> None:
        """Take each group's population and each participant's trials, and derive the stimulus scale."""
        self._population = populations[0]
        self._medians_by_group = [population.compute_quantile_traits(z=0) for population in populations]
        self._medians = self._medians_by_group[0]
        self._trials_by_participant = [answers.trials for answers in all_answers]
        self._tasks = collect_asked_tasks(all_answers)
        self._cues = list(dict.fromkeys(cue for answers in all_answers for cue in answers.trials.cues))
        self._stimuli = np.unique(concatenate_stimuli(all_answers))
        self.scale = StimulusScale.from_values(self._stimuli)
        if len(self._stimuli) == 1:
            max_noise = max(self._medians[trait] for trait in self._list_cue_traits("noise"))
            self.scale = self.scale._replace(span=SPAN_IN_NOISE_SDS * max_noise)

    def get_range(self, trait: str, is_effect: bool = False) -> Bounds:
        """Return the default lower and upper search bound of `trait`.

        A trait without a predefined range gets one about its median of largest magnitude over the groups. If
        `is_effect`, the trait carries a tested effect, and that range also contains an absent effect.
        """
        if bounds := (self._refinement_ranges | self._localisation_ranges | self._core_ranges).get(trait):
            return bounds
        largest_median = max((medians.get(trait, 0.0) for medians in self._medians_by_group), key=abs)
        _declared_value, limits = self._population.declared_parameters[trait]
        if is_effect:
            low, high = compute_effect_range(trait, largest_median, limits, self.scale)
        else:
            low, high = compute_default_range(trait, largest_median, limits, self.scale, SCALE_FACTOR)
        if not low < high:
            scenario_key = f"participant.{trait}"
            raise InputError(f"{scenario_key} is 0, so it needs a range: {format_free_range(scenario_key)}")
        return low, high

    def list_default_traits(self, effect_traits: Collection[str]) -> list[str]:
        """Return the traits that are free by default, in order of priority.

        `effect_traits`, which carry a tested effect, are included. Reference traits, relative to which others
        are identified, are not.
        """
        traits = list(self._core_ranges)
        if len(self._stimuli) > 2:
            traits += self._refinement_ranges
        if any(not task.choices for task in self._tasks):  # some response is continuous
            traits += self._localisation_ranges
        traits += effect_traits
        reference_traits = self._find_reference_traits(effect_traits)
        return [
            trait
            for trait in dict.fromkeys(traits)
            if trait in self._medians and trait not in reference_traits
        ]

    def _find_reference_traits(self, effect_traits: Collection[str]) -> set[str]:
        """Return the traits that stay fixed because others are identified only relative to them.

        A gain, an offset or the motor noise is not a reference if it is one of `effect_traits`, which carry a
        tested effect. A quality is a named level of a cue's reliability, with a multiplier of its noise.
        """
        # Gains, and offsets in unity judgements, are only relative. The most precise cue is the reference.
        reference_cue = min(self._cues, key=lambda cue: self._medians[f"cues.{cue.name}.noise"])
        reference_traits = {f"cues.{reference_cue.name}.gain"}
        if all(map(is_about_disparity, self._tasks)):
            reference_traits.add(f"cues.{reference_cue.name}.offset")
        if self._medians["answering.motor_noise"]:  # it would trade off against the reference cue's noise
            reference_traits.add("answering.motor_noise")
        reference_traits -= set(effect_traits)
        for cue in self._cues:
            if cue.qualities and not self._is_presented_without_quality(cue):
                reference_traits.add(self._get_reference_quality(cue))
        return reference_traits

    @cached_property
    def _core_ranges(self) -> dict[str, Bounds]:
        """The ranges of the traits that are free by default for any trials, in order of priority."""
        span = self.scale.span
        ranges = dict.fromkeys(self._list_cue_traits("noise"), CUE_NOISE_RANGE.to_bounds(span))
        reference_qualities = [self._get_reference_quality(cue) for cue in self._cues if cue.qualities]
        for cue in self._cues:
            for trait in _list_quality_traits(cue):
                if trait not in reference_qualities:
                    ranges[trait] = QUALITY_MULTIPLIER_RANGE
        for trait, bounds in CORE_RANGES.items():
            ranges[trait] = bounds.to_bounds(span) if isinstance(bounds, RelativeRange) else bounds
        max_asynchrony_s = max(
            float(abs(trials.asynchrony_s).max()) for trials in self._trials_by_participant
        )
        if max_asynchrony_s:
            ranges |= {
                trait: bounds.to_bounds(max_asynchrony_s) for trait, bounds in ASYNCHRONY_RANGES.items()
            }
        ranges |= self._get_declared_ranges()
        # A plug-in observer's nonzero parameters without a declared range are searched about their medians.
        for trait, median in self._medians.items():
            if trait.startswith("parameters.") and median and trait not in ranges:
                _declared_value, limits = self._population.declared_parameters[trait]
                ranges[trait] = compute_default_range(trait, median, limits, self.scale, SCALE_FACTOR)
        ranges |= dict.fromkeys(reference_qualities, QUALITY_MULTIPLIER_RANGE)
        return ranges | {"answering.motor_noise": MOTOR_NOISE_RANGE.to_bounds(span)}

    @cached_property
    def _refinement_ranges(self) -> dict[str, Bounds]:
        """The ranges of the traits that need more than two stimulus values."""
        span = self.scale.span
        ranges = dict.fromkeys(self._list_cue_traits("offset"), (-span / 2, span / 2))
        for cue in self._cues:
            distances_to_origin = abs(self._stimuli - self._medians[f"cues.{cue.name}.origin"])
            diameter = max(2 * float(distances_to_origin.max()), span)
            # The growth is per stimulus unit: growth × diameter ranges from 0.1 to 30.
            ranges[f"cues.{cue.name}.noise_growth"] = (0.1 / diameter, 30 / diameter)
        ranges |= dict.fromkeys(self._list_cue_traits("noise_together"), JOINT_NOISE_RANGE)
        return ranges | PRIOR_SHAPE_RANGES

    @cached_property
    def _localisation_ranges(self) -> dict[str, Bounds]:
        """The ranges of the traits that need a continuous response."""
        ranges: dict[str, Bounds] = dict.fromkeys(self._list_cue_traits("gain"), GAIN_RANGE)
        for trait in LOCATION_KEYS:
            if trait in self._medians:
                _declared_value, limits = self._population.declared_parameters[trait]
                ranges[trait] = compute_default_range(trait, self._medians[trait], limits, self.scale)
        return ranges

    def _get_declared_ranges(self) -> dict[str, Bounds]:
        """Return the ranges that the observer's class and the tasks declare."""
        ranges = dict(self._population.observer_class.free)
        if missing_traits := sorted(ranges.keys() - self._medians.keys()):
            raise InputError(
                f"{self._population.observer} frees participant.{missing_traits[0]}, which the scenario does "
                "not have"
            )
        for task in sorted(self._tasks, key=repr):
            for pattern, bounds in task.free_parameters.items():
                ranges |= dict.fromkeys(fnmatch.filter(self._medians, pattern), bounds)
        return ranges

    def _list_cue_traits(self, name: str) -> list[str]:
        """Return the dotted name, relative to `participant`, of the trait `name` of each cue."""
        return [f"cues.{cue.name}.{name}" for cue in self._cues]

    def _get_reference_quality(self, cue: Cue) -> str:
        """Return the trait name of the first noise multiplier of `cue` that is 1, or else of its first one.

        A cue has a multiplier (`noise_at`) for each quality, which is a named level of its reliability.
        """
        multiplier_traits = _list_quality_traits(cue)
        for trait in multiplier_traits:
            declared_value, _limits = self._population.declared_parameters[trait]
            if declared_value == 1:
                return trait
        return multiplier_traits[0]

    def _is_presented_without_quality(self, cue: Cue) -> bool:
        """Return whether some trial presents `cue` with no quality, and so with its unscaled noise.

        A quality is a named level of the cue's reliability. `trials.quality` [trial, cue] has its index,
        which is negative for none, and `trials.values` [trial, interval, cue] is NaN for an absent cue.
        """
        for trials in self._trials_by_participant:
            if cue in trials.cues:
                cue_index = trials.cues.index(cue)
                is_presented = np.isfinite(trials.values[:, 0, cue_index])
                if trials.quality is None or (trials.quality[is_presented, cue_index] < 0).any():
                    return True
        return False


def _list_quality_traits(cue: Cue) -> list[str]:
    """Return the trait name of the noise multiplier of each of the qualities of `cue`."""
    return [f"cues.{cue.name}.noise_at.{quality}" for quality in cue.qualities]
