"""The Metropolis and Gibbs updates of the population sampler.

A participant's point is mean + scale × z. Means and scales are updated both with z fixed (noncentred) and
with the points fixed (centred), which mixes whether the trials are informative or not (Yu & Meng 2011).
"""

import math
from typing import NamedTuple

import numpy as np

from sim.core.arrays import FloatArray
from sim.core.jit import jit, jit_no_alloc

POPULATION_UPDATE_COUNT = 5  # per parameter and sweep, besides one update per participant
# The SD of each proposed shift of a mean is log-uniform between these.
MIN_STEP_SIZE = 0.003
MAX_STEP_SIZE = 0.5


class _ParticipantState(NamedTuple):
    """The participants' points and likelihoods. Arrays are [participant, parameter, ...]."""

    points: FloatArray
    displacements: FloatArray  # the transforms at `points`
    gradients: FloatArray  # of the log likelihood by the displacements, at `points`
    information: FloatArray
    transforms: FloatArray
    proposals: FloatArray  # proposed points
    steps: FloatArray  # the change in `displacements` that `proposals` would make


class _PopulationState(NamedTuple):
    """The population's parameters and their prior. Arrays are [parameter, ...]."""

    means: FloatArray
    scales: FloatArray
    z_precision: FloatArray
    prior_centres: FloatArray
    prior_precision: float  # of each mean
    prior_scales: FloatArray


@jit
def run_sweeps(
    means: FloatArray, scales: FloatArray, points: FloatArray, displacements: FloatArray,
    gradients: FloatArray, information: FloatArray, transforms: FloatArray, z_precision: FloatArray,
    compensation: FloatArray, prior_centres: FloatArray, prior_precision: float, prior_scales: FloatArray,
    normal_samples: FloatArray, uniform_samples: FloatArray,
) -> None:  # fmt: skip
    """Run MCMC sweeps that update `means`, `scales`, `points`, `displacements` and `gradients` in place.

    `points` [participant, parameter] are `means` + `scales` × z, where z is normal with the constant
    precision `z_precision`. A participant's log likelihood is quadratic, with `gradients` and `information`,
    in `displacements`, which are the tabulated `transforms` at their point. Each mean has a normal prior, and
    each scale a half-normal one with `prior_scales`.

    `compensation` [parameter, parameter] has the regression of the other means on each one. `normal_samples`
    is [sweep, parameter, update], and `uniform_samples` has a further axis: 0 for acceptance, 1 for step
    size.
    """
    participant_count, parameter_count = points.shape
    participants = _ParticipantState(
        points, displacements, gradients, information, transforms,
        np.empty((participant_count, parameter_count)), np.empty((participant_count, parameter_count)),
    )  # fmt: skip
    population = _PopulationState(means, scales, z_precision, prior_centres, prior_precision, prior_scales)
    proposed_means = np.empty(parameter_count)
    regression_weights = np.empty(parameter_count)
    expected_z = np.empty(participant_count)
    for sweep in range(len(normal_samples)):
        for parameter in range(parameter_count):
            # The participants' updates use the leading random numbers, and the population's the others.
            # Of those, 0 and 1 move the mean with z constant (1 with compensation), 2 the scale with z
            # constant, and 3 and 4 the mean and the scale with the points constant.
            normals = normal_samples[sweep, parameter, participant_count:]
            uniforms = uniform_samples[sweep, parameter, participant_count:]
            for update in range(2):
                shift = normals[update] * _compute_step_size(uniforms[update, 1])
                _update_mean_noncentred(
                    participants, population, parameter, shift, uniforms[update, 0],
                    update == 1, compensation[parameter], proposed_means,
                )  # fmt: skip
            if prior_scales[parameter] == 0:  # no variation between participants
                continue
            # A scale's steps are a third the size of a mean's.
            scale_shift = normals[2] * _compute_step_size(uniforms[2, 1]) / 3
            _update_scale_noncentred(participants, population, parameter, scale_shift, uniforms[2, 0])
            _fill_expected_z(points, population, parameter, regression_weights, expected_z)
            _update_participants(
                participants, population, parameter, expected_z,
                normal_samples[sweep, parameter], uniform_samples[sweep, parameter],
            )  # fmt: skip
            _update_mean_centred(points, population, parameter, expected_z, normals[3])
            _update_scale_centred(points, population, parameter, expected_z, normals[4], uniforms[4, 0])


