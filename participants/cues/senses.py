"""The senses, which convert the stimuli of a run to noisy measurements (Ernst 2007, Eq. 1)."""

import math
from typing import Any, NamedTuple

import numpy as np

from sim.core.arrays import FloatArray, IntArray
from sim.core.errors import InputError
from sim.core.jit import jit
from sim.participants.cues.trait_arrays import TraitsByTrial, expand_to_trials
from sim.participants.interface import NOISE_SD, Cue, CueTrials, get_sensed_unit
from sim.participants.observers import Sensed, TrialTraits

ACUITY_KEYS = {"visual": "vision.acuity", "haptic": "touch.acuity"}
MIN_REST_S = 1800.0  # a break of this length resets fatigue


class Display(NamedTuple):
    """The trials of a run that present the same set of cues."""

    cue_indices: IntArray  # into the run's cues
    trial_indices: IntArray

    def select_trials(self, values: Any) -> Any:
        """Return the entries of `values` [trial of the run] for this display, without a copy if it is all."""
        return values if len(self.trial_indices) == len(values) else values.take(self.trial_indices)


class Signal(NamedTuple):
    """The Gaussian distribution of a display's measurements, each in the unit of its cue."""

    noiseless: Sensed  # the means, and the variances at each cue's origin
    sds: FloatArray  # [cue, interval or 1, trial]
    noise_growths: list[Any]  # the trait `noise_growth` of each cue
    origins: list[Any]  # the trait `origin` of each cue
    unit_factors: FloatArray | None  # [cue, 1, trial]: converts cues in different units to SDs of their noise

    def to_sensed(self, measurements: FloatArray) -> Sensed:
        """Return the observer's input for `measurements` [cue, interval, trial].

        The observer does not know the stimulus, so it evaluates the noise growth at the measurement. If the
        cues differ in unit, `unit_factors` convert each to SDs of its noise.
        """
        variances = _apply_noise_growth(
            self.noiseless.variances, measurements, self.noise_growths, self.origins
        )
        if self.unit_factors is not None:
            measurements = measurements * self.unit_factors
            variances = variances * self.unit_factors * self.unit_factors
        return self.noiseless._replace(measurements=measurements, variances=variances)


def find_displays(trials: CueTrials) -> list[Display]:
    """Group `trials` by their set of presented cues, in order of first occurrence."""
    cue_set_codes = _encode_cue_sets(trials.values)
    is_unassigned = np.ones(len(trials.values), bool)
    displays: list[Display] = []
    while True:
        first_trial = is_unassigned.argmax()
        if not is_unassigned[first_trial]:
            return displays
        has_same_cues = cue_set_codes == cue_set_codes[first_trial]
        cue_indices = np.flatnonzero(~np.isnan(trials.values[first_trial, 0]))
        displays.append(Display(cue_indices, np.flatnonzero(has_same_cues)))
        is_unassigned &= ~has_same_cues


