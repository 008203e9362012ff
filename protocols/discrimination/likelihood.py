"""The counts of a discrimination experiment, and their exact hit rates under a linear observer."""

from collections.abc import Sequence
from typing import override

import numpy as np

from sim.core.arrays import FloatArray
from sim.participants.cues.senses import Senses, Signal, find_displays
from sim.participants.cues.trait_arrays import TraitsByTrial
from sim.participants.interface import CueTrials
from sim.participants.observers import Observer, TrialTraits
from sim.participants.population import Population
from sim.protocols.log import Log
from sim.protocols.psychometric import ConditionCounts, PsychometricModel, compute_hit_probability
from sim.protocols.psychometric_counts import count_test_trials
from sim.protocols.scheduling.curves import CurveSet
from sim.protocols.scheduling.factors import find_cell_indices
lazy from sim.protocols.discrimination.protocol import Discrimination

LINEARITY_TEST_SCALES = (0.3, 3, 30)  # sizes of the test measurements, in SDs of the noise
RELATIVE_TOLERANCE = 1e-9


class DiscriminationModel(PsychometricModel):
    """The psychometric model of a `discrimination` protocol, with one curve per design cell."""

    def __init__(self, protocol: Discrimination, curves: CurveSet) -> None:
        self.protocol = protocol
        self.curves = curves
        self.cells = [cell for cell, _ in protocol.cells]
        self.task = protocol.task
        self.standard = protocol.standard
        self.lapse = protocol.lapse

    @override
    def count_responses(self, logs: Sequence[Log]) -> list[ConditionCounts]:
        """Return the hits and the trials [log, level] of each design cell. Each log has one participant."""
        counts_by_log = [
            count_test_trials(log, self.protocol.task, find_cell_indices(log, self.cells), len(self.cells))
            for log in logs
        ]
        # The logs may differ in their levels, so these are concatenated and then aligned.
        # `counts.levels` is [participant, cell, level]; `log_indices` is the log of each concatenated level.
        log_indices = np.repeat(np.arange(len(logs)), [counts.levels.shape[2] for counts in counts_by_log])
        condition_counts = []
        for cell_index, cell in enumerate(self.cells):
            # Each log has one participant, so an entry is its levels, hits and totals as [3, level].
            cell_counts = [np.array(counts)[:, 0, cell_index] for counts in counts_by_log]
            levels, hits, totals = np.concatenate(cell_counts, axis=1)
            has_trials = totals > 0
            distinct_levels, level_indices = np.unique(levels[has_trials], return_inverse=True)
            hit_table, total_table = np.zeros((2, len(logs), len(distinct_levels)))
            hit_table[log_indices[has_trials], level_indices] = hits[has_trials]
            total_table[log_indices[has_trials], level_indices] = totals[has_trials]
            condition_counts.append(ConditionCounts(cell.name, distinct_levels, hit_table, total_table))
        return condition_counts

    @override
    def get_single_cue_design(self) -> dict[str, tuple[str, list[float]]]:
        """Return each condition's cue name and levels, if every condition presents one cue of its own.

        The design must also be plain: no display noise, custom directions, staircase or factors, all
        conditions in every phase, and in 2IFC the standard first. For any other design the result is empty.
        """
        protocol = self.protocol
        conditions = protocol.conditions
        cue_names: list[str] = []
        for condition in conditions.values():
            cue_names += condition.cues or protocol.cues
        is_single_cue_design = (
            len(cue_names) == len(set(cue_names)) == len(conditions)
            and not any(condition.noise or condition.direction for condition in conditions.values())
            and all(phase.conditions is None for phase in protocol.phases)
            and not (protocol.staircase or protocol.factors)
            and (protocol.order == "standard_first" or protocol.task == "oddity")
        )
        if not is_single_cue_design:
            return {}
        return {
            name: (cue_name, protocol.get_levels(condition))
            for (name, condition), cue_name in zip(conditions.items(), cue_names, strict=True)
        }

    @override
    def is_exact(self, population: Population) -> bool:
        """Return whether every decision depends on one linear estimate that is constant over time.

        Only then are the closed-form hit rates exact. The observer is tested with every trait one SD above
        its median, so that no varying trait is zero.
        """
        traits = population.compute_quantile_traits(1.0)
        if population.model or population.units or traits["fatigue_per_hour"] or traits["recalibration.rate"]:
            return False
        observer = population.observer_class(population)
        rng = np.random.default_rng(0)
        for cell_index in range(len(self.cells)):
            signal = self._compute_signal(cell_index, offsets=[0, 0], traits=traits, participant_count=1)
            if any(signal.noise_growths) or observer.learns or _has_hypotheses(observer, signal, traits):
                return False
            weights = _compute_weights(observer, signal, traits)[
                ..., 0
            ]  # [estimate, cue] of that participant
            if not _is_linear(observer, signal, traits, weights, rng):
                return False
            # 2IFC depends on the first cue's estimate alone, but oddity on every estimate.
            if self.task == "oddity":
                rank = np.linalg.matrix_rank(weights, RELATIVE_TOLERANCE * abs(weights).max())
                if rank > 1:
                    return False
        return True

    @override
    def compute_hit_rates(
        self, curve: ConditionCounts, population: Population, traits: dict[str, FloatArray]
    ) -> FloatArray:
        """Return the hit rates [participant, level] at the levels of `curve`, for `traits` [participant].

        A hit is a correct response in oddity, and in 2IFC the response that the comparison is greater. The
        observer is linear, so the distance between the two stimuli's estimates is a line in the level.
        """
        cell_index = [cell.name for cell in self.cells].index(curve.condition)
        participant_count = max(map(np.size, traits.values()))
        # An interval is given as a comparison's level minus the standard, or as None for the standard.
        signal = self._compute_signal(cell_index, [None, 0], traits, participant_count)
        observer = population.observer_class(population, participant_count)
        # [cue, participant]: the weight of each cue's measurement in the first cue's estimate.
        weights = _compute_weights(observer, signal, TraitsByTrial(traits, signal.noiseless.person))[0]

        def compute_distance(offsets: list[float | None]) -> FloatArray:
            """Return the second interval's mean estimate minus the first's, in its SDs: [participant, 1].

            Each of the two `offsets` is a comparison's level minus the standard, or None for the standard.
            `weights` [cue, participant] apply to measurements in units of their noise SD.
            """
            means = self._compute_signal(
                cell_index, offsets, traits, participant_count
            ).noiseless.measurements
            difference = (weights * (means[:, 1] - means[:, 0]) / signal.sds[:, 0]).sum(axis=0)
            return np.asarray(difference / np.linalg.norm(weights, axis=0))[:, None]

        # The distance between two identical stimuli, which is due to their order alone.
        interval_bias = compute_distance([0, 0])
        intercept = compute_distance([None, 0]) - interval_bias
        slope = compute_distance([0, 1]) - interval_bias
        distances = intercept + slope * (curve.levels - self.standard)
        lapse = np.reshape(traits["lapse"], (-1, 1))
        if self.task == "oddity":
            return compute_hit_probability("oddity", distances, lapse)
        # In random order, the bias favours the comparison on half of the trials, and the standard on the
        # rest.
        bias_signs = (1,) if self.curves.standard_first or not interval_bias.any() else (1, -1)
        rates_by_order = [
            compute_hit_probability("2ifc", distances + sign * interval_bias, lapse) for sign in bias_signs
        ]
        return np.asarray(np.mean(rates_by_order, axis=0))

    def _compute_signal(
        self, cell_index: int, offsets: list[float | None], traits: TrialTraits, participant_count: int
    ) -> Signal:
        """Return the sensory signal of one trial per participant, with two intervals.

        Each of `offsets` is a comparison's level minus the standard, or None for the standard itself.
        """
        curves = self.curves
        direction = curves.directions[cell_index]
        standard_values = curves.conflict[cell_index] + 0 * direction  # NaN for an absent cue
        values = [standard_values if offset is None else offset * direction for offset in offsets]
        trials = CueTrials.of(
            curves.cues,
            np.tile(values, (participant_count, 1, 1)),
            curves.noise[cell_index],
            curves.asynchrony_s[cell_index],
        )
        trials.person = np.arange(participant_count)
        trials.onset_s = np.zeros(participant_count)
        trials.feedback = True
        # All trials present the same cues, so there is one display.
        return Senses(traits).compute_signal(trials, find_displays(trials)[0])