@jit_no_alloc
def _update_mean_noncentred(
    participants: _ParticipantState, population: _PopulationState, parameter: int, shift: float,
    uniform: float, is_compensated: bool, compensation: FloatArray, proposed_means: FloatArray,
) -> None:  # fmt: skip
    """Propose to add `shift` to one mean and to all participants, and accept by the Metropolis rule.

    `parameter` is the index of that mean, and `uniform` the random number that decides acceptance. If
    `is_compensated`, every other mean moves too, by its slope in `compensation` [parameter] times the
    participants' mean change in displacement (the transformed coordinate in which their log likelihood is
    quadratic). `proposed_means` [parameter] is a scratch buffer.
    """
    points, means = participants.points, population.means
    participant_count, parameter_count = points.shape
    start, stop = parameter, parameter + 1  # the range of parameters that move
    total_displacement = 0.0
    if is_compensated:
        start, stop = 0, parameter_count
        for participant in range(participant_count):
            transform = participants.transforms[participant, parameter]
            displacement = _interpolate_transform(transform, points[participant, parameter] + shift)
            total_displacement += displacement - participants.displacements[participant, parameter]
    min_likelihood_change = math.log(uniform)
    for index in range(start, stop):
        if index == parameter:
            proposed_means[index] = means[index] + shift
        else:
            proposed_means[index] = (
                means[index] + compensation[index] * total_displacement / participant_count
            )
        min_likelihood_change -= _compute_mean_prior_change(
            means[index], proposed_means[index], population.prior_centres[index], population.prior_precision
        )
        for participant in range(participant_count):
            proposal = points[participant, index] + proposed_means[index] - means[index]
            participants.proposals[participant, index] = proposal
    # The required change is infinite if a proposed mean is outside [0, 1].
    if min_likelihood_change < math.inf and _try_joint_proposal(
        participants, start, stop, min_likelihood_change
    ):
        for index in range(start, stop):
            means[index] = proposed_means[index]


@jit_no_alloc
def _update_scale_noncentred(
    participants: _ParticipantState,
    population: _PopulationState,
    parameter: int,
    shift: float,
    uniform: float,
) -> None:
    """Propose to add `shift` to the population's scale at index `parameter`; accept by the Metropolis rule.

    The participants' deviations from the mean are rescaled with it. `uniform` is the random number that
    decides acceptance, and `prior_change` the change in the log density of the half-normal prior.
    """
    mean, scale = population.means[parameter], population.scales[parameter]
    proposed_scale = abs(scale + shift)
    for participant in range(len(participants.points)):
        deviation = participants.points[participant, parameter] - mean
        participants.proposals[participant, parameter] = mean + deviation * proposed_scale / scale
    prior_change = 0.5 * (scale**2 - proposed_scale**2) / population.prior_scales[parameter] ** 2
    if _try_joint_proposal(participants, parameter, parameter + 1, math.log(uniform) - prior_change):
        population.scales[parameter] = proposed_scale


@jit_no_alloc
def _fill_expected_z(
    points: FloatArray, population: _PopulationState, parameter: int,
    regression_weights: FloatArray, expected_z: FloatArray,
) -> None:  # fmt: skip
    """Fill `expected_z` [participant] with the mean of z for `parameter`, given the other parameters.

    z is (`points` - means) / scales, and `parameter` is an index into the last axis of `points` [participant,
    parameter]. `regression_weights` [parameter] is a scratch buffer.
    """
    precisions = population.z_precision[parameter]
    for index in range(len(regression_weights)):
        regression_weights[index] = -precisions[index] / precisions[parameter] / population.scales[index]
    regression_weights[parameter] = 0.0
    for participant in range(len(points)):
        total = 0.0
        for index in range(len(regression_weights)):
            total += regression_weights[index] * (points[participant, index] - population.means[index])
        expected_z[participant] = total


