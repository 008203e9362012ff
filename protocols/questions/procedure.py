"""The sentences on the procedure of a `questions` protocol."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, override

from sim.core.formatting import format_count, join_phrases
from sim.core.labels import Labels
from sim.participants.tasks.questions import QUESTIONS, Localise
from sim.participants.tasks.timed import TIMED_QUESTIONS
from sim.protocols.procedure_text import format_value, format_values, quote_names
from sim.protocols.questions.design import QuestionsPhase, TrialType
from sim.protocols.questions.measure_text import describe_measures
from sim.protocols.questions.plan import TrialVariant, parse_ask_entry
from sim.protocols.questions.validation import count_stimuli
from sim.protocols.scheduling.factors import DesignCell
from sim.protocols.scheduling.procedure import FactorialProcedure, SettingKey
lazy from sim.protocols.questions.protocol import Questions


class QuestionsProcedure(FactorialProcedure[QuestionsPhase, TrialType]):
    """Writes the procedure of one group."""

    condition_noun = "trial type"

    def __init__(self, protocol: Questions, labels: Labels) -> None:
        """Select the variants of the trial types that some phase presents."""
        presented_names = {
            name for phase in protocol.phases for name in phase.trial_types or protocol.trial_types
        }
        self._protocol = protocol
        self._variants = [variant for variant in protocol.plan.variants if variant.name in presented_names]
        cells = [(DesignCell(variant.name, variant.levels), variant.trial_type) for variant in self._variants]
        super().__init__(protocol, labels, protocol.trial_types, cells)

    def iterate_sentences(self) -> Iterator[str]:
        """Yield the sentences on the task, stimuli, design, schedule and measures."""
        protocol = self._protocol
        yield from self._describe_task()
        yield self.describe_cues()
        yield from self._describe_cue_values()
        yield from self.describe_conditions(is_named=False)
        yield from self.describe_factors()
        yield from self._describe_cue_relations()
        yield from self._describe_stimulus_counts()
        yield from self.describe_phases()
        trial_count = sum(phase.blocks * protocol.count_block_trials(phase) for phase in protocol.phases)
        time_text = " plus the time to respond" if protocol.deadline_s else ""
        yield (
            f"Each participant had {format_count(trial_count, 'trial')} in all, of "
            f"{format_value(protocol.trial_s, 's')} each{time_text}."
        )
        yield from describe_measures(protocol, self.labels)

    @cached_property
    def _shared_ask_entries(self) -> Sequence[str]:
        """The `ask` key that all variants have, or no entries if they differ."""
        distinct_entries = {tuple(variant.trial_type.ask) for variant in self._variants}
        return distinct_entries.pop() if len(distinct_entries) == 1 else ()

    @cached_property
    def _multi_cue_ask_entries(self) -> set[str]:
        """The entries of the `ask` keys of the variants that present several cues."""
        variants = [variant for variant in self._variants if len(variant.presented_cues) > 1]
        return {entry for variant in variants for entry in variant.trial_type.ask}

    @cached_property
    def _varied_cues(self) -> set[str]:
        """The cues whose `values` determine the stimuli of some variant."""
        return {name for variant in self._variants for name in _list_varied_cues(variant)}

    def _format_questions(self, ask_entries: Sequence[str]) -> str:
        """Return the clauses that complete "participants reported", for the entries of an `ask` key."""
        clauses = []
        for entry in ask_entries:
            name, cue = parse_ask_entry(entry)
            question_class = QUESTIONS.get(name) or TIMED_QUESTIONS[name]
            if cue and question_class.is_about_cue:
                target_text = self.format_cue(cue)
            elif issubclass(question_class, Localise) and entry in self._multi_cue_ask_entries:
                target_text = "each cue presented"
            else:
                target_text = "the stimulus"
            clauses.append(question_class.description.format(target=target_text))
        return join_phrases(clauses)

    def _describe_task(self) -> Iterator[str]:
        """Yield the sentences on the questions, the deadline, the response scale and confidence."""
        protocol = self._protocol
        if self._shared_ask_entries:
            task_text = f"reported {self._format_questions(self._shared_ask_entries)}"
        else:
            task_text = "answered one or more questions about a single stimulus"
        if protocol.deadline_s:
            task_text += f", as soon as they could and within {format_value(protocol.deadline_s, 's')}"
        if protocol.confidence:
            task_text += f", and rated their confidence from 1 to {protocol.confidence}"
        yield f"On each trial, participants {task_text}."
        if not (protocol.scale and Localise.name in protocol.plan.question_names):
            return
        low, high, positions = protocol.plan.get_scale()
        if positions:
            yield f"Positions were reported as one of {format_values(positions, self.shared_unit)}."
        else:
            range_text = f"{format_value(low)} to {format_value(high, self.shared_unit)}"
            yield f"Positions were reported on a continuous scale from {range_text}."

    def _describe_cue_values(self) -> Iterator[str]:
        """Yield the sentences on the cues' own values, as far as some trial type uses them."""
        default_cues: set[str] = set()
        overridden_cues: set[str] = set()
        for variant in self._variants:
            for name in _list_varied_cues(variant):
                (overridden_cues if name in variant.trial_type.values else default_cues).add(name)
        names_by_values: dict[str, list[str]] = {}
        for name in self.cue_names:
            if name in default_cues:
                values = self._protocol.cues[name].values
                noun = "value" if len(values) == 1 else "values"
                text = f"the {noun} {format_values(values, self.shared_unit)}"
                names_by_values.setdefault(text, []).append(name)
        clauses = [
            f"{self.format_cues(names)} {'each ' if len(names) > 1 else ''}took {text}"
            for text, names in names_by_values.items()
        ]
        if clauses:
            start = "Unless stated otherwise" if default_cues & overridden_cues else "Across trials"
            yield f"{start}, {'; '.join(clauses)}."
        plan = self._protocol.plan
        has_zero_value = any(0 in item.stimulus.values.values() for item in plan.items)
        if plan.cues[0].is_lag:
            yield "Each value was the lag between the two signals."
        elif has_zero_value and ("detect" in plan.question_names or plan.is_simple_reaction):
            yield "For detection, a value of 0 was no signal."

    @override
    def _describe_own_setting(self, key: SettingKey, value: Any) -> str:
        match key.name:
            case "ask" if value and not self._shared_ask_entries:
                return f"reporting {self._format_questions(value)}"
            case "values" if key.cue in self._varied_cues:
                return f"{self.format_cue(key.cue)} at {format_values(value, self.shared_unit)}"
            case "disparity" if value:
                noun = "a disparity" if len(value) == 1 else "disparities"
                return f"{noun} of {format_values(value, self.shared_unit)}"
            case "disparity":
                return "every combination of the cues' values"
            case "times":
                frequency_text = "once" if value == 1 else f"{format_values(value)} times"
                return f"each stimulus {frequency_text} per repetition"
        return ""

    @override
    def _describe_levels(self, factor: str) -> str:
        levels_text = super()._describe_levels(factor)
        quality_cues = [name for name in self.cue_names if self._protocol.cues[name].quality == factor]
        if quality_cues:
            return f"set the display quality of {self.format_cues(quality_cues)} and {levels_text}"
        return levels_text

    def _describe_cue_relations(self) -> Iterator[str]:
        """Yield the sentences on how the values and onsets of cues that occur together are related."""
        variants = [variant for variant in self._variants if len(variant.presented_cues) > 1]
        disparity_variants = [variant for variant in variants if variant.trial_type.disparity]
        if any(
            not variant.trial_type.disparity and count_stimuli(self._protocol, variant) > 1
            for variant in variants
        ):
            exception_text = ", unless a disparity is stated" if disparity_variants else ""
            yield f"Cues presented together took every combination of their values{exception_text}."
        cue_sets = {variant.presented_cues for variant in disparity_variants}
        if any(any(variant.trial_type.disparity or ()) for variant in disparity_variants):
            yield (
                f"For each value of {self.format_first_cue(cue_sets)}, a disparity put that cue half the "
                f"disparity below the value, and {self.format_other_cues(cue_sets)} half the disparity above."
            )
        elif cue_sets:
            yield f"At a disparity of 0, all cues took the value of {self.format_first_cue(cue_sets)}."
        if cue_sets := {variant.presented_cues for variant in variants if variant.trial_type.asynchrony_s}:
            yield f"A positive asynchrony meant that {self.format_first_cue(cue_sets)} came later."
        if cue_sets := {
            tuple(item.stimulus.values)
            for item in self._protocol.plan.items
            if item.question.is_about_cue and not item.question.cue and item.value_range
        }:
            cue_text = self.format_first_cue(cue_sets)
            yield f"Where the cues differed, a report on the stimulus concerned {cue_text}."

    def _describe_stimulus_counts(self) -> Iterator[str]:
        """Yield the sentences on the numbers of cells and stimuli."""
        stimulus_counts: Counter[str] = Counter()
        for variant in self._variants:
            stimulus_counts[variant.name] += count_stimuli(self._protocol, variant)
        cells_text = f"{format_count(len(self.cells), 'cell')} and " if self.conditions_by_factor else ""
        yield f"The design had {cells_text}{self.format_counts(stimulus_counts, 'stimulus', 'stimuli')}."
        if len({(cell.condition, *cell.levels.items()) for cell, _ in self.cells}) < len(self.cells):
            yield "A stimulus without the cue whose display quality varied counted once for each quality."

    @override
    def _describe_block(self, phase: QuestionsPhase) -> str:
        repetitions = self._protocol.get_repetitions(phase)
        names = phase.trial_types or list(self.conditions)
        types_text = (
            "" if sorted(names) == sorted(self.conditions) else f" of {quote_names(names, self.labels)}"
        )
        if all(variant.trial_type.times == 1 for variant in self._variants if variant.name in names):
            trials_text = f"{format_count(repetitions, 'trial')} per stimulus{types_text}"
        else:
            trials_text = f"{format_count(repetitions, 'repetition')} of the stimuli{types_text}"
        if len(self._protocol.phases) > 1 or phase.blocks > 1:
            trials_text += f" ({format_count(self._protocol.count_block_trials(phase), 'trial')})"
        return f"{trials_text}, in random order"


def _list_varied_cues(variant: TrialVariant) -> tuple[str, ...]:
    """Return the cues whose `values` determine the stimuli of `variant`: with a disparity, only the first."""
    return variant.presented_cues[:1] if variant.trial_type.disparity else variant.presented_cues
