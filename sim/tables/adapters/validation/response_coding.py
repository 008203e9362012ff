"""The check for reversed responses, as from swapped keys or a mirrored scale."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
lazy from scipy.special import ndtri

from sim.core.arrays import BoolArray, FloatArray
from sim.core.errors import InputError, format_option
from sim.core.formatting import format_list
from sim.tables.adapters.counts import CountTable
lazy from sim.introspection.trial_schema import PhaseSchema, select_runs_with_column
lazy from sim.protocols.log import Log
lazy from sim.protocols.protocol import Protocol

MAX_P = 1e-4  # one-sided, and divided among the cells of a design
MAX_EFFECT = -0.2  # a reversal has a lower `Agreement.effect`
MIN_SCENARIO_Z = -2.0
"""If the scenario's simulated participant has a lower z, the design itself puts responses below chance."""
MIN_SCENARIO_CELL_Z = 1.0
"""A cell has few trials, so it is checked only if the simulated participant has a higher z in it."""
MIN_CELL_TRIAL_COUNT = 8
ODDITY_GUESS_RATE = 1 / 3  # one of three intervals

logger = logging.getLogger(__name__)


class Agreement(NamedTuple):
    """How well responses agree with the stimuli. Both values are 0 at chance, and negative below it."""

    z: float
    effect: float  # a correlation, or accuracy / chance - 1

    def is_reversed(self, test_count: int) -> bool:
        """Return whether the responses are far below chance, Bonferroni-corrected for `test_count`."""
        return self.effect < MAX_EFFECT and bool(self.z < ndtri(MAX_P / test_count))


class Reversal(NamedTuple):
    """Participants whose responses in one question or task are far below chance."""

    participants: list[str]
    description: str  # of the quantity that is below chance
    affects_measures: bool = True

    def format_message(self) -> str:
        """Return the finding, without a remedy."""
        return (
            f"{self.description} is far below chance for {format_list(self.participants)}, so it seems "
            "miscoded, as by swapped keys or a mirrored scale"
        )


class _TestedQuantity(NamedTuple):
    """The responses whose agreement is tested."""

    column: str
    question: str  # empty for the accuracy in the column `correct`
    cell: str = ""  # such as "cue = visual"; empty for the whole phase

    def format_description(self, phase: PhaseSchema) -> str:
        """Describe the tested quantity in `phase`, for a `Reversal`."""
        location = f"in {phase.title}, at {self.cell}" if self.cell else f"in {phase.title}"
        if not self.question:
            return f"{location}, `{self.column}`"
        return f"{location}, the agreement of `{self.column}` to {self.question} with the stimuli"


def _compute_trend_agreement(predictor: FloatArray, responses: FloatArray, weights: FloatArray) -> Agreement:
    """Return the Cochran-Armitage z and the correlation of `responses` with a centered `predictor`.

    `weights` has the number of trials that each entry represents. Both results are 0 if the responses are
    constant.
    """
    trial_count = weights.sum()
    if not trial_count or not np.ptp(responses[weights > 0]):
        return Agreement(0.0, 0.0)
    deviations = responses - weights @ responses / trial_count
    scale = np.sqrt((weights @ predictor**2) * (weights @ deviations**2))
    correlation = float(weights @ (predictor * deviations) / scale) if scale else 0.0
    return Agreement(correlation * trial_count**0.5, correlation)


def _compute_accuracy_agreement(correct_count: float, trial_count: float, guess_rate: float) -> Agreement:
    """Compare an accuracy with `guess_rate`, by the normal approximation to the binomial distribution.

    Return the z score, and the accuracy's relative excess over `guess_rate`. Both are 0 without trials.
    """
    if not trial_count:
        return Agreement(0.0, 0.0)
    expected_count = guess_rate * trial_count
    z_score = (correct_count - expected_count) / (expected_count * (1 - guess_rate)) ** 0.5
    return Agreement(z_score, correct_count / expected_count - 1)


def compute_count_agreement(task: str, levels: FloatArray, hits: FloatArray, totals: FloatArray) -> Agreement:
    """Return how well counts of responses agree with the stimuli, as a z score and an effect size.

    The arrays are [..., level]: `hits` of `totals` trials at each of the stimulus `levels`. For the task
    "oddity", the accuracy is compared with chance. For the others, the trend of hits over levels is tested.
    """
    if task == "oddity":
        return _compute_accuracy_agreement(hits.sum(), totals.sum(), ODDITY_GUESS_RATE)
    mean_levels = np.vecdot(levels, totals) / totals.sum(axis=-1).clip(min=1)
    predictor = (levels - mean_levels[..., None]).ravel()
    # Each level enters twice: as the response 1, weighted by its hits, and as 0, weighted by its misses.
    weights = np.concatenate([hits.ravel(), (totals - hits).ravel()])
    return _compute_trend_agreement(np.tile(predictor, 2), np.repeat([1.0, 0.0], hits.size), weights)