@jit_no_alloc
def _update_participants(
    participants: _ParticipantState, population: _PopulationState, parameter: int, expected_z: FloatArray,
    normals: FloatArray, uniforms: FloatArray,
) -> None:  # fmt: skip
    """Update each participant's coordinate at index `parameter` by a random-walk Metropolis step.

    `expected_z` [participant] is the mean of (coordinate - mean) / scale given their other coordinates. The
    random numbers `normals` [participant] give the steps, and `uniforms` [participant, 0] decide acceptance.
    """
    mean, scale = population.means[parameter], population.scales[parameter]
    conditional_precision = population.z_precision[parameter, parameter] / scale**2
    for participant in range(len(participants.points)):
        transform = participants.transforms[participant, parameter]
        # The log likelihood is quadratic in `transform`, whose slope is taken over the mean ± 0.05.
        rise = _interpolate_transform(transform, mean + 0.05) - _interpolate_transform(transform, mean - 0.05)
        slope = rise / 0.1
        likelihood_precision = participants.information[participant, parameter, parameter] * slope**2
        # 2.4 posterior SDs is the usual optimal scale of a one-dimensional random walk.
        step_size = 2.4 / math.sqrt(conditional_precision + likelihood_precision)
        coordinate = participants.points[participant, parameter]
        proposal = coordinate + normals[participant] * step_size
        participants.proposals[participant, parameter] = proposal

        conditional_mean = mean + scale * expected_z[participant]
        log_posterior_change = _compute_likelihood_change(participants, participant, parameter, parameter + 1)
        log_posterior_change -= 0.5 * conditional_precision * (proposal - conditional_mean) ** 2
        log_posterior_change += 0.5 * conditional_precision * (coordinate - conditional_mean) ** 2
        if log_posterior_change > math.log(uniforms[participant, 0]):
            _accept_proposal(participants, participant, parameter, parameter + 1)


@jit_no_alloc
def _update_mean_centred(
    points: FloatArray, population: _PopulationState, parameter: int, expected_z: FloatArray, normal: float
) -> None:
    """Draw one mean from its conditional distribution given `points`, unless the draw is outside [0, 1].

    `parameter` is the mean's index, `points` is [participant, parameter], and `normal` a standard normal
    random number. `expected_z` [participant] is the mean of (coordinate - mean) / scale given the other
    coordinates.
    """
    scale = population.scales[parameter]
    conditional_precision = population.z_precision[parameter, parameter] / scale**2
    weighted_sum = population.prior_precision * population.prior_centres[parameter]
    for participant in range(len(points)):
        weighted_sum += conditional_precision * (
            points[participant, parameter] - scale * expected_z[participant]
        )
    mean_precision = population.prior_precision + len(points) * conditional_precision
    proposed_mean = weighted_sum / mean_precision + normal / math.sqrt(mean_precision)
    if 0 <= proposed_mean <= 1:
        population.means[parameter] = proposed_mean


@jit_no_alloc
def _update_scale_centred(
    points: FloatArray, population: _PopulationState, parameter: int, expected_z: FloatArray,
    normal: float, uniform: float,
) -> None:  # fmt: skip
    """Update one scale given `points`, by a random-walk Metropolis step on its logarithm.

    `parameter` is the scale's index, and `points` is [participant, parameter]. `expected_z` [participant] is
    the mean of (coordinate - mean) / scale given the other coordinates. The random number `normal` gives the
    step, whose SD is 1.5 / √(participant count), and `uniform` decides acceptance.
    """
    scale = population.scales[parameter]
    z_precision = population.z_precision[parameter, parameter]
    log_ratio = normal * 1.5 / math.sqrt(len(points))
    proposed_scale = scale * math.exp(log_ratio)
    prior_change = 0.5 * (scale**2 - proposed_scale**2) / population.prior_scales[parameter] ** 2
    # One `log_ratio` is the Jacobian, and each participant's normalizing constant subtracts one.
    log_acceptance_ratio = (1 - len(points)) * log_ratio + prior_change
    for participant in range(len(points)):
        deviation = points[participant, parameter] - population.means[parameter]
        log_acceptance_ratio += 0.5 * z_precision * (deviation / scale - expected_z[participant]) ** 2
        log_acceptance_ratio -= (
            0.5 * z_precision * (deviation / proposed_scale - expected_z[participant]) ** 2
        )
    if log_acceptance_ratio > math.log(uniform):
        population.scales[parameter] = proposed_scale


