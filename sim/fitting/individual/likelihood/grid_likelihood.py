"""The likelihood of untimed responses, by running the observer on a grid of measurements."""

import math
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numpy as np

from sim.core.arrays import FloatArray, IntArray
from sim.core.errors import InputError
from sim.fitting.individual.likelihood.answered_trials import AnsweredTrials
from sim.fitting.individual.likelihood.components import GaussianComponents
from sim.fitting.individual.likelihood.display_conditions import decode_conditions
from sim.fitting.individual.likelihood.quadrature import MAX_CUE_COUNT, GridAxis, NodeWeights, build_grid_axes
from sim.participants.cues.senses import Display, Senses, Signal, find_displays
from sim.participants.observers import Observer, Percept, Sensed
from sim.participants.population import Traits
from sim.participants.recorded_traits import RecordedTraits
from sim.participants.tasks.questions import Localise, UntimedQuestion

MIN_PROBABILITY = 1e-30  # of a response that the model rules out
MAX_CACHE_SIZE = 80  # intermediate results of one grid: enough for one gradient


class _SensoryStage(NamedTuple):
    """The distribution of the measurements, and the grid that covers it."""

    signal: Signal
    axes: list[GridAxis] | None  # None if the grid would be too large
    noise_signature: bytes  # all that the observer knows of the measurements' noise


class _DecisionVariable(NamedTuple):
    """One question's decision variable on the grid."""

    components: GaussianComponents
    exceedances: list[FloatArray]  # by threshold: the probability of exceeding it, at each interior node


class _QuestionResponses:
    """The responses to one question. Each locates the decision variable at a point or in an interval."""

    def __init__(
        self,
        question: UntimedQuestion,
        row_indices: IntArray,
        stimulus_indices: IntArray,
        responses: FloatArray,
    ) -> None:
        """Convert `responses` to points or intervals of the decision variable.

        The arrays are [response]: its row in the likelihood's result, the index of its distinct stimulus, and
        its value. A continuous response is a point; a choice or a censored response is an interval.
        """
        self.question = question
        self.row_indices = row_indices
        low, high, self.guess_probability = _compute_response_intervals(question, responses)
        self._is_point = low == high
        self._points = low[self._is_point]
        self._point_stimuli = stimulus_indices[self._is_point]

        # An interval's probability is the difference of two entries in a table [threshold, stimulus].
        self._interval_stimuli, self._table_columns = np.unique(
            stimulus_indices[~self._is_point], return_inverse=True
        )
        interval_bounds = np.array([low, high])[:, ~self._is_point]
        self.thresholds = np.unique(interval_bounds[np.isfinite(interval_bounds)])
        self._low_rows, self._high_rows = np.searchsorted(
            [-np.inf, *self.thresholds, np.inf], interval_bounds
        )

    def compute_probabilities(self, weights: NodeWeights, variable: _DecisionVariable) -> FloatArray:
        """Return the probability or density of each response, without lapses.

        `weights` is each stimulus's distribution over the grid nodes, and `variable` the decision variable at
        those nodes. A continuous response has a density, and one that bounds the variable a probability.
        """
        probabilities = np.empty(len(self.row_indices))
        if len(self._points):
            probabilities[self._is_point] = weights.compute_density(
                variable.components, self._point_stimuli, self._points
            )
        if variable.exceedances:
            stimuli = self._interval_stimuli
            expectations = [
                weights.compute_expectation(node_probabilities, stimuli)
                for node_probabilities in variable.exceedances
            ]
            # [threshold, stimulus]: the probability of exceeding -inf, each threshold, and inf.
            exceedances = np.array([np.ones(len(stimuli)), *expectations, np.zeros(len(stimuli))])
            probabilities[~self._is_point] = (
                exceedances[self._low_rows, self._table_columns]
                - exceedances[self._high_rows, self._table_columns]
            )
        return probabilities


def _compute_response_intervals(
    question: UntimedQuestion, responses: FloatArray
) -> tuple[FloatArray, FloatArray, float]:
    """Return the lower and upper bounds [response] that `responses` put on the decision variable.

    The third value is the probability or density of any response on a lapse, which is a uniform guess.
    """
    if not isinstance(question, Localise):  # a binary choice, which is 1 if the variable is positive
        return np.where(responses, 0, -np.inf), np.where(responses, np.inf, 0), 0.5
    if not question.positions:  # a response at an end of the scale is censored
        low = np.where(responses > question.low, responses, -np.inf)
        high = np.where(responses < question.high, responses, np.inf)
        return low, high, 1 / (question.high - question.low)
    # The response is the nearest of a set of positions.
    positions = np.array(question.positions)
    edges = np.r_[-np.inf, (positions[:-1] + positions[1:]) / 2, np.inf]
    position_indices = positions.searchsorted(responses)
    return edges[position_indices], edges[position_indices + 1], 1 / len(positions)


