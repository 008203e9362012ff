"""The sentences on the procedure of a `discrimination` protocol."""

from collections.abc import Iterator
from typing import Any, override

from sim.core.formatting import format_count, join_phrases
from sim.core.labels import Labels
from sim.protocols.discrimination.design import DEFAULT_CONDITION_NAME, Condition, DiscriminationPhase
from sim.protocols.procedure_text import (
    MAX_LISTED_VALUES,
    format_value,
    format_values,
    quote_name,
    quote_names,
)
from sim.protocols.scheduling.constant_stimuli import count_catch_trials
from sim.protocols.scheduling.procedure import FactorialProcedure, SettingKey
from sim.protocols.scheduling.quest import Quest
from sim.protocols.scheduling.staircase import Staircase
lazy from sim.protocols.discrimination.protocol import Discrimination

OPTIMUM_SENTENCE = (
    "The optimum was predicted from each participant's single-cue thresholds: the optimal 1 / threshold² was "
    "its sum over the cues, and a cue's optimal weight was its proportion of that sum."
)


class DiscriminationProcedure(FactorialProcedure[DiscriminationPhase, Condition]):
    """Writes the procedure of one group."""

    condition_noun = "condition"

    def __init__(self, protocol: Discrimination, labels: Labels) -> None:
        """Select the cells that some phase tests or trains."""
        tested_names = {name for phase in protocol.phases for name in protocol.list_tested_conditions(phase)}
        trained_names = {phase.training.condition for phase in protocol.phases if phase.training}
        presented_names = tested_names | trained_names
        cells = [(cell, condition) for cell, condition in protocol.cells if cell.condition in presented_names]
        super().__init__(protocol, labels, protocol.conditions, cells)
        self._protocol = protocol
        self._tested_conditions = [condition for cell, condition in cells if cell.condition in tested_names]
        self._cell_noun = "cell" if self.conditions_by_factor else "condition"
        level_units = {protocol.get_level_unit(condition) for _, condition in cells}
        self._level_unit = level_units.pop() if len(level_units) == 1 else ""

    def iterate_sentences(self) -> Iterator[str]:
        """Yield the sentences on the task, stimuli, design, schedule and measures."""
        protocol = self._protocol
        yield self._describe_task()
        yield self.describe_cues()
        yield self._describe_comparison_levels()
        yield from self.describe_conditions(is_named=DEFAULT_CONDITION_NAME not in self.conditions)
        yield from self.describe_factors()
        if self.conditions_by_factor:
            yield f"The design had {self.format_counts(self.cell_counts, 'cell')}."
        yield from self._describe_cue_relations()
        if protocol.staircase:
            yield from self._describe_staircases(protocol.staircase)
        if protocol.quest:
            yield self._describe_quest(protocol.quest)
        yield from self.describe_phases()
        yield from self._describe_unanalysed_trials()
        yield self._describe_total()
        if self._tested_conditions:
            yield from self._describe_measures()
        if protocol.build_derived_cells():
            yield OPTIMUM_SENTENCE

    def _describe_task(self) -> str:
        """Return the sentence on what a trial presents and asks."""
        if self._protocol.task == "oddity":
            return (
                "On each trial, participants picked the odd one of three intervals, which held the standard "
                "twice and a comparison once, or the reverse, in random order (an oddity task)."
            )
        order_text = "in random order" if self._protocol.order == "random" else "in that order"
        return (
            f"On each trial, a standard and a comparison were presented {order_text}, and participants said "
            "which was greater (two-interval forced choice)."
        )

    def _describe_comparison_levels(self) -> str:
        """Return the sentence on the standard and on the levels that conditions have by default."""
        protocol = self._protocol
        standard_text = f"The standard was {format_value(protocol.standard, self._level_unit)}"
        uses_default = [not condition.levels for condition in self._tested_conditions]
        if protocol.staircase or not any(uses_default):
            return f"{standard_text}."
        levels = protocol.get_levels(Condition())
        exception_text = "" if all(uses_default) else ", unless stated otherwise,"
        return (
            f"{standard_text}, and{exception_text} the comparison had {len(levels):,} levels: "
            f"{format_values(levels, self._level_unit)}."
        )

    @override
    def _describe_own_setting(self, key: SettingKey, value: Any) -> str:
        match key.name:
            case "conflict":
                return f"a conflict of {format_values(value, self.shared_unit)}" if value else "no conflict"
            case "levels" if value and not self._protocol.staircase:
                levels = self._protocol.get_levels(Condition(levels=value))
                return f"comparison levels of {format_values(levels, self._level_unit)}"
            case "direction" if value == 0:
                return f"{self.format_cue(key.cue)} held at the standard"
            case "direction" if value == -1:
                return f"{self.format_cue(key.cue)} changing in the opposite direction to the level"
            case "direction" if value == 1:
                return f"{self.format_cue(key.cue)} changing with the level"
            case "direction":
                return (
                    f"{self.format_cue(key.cue)} changing {format_values(value)} times as much as the level"
                )
        return ""

    def _describe_cue_relations(self) -> Iterator[str]:
        """Yield the sentences on how the cues of the comparison and of a conflicting standard are related."""
        if any(len(cues) > 1 for cues in self.cue_sets):
            steps = {step for _, condition in self.cells for step in condition.direction.values()}
            start = "Unless stated otherwise, all" if steps - {1} else "All"
            yield f"{start} cues of the comparison were at its level."
        if cue_sets := self._collect_conflict_cue_sets():
            yield (
                f"A conflict put {self.format_first_cue(cue_sets)} of the standard half that amount above "
                f"the standard's value, and {self.format_other_cues(cue_sets)} half that amount below."
            )

    def _collect_conflict_cue_sets(self) -> set[tuple[str, ...]]:
        """Return the presented cues of each cell that has a conflict."""
        return {
            self._protocol.select_cue_names(condition.cues)
            for _, condition in self.cells
            if condition.conflict
        }

    def _describe_staircases(self, rule: Staircase) -> Iterator[str]:
        """Yield the sentences on the rule, start, steps, limits and end of the staircases."""
        unit = self._level_unit
        count_text = format_count(len(rule.start), "staircase")
        has_initial_rule = rule.initial_rule and max(rule.down, rule.up) > 1
        initial_text = " (1-down 1-up until the first reversal)" if has_initial_rule else ""
        yield (
            f"Each {self._cell_noun} had {count_text} with a {rule.down}-down {rule.up}-up rule"
            f"{initial_text}, starting {format_values(rule.start, unit)} above the standard."
        )
        step_unit = {"lin": unit, "db": "dB", "log": "log10 units"}[rule.step_type]
        steps_text = join_phrases([format_value(step) for step in rule.steps], MAX_LISTED_VALUES)
        step_clauses = [f"Steps had a size of {steps_text} {step_unit}".rstrip()]
        if len(rule.steps) > 1:
            step_clauses.append("moving to the next size at each reversal and staying at the last")
        if rule.down_step != 1:
            step_clauses.append(f"and were multiplied by {format_value(rule.down_step)} going down")
        yield f"{', '.join(step_clauses)}."
        exclusion_text = "a participant whose staircase stuck at a limit was excluded"
        if rule.max is not None:
            limits_text = f"{format_value(rule.min)} to {format_value(rule.max, unit)}"
            yield f"The comparison was kept {limits_text} above the standard, and {exclusion_text}."
        elif rule.min:
            limit_text = format_value(rule.min, unit)
            yield f"The comparison was kept at least {limit_text} above the standard, and {exclusion_text}."
        trials_text = f"{format_count(rule.trials, 'trial')} and " if rule.trials else ""
        reversals_text = format_count(rule.min_reversal_count, "reversal")
        yield f"A staircase ended once it had at least {trials_text}{reversals_text}."

    def _describe_quest(self, rule: Quest) -> str:
        """Return the sentence on the prior and the rule of QUEST+."""
        min_threshold, max_threshold = rule.threshold
        pse_text = ""
        if rule.pse_within:
            distance_text = format_value(rule.pse_within, self._level_unit)
            pse_text = (
                f" and {rule.grid} points of subjective equality within {distance_text} of the standard"
            )
        return (
            f"QUEST+ (Watson 2017) chose the most informative level for each trial of a {self._cell_noun}, "
            f"from a flat prior over {rule.grid} log-spaced thresholds from {format_value(min_threshold)} to "
            f"{format_value(max_threshold, self._level_unit)}{pse_text}, assuming a lapse rate of "
            f"{format_value(rule.lapse)}."
        )

    def _count_catch_trials(self, phase: DiscriminationPhase) -> int:
        """Return the number of catch trials in one block of `phase`."""
        training_count = phase.training.trials if phase.training else 0
        test_count = self._protocol.count_block_trials(phase) - training_count
        return count_catch_trials(test_count, self._protocol.catch)

    @override
    def _describe_block(self, phase: DiscriminationPhase) -> str:
        protocol = self._protocol
        tested_names = protocol.list_tested_conditions(phase)
        phrases = []
        if phase.training and (phase.training.trials or not tested_names):
            phrases.append(
                f"{format_count(phase.training.trials, 'training trial')} of "
                f"{quote_name(phase.training.condition, self.labels)} within "
                f"{format_value(phase.training.span, self._level_unit)} of the standard"
            )
        if not tested_names:
            return phrases[0]
        if len(tested_names) < len(self.conditions):
            cells_text = " in each cell of " if self.conditions_by_factor else " in "
            cells_text += quote_names(tested_names, self.labels)
        else:
            cells_text = f" in each {self._cell_noun}" if len(self.cells) > 1 else ""
        if protocol.is_adaptive:
            method_text = "the staircases"
            if protocol.quest:
                method_text = f"{format_count(protocol.quest.trials, 'trial')} of QUEST+"
            starts = protocol.staircase.start if protocol.staircase else []
            is_interleaved = len(protocol.list_cell_indices(tested_names)) > 1 or len(starts) > 1
            order_text = ", interleaved at random" if is_interleaved else ""
            return " and then ".join([*phrases, method_text + cells_text + order_text])
        phrases.append(f"{format_count(protocol.get_repetitions(phase), 'trial')} per level{cells_text}")
        if catch_count := self._count_catch_trials(phase):
            phrases.append(format_count(catch_count, "catch trial"))
        return f"{', plus '.join(phrases)}, in random order"

    def _describe_unanalysed_trials(self) -> Iterator[str]:
        """Yield the definitions of the catch and training trials, if there are any."""
        phases = self._protocol.phases
        if any(map(self._count_catch_trials, phases)):
            yield "Catch trials compared two of the levels, without the standard, and were not analysed."
        if any(phase.training and phase.training.trials for phase in phases):
            yield "Training trials compared two random levels in their range, and were not analysed."

    def _describe_total(self) -> str:
        """Return the sentence on the number and duration of a participant's trials."""
        protocol = self._protocol
        trial_count = sum(
            phase.blocks * (protocol.count_block_trials(phase) + self._count_catch_trials(phase))
            for phase in protocol.phases
        )
        duration_text = format_value(protocol.trial_s, "s")
        has_staircases = bool(protocol.staircase and self._tested_conditions)
        if has_staircases and protocol.staircase and not protocol.staircase.trials:
            return f"Each trial took {duration_text}, and their number depended on the responses."
        count_text = ("at least " if has_staircases else "") + format_count(trial_count, "trial")
        return f"Each participant had {count_text} in all, of {duration_text} each."

    def _describe_measures(self) -> Iterator[str]:
        """Yield the definitions of the threshold, and of the PSE and weight if they are measured."""
        protocol = self._protocol
        threshold = self.labels.format_name("threshold")
        if rule := protocol.staircase:
            mean_text = "mean" if rule.step_type == "lin" else "geometric mean"
            discard_text = f" after the first {rule.discard}" if rule.discard else ""
            average_text = (
                f", averaged over the {self._cell_noun}'s staircases" if len(rule.start) > 1 else ""
            )
            yield (
                f"The {threshold} was the {mean_text} distance from the standard at the reversals"
                f"{discard_text} (less the earliest if their number was odd){average_text}."
            )
            return
        is_oddity = protocol.task == "oddity"
        curve_text = (
            "a Gaussian error curve centred on the standard" if is_oddity else "a cumulative Gaussian"
        )
        pse = self.labels.format_name("pse")
        has_pse = not is_oddity and (not protocol.quest or protocol.quest.pse_within)
        if protocol.quest:
            pse_text = f", and the {pse} the posterior mean of its centre" if has_pse else ""
            yield f"The {threshold} was the posterior geometric mean of the SD of {curve_text}{pse_text}."
        else:
            pse_text = f", and the point of subjective equality ({pse}) its mean" if has_pse else ""
            yield (
                f"The {threshold} was the SD of {curve_text}{pse_text}, fitted to each {self._cell_noun} by "
                f"maximum likelihood with {self._describe_lapse_rate()}."
            )
        if has_pse and (cue_sets := self._collect_conflict_cue_sets()):
            weight = self.labels.format_name("weight")
            yield (
                f"The {weight} given to {self.format_first_cue(cue_sets)} was 0.5 plus the ratio of the "
                f"{pse}'s signed distance from the standard to the conflict."
            )

    def _describe_lapse_rate(self) -> str:
        """Return a phrase for the lapse rate of the fitted curves."""
        if self._protocol.lapse is not None:
            return f"a lapse rate fixed at {format_value(self._protocol.lapse)}"
        return "one lapse rate per participant" + (" and phase" if len(self._protocol.phases) > 1 else "")