@jit_no_alloc
def _try_joint_proposal(participants: _ParticipantState, start: int, stop: int, min_change: float) -> bool:
    """Accept all participants' proposals or none, and return whether they were accepted.

    The proposals cover the parameter indices from `start` to before `stop`. They are accepted if the summed
    log likelihood changes by more than `min_change`.
    """
    change = 0.0
    for participant in range(len(participants.points)):
        change += _compute_likelihood_change(participants, participant, start, stop)
    if not change > min_change:
        return False
    for participant in range(len(participants.points)):
        _accept_proposal(participants, participant, start, stop)
    return True


@jit_no_alloc
def _compute_likelihood_change(state: _ParticipantState, participant: int, start: int, stop: int) -> float:
    """Return the change in a participant's log likelihood by the proposal for parameters `start` to `stop`.

    `participant` is an index, and `stop` is exclusive. The log likelihood is quadratic in the displacements,
    which are the transformed coordinates. Store the change in each displacement in `state.steps`.
    """
    information = state.information[participant]
    steps = state.steps[participant]
    change = 0.0
    for row in range(start, stop):
        displacement = _interpolate_transform(
            state.transforms[participant, row], state.proposals[participant, row]
        )
        step = displacement - state.displacements[participant, row]
        steps[row] = step
        mean_gradient = state.gradients[participant, row] - 0.5 * information[row, row] * step
        for column in range(start, row):
            mean_gradient -= information[row, column] * steps[column]
        change += step * mean_gradient
    return change


@jit_no_alloc
def _accept_proposal(state: _ParticipantState, participant: int, start: int, stop: int) -> None:
    """Move a participant to the proposal that `_compute_likelihood_change` last evaluated for them.

    Update the coordinates and displacements (transformed coordinates) of the parameter indices from `start`
    to before `stop`, and the whole gradient of the participant's quadratic log likelihood.
    """
    information = state.information[participant]
    gradient = state.gradients[participant]
    for row in range(start, stop):
        step = state.steps[participant, row]
        state.points[participant, row] = state.proposals[participant, row]
        state.displacements[participant, row] += step
        for column in range(len(gradient)):
            gradient[column] -= information[row, column] * step


@jit_no_alloc
def _interpolate_transform(transform: FloatArray, coordinate: float) -> float:
    """Interpolate `transform`, which is tabulated evenly from 0 to 1, at the clipped `coordinate`."""
    position = min(max(coordinate, 0.0), 1.0) * (len(transform) - 1)
    lower_index = min(int(position), len(transform) - 2)
    return float(
        transform[lower_index]
        + (position - lower_index) * (transform[lower_index + 1] - transform[lower_index])
    )


@jit_no_alloc
def _compute_mean_prior_change(mean: float, proposed_mean: float, centre: float, precision: float) -> float:
    """Return the change in the log density of a normal prior that is truncated to [0, 1]."""
    if not 0 <= proposed_mean <= 1:
        return -math.inf
    return 0.5 * precision * ((mean - centre) ** 2 - (proposed_mean - centre) ** 2)


@jit_no_alloc
def _compute_step_size(uniform: float) -> float:
    """Map `uniform` to a log-uniform step size from `MIN_STEP_SIZE` to `MAX_STEP_SIZE`."""
    return float(MIN_STEP_SIZE * (MAX_STEP_SIZE / MIN_STEP_SIZE) ** uniform)
