"""The cues, questions and blocks of trials that the keys of a `questions` protocol describe."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from sim.core.errors import InputError, suggest_name
from sim.participants.interface import Cue
from sim.participants.tasks.questions import QUESTIONS, Localise, Question
from sim.participants.tasks.timed import TIMED_QUESTIONS, React
from sim.protocols.log import Label
from sim.protocols.questions.block import PlannedStimulus, TrialBlock
from sim.protocols.questions.design import QuestionsPhase, TrialType
from sim.protocols.questions.stimuli import CueStimulus, QuestionItem, iterate_cue_values
from sim.protocols.scheduling.factors import FactorLevels, cross_factors, is_factor_applicable
lazy from sim.protocols.questions.protocol import Questions

TRIAL_TYPE_FACTOR = "trial_type"


class TrialVariant(NamedTuple):
    """A trial type at one level of each factor that it crosses."""

    name: str  # of the trial type
    levels: dict[str, Label]  # by factor
    trial_type: TrialType  # with the levels' overrides
    presented_cues: tuple[str, ...]  # in the protocol's order


class TrialPlan:
    """The expanded design of a protocol. `factors` may have `TRIAL_TYPE_FACTOR` beside the protocol's."""

    def __init__(self, protocol: Questions) -> None:
        """Expand the trial types of `protocol` into variants, one for each combination of factor levels.

        A cue's quality factor is the factor whose levels are the qualities of its display, or None.
        """
        self._protocol = protocol
        self.quality_factors = {name: cue.quality for name, cue in protocol.cues.items()}
        self.factors: dict[str, FactorLevels] = {
            name: _format_quality_levels(levels) if self._is_quality_factor(name) else levels
            for name, levels in protocol.factors.items()
        }
        self.variants: list[TrialVariant] = []
        for name, trial_type in protocol.trial_types.items():
            self.variants += self._expand_trial_type(name, trial_type)
        ask_entries = chain.from_iterable(variant.trial_type.ask for variant in self.variants)
        self.question_names = list(dict.fromkeys(name for name, _ in map(parse_ask_entry, ask_entries)))
        self.is_simple_reaction = React.name in self.question_names
        self._add_trial_type_factor()
        self.cues = self._build_cues()

    def _is_quality_factor(self, factor: str) -> bool:
        """Return whether `factor` is the `quality` of some cue."""
        return factor in self.quality_factors.values()

    def is_factor_applicable(self, factor: str, presented_cues: Sequence[str]) -> bool:
        """Return whether `factor` changes a trial with `presented_cues`."""
        if self._is_quality_factor(factor):
            return any(self.quality_factors[cue] == factor for cue in presented_cues)
        return is_factor_applicable(factor, self.factors[factor], presented_cues, self._protocol.cues)

    def _expand_trial_type(self, name: str, trial_type: TrialType) -> Iterator[TrialVariant]:
        """Yield `trial_type` at each combination of the levels of the factors that it crosses."""
        crossed_factors = trial_type.by
        if crossed_factors is None:
            base_cues = self._protocol.select_cue_names(trial_type.cues)
            crossed_factors = [
                factor for factor in self.factors if self.is_factor_applicable(factor, base_cues)
            ]
        for cell, settings in cross_factors(name, trial_type.model_dump(), self.factors, crossed_factors):
            cell_trial_type = TrialType.model_validate(settings)
            presented_cues = self._protocol.select_cue_names(cell_trial_type.cues)
            levels = {}
            for factor in self.factors:
                # A level may have changed the cues, and an absent cue has no quality.
                is_absent_quality = self._is_quality_factor(factor) and not self.is_factor_applicable(
                    factor, presented_cues
                )
                if factor in crossed_factors and not is_absent_quality:
                    levels[factor] = cell.levels[factor]
            yield TrialVariant(name, levels, cell_trial_type, presented_cues)

    def _add_trial_type_factor(self) -> None:
        """Add the factor `trial_type` where the log could not otherwise distinguish trial types.

        No column holds the display noise or the asynchrony. So variants (trial types at given factor levels)
        that have the same cues and levels, but differ in those, get their trial type's name as a level.
        """
        variants_by_labels: dict[object, list[TrialVariant]] = {}
        for variant in self.variants:
            if not self._is_reaction_catch_trial(variant):
                labels = (variant.presented_cues, *variant.levels.items())
                variants_by_labels.setdefault(labels, []).append(variant)
        ambiguous_names: set[str] = set()
        for variants in variants_by_labels.values():
            displays = [(variant.trial_type.noise, variant.trial_type.asynchrony_s) for variant in variants]
            if any(display != displays[0] for display in displays[1:]):
                ambiguous_names.update(variant.name for variant in variants)
        if not ambiguous_names:
            return
        self.factors[TRIAL_TYPE_FACTOR] = [
            name for name in self._protocol.trial_types if name in ambiguous_names
        ]
        for variant in self.variants:
            if variant.name in ambiguous_names:
                variant.levels[TRIAL_TYPE_FACTOR] = variant.name

    def _is_reaction_catch_trial(self, variant: TrialVariant) -> bool:
        """Return whether `variant` asks for a simple reaction and never presents a signal."""
        if not self.is_simple_reaction:
            return False
        return not any(any(values.values()) for values in self._iterate_cue_values(variant))

    def _iterate_cue_values(self, variant: TrialVariant) -> Iterator[dict[str, float]]:
        """Yield the values, by cue, of each stimulus of `variant`."""
        cues = {name: self._protocol.cues[name] for name in variant.presented_cues}
        return iterate_cue_values(variant.trial_type, cues)

    def _build_cues(self) -> tuple[Cue, ...]:
        """Return the cues as the participant gets them."""
        # Whether the cues' values are times between two signals, as in judgements of temporal order.
        is_lag = any(QUESTIONS[name].is_about_lag for name in self.question_names if name in QUESTIONS)
        cues = []
        for name, cue in self._protocol.cues.items():
            qualities = tuple(map(str, self.factors.get(cue.quality or "", ())))
            cues.append(Cue(name, cue.modality, cue.unit or "level", qualities, is_lag))
        return tuple(cues)

    @cached_property
    def blocks(self) -> dict[str, TrialBlock]:
        """The block of each phase, by the phase's name."""
        return {
            phase.name: TrialBlock(
                list(self._iterate_planned_stimuli(phase)), self.cues, self.quality_factors
            )
            for phase in self._protocol.phases
        }

    @cached_property
    def items(self) -> list[QuestionItem]:
        """The items of all phases."""
        return list(chain.from_iterable(block.items for block in self.blocks.values()))

    def _iterate_planned_stimuli(self, phase: QuestionsPhase) -> Iterator[PlannedStimulus]:
        """Yield the stimuli of `phase`, in the order of its trial types."""
        trial_types = self._protocol.trial_types
        for name in phase.trial_types or trial_types:
            if name not in trial_types:
                raise InputError(
                    f"phase {phase.name}: no trial type {name!r}; {suggest_name(name, trial_types)}"
                )
            for variant in self.variants:
                if variant.name == name:
                    yield from self._iterate_variant_stimuli(variant, phase)

    def _iterate_variant_stimuli(
        self, variant: TrialVariant, phase: QuestionsPhase
    ) -> Iterator[PlannedStimulus]:
        """Yield the stimuli of `variant`, with their number of trials in a block of `phase`."""
        trial_type = variant.trial_type
        try:
            questions = self.parse_questions(trial_type.ask, variant.presented_cues)
        except InputError as error:
            raise InputError(f"trial_types.{variant.name}.ask: {error}") from None
        trial_count = trial_type.times * self._protocol.get_repetitions(phase)
        for values in self._iterate_cue_values(variant):
            stimulus = CueStimulus(values, variant.levels, trial_type.noise, trial_type.asynchrony_s)
            yield PlannedStimulus(stimulus, questions, trial_count)

    def parse_questions(
        self, ask_entries: Iterable[str], presented_cues: Sequence[str]
    ) -> tuple[Question, ...]:
        """Return the questions that entries such as `localise sound` ask about `presented_cues`."""
        questions = []
        for entry in ask_entries:
            name, cue = parse_ask_entry(entry)
            questions += self.build_questions(name, cue, presented_cues)
        return tuple(questions)

    def build_questions(self, name: str, cue: str, presented_cues: Sequence[str]) -> list[Question]:
        """Return the question `name` about `cue`. If `cue` is empty, `localise` is asked about each cue."""
        deadline_s = self._protocol.deadline_s
        rating_count = self._protocol.confidence
        question_class = _get_question_class(name, is_timed=bool(deadline_s))
        _validate_question_cues(question_class, cue, presented_cues)
        if issubclass(question_class, Localise):
            low, high, positions = self.get_scale()
            target_cues = [cue] if cue else presented_cues
            return [question_class(target, rating_count, low, high, positions) for target in target_cues]
        target_cue = None
        if question_class.is_about_cue:
            target_cue = cue or (presented_cues[0] if len(presented_cues) == 1 else None)
        timing_options = {"deadline_s": deadline_s} if deadline_s else {}
        return [question_class(target_cue, rating_count, **timing_options)]

    def get_scale(self) -> tuple[float, float, tuple[float, ...]]:
        """Return the bounds of the responses to `localise`, and the ascending positions, if there are any."""
        scale = self._protocol.scale
        if scale is None:
            raise InputError("localise needs protocol.scale: {low: ..., high: ...}, or its `positions`")
        positions = tuple(sorted(set(scale.positions or ())))
        if positions:
            return positions[0], positions[-1], positions
        return scale.low or 0.0, scale.high or 0.0, ()