class Senses:
    """The senses of several participants. Each of `participant_traits` is [participant] or a scalar."""

    def __init__(self, participant_traits: TrialTraits) -> None:
        """Store `participant_traits`, which maps each parameter key to an array [participant] or a scalar."""
        self._participant_traits = participant_traits
        self._typical_noise_cache: dict[tuple[Cue, ...], list[Any]] = {}

    def compute_signal(
        self, trials: CueTrials, display: Display, fatigue_factors: FloatArray | None = None
    ) -> Signal:
        """Return the Gaussian distribution of the measurements on `display`, the trials with one cue set.

        `fatigue_factors` [trial of the run] multiply the SD of the sensory noise. `trials.person` [trial] is
        the index of each trial's participant.
        """
        cues = tuple(trials.cues[cue_index] for cue_index in display.cue_indices)
        participant_indices = display.select_trials(trials.person)
        traits = TraitsByTrial(self._participant_traits, participant_indices)
        # `means` start as the stimulus values and `variances` as the stimulus noise. Both change in place.
        means, variances = _gather_display(
            trials.values, trials.noise, display.cue_indices, display.trial_indices
        )
        for cue_index, cue, variance in zip(display.cue_indices, cues, variances, strict=True):
            sensory_sd = self._compute_noise_sd(cue, has_other_cues=len(cues) > 1)
            sensory_sd = expand_to_trials(sensory_sd, participant_indices)
            if cue.qualities and trials.quality is not None:
                quality_indices = display.select_trials(trials.quality[:, cue_index])
                sensory_sd = sensory_sd * self._get_quality_factors(cue, quality_indices, participant_indices)
            if fatigue_factors is not None:
                sensory_sd = sensory_sd * display.select_trials(fatigue_factors)
            variance += sensory_sd**2

        noise_growths = [traits[f"cues.{cue.name}.noise_growth"] for cue in cues]
        origins = [traits[f"cues.{cue.name}.origin"] for cue in cues]
        sds = np.sqrt(_apply_noise_growth(variances, means, noise_growths, origins))
        for cue, cue_means in zip(cues, means, strict=True):
            _distort_values(cue_means, f"cues.{cue.name}", traits)

        typical_noise, unit_factors = self._compute_scaling(trials.cues, display, participant_indices)
        asynchrony_s = display.select_trials(trials.asynchrony_s)
        onset_s = display.select_trials(trials.onset_s)
        noiseless = Sensed(
            cues, means, variances, typical_noise, asynchrony_s, onset_s, participant_indices, trials.feedback
        )
        return Signal(noiseless, sds, noise_growths, origins, unit_factors)

    def _compute_noise_sd(self, cue: Cue, has_other_cues: bool = False) -> Any:
        """Return each participant's noise SD for `cue`, without display noise, quality or fatigue."""
        try:
            noise_sd = self._participant_traits[f"cues.{cue.name}.noise"]
        except KeyError:
            raise InputError(f"the cue {cue.name!r} needs participant.cues.{cue.name}.noise") from None
        if cue.modality in ACUITY_KEYS:
            noise_sd = noise_sd / self._participant_traits[ACUITY_KEYS[cue.modality]]
        if has_other_cues:
            noise_sd = noise_sd * self._participant_traits[f"cues.{cue.name}.noise_together"]
        return noise_sd

    def _get_quality_factors(
        self, cue: Cue, quality_indices: IntArray, participant_indices: IntArray
    ) -> FloatArray:
        """Return the factor [trial] by which the display's quality multiplies the noise SD of `cue`.

        `quality_indices` [trial] index `cue.qualities`, which are named levels such as "high" and "low".
        """
        factors = [self._participant_traits[f"cues.{cue.name}.noise_at.{name}"] for name in cue.qualities]
        # [quality, participant], or [quality] if all participants have the same factors.
        factor_table = np.array(np.broadcast_arrays(*factors, 1.0))  # the index -1 means no quality
        if factor_table.ndim == 2:
            return np.asarray(factor_table[quality_indices, participant_indices])
        return np.asarray(factor_table[quality_indices])

    def _compute_scaling(
        self, run_cues: tuple[Cue, ...], display: Display, participant_indices: IntArray
    ) -> tuple[FloatArray, FloatArray | None]:
        """Return the typical noise SD [trial] and the unit factors [cue, 1, trial] of the `display`.

        If all `run_cues` have one unit, the typical SD is the geometric mean of their noise SDs and the
        factors are None. Otherwise the factors convert each presented cue to SDs of its unit's typical noise,
        which is then 1.
        """
        typical_noises = self._get_typical_noises(run_cues)
        trial_count = len(participant_indices)
        if get_sensed_unit(run_cues) != NOISE_SD:
            return np.full(trial_count, expand_to_trials(typical_noises[0], participant_indices)), None
        unit_factors = np.empty((len(display.cue_indices), 1, trial_count))
        for cue_factors, cue_index in zip(unit_factors, display.cue_indices, strict=True):
            cue_factors[:] = expand_to_trials(1 / typical_noises[cue_index], participant_indices)
        return np.ones(trial_count), unit_factors

    def _get_typical_noises(self, cues: tuple[Cue, ...]) -> list[Any]:
        """Return, for each of `cues`, the geometric mean of the noise SDs of the cues in its unit.

        Cues to one quantity have one scale, so that equal values lie on the diagonal of the cue space.
        """
        if cues not in self._typical_noise_cache:
            sds_by_unit: dict[str, list[Any]] = {}
            for cue in cues:
                sds_by_unit.setdefault(cue.unit or cue.name, []).append(self._compute_noise_sd(cue))
            means_by_unit = {unit: _compute_geometric_mean(sds) for unit, sds in sds_by_unit.items()}
            self._typical_noise_cache[cues] = [means_by_unit[cue.unit or cue.name] for cue in cues]
        return self._typical_noise_cache[cues]


def _compute_geometric_mean(values: list[Any]) -> Any:
    """Return the elementwise geometric mean of `values`, which are scalars or arrays."""
    return math.prod(value ** (1 / len(values)) for value in values)


def _may_differ(trait: Any, neutral_value: float) -> bool:
    """Return whether `trait` is an array, or a scalar other than `neutral_value`."""
    return isinstance(trait, np.ndarray) or bool(trait != neutral_value)