def _find_reversed_participants(agreements: Mapping[str, Agreement], test_count: int = 1) -> list[str]:
    """Return the participants who are far below chance, or all of them if only their pooled responses are.

    `agreements` has, by name, how well each one's responses follow the stimuli. `test_count` is the number of
    tests for the Bonferroni correction.
    """
    reversed_names = [name for name, agreement in agreements.items() if agreement.is_reversed(test_count)]
    if reversed_names or not agreements:
        return reversed_names
    z_scores, effects = np.array(list(agreements.values())).T
    pooled_agreement = Agreement(z_scores.sum() / len(z_scores) ** 0.5, effects.mean())  # Stouffer's z
    return list(agreements) if pooled_agreement.is_reversed(test_count) else []


def find_count_reversal(counts: CountTable, *, falling: bool = False) -> Reversal | None:
    """Return the subjects of `counts` who are far below chance, unless that is none or all of them.

    If it is all of them, the caller's options do not describe the table, which the caller reports. `falling`
    means that hits are expected to decrease with the stimulus level.
    """
    levels = -counts.levels if falling else counts.levels
    agreements = {
        name: compute_count_agreement(counts.task, levels[index], counts.hits[index], counts.totals[index])
        for index, name in enumerate(counts.subjects)
    }
    reversed_names = _find_reversed_participants(agreements)
    if len(reversed_names) in (0, len(counts.subjects)):
        return None
    return Reversal(reversed_names, f"the agreement of {format_option('response')} with the stimuli")


def find_reversals(protocol: Protocol, phase: PhaseSchema, logs: Mapping[str, Log]) -> Iterator[Reversal]:
    """Yield the reversals in `phase`, which `protocol` runs. `logs` has each participant's trials of it.

    A reversal is a set of participants whose responses to one question are far below chance. It is skipped if
    those of the simulated participant, in `phase.example_log`, are below chance too.
    """
    agreements: dict[_TestedQuantity, dict[str, Agreement]] = defaultdict(dict)
    for name, log in logs.items():
        for tested_quantity, agreement in _compute_phase_agreements(protocol, phase, log):
            agreements[tested_quantity][name] = agreement
    reported_names: set[str] = set()
    for tested_quantity, agreements_by_name in agreements.items():
        reversed_names = _find_reversed_participants(agreements_by_name)
        if not reversed_names or (
            tested_quantity.column == "correct" and reported_names.issuperset(reversed_names)
        ):
            continue
        expected_agreement = dict(_compute_phase_agreements(protocol, phase, phase.example_log)).get(
            tested_quantity
        )
        if expected_agreement and expected_agreement.z < MIN_SCENARIO_Z:
            continue
        affects_measures = phase.columns[tested_quantity.column].affects_measures
        if affects_measures:
            reported_names.update(reversed_names)
        yield Reversal(reversed_names, tested_quantity.format_description(phase), affects_measures)
    yield from _find_cell_reversals(protocol, phase, logs, reported_names)


def _find_cell_reversals(
    protocol: Protocol, phase: PhaseSchema, logs: Mapping[str, Log], reported_names: set[str]
) -> Iterator[Reversal]:
    """Yield the reversals within one condition, cue or factor level, which the other cells would mask.

    Accuracy is not checked, since a conflicting cue or a strict criterion can put a cell below chance. A cell
    is the trials at one such level, or at a combination of levels. A reversal is a set of participants whose
    responses are far below chance; it is skipped if all are in `reported_names`. `logs` has the trials in
    `phase` by participant name.
    """
    candidate_columns = dict.fromkeys(["condition", "cue", *protocol.list_factor_names(), "trial_type"])
    cell_columns = [name for name in candidate_columns if name in phase.columns]
    expected_agreements = dict(_compute_cell_agreements(protocol, phase.example_log, cell_columns))
    agreements: dict[_TestedQuantity, dict[str, Agreement]] = {
        tested_quantity: {}
        for tested_quantity, agreement in expected_agreements.items()
        if agreement.z > MIN_SCENARIO_CELL_Z
    }
    if not agreements:
        return
    for name, log in logs.items():
        for tested_quantity, agreement in _compute_cell_agreements(protocol, log, cell_columns):
            if tested_quantity in agreements:
                agreements[tested_quantity][name] = agreement
    for tested_quantity, agreements_by_name in agreements.items():
        reversed_names = _find_reversed_participants(agreements_by_name, len(agreements))
        if not reported_names.issuperset(reversed_names):
            reported_names = reported_names.union(reversed_names)
            affects_measures = phase.columns[tested_quantity.column].affects_measures
            yield Reversal(reversed_names, tested_quantity.format_description(phase), affects_measures)