def _get_question_class(name: str, is_timed: bool) -> type[Question]:
    """Return the timed or untimed class of the question `name`."""
    all_names = [*QUESTIONS, *TIMED_QUESTIONS]
    if name not in all_names:
        raise InputError(f"there is no question {name!r}; {suggest_name(name, all_names)}")
    if is_timed:
        if name not in TIMED_QUESTIONS:
            timed_names = " and ".join(TIMED_QUESTIONS)
            raise InputError(
                f"{name} cannot be timed, but protocol.deadline_s is set; only {timed_names} can"
            )
        return TIMED_QUESTIONS[name]
    if name not in QUESTIONS:
        raise InputError(f"{name} needs protocol.deadline_s, the timeout for a response")
    return QUESTIONS[name]


def _validate_question_cues(question_class: type[Question], cue: str, presented_cues: Sequence[str]) -> None:
    """Require `presented_cues` to include `cue`, and to be as many as `question_class` needs."""
    name = question_class.name
    cue_count = len(presented_cues)
    if cue and question_class.is_about_cue and cue not in presented_cues:
        cues_text = ", ".join(presented_cues) or "no cue"
        raise InputError(f"{name} is about {cue!r}, which is not presented; the trial has {cues_text}")
    if cue_count < question_class.min_cue_count:
        raise InputError(f"{name} needs {question_class.min_cue_count} cues, and the trial has {cue_count}")
    if question_class.is_about_lag and cue_count > 1:
        raise InputError(f"{name} is about one cue, the lag between two signals; the trial has {cue_count}")


def _format_quality_levels(levels: FactorLevels) -> FactorLevels:
    """Convert numeric `levels` to strings, since qualities are keys of `noise_at`: 25 becomes "25"."""
    if isinstance(levels, dict):
        return levels
    return [level if isinstance(level, str) else f"{level:g}" for level in levels]


def parse_ask_entry(entry: str) -> tuple[str, str]:
    """Return the question's name in an `entry` of `ask`, and the cue that it is about or an empty string."""
    name, _, cue = entry.strip().partition(" ")
    return name.lower().replace("localize", "localise"), cue.strip()
