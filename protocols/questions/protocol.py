"""The `questions` protocol."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, override

import numpy as np
from pydantic import Field

from sim.core.arrays import BoolArray, FloatArray, IntArray
from sim.core.errors import InputError, suggest_name
from sim.core.labels import Labels
from sim.participants.interface import Cue, CueTrials
from sim.participants.population import Population
from sim.participants.tasks.timed import validate_timing
from sim.protocols.analysis.step import Step
from sim.protocols.capabilities import (
    SupportsReplay,
    SupportsResponseDeadline,
    SupportsSingleTrials,
    SupportsTrialLikelihood,
)
from sim.protocols.lab import Lab, ProtocolProcess
from sim.protocols.log import Label, Log, MeasureKey, Measures
from sim.protocols.psychometric_counts import FlaggedPse
from sim.protocols.questions.aftereffects import compute_aftereffects
from sim.protocols.questions.analysis import build_default_tests
from sim.protocols.questions.cells import PhaseDesign
from sim.protocols.questions.design import QuestionsCue, QuestionsPhase, ResponseScale, TrialType
from sim.protocols.questions.log_parser import LogParser, QuestionTrials
from sim.protocols.questions.measures import (
    MEASURE_TEXTS,
    MEASURES_IN_CUE_UNITS,
    MEASURES_IN_SECONDS,
    measure_phase,
)
from sim.protocols.questions.naming_factors import find_naming_factors, find_value_factors
from sim.protocols.questions.plan import TrialPlan
from sim.protocols.questions.reaction_times import find_invalid_times
from sim.protocols.questions.replay import present_recorded_items
from sim.protocols.questions.response_trends import build_question_trends
from sim.protocols.questions.stimuli import StimulusArrays
from sim.protocols.questions.validation import validate_design
from sim.protocols.response_trends import ResponseTrend
from sim.protocols.scheduling.design import FactorsKey, RepetitionsKey, TrialDurationKey
from sim.protocols.scheduling.factorial import FactorialProtocol
from sim.protocols.scheduling.factors import DesignCell
lazy from sim.protocols.questions.procedure import QuestionsProcedure


class Questions(
    FactorialProtocol[QuestionsPhase],
    SupportsTrialLikelihood,
    SupportsResponseDeadline,
    SupportsSingleTrials,
    SupportsReplay,
):
    """Trials that present one stimulus and ask one or more questions about it."""

    kind: str = "questions"
    cues: dict[str, QuestionsCue] = Field(
        min_length=1, max_length=20, description="By name; all in one unit."
    )
    factors: FactorsKey = Field({}, description="Crossed within each trial type.")
    trial_types: dict[str, TrialType] = Field(min_length=1, max_length=200, description="By name.")
    repetitions: RepetitionsKey = Field(10, description="Of each stimulus in a block.")
    scale: ResponseScale | None = Field(None, description="Of the answers to `localise`.")
    confidence: int = Field(0, ge=0, le=100, description="Levels of a rating after each answer; 0: none.")
    trial_s: TrialDurationKey = Field(
        3.0, description="From one trial's start to the next, less any reaction time."
    )
    deadline_s: float | None = Field(
        None, gt=0.01, le=60, description="Makes the answers timed; a trial with none by then is missed."
    )
    phases: list[QuestionsPhase] = Field([QuestionsPhase(name="test")], min_length=1, max_length=100)
    flagged_pse: FlaggedPse = "keep"
    pool_naming_factors: bool = Field(
        True,
        description="Pool the measures over factors that only name stimuli. False treats them as conditions.",
    )

    # The design

    @override
    def _validate_design(self) -> None:
        validate_design(self)

    @cached_property
    def plan(self) -> TrialPlan:
        """The expanded design."""
        return TrialPlan(self)

    @cached_property
    def naming_factors(self) -> list[str]:
        """The factors that only name stimuli, over which the measures are pooled."""
        return find_naming_factors(self.plan.factors, self.plan.items) if self.pool_naming_factors else []

    @override
    def count_block_trials(self, phase: QuestionsPhase) -> int:
        return self.plan.blocks[phase.name].trial_count

    @override
    def get_cues(self) -> tuple[Cue, ...]:
        return self.plan.cues

    @override
    def _list_cue_selections(self) -> list[list[str] | None]:
        return [trial_type.cues for trial_type in self.trial_types.values()]

    @override
    def list_design_cells(self) -> list[DesignCell]:
        return [DesignCell(variant.name, variant.levels) for variant in self.plan.variants]

    @override
    def list_display_noise_sds(self, cue_name: str) -> list[float]:
        return [
            variant.trial_type.noise.get(cue_name, 0.0)
            for variant in self.plan.variants
            if cue_name in variant.presented_cues
        ]

    @override
    def get_deadline_s(self) -> float | None:
        return self.deadline_s

    @override
    def is_simple_reaction(self) -> bool:
        return self.plan.is_simple_reaction

    # Simulation

    @override
    def prepare_simulation(self, population: Population) -> None:
        """Validate `population` against the cues, and the built-in model's timing if there is a deadline."""
        super().prepare_simulation(population)
        if self.deadline_s and population.model is None:
            validate_timing(population, self.plan.cues)

    @override
    def _present_block(self, lab: Lab, phase: QuestionsPhase, /, **present_options: Any) -> ProtocolProcess:
        return self.plan.blocks[phase.name].present_trials(lab, trial_s=self.trial_s, **present_options)

    @override
    def can_replay_trials(self, log: Log) -> bool:
        """Return True, except in a subclass, which may present trials differently."""
        return type(self) is Questions

    @override
    def replay_trials(
        self, lab: Lab, log: Log, row_indices: IntArray, participant_indices: IntArray, **present_options: Any
    ) -> ProtocolProcess:
        table = self._log_parser.parse_responses(log)
        item_indices = table.item_indices.take(row_indices)
        return present_recorded_items(
            lab,
            self.plan,
            table.items,
            item_indices,
            participant_indices,
            trial_s=self.trial_s,
            **present_options,
        )

    @override
    def build_single_trial(
        self, ask: Sequence[str], values: Mapping[str, float], levels: Mapping[str, Label]
    ) -> CueTrials:
        """Return one trial with the questions in `ask`, the cues' `values` and the factors' `levels`.

        Its display noise and asynchrony are those that the design plans for these cues and levels.
        """
        if not ask:
            raise InputError("`ask` must name at least one question")
        declared_levels = {factor: self._match_level(factor, level) for factor, level in levels.items()}
        ordered_values = {cue: values[cue] for cue in self.cues if cue in values}
        questions = self.plan.parse_questions(ask, list(ordered_values))
        for question in questions:
            if question.is_about_lag != self.plan.cues[0].is_lag:
                cue_type = "lags" if self.plan.cues[0].is_lag else "not lags"
                raise InputError(f"the scenario does not ask {question.name}: its cues are {cue_type}")
        stimulus = self._log_parser.build_stimulus(ordered_values, declared_levels)
        self._log_parser.validate_levels(stimulus)
        stimuli = StimulusArrays([stimulus], self.plan.cues, self.plan.quality_factors)
        trials = stimuli.build_trials(np.zeros(1, int), questions)
        trials.asked = np.ones((1, len(questions)), bool)
        return trials

    def _match_level(self, factor: str, level: Label) -> Label:
        """Return the declared level of `factor` that equals `level` or its string."""
        factors = self.plan.factors
        if factor not in factors:
            raise InputError(f"the scenario has no factor {factor!r}; {suggest_name(factor, factors)}")
        for declared_level in factors[factor]:
            if declared_level in (level, str(level)):
                return declared_level
        raise InputError(f"{factor} is {level!r}; {suggest_name(str(level), map(str, factors[factor]))}")

    # Analysis

    @cached_property
    def _log_parser(self) -> LogParser:
        """The parser of this design's logs, which caches their items."""
        return LogParser(self.plan)

    @cached_property
    def _phase_designs(self) -> dict[str, PhaseDesign]:
        """The design as the measures use it, by phase."""
        value_factors = find_value_factors(self.plan.factors) if self.pool_naming_factors else []
        return {
            phase_name: PhaseDesign(
                block.items, self.naming_factors, value_factors, self.plan.quality_factors, self.flagged_pse
            )
            for phase_name, block in self.plan.blocks.items()
        }

    @override
    def measure_each(self, log: Log) -> list[Measures]:
        """Return each participant's measures by phase and design cell, and the after-effects."""
        responses_by_phase = {
            phase_name: self._log_parser.parse_responses(log.where(phase=phase_name))
            for phase_name in self.plan.blocks
        }
        table: dict[MeasureKey, FloatArray] = {}
        with np.errstate(divide="ignore", invalid="ignore"):  # a cell without trials gives NaN
            for phase_name, responses in responses_by_phase.items():
                for measure_name, cell_key, values in measure_phase(
                    responses, self._phase_designs[phase_name]
                ):
                    table[measure_name, (("phase", phase_name), *cell_key)] = values
        table |= compute_aftereffects(table, responses_by_phase, self.plan.blocks)
        return Measures.from_table(table, log.participant_count)

    @override
    def analysis(self) -> list[Step]:
        return build_default_tests(self)

    @override
    def extract_question_trials(self, log: Log) -> Iterator[QuestionTrials]:
        return self._log_parser.extract_question_trials(log)

    @override
    def find_invalid_trials(self, log: Log) -> Iterator[tuple[BoolArray, str]]:
        """Yield masks of trials with invalid labels, responses or reaction times, each with its reason."""
        yield from self._log_parser.find_invalid_trials(log)
        if self.deadline_s:
            responses = log.get_numbers("response")
            # A missed trial has the response 0 in a simple reaction, and no response in a choice.
            is_missed = responses == 0 if self.is_simple_reaction() else np.isnan(responses)
            rt_s = np.where(is_missed, np.nan, log.get_numbers("rt_s"))
            yield from find_invalid_times(rt_s, self.deadline_s)

    @override
    def build_response_trends(self, log: Log) -> Iterator[ResponseTrend]:
        return build_question_trends(self.plan, log)

    @override
    def extend_labels(self, labels: Labels) -> Labels:
        cue_units = {cue.unit for cue in self.cues.values()}
        factor_units = dict.fromkeys(("disparity", "lag"), cue_units.pop() if len(cue_units) == 1 else "")
        return replace(
            labels,
            default_texts={**labels.default_texts, "shown": "cue set", "left_right": "left or right"},
            measure_texts={**labels.measure_texts, **MEASURE_TEXTS},
            units={**labels.units, **factor_units},
        )

    @override
    def collect_measure_units(self, measure: str, levels: Mapping[str, Sequence[str]]) -> set[str]:
        if self.deadline_s and measure in MEASURES_IN_SECONDS:
            return {"s"}
        if any(measure in MEASURES_IN_CUE_UNITS.get(name, ()) for name in self.plan.question_names):
            return {cue.unit for cue in self.cues.values()}
        return set()

    @override
    def describe_procedure(self, labels: Labels) -> list[str]:
        return list(QuestionsProcedure(self, labels).iterate_sentences())