def _compute_phase_agreements(
    protocol: Protocol, phase: PhaseSchema, log: Log
) -> Iterator[tuple[_TestedQuantity, Agreement]]:
    """Yield the agreement of each trend, and of the accuracy, in one participant's `log` of `phase`.

    A trend is an expected rise of responses with a stimulus, and an agreement is a z score and an effect size
    against chance. Each follows the tested quantity, which names its column and question.
    """
    yield from _compute_trend_agreements(protocol, log)
    scores = pd.to_numeric(select_runs_with_column(log, "correct")["correct"], errors="coerce")
    scores = scores[np.isfinite(scores)]
    if len(scores):
        guess_rate = 1 / max(len(phase.columns["response"].choices or ()), 2)
        accuracy_agreement = _compute_accuracy_agreement(float(scores.sum()), len(scores), guess_rate)
        yield _TestedQuantity("correct", ""), accuracy_agreement


def _compute_cell_agreements(
    protocol: Protocol, log: Log, cell_columns: Sequence[str]
) -> Iterator[tuple[_TestedQuantity, Agreement]]:
    """Yield the agreement of each trend in each cell of one participant's `log`.

    A cell is the trials at one level, or one combination of levels, of `cell_columns`; one with few or all
    trials is skipped. Each item is the tested quantity (column, question and cell), and a measure of how well
    those responses follow the stimuli.
    """
    for cell, is_in_cell in _build_cell_masks(log, cell_columns).items():
        if MIN_CELL_TRIAL_COUNT <= is_in_cell.sum() < len(log):
            yield from _compute_trend_agreements(protocol, log.select_rows(is_in_cell), cell)


def _compute_trend_agreements(
    protocol: Protocol, log: Log, cell: str = ""
) -> Iterator[tuple[_TestedQuantity, Agreement]]:
    """Yield how well the responses in `log` follow each stimulus with which `protocol` expects a rise.

    Each result follows the tested quantity: its column, question and `cell`. `cell` describes the subset of
    trials that `log` holds, such as "cue = visual", and is empty for a whole phase.
    """
    for question, predictor, responses, column in protocol.build_response_trends(log):
        agreement = _compute_trend_agreement(predictor, responses, np.ones(len(responses)))
        yield _TestedQuantity(column, question, cell), agreement


def _build_cell_masks(log: Log, cell_columns: Sequence[str]) -> dict[str, BoolArray]:
    """Return the trials at each level of each of `cell_columns`, and then at each combination of levels.

    Each mask over the trials of `log` is keyed by its description, such as "cue = visual and block = 1".
    """
    combination_indices, combinations = log.factorize_columns(cell_columns)
    indices_by_cell = defaultdict(list)
    for combination_index, combination in enumerate(combinations):
        level_texts = [
            f"{name} = {level}" if isinstance(level, str) else f"{name} = {level:g}"
            for name, level in combination.items()
        ]
        for cell in {*level_texts, " and ".join(level_texts)} - {""}:
            indices_by_cell[cell].append(combination_index)
    sorted_cells = sorted(indices_by_cell, key=lambda cell: (cell.count(" = "), cell))
    return {cell: np.isin(combination_indices, indices_by_cell[cell]) for cell in sorted_cells}


def warn_of_reversal(reversal: Reversal) -> None:
    """Warn that the participants in `reversal` respond far below chance, and name the remedies."""
    message = reversal.format_message()
    sentence = message[0].upper() + message[1:]
    logger.warning("%s. Correct the files, or exclude with %s.", sentence, format_option("where"))


def select_exclusions(reversal: Reversal, participants: Sequence[str]) -> list[str]:
    """Warn of and return the participants in `reversal`, whose responses are far below chance.

    A fit excludes them, since they would inflate its lapse rate and noise. Raise if they are half of all
    `participants` or more, since the others' coding is then unreliable too.
    """
    if 2 * len(reversal.participants) >= len(participants):
        raise InputError(
            f"{reversal.format_message()}; correct the files, or use {format_option('recode')} or "
            f"{format_option('where')}"
        )
    logger.warning("Excluded from the fit: %s.", reversal.format_message())
    return reversal.participants