def _apply_noise_growth(
    variances: FloatArray, values: FloatArray, noise_growths: list[Any], origins: list[Any]
) -> FloatArray:
    """Return `variances` [cue, 1, trial] times 1 + (growth × (value − origin))², for each cue.

    `values` is [cue, interval, trial]. `noise_growths` and `origins` have a number or an array [trial] for
    each cue.
    """
    if not any(_may_differ(growth, 0) for growth in noise_growths):
        return variances
    factors = [
        1 + (growth * (cue_values - origin)) ** 2
        for growth, cue_values, origin in zip(noise_growths, values, origins, strict=True)
    ]
    return np.asarray(variances * factors)


def _distort_values(values: FloatArray, cue_key: str, traits: TrialTraits) -> None:
    """Apply the gain, offset and 2IFC bias under `cue_key` to `values` [interval, trial], in place.

    `cue_key` is the prefix of the cue's traits, such as "cues.size". The gain scales about the cue's origin.
    The bias is subtracted from the second of two intervals.
    """
    gain = traits[f"{cue_key}.gain"]
    if _may_differ(gain, 1):
        values *= gain
        values += (1 - gain) * traits[f"{cue_key}.origin"]
    offset = traits[f"{cue_key}.offset"]
    if _may_differ(offset, 0):
        values += offset
    if len(values) == 2:
        bias = traits[f"{cue_key}.bias"]
        if _may_differ(bias, 0):
            values[1] -= bias


@jit
def _encode_cue_sets(values: FloatArray) -> IntArray:
    """Return an integer for each trial of `values` [trial, interval, cue] that identifies its set of cues.

    Its digits in base `cue_count + 1` are the indices of the presented cues, counted from 1.
    """
    trial_count, _, cue_count = values.shape
    codes = np.zeros(trial_count, np.int64)
    for cue in range(cue_count):
        for trial in range(trial_count):
            is_presented = not np.isnan(values[trial, 0, cue])
            codes[trial] += (codes[trial] * cue_count + cue + 1) * is_presented  # branchless
    return codes


@jit
def _gather_display(
    values: FloatArray, display_sds: FloatArray, cue_indices: IntArray, trial_indices: IntArray
) -> tuple[FloatArray, FloatArray]:
    """Return the stimulus values [cue, interval, trial] and noise variances [cue, 1, trial] of a subset.

    `cue_indices` and `trial_indices` select the subset from the run's `values` [trial, interval, cue] and
    from `display_sds` [trial, cue], the SDs of the noise that is added to the stimulus.
    """
    interval_count, trial_count = values.shape[1], len(trial_indices)
    display_values = np.empty((len(cue_indices), interval_count, trial_count))
    display_variances = np.empty((len(cue_indices), 1, trial_count))
    for cue in range(len(cue_indices)):
        run_cue = np.uint64(cue_indices[cue])  # numba omits its check for negative indices if unsigned
        for interval in range(interval_count):
            for trial in range(trial_count):
                run_trial = np.uint64(trial_indices[trial])
                display_values[cue, interval, trial] = values[run_trial, interval, run_cue]
        for trial in range(trial_count):
            display_variances[cue, 0, trial] = display_sds[np.uint64(trial_indices[trial]), run_cue] ** 2
    return display_values, display_variances


@jit
def add_measurement_noise(
    means: FloatArray, sds: FloatArray, deviates: FloatArray, trial_indices: IntArray
) -> FloatArray:
    """Return `means` [cue, interval, trial] plus Gaussian noise with the `sds` [cue, interval or 1, trial].

    `deviates` is [trial of the run, column]. Its columns from 1 on are used, by cue and then by interval.
    They are standard normal, and `trial_indices` has each trial's row in them.
    """
    cue_count, interval_count, trial_count = means.shape
    measurements = np.empty(means.shape)
    for cue in range(cue_count):
        for interval in range(interval_count):
            trial_sds = sds[cue, min(interval, sds.shape[1] - 1)]
            column = 1 + cue * interval_count + interval
            for trial in range(trial_count):
                deviate = deviates[np.uint64(trial_indices[trial]), column]
                measurements[cue, interval, trial] = means[cue, interval, trial] + trial_sds[trial] * deviate
    return measurements


@jit
def compute_hours_since_rest(
    onset_s: FloatArray, participant_indices: IntArray, last_onset_s: FloatArray, rest_end_s: FloatArray
) -> FloatArray:
    """Return the hours [trial] since the participant's last break of at least `MIN_REST_S`.

    `last_onset_s` and `rest_end_s` [participant] carry the state between runs, and are updated in place.
    """
    hours = np.empty(len(participant_indices))
    for trial, participant in enumerate(participant_indices):
        if onset_s[trial] - last_onset_s[participant] >= MIN_REST_S:
            rest_end_s[participant] = onset_s[trial]
        last_onset_s[participant] = onset_s[trial]
        hours[trial] = (onset_s[trial] - rest_end_s[participant]) / 3600
    return hours