class GridLikelihood:
    """The likelihood of trials that differ, for the observer, only in their measurements. They share a grid.

    A numerical gradient changes one trait at a time, and most traits affect few stages of the computation.
    So each stage is cached by the values of the traits that it has been seen to read.
    """

    def __init__(self, observer: Observer, answers: AnsweredTrials) -> None:
        """Index the distinct stimuli of `answers`, and group the responses by question.

        All trials must present the same cues. `trials.values` is [trial, interval, cue].
        """
        trials = answers.trials
        cue_indices = find_displays(trials)[0].cue_indices
        if len(cue_indices) > MAX_CUE_COUNT:
            raise InputError(
                f"trials of {len(cue_indices)} cues at once exceed the limit of {MAX_CUE_COUNT} for a fit"
            )
        _distinct_stimuli, first_indices, stimulus_indices = np.unique(
            trials.values[:, 0, cue_indices], axis=0, return_index=True, return_inverse=True
        )
        self._observer = observer
        self._stimulus_trials = answers.select_rows(first_indices).trials  # one per distinct stimulus
        self._display = Display(cue_indices, np.arange(len(first_indices)))

        task_indices = trials.response_task_indices
        self._questions: list[_QuestionResponses] = []
        self._guess_probabilities = np.empty(len(task_indices))
        for task_index in np.unique(task_indices):
            question = trials.tasks[task_index]
            assert isinstance(question, UntimedQuestion)
            rows = np.flatnonzero(task_indices == task_index)
            responses = _QuestionResponses(
                question, rows, stimulus_indices[rows], answers.responses.response[rows]
            )
            self._questions.append(responses)
            self._guess_probabilities[rows] = responses.guess_probability

        self._sensory_traits: list[str] = []  # the trait names that the senses have read
        self._decision_traits: list[str] = []  # the trait names that the observer and questions have read
        self._cache: dict[Hashable, Any] = {}  # least recently used first

    def __call__(self, traits: Traits, nodes_per_sd: float) -> FloatArray:
        """Return the log probability or density [row] of each response, for a participant with `traits`.

        `nodes_per_sd` is the resolution of the grid of measurements; if the grid would be too large, every
        row gets `MIN_PROBABILITY`. Each `*_inputs` tuple is the cache key of one stage of the computation.
        """
        sensory_inputs = (nodes_per_sd, *(traits[name] for name in self._sensory_traits))
        signal, axes, noise_signature = self._compute_cached(
            sensory_inputs, self._run_senses, traits, nodes_per_sd
        )
        if axes is None:
            return np.full(len(self._guess_probabilities), math.log(MIN_PROBABILITY))
        means = _subtract_origins(signal)
        sds = signal.sds[:, 0]  # [cue, stimulus], as `means`
        decision_inputs = (*axes, noise_signature, *(traits[name] for name in self._decision_traits))
        weight_inputs = (means.tobytes(), sds.tobytes(), *axes)

        def compute_attentive_probabilities() -> FloatArray:
            """Return the probability or density of each row, without lapses."""
            nodes, variables = self._compute_cached(decision_inputs, self._run_observer, signal, axes, traits)
            weights = self._compute_cached(weight_inputs, NodeWeights, nodes, means, sds)
            probabilities = np.empty(len(self._guess_probabilities))
            for responses, variable in zip(self._questions, variables, strict=True):
                probabilities[responses.row_indices] = responses.compute_probabilities(weights, variable)
            return probabilities

        attentive_probabilities = self._compute_cached(
            (decision_inputs, weight_inputs), compute_attentive_probabilities
        )
        lapse_rate = traits["lapse"]
        probabilities = (1 - lapse_rate) * attentive_probabilities + lapse_rate * self._guess_probabilities
        return np.log(np.maximum(probabilities, MIN_PROBABILITY))

    def list_stage_traits(self) -> list[str]:
        """Return the names of the traits that the senses, the observer and the questions have read so far."""
        return self._sensory_traits + self._decision_traits

    def _compute_cached[Value](
        self, cache_key: Hashable, function: Callable[..., Value], *arguments: Any
    ) -> Value:
        """Return `function(*arguments)`, from the cache if it has `cache_key`.

        `cache_key` holds the values of the traits named in `_sensory_traits` or `_decision_traits`, which
        `function` may extend. The least recently used entry is evicted above `MAX_CACHE_SIZE`.
        """
        previous_trait_count = len(self._sensory_traits) + len(self._decision_traits)
        value: Value | None = self._cache.pop(cache_key, None)
        if value is None:
            value = function(*arguments)
        # If `function` has read a trait for the first time, `cache_key` lacks that trait's value.
        if len(self._sensory_traits) + len(self._decision_traits) == previous_trait_count:
            self._cache[cache_key] = value
        if len(self._cache) > MAX_CACHE_SIZE:
            del self._cache[next(iter(self._cache))]
        return value

    def _run_senses(self, traits: Traits, nodes_per_sd: float) -> _SensoryStage:
        """Compute the distribution of each stimulus's measurements, and the axes that cover them.

        The axes are those of an integration grid with `nodes_per_sd` nodes per SD. The result also has a byte
        string, for use in cache keys, of all that the observer knows of the noise.
        """
        recorded_traits = RecordedTraits(traits)
        trials = decode_conditions(self._stimulus_trials, recorded_traits)
        signal = Senses(recorded_traits).compute_signal(trials, self._display)
        _append_accessed_names(self._sensory_traits, recorded_traits)
        axes = build_grid_axes(
            _subtract_origins(signal), signal.sds[:, 0], signal.noise_growths, nodes_per_sd
        )
        # The arrays indexed [:, 0, 0] are [cue, interval, trial], and all trials share one display.
        noise_properties = (
            signal.noiseless.variances[:, 0, 0],
            signal.noiseless.typical_noise[:1],
            signal.noise_growths,
            signal.origins,
        )
        noise_signature = np.concatenate(noise_properties).tobytes()
        if signal.unit_factors is not None:
            noise_signature += signal.unit_factors[:, 0, 0].tobytes()
        return _SensoryStage(signal, axes, noise_signature)

    def _run_observer(
        self, signal: Signal, axes: list[GridAxis], traits: Traits
    ) -> tuple[list[FloatArray], list[_DecisionVariable]]:
        """Return the nodes of each axis, and each question's decision variable on their grid.

        The grid has an axis per cue, and each node is a combination of measurements that the observer
        receives in place of those of `signal`. The names of the `traits` that are read are added to
        `_decision_traits`.
        """
        nodes = [axis.compute_nodes() for axis in axes]
        grid_shape = [axis_nodes.shape[1] for axis_nodes in nodes]  # the node count of each axis
        sensed = _build_node_measurements(signal, nodes, grid_shape)
        recorded_traits = RecordedTraits(traits)
        percept = self._observer.compute_percept(sensed, recorded_traits)
        variables = []
        for responses in self._questions:
            components = self._build_components(
                responses.question, percept, sensed, recorded_traits, grid_shape
            )
            exceedances = [components.compute_exceedance(threshold) for threshold in responses.thresholds]
            variables.append(_DecisionVariable(components, exceedances))
        _append_accessed_names(self._decision_traits, recorded_traits)
        return nodes, variables

    def _build_components(
        self,
        question: UntimedQuestion,
        percept: Percept,
        sensed: Sensed,
        traits: Traits,
        grid_shape: list[int],
    ) -> GaussianComponents:
        """Return the decision variable of `question`, given the `percept` at every node.

        `sensed` has the measurements at each node of a grid of `grid_shape`. The variable is a Gaussian about
        each interior node, for each of the observer's hypotheses, or for one if they all give the same
        values. A localisation adds the motor noise to its variance. A hypothesis is an explanation of the
        cues that the observer considers, such as a common cause. `percept.evidence` is None if there is only
        one.
        """
        estimates_by_hypothesis = [percept.estimates] if percept.evidence is None else list(percept.estimates)
        decision_values_by_hypothesis = [
            question.compute_evidence(Percept(estimates, percept.one_cause), sensed, traits)
            for estimates in estimates_by_hypothesis
        ]
        first_values, *other_values = decision_values_by_hypothesis
        if percept.evidence is None or all(np.array_equal(first_values, values) for values in other_values):
            components = GaussianComponents.from_node_values(
                first_values.reshape(1, *grid_shape), log_evidence=None, is_sampled=False
            )
        else:
            components = GaussianComponents.from_node_values(
                np.reshape(decision_values_by_hypothesis, (-1, *grid_shape)),
                percept.evidence.reshape(-1, *grid_shape),
                is_sampled=self._observer.samples,
            )
        if isinstance(question, Localise):
            return components._replace(variance=components.variance + traits["answering.motor_noise"] ** 2)
        return components


