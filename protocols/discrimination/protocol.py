"""The `discrimination` protocol."""

import logging
import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Literal, Self, override

import numpy as np
from pydantic import Field

from sim.core.arrays import FloatArray, IntArray
from sim.core.labels import Labels
from sim.participants.interface import Cue
from sim.participants.population import Population
from sim.participants.tasks.intervals import Comparison
from sim.protocols.analysis.derived_cell import DerivedCell
from sim.protocols.analysis.step import Step
from sim.protocols.capabilities import SupportsIntervalComparison, SupportsReplay
from sim.protocols.discrimination.analysis import build_default_tests
from sim.protocols.discrimination.design import DEFAULT_CONDITION_NAME, Condition, DiscriminationPhase
from sim.protocols.discrimination.measures import measure_curves, measure_staircases
from sim.protocols.discrimination.optimum import build_optimal_cells
from sim.protocols.discrimination.validation import validate_design
from sim.protocols.lab import Lab, ProtocolProcess
from sim.protocols.log import Log, MeasureKey, Measures
from sim.protocols.psychometric import PsychometricModel, is_far_from_standard
from sim.protocols.psychometric_counts import FlaggedPse
from sim.protocols.response_trends import ResponseTrend, build_interval_trends, build_oddity_trends
from sim.protocols.scheduling.adaptive import AdaptiveTracks, present_adaptive_tracks
from sim.protocols.scheduling.constant_stimuli import NO_TRAINING, TrainingTrials, present_constant_stimuli
from sim.protocols.scheduling.curves import CurveSet, present_recorded_levels
from sim.protocols.scheduling.design import (
    MAX_LEVELS,
    CueDesign,
    FactorsKey,
    RepetitionsKey,
    TrialDurationKey,
    combine_modalities,
)
from sim.protocols.scheduling.factorial import FactorialProtocol
from sim.protocols.scheduling.factors import (
    DesignCell,
    build_factor_columns,
    cross_factors,
    find_cell_indices,
    is_factor_applicable,
)
from sim.protocols.scheduling.quest import Quest, QuestTracks
from sim.protocols.scheduling.staircase import Staircase, StaircaseTracks
lazy from sim.protocols.discrimination.likelihood import DiscriminationModel
lazy from sim.protocols.discrimination.procedure import DiscriminationProcedure

QUEST_BATCH_DIVISOR = 10  # each QUEST+ track holds a posterior, so fewer participants are batched
MEASURES_IN_LEVEL_UNITS = ("threshold", "optimal_threshold", "pse")

logger = logging.getLogger(__name__)