def _has_hypotheses(observer: Observer, signal: Signal, traits: TrialTraits) -> bool:
    """Return whether `observer` weighs or chooses between several hypotheses.

    Hypotheses are explanations of the measurements, such as one cause or two. Only an observer that has them
    reports their `evidence`.
    """
    percept = observer.compute_percept(signal.to_sensed(signal.noiseless.measurements), traits)
    return percept.evidence is not None


def _compute_estimates(
    observer: Observer, signal: Signal, traits: TrialTraits, z_scores: FloatArray
) -> FloatArray:
    """Return the observer's estimates [cue, interval, participant] for given measurements.

    `z_scores` [cue, interval] are the measurements in units of the first interval's noise SDs, which
    `signal.sds` [cue, interval, participant] holds.
    """
    measurements = z_scores[..., None] * signal.sds[:, :1]
    return observer.compute_percept(signal.to_sensed(measurements), traits).estimates


def _compute_weights(observer: Observer, signal: Signal, traits: TrialTraits) -> FloatArray:
    """Return the change in each estimate per SD of each measurement, as [estimate, cue, participant]."""
    cue_count = len(signal.sds)
    # [cue, interval]: interval 0 has all measurements at 0, and interval 1 + i has only cue i at 1 SD.
    zero_and_unit_vectors = np.eye(cue_count, 1 + cue_count, 1)
    estimates = _compute_estimates(observer, signal, traits, zero_and_unit_vectors)
    return np.asarray(estimates[:, 1:] - estimates[:, :1])


def _is_linear(
    observer: Observer, signal: Signal, traits: TrialTraits, weights: FloatArray, rng: np.random.Generator
) -> bool:
    """Return whether `weights` [estimate, cue] predict how the estimates of random intervals differ.

    `weights` are the changes in each estimate per SD of each cue's measurement. `signal` has one participant,
    whose measurements are drawn at each of the `LINEARITY_TEST_SCALES`.
    """
    for scale in LINEARITY_TEST_SCALES:
        z_scores = scale * rng.standard_normal((len(weights), 3))  # [cue, interval], for three intervals
        estimates = _compute_estimates(observer, signal, traits, z_scores)[..., 0]
        tolerance = RELATIVE_TOLERANCE * np.ptp(estimates)
        if not np.allclose(np.diff(estimates), np.diff(weights @ z_scores), rtol=0, atol=tolerance):
            return False
    return True