def _append_accessed_names(trait_names: list[str], traits: RecordedTraits) -> None:
    """Append to `trait_names` each name that has been read from `traits` and is not yet in the list."""
    trait_names.extend(name for name in traits.accessed_keys.difference(trait_names) if name in traits)


def _subtract_origins(signal: Signal) -> FloatArray:
    """Return the mean measurements [cue, stimulus] relative to each cue's origin, as the grid's nodes are."""
    return np.asarray(signal.noiseless.measurements[:, 0] - np.array(signal.origins)[:, None])


def _build_node_measurements(signal: Signal, nodes: list[FloatArray], grid_shape: list[int]) -> Sensed:
    """Return the observer's input with one trial per node, each with the display of `signal`'s trials.

    `nodes` has an array per cue, whose row 0 holds the positions relative to the cue's origin. The grid is
    their Cartesian product. All other fields repeat those of the first trial, along their last axis.
    """
    cue_count = len(nodes)
    measurements = np.empty((cue_count, *grid_shape))
    for cue_index, axis_nodes in enumerate(nodes):
        trailing_shape = (1,) * (cue_count - 1 - cue_index)
        measurements[cue_index] = signal.origins[cue_index] + axis_nodes[0].reshape(-1, *trailing_shape)
    node_count = math.prod(grid_shape)
    repeated_fields = (
        field[..., :1].repeat(node_count, -1) if isinstance(field, np.ndarray) else field
        for field in signal.noiseless
    )
    unit_factors = None if signal.unit_factors is None else signal.unit_factors[..., :1]
    node_signal = signal._replace(noiseless=Sensed._make(repeated_fields), unit_factors=unit_factors)
    return node_signal.to_sensed(measurements.reshape(cue_count, 1, -1))
