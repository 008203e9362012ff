"""The experiment of Yildirim and Jacobs (2013), section 4, with any objects and senses."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, override

import numpy as np
from pydantic import Field

from sim.core.arrays import Categorical, IntArray
from sim.core.formatting import format_count
from sim.core.labels import Labels
from sim.core.settings import Settings, define_setting
from sim.participants.interface import Modality, ObjectTrials
from sim.participants.population import Population
from sim.participants.shapes import hand
from sim.protocols.analysis.anova import Anova
from sim.protocols.analysis.contrast import Contrast
from sim.protocols.analysis.exclusions import Grubbs
from sim.protocols.analysis.selection import Where
from sim.protocols.analysis.step import Step
from sim.protocols.capabilities import SupportsObjectStimuli
from sim.protocols.categories.model_measures import add_grasp_space_measures, add_prototype_measures
from sim.protocols.categories.separability import compute_separability
from sim.protocols.lab import Feedback, Lab, ProtocolProcess
from sim.protocols.log import Log, Measures
from sim.protocols.procedure_text import FEEDBACK_PHRASES, format_value, format_values
from sim.protocols.protocol import Protocol
from sim.protocols.stimuli import Stimuli, StimulusSet

MAX_EXPOSURE_S = 600
MODALITY_PHRASES = {"visual": "by sight", "haptic": "by touch", "both": "by sight and touch together"}


class CategoryTrainingSettings(Settings):
    """The training phase, which presents the familiar objects."""

    modality: Modality = define_setting("visual", "The sense that is trained.", "paper")
    exposure_s: float = define_setting(8.0, "Time with each object.", "paper", gt=0, le=MAX_EXPOSURE_S)
    blocks: int = define_setting(7, "Each shows every trained object once.", "paper", ge=1, le=1000)
    feedback: Feedback = define_setting("correctness", "`correctness`, `label` or `none`.", "paper")


class CategoryTestSettings(Settings):
    """The test phase, which presents all objects without feedback."""

    modality: Modality = define_setting("haptic", "The sense that is tested.", "paper")
    exposure_s: float = define_setting(8.0, "Time with each object.", "paper", gt=0, le=MAX_EXPOSURE_S)
    after_days: list[Annotated[int, Field(ge=0, le=3650)]] = define_setting(
        [0], "A block of every object for each entry, this many days after the block before.", "paper",
        min_length=1, max_length=100,
    )  # fmt: skip


class Categories(Protocol, SupportsObjectStimuli):
    """Category learning of 3-D objects in one modality, followed by a test in the same or another."""

    kind: str = "categories"
    stimuli: Stimuli = Stimuli()
    train: CategoryTrainingSettings = CategoryTrainingSettings()
    test: CategoryTestSettings = CategoryTestSettings()
    response_s: float = define_setting(6.0, "Answering, feedback and changing the object.", ge=0, le=3600)
    break_s: float = define_setting(60.0, "After each training block.", ge=0, le=1e9)
    outlier_alpha: float = define_setting(
        0.05, "Level of Grubbs's test on training accuracy; 0: nobody is excluded.", ge=0, lt=1
    )
    equivalence_bound: float = define_setting(
        0.1, "Of the default test `transfer_equivalence`: the least difference that matters.", gt=0, le=1
    )
    grasp_space: bool = define_setting(False, "Add the paper's k-means and PCA analyses of the joint angles.")

    @override
    def get_stimuli(self) -> Stimuli:
        return self.stimuli

    @override
    def process(self, lab: Lab) -> ProtocolProcess:
        """Run one participant through the training blocks and the test blocks, as a simulation process.

        Training presents the familiar objects and a test all objects, each block in a new random order.
        Measures of the participant's learned shapes are recorded at the end.
        """
        objects = self.stimuli.load_objects()
        for block in range(1, self.train.blocks + 1):
            order = lab.streams["training order"].permutation(np.flatnonzero(objects.is_familiar))
            yield from self._present_block(lab, objects, order, "training", block)
            yield from lab.rest(self.break_s)
        for block, delay_days in enumerate(self.test.after_days, 1):
            for _ in range(delay_days):
                yield from lab.next_day()
            order = lab.streams["test order"].permutation(len(objects.shapes))
            yield from self._present_block(lab, objects, order, "test", block)
        add_prototype_measures(lab, objects)
        if self.grasp_space:
            add_grasp_space_measures(lab, objects)

    @override
    def measure(self, log: Log) -> Measures:
        """Compute one participant's accuracy from their trials, by phase, block and object familiarity.

        `final_accuracy` is that of the last training block, or of the whole test phase.
        """
        measures = Measures()
        training_accuracies = _compute_block_accuracies(log.where(phase="training"))
        for block, accuracy in training_accuracies.items():
            measures.add("accuracy", accuracy, phase="training", block=block)
        if training_accuracies:  # for Fig. 3 of Yildirim and Jacobs (2013)
            last_block = max(training_accuracies)
            measures.add("final_accuracy", training_accuracies[last_block], phase="training")

        test_trials = log.where(phase="test")
        if len(test_trials):
            for measure in ("final_accuracy", "accuracy"):
                measures.add(measure, test_trials["correct"].mean(), phase="test")
        if len(self.test.after_days) > 1:
            for block, accuracy in _compute_block_accuracies(test_trials).items():
                measures.add("accuracy", accuracy, phase="test", block=block)
        for familiar in (1, 0):  # objects that were presented in training, then novel ones
            trials = test_trials.where(familiar=familiar)
            if len(trials):
                measures.add("accuracy", trials["correct"].mean(), phase="test", familiar=familiar)
        return measures

    @override
    def analysis(self) -> list[Step]:
        return [*self._build_learning_tests(), *self._build_transfer_tests()]

    @override
    def build_exclusion_rules(self) -> list[Step]:
        """Return Grubbs's outlier rule on training accuracy for each group whose `outlier_alpha` is not 0."""
        rules: list[Step] = []
        for group, protocol in self.group_protocols.items():
            if protocol.outlier_alpha:
                trial_count = protocol.train.blocks * int(protocol.stimuli.load_objects().is_familiar.sum())
                where = {"phase": ["training"], "group": [group]}
                rules.append(
                    Grubbs(measure="accuracy", where=where, alpha=protocol.outlier_alpha, trials=trial_count)
                )
        return rules

    @override
    def prepare_simulation(self, population: Population) -> None:
        hand.validate_engine(population.hand.engine)
        self.stimuli.validate_units()

    @override
    def compute_separability(self, population: Population) -> list[dict[str, str | float]]:
        """Return the built-in model's accuracy by training and test modality, or [] for a plug-in model."""
        return [] if population.model else compute_separability(self.stimuli.load_objects(), population)

    @override
    def list_input_files(self) -> list[Path]:
        return self.stimuli.list_files()

    @override
    def collect_measure_units(self, measure: str, levels: Mapping[str, Sequence[str]]) -> set[str]:
        """Return no unit, since all measures are proportions or counts."""
        return set()

    @override
    def describe_procedure(self, labels: Labels) -> list[str]:
        """Return the Methods sentences on the stimuli, the training, the test and the measures."""
        objects = self.stimuli.load_objects()
        object_count = len(objects.shapes)
        trained_count = int(objects.is_familiar.sum())
        object_noun = "3-D objects" if self.stimuli.folder else "Fribbles (3-D objects made of parts)"
        break_text = (
            f", and a break of {format_value(self.break_s, 's')} after a block" if self.break_s else ""
        )
        trial_count = self.train.blocks * trained_count + len(self.test.after_days) * object_count
        return [
            f"The stimuli were {object_count} {object_noun} in {len(objects.categories)} categories, and on "
            "each trial participants chose the category of one of them.",
            f"Participants learnt to categorise {trained_count} of the objects "
            f"{MODALITY_PHRASES[self.train.modality]}, for {format_value(self.train.exposure_s, 's')} each, "
            f"{FEEDBACK_PHRASES[self.train.feedback]}.",
            f"Training had {format_count(self.train.blocks, 'block')}, with each of those objects once per "
            f"block in random order{break_text}.",
            f"{self._describe_test_days()}, participants categorised all {object_count} objects "
            f"({object_count - trained_count} of them novel) {MODALITY_PHRASES[self.test.modality]}, "
            f"once each in random order, for {format_value(self.test.exposure_s, 's')} each, "
            "without feedback.",
            f"Each participant had {format_count(trial_count, 'trial')} in all, with "
            f"{format_value(self.response_s, 's')} after each exposure for responding.",
            f"The {labels.format_name('final_accuracy')} was the proportion correct in the last training "
            "block, or in the whole test.",
        ]

    def _describe_test_days(self) -> str:
        """Return the start of the sentence on the test, which says when it took place."""
        if self.test.after_days == [0]:
            return "In a test directly after training"
        days = np.cumsum(self.test.after_days).tolist()
        tests_text = "a test" if len(days) == 1 else f"each of {len(days)} tests"
        return f"In {tests_text}, {format_values(days, 'day' if days == [1] else 'days')} after training"

    def _present_block(
        self, lab: Lab, objects: StimulusSet, object_indices: IntArray, phase: str, block: int
    ) -> ProtocolProcess:
        """Present one trial of each of `object_indices`, in the `phase` "training" or "test"."""
        settings = self.train if phase == "training" else self.test
        trials = ObjectTrials(
            choices=len(objects.categories),
            objects=[objects.shapes[index] for index in object_indices],
            modality=settings.modality,
            exposure_s=settings.exposure_s,
        )
        true_categories = objects.category_indices[object_indices]
        yield from lab.present(
            trials,
            key=true_categories,  # the correct responses
            trial_s=settings.exposure_s + self.response_s,
            phase=phase,
            block=block,
            modality=settings.modality,
            feedback=self.train.feedback if phase == "training" else "none",
            answers=objects.categories,
            stimulus=Categorical(object_indices, objects.names),
            category=Categorical(true_categories, objects.categories),
            familiar=objects.is_familiar[object_indices],
        )

    def _list_between_factors(self) -> list[str]:
        """Return the between factors of the default ANOVAs: `group`, if there are several groups."""
        return ["group"] if len(self.groups) > 1 else []

    def _build_learning_tests(self) -> list[Step]:
        """Return the ANOVAs of training accuracy by group and block, as far as these vary."""
        block_counts = {protocol.train.blocks for protocol in self.group_protocols.values()}
        common_block_count = min(block_counts)
        where: Where = {"phase": ["training"]}
        if len(block_counts) > 1:
            # Groups differ in their number of blocks, so use only the blocks that all have.
            where["block"] = [str(block) for block in range(1, common_block_count + 1)]
        between = self._list_between_factors()
        within = ["block"] if common_block_count > 1 else []
        if not (between or within):
            return []
        anova = Anova(name="learning", measure="accuracy", where=where, between=between, within=within)
        if not (between and within):
            return [anova]
        # The pooled error term of Yildirim and Jacobs (2013) ignores that blocks are repeated measures.
        # That ANOVA serves only for comparison with the published one.
        return [anova, anova.model_copy(update={"name": "pooled_as_published", "test": "pooled_anova"})]

    def _build_transfer_tests(self) -> list[Step]:
        """Return the tests of the change from training to test, of familiarity, and of repeated tests."""
        test_phase: Where = {"phase": ["test"]}
        t_test = Contrast(
            name="transfer",
            measure="final_accuracy",
            first=test_phase,
            second={"phase": ["training"]},
            each_group=True,
        )
        equivalence_keys = {"test": "equivalence", "bound": self.equivalence_bound}
        steps: list[Step] = [
            t_test,
            t_test.model_copy(update={"name": "transfer_signed_rank", "test": "signed_rank"}),
            t_test.model_copy(update={"name": "transfer_rank_sum", "test": "rank_sum"}),
            t_test.model_copy(update={"name": "transfer_equivalence", **equivalence_keys}),
            Contrast(
                name="familiarity",
                measure="accuracy",
                where=test_phase,
                first={"familiar": ["1"]},
                second={"familiar": ["0"]},
                each_group=True,
            ),
        ]
        if all(len(protocol.test.after_days) > 1 for protocol in self.group_protocols.values()):
            between = self._list_between_factors()
            steps.append(
                Anova(name="retest", measure="accuracy", where=test_phase, between=between, within=["block"])
            )
        return steps


def _compute_block_accuracies(log: Log) -> dict[int, float]:
    """Return the proportion of correct responses by block number."""
    blocks = log["block"]
    is_correct = log["correct"]
    return {block: float(is_correct[blocks == block].mean()) for block in np.unique(blocks).tolist()}