class Discrimination(FactorialProtocol[DiscriminationPhase], SupportsIntervalComparison, SupportsReplay):
    """2IFC or oddity trials, with one psychometric curve for each condition and combination of factors."""

    kind: str = "discrimination"
    task: Comparison = Field(description="Which of two is the greater, or which of three is the odd one.")
    cues: dict[str, CueDesign] = Field(min_length=1, max_length=100, description="By name.")
    conditions: dict[str, Condition] = Field(
        {DEFAULT_CONDITION_NAME: Condition()}, min_length=1, max_length=200
    )
    factors: FactorsKey = Field({}, description="Crossed within each condition.")
    design: Literal["within", "between"] = Field("within", description="`between`: a group per condition.")
    standard: float = Field(0.0, description="The level of the standard.")
    levels: list[float] = Field(
        [], max_length=MAX_LEVELS, description="The comparison's values, on the standard's scale."
    )
    spread: float = Field(
        1.0, gt=0, le=1e6, description="Multiplies each level's distance from the standard."
    )
    repetitions: RepetitionsKey = Field(25, description="Trials per level.")
    catch: float = Field(0.0, ge=0, le=0.5, description="Share of trials without the standard; not analysed.")
    order: Literal["random", "standard_first"] = Field("random", description="Of the intervals in 2IFC.")
    trial_s: TrialDurationKey = Field(4.0, description="From one trial's start to the next.")
    phases: list[DiscriminationPhase] = Field(
        [DiscriminationPhase(name="test")], min_length=1, max_length=100
    )
    staircase: Staircase | None = Field(None, description="In place of constant stimuli.")
    quest: Quest | None = Field(None, description="In place of constant stimuli.")
    lapse: float | None = Field(
        None, ge=0, lt=1, description="Assumed by the fits. Default: one fitted per phase."
    )
    flagged_pse: FlaggedPse = "keep"

    # The design

    @override
    def _validate_design(self) -> None:
        validate_design(self)

    @property
    def is_adaptive(self) -> bool:
        """Whether the levels are chosen by `staircase` or `quest`."""
        return bool(self.staircase or self.quest)

    @cached_property
    @override
    def group_protocols(self) -> dict[str, Self]:
        """The protocol of each group, by name. With `design: between`, each condition is a group."""
        if self.design == "within":
            return super().group_protocols
        shared_settings = self.model_dump() | {"design": "within"}
        return {
            name: self.model_validate(shared_settings | {"conditions": {name: condition}})
            for name, condition in self.conditions.items()
        }

    @cached_property
    def cells(self) -> list[tuple[DesignCell, Condition]]:
        """The curves of the design: each condition, at each level of the factors that it crosses."""
        cells = []
        for name, condition in self.conditions.items():
            crossed_factors = self._list_crossed_factors(condition)
            for cell, settings in cross_factors(name, condition.model_dump(), self.factors, crossed_factors):
                cells.append((cell, Condition.model_validate(settings)))
        return cells

    def _list_crossed_factors(self, condition: Condition) -> list[str]:
        """Return the factors under `by`, or by default those that apply to the cues of `condition`."""
        if condition.by is not None:
            return condition.by
        presented_cues = condition.cues or self.cues
        return [
            name
            for name, levels in self.factors.items()
            if is_factor_applicable(name, levels, presented_cues, self.cues)
        ]

    def list_tested_conditions(self, phase: DiscriminationPhase) -> list[str]:
        """Return the names of the conditions that `phase` tests."""
        return list(self.conditions) if phase.conditions is None else phase.conditions

    def list_cell_indices(self, condition_names: Sequence[str]) -> list[int]:
        """Return the indices in `cells` of the cells of these conditions, in the order of the names."""
        indices = []
        for name in condition_names:
            indices += [index for index, (cell, _) in enumerate(self.cells) if cell.condition == name]
        return indices

    def list_tested_cells(self, phase: DiscriminationPhase) -> list[tuple[DesignCell, Condition]]:
        """Return the entries of `cells` that `phase` tests, in the order of its conditions."""
        return [self.cells[index] for index in self.list_cell_indices(self.list_tested_conditions(phase))]

    def get_levels(self, condition: Condition) -> list[float]:
        """Return the comparison's levels in `condition`, scaled about the standard by `spread`."""
        levels = condition.levels or self.levels
        if self.staircase or self.spread == 1:
            return levels
        # Twelve significant digits remove the floating-point error of the scaling.
        return [float(f"{self.standard + self.spread * (level - self.standard):.12g}") for level in levels]

    def get_level_unit(self, condition: Condition) -> str:
        """Return the unit of the levels of `condition`, or "" if they are not in the unit of its cues.

        They are if the cues that change share a unit, and one of them changes by one unit per level.
        """
        steps = {
            name: abs(condition.direction.get(name, 1)) for name in self.select_cue_names(condition.cues)
        }
        units = {self.cues[name].unit for name, step in steps.items() if step}
        return units.pop() if len(units) == 1 and 1 in steps.values() else ""

    @override
    def count_block_trials(self, phase: DiscriminationPhase) -> int:
        """Return the number of test and training trials that one participant gets in a block of `phase`.

        This omits catch trials, and the trials that a staircase adds to reach its reversals.
        """
        tested_cells = self.list_tested_cells(phase)
        if self.staircase:
            test_count = len(tested_cells) * len(self.staircase.start) * self.staircase.trials
        elif self.quest:
            test_count = len(tested_cells) * self.quest.trials
        else:
            level_count = sum(len(self.get_levels(condition)) for _, condition in tested_cells)
            test_count = level_count * self.get_repetitions(phase)
        return test_count + (phase.training.trials if phase.training else 0)

    @override
    def get_cues(self) -> tuple[Cue, ...]:
        """Return the declared cues. Those without a unit get the unit `level`, so they share one scale."""
        return tuple(Cue(name, cue.modality, cue.unit or "level") for name, cue in self.cues.items())

    @override
    def _list_cue_selections(self) -> list[list[str] | None]:
        return [condition.cues for condition in self.conditions.values()]

    @override
    def list_cell_conditions(self) -> list[Condition]:
        return [condition for _, condition in self.cells]

    @override
    def get_task_name(self) -> str:
        return self.task

    @override
    def get_interval_order(self) -> str:
        return self.order

    @override
    def physical(self, cue: Cue, values: FloatArray) -> FloatArray:
        return self.standard + values

    # Simulation

    @override
    def prepare_simulation(self, population: Population) -> None:
        """Validate `population`, and warn if the levels seem to be distances from the standard."""
        super().prepare_simulation(population)
        levels: set[float] = set()
        for condition in self.list_cell_conditions():
            levels.update(self.get_levels(condition))
        if not self.staircase and is_far_from_standard(self.standard, levels):
            logger.warning(
                "The levels, %g to %g, are far from protocol.standard, %g. They are the comparison's "
                "values, not its distances from the standard.",
                min(levels),
                max(levels),
                self.standard,
            )

    @cached_property
    @override
    def batch_key(self) -> Hashable:
        """A key that is equal for protocols that differ only in display noise, so that they can be batched.

        The noise differs between the simulated studies of an assurance analysis. A subclass gets a key that
        is unique to the instance.
        """
        if type(self) is not Discrimination:
            return id(self)
        cell_settings = tuple(
            (cell.name, condition.model_dump_json(exclude={"noise"})) for cell, condition in self.cells
        )
        return self.model_dump_json(exclude={"conditions", "factors", "groups"}), cell_settings

    @property
    @override
    def longest_run(self) -> int:
        """The number of trials per participant by which the batch size is limited.

        An adaptive phase counts as one run: its rounds are short, but the log holds all of them. QUEST+
        multiplies the count, and so divides the batch size, since each track holds a posterior.
        """
        return super().longest_run * (QUEST_BATCH_DIVISOR if self.quest else 1)

    @override
    def _present_block(
        self, lab: Lab, phase: DiscriminationPhase, /, **present_options: Any
    ) -> ProtocolProcess:
        """Present one block of `phase`, passing `present_options` to `Lab.present`.

        Training trials are mixed into constant stimuli, or precede adaptive tracks.
        """
        curves = self._curves
        # Each participant of the batch may have a protocol with different display noise.
        if lab.protocol_variants:
            noise_by_participant = np.array([variant._curves.noise for variant in lab.protocol_variants])
            curves = curves._replace(noise=noise_by_participant)
        condition_names = self.list_tested_conditions(phase)
        if phase.training or not self.is_adaptive:
            yield from present_constant_stimuli(
                lab,
                lab.people,
                curves,
                self._build_level_table([] if self.is_adaptive else condition_names),
                self.get_repetitions(phase),
                catch_fraction=self.catch,
                training=self._build_training(phase),
                **present_options,
            )
        if self.is_adaptive and condition_names:
            cell_indices = self.list_cell_indices(condition_names)
            tracks = self._create_tracks(cell_indices, len(lab.people))
            yield from present_adaptive_tracks(lab, curves, cell_indices, tracks, **present_options)

    @override
    def can_replay_trials(self, log: Log) -> bool:
        """Return whether `log` has only test trials of constant stimuli. A subclass may present others."""
        if type(self) is not Discrimination or self.is_adaptive:
            return False
        return len(log.where(kind="test")) == len(log)

    @override
    def replay_trials(
        self, lab: Lab, log: Log, row_indices: IntArray, participant_indices: IntArray, **present_options: Any
    ) -> ProtocolProcess:
        cell_indices = find_cell_indices(log, [cell for cell, _ in self.cells]).take(row_indices)
        is_known = cell_indices >= 0
        for name, column in present_options.items():
            if isinstance(column, np.ndarray):
                present_options[name] = column[is_known]
        yield from present_recorded_levels(
            lab,
            self._curves,
            cell_indices[is_known],
            log.get_numbers("level").take(row_indices[is_known]),
            participant_indices[is_known],
            kind="test",
            **present_options,
        )

    @cached_property
    def _curves(self) -> CurveSet:
        """The stimuli of all `cells`, as arrays."""
        conditions = self.list_cell_conditions()
        # Each is [cell, cue]: the step per level (NaN if absent), the standard's offset, and the noise SD.
        directions, conflict, noise = np.zeros((3, len(conditions), len(self.cues)))
        modalities = []
        for index, condition in enumerate(conditions):
            cue_names = self.select_cue_names(condition.cues)
            directions[index] = [
                condition.direction.get(name, 1) if name in cue_names else math.nan for name in self.cues
            ]
            # The first presented cue lies half of the conflict above the standard, and the others half below.
            conflict[index] = [
                condition.conflict * (0.5 if name == cue_names[0] else -0.5) for name in self.cues
            ]
            noise[index] = [condition.noise.get(name, 0) for name in self.cues]
            modalities.append(combine_modalities(self.cues[name].modality for name in cue_names))
        cell_labels = [{"condition": cell.condition, **cell.levels} for cell, _ in self.cells]
        return CurveSet(
            task=self.task,
            cues=self.get_cues(),
            modalities=modalities,
            directions=directions,
            conflict=conflict,
            noise=noise,
            asynchrony_s=np.array([condition.asynchrony_s for condition in conditions]),
            trial_s=self.trial_s,
            columns=build_factor_columns(cell_labels),
            standard=self.standard,
            standard_first=self.order == "standard_first",
        )

    def _build_level_table(self, condition_names: list[str]) -> FloatArray:
        """Return the levels [cell, level] of these conditions, padded with NaN. Other cells have none."""
        rows = [
            self.get_levels(condition) if cell.condition in condition_names else []
            for cell, condition in self.cells
        ]
        table = np.full((len(rows), max(map(len, rows))), math.nan)
        for index, levels in enumerate(rows):
            table[index, : len(levels)] = levels
        return table

    def _build_training(self, phase: DiscriminationPhase) -> TrainingTrials:
        """Convert the `training` of `phase` to the scheduler's form."""
        if not phase.training:
            return NO_TRAINING
        (cell_index,) = self.list_cell_indices([phase.training.condition])
        return TrainingTrials(phase.training.trials, cell_index, phase.training.span)

    def _create_tracks(self, cell_indices: list[int], participant_count: int) -> AdaptiveTracks:
        """Create the staircases or QUEST+ tracks of these cells, for every participant."""
        if self.staircase:
            start_levels = np.tile(self.staircase.start, participant_count * len(cell_indices))
            return StaircaseTracks(self.staircase, start_levels)
        assert self.quest
        offsets_by_cell = []
        for index in cell_indices:
            _, condition = self.cells[index]
            offsets_by_cell.append(tuple(level - self.standard for level in self.get_levels(condition)))
        return QuestTracks(self.quest, self.task, offsets_by_cell, participant_count)

    # Analysis

    @override
    def measure_each(self, log: Log) -> list[Measures]:
        """Return each participant's measures by phase and design cell.

        A participant is excluded if one of their staircases was stuck at a limit.
        """
        table: dict[MeasureKey, FloatArray] = {}
        has_stuck_track = np.zeros(log.participant_count, bool)
        for phase in self.phases:
            tested_cells = self.list_tested_cells(phase)
            if not tested_cells:
                continue
            phase_log = log.where(phase=phase.name)
            if self.staircase:
                cells = [cell for cell, _ in tested_cells]
                values_by_measure, is_stuck = measure_staircases(
                    self.staircase, phase_log, cells, self.standard
                )
                has_stuck_track |= is_stuck
            else:
                values_by_measure = measure_curves(self, phase_log, tested_cells)
            for measure_name, cell_values in values_by_measure.items():
                for cell, values in cell_values:
                    factors = {"phase": phase.name, "condition": cell.condition, **cell.levels}
                    table[measure_name, tuple(factors.items())] = values
        all_measures = Measures.from_table(table, log.participant_count)
        for participant_index in np.flatnonzero(has_stuck_track):
            all_measures[participant_index].exclude("a staircase was stuck at its `min` or `max`")
        return all_measures

    @override
    def build_derived_cells(self) -> dict[MeasureKey, DerivedCell]:
        return build_optimal_cells(self)

    @override
    def extend_labels(self, labels: Labels) -> Labels:
        conditions = [condition for condition in self.list_cell_conditions() if condition.conflict]
        units = {self.get_level_unit(condition) for condition in conditions}
        first_cues = {self.select_cue_names(condition.cues)[0] for condition in conditions}
        measure_texts = {**labels.measure_texts, "accuracy": "proportion correct"}
        if len(first_cues) == 1:
            measure_texts["weight"] = f"weight of the {labels.format_name(first_cues.pop())} cue"
        conflict_unit = units.pop() if len(units) == 1 else ""
        return replace(labels, measure_texts=measure_texts, units={**labels.units, "conflict": conflict_unit})

    @override
    def analysis(self) -> list[Step]:
        return build_default_tests(self)

    @override
    def build_response_trends(self, log: Log) -> Iterator[ResponseTrend]:
        """Yield how one participant's test responses must follow the levels, unless they are miscoded."""
        test_log = log.where(kind="test")
        cell_indices = find_cell_indices(test_log, [cell for cell, _ in self.cells])
        build_trends = build_interval_trends if self.task == "2ifc" else build_oddity_trends
        return build_trends(test_log, cell_indices, self.standard)

    @override
    def get_psychometric_model(self) -> PsychometricModel | None:
        """Return the model of the hit rates, or None in a subclass, which may present trials differently."""
        return DiscriminationModel(self, self._curves) if type(self) is Discrimination else None

    @override
    def collect_measure_units(self, measure: str, levels: Mapping[str, Sequence[str]]) -> set[str]:
        if measure not in MEASURES_IN_LEVEL_UNITS:
            return set()
        selected_phases = levels.get("phase")
        design_levels = {
            name: names for name, names in levels.items() if name in ("condition", *self.factors)
        }
        units = set()
        for phase in self.phases:
            if selected_phases and phase.name not in selected_phases:
                continue
            for cell, condition in self.list_tested_cells(phase):
                if cell.matches_levels(design_levels):
                    units.add(self.get_level_unit(condition))
        return units

    @override
    def describe_procedure(self, labels: Labels) -> list[str]:
        return list(DiscriminationProcedure(self, labels).iterate_sentences())
