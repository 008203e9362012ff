"""The default tests of a `questions` protocol."""

from typing import override

from sim.protocols.analysis.anova import Anova
from sim.protocols.analysis.contrast import Contrast
from sim.protocols.analysis.race_model import RaceModel
from sim.protocols.analysis.step import Step
from sim.protocols.log import Label
from sim.protocols.questions.measures import MIN_CURVE_LEVELS
from sim.protocols.questions.stimuli import CATCH_LABEL, QuestionItem
from sim.protocols.scheduling.factors import list_between_factors, select_crossed_factors
lazy from sim.protocols.questions.protocol import Questions

MAIN_MEASURE_BY_QUESTION = {
    "left_right": "accuracy",
    "unity": "same",
    "order": "jnd",
    "simultaneity": "window",
    "detect": "d_prime",
}

type PhaseItems = list[tuple[str, QuestionItem]]
"""Items, each with the name of its phase."""


class NamingFactorAnova(Anova):
    """Reports only the effects that involve one of `naming_factors`."""

    naming_factors: list[str]

    @override
    def list_effects(self) -> list[tuple[str, ...]]:
        """Return the main effects and interactions that involve one of `naming_factors`."""
        return [effect for effect in super().list_effects() if set(effect) & set(self.naming_factors)]


def build_default_tests(protocol: Questions) -> list[Step]:
    """Return the tests of each question's main measure, and of the race model for redundant signals."""
    phase_items_by_measure: dict[str, PhaseItems] = {}
    for phase_name, block in protocol.plan.blocks.items():
        for item in block.items:
            if measure_name := _get_main_measure(item):
                phase_items_by_measure.setdefault(measure_name, []).append((phase_name, item))
    steps = []
    for measure_name, phase_items in phase_items_by_measure.items():
        steps += _build_measure_tests(protocol, measure_name, phase_items)
    signal_labels = {item.signal_label for item in protocol.plan.items if item.question.name == "react"}
    if len(signal_labels - {CATCH_LABEL}) == 3:  # each cue alone, and both
        steps.append(RaceModel(name="race_model"))
    return steps


def _build_measure_tests(protocol: Questions, measure_name: str, phase_items: PhaseItems) -> list[Step]:
    """Return an ANOVA of one measure, by the factors that all of its trials cross.

    `phase_items` are the measure's pairs of question and stimulus, each with its phase's name. Naming
    factors, whose levels only label stimuli (such as `side`), get a separate ANOVA, so that they change no
    other effect. A `bias` without any factor is tested by a contrast instead.
    """
    naming_factors = protocol.naming_factors
    cells = [_get_cell_levels(measure_name, phase_name, item) for phase_name, item in phase_items]
    candidates = ["phase", "shown", "cue", *protocol.plan.factors, "disparity"]
    between = list_between_factors(protocol.groups)
    steps: list[Step] = []

    within = select_crossed_factors(cells, [factor for factor in candidates if factor not in naming_factors])
    if within or between:
        steps.append(Anova(name=measure_name, measure=measure_name, between=between, within=within))
    elif measure_name == "bias":
        steps.append(Contrast(name=measure_name, measure=measure_name))

    within_with_naming = select_crossed_factors(cells, candidates)
    if set(within_with_naming) & set(naming_factors) and _is_measured_by_level(measure_name, phase_items):
        steps.append(
            NamingFactorAnova(
                name=measure_name,
                measure=measure_name,
                between=between,
                within=within_with_naming,
                naming_factors=naming_factors,
            )
        )
    return steps


def _is_measured_by_level(measure_name: str, phase_items: PhaseItems) -> bool:
    """Return whether the stimuli at every combination of the factors' levels can give the measure.

    `phase_items` are pairs of a phase's name and an item (a question about a stimulus). `jnd` and `window`
    need enough distinct stimulus values for a psychometric curve.
    """
    values_by_cell: dict[tuple[object, ...], set[float]] = {}
    for phase_name, item in phase_items:
        cell_key = (phase_name, item.cues_label, *item.stimulus.levels.items())
        values_by_cell.setdefault(cell_key, set()).add(item.value)
    if measure_name in ("jnd", "window"):
        return all(len(values) >= MIN_CURVE_LEVELS for values in values_by_cell.values())
    if measure_name == "accuracy":  # a stimulus at 0 has no correct side
        return all(any(values) for values in values_by_cell.values())
    return True


def _get_cell_levels(measure_name: str, phase_name: str, item: QuestionItem) -> dict[str, Label]:
    """Return the level of each factor that the measure can have, for the cell of `item`.

    `item` is a question about a stimulus. The factor `cue` is the cue that is asked about, and `shown` the
    presented cues. The measure `same` is the rate of reporting one cause.
    """
    levels: dict[str, Label] = {"phase": phase_name, **item.stimulus.levels}
    if measure_name in ("bias", "error", "accuracy", "d_prime"):
        levels["cue"] = item.cue
    if measure_name != "error":
        levels["shown"] = item.cues_label
    if measure_name == "same":
        levels["disparity"] = item.value_range
    elif measure_name == "bias":
        levels["disparity"] = abs(item.disparity)
    return levels


def _get_main_measure(item: QuestionItem) -> str | None:
    """Return the name of the measure that the default analysis tests for `item`, a question about a stimulus.

    Return None for a question without a main measure, and for trials that serve only as a baseline: several
    cues without a disparity, or detection without a signal.
    """
    question_name = item.question.name
    if question_name == "localise":
        if not item.is_multi_cue:
            return "error"
        return "bias" if item.disparity else None
    if question_name == "detect" and not item.value:  # catch trials may serve several levels
        return None
    return MAIN_MEASURE_BY_QUESTION.get(question_name)
