"""The sessions and the analysis of Ernst (2007)."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, Literal, override

import numpy as np

from sim.core.arrays import BoolArray, Categorical, FloatArray, IntArray
from sim.core.labels import Labels
from sim.core.settings import Settings, define_setting
from sim.participants.interface import Cue
from sim.protocols.analysis.anova import Anova
from sim.protocols.analysis.contrast import Contrast
from sim.protocols.analysis.exclusions import Limits
from sim.protocols.analysis.step import Step
from sim.protocols.ernst.design import (
    BIMODAL_LEVELS,
    CUES,
    DIRECTIONS,
    MODALITIES,
    NO_LEVELS,
    PRESENTATION_S,
    STANDARD_CD_M2,
    STANDARD_GREY_LEVEL,
    STANDARD_N_MM,
    TEST_PHASES,
    UNIMODAL_LEVELS,
    ErnstSession,
    assign_cue_orders,
    compute_diagonals,
    compute_max_spans,
)
from sim.protocols.ernst.measures import compute_measures, fit_jnds, get_exclusion_reason
from sim.protocols.lab import Feedback, Lab, ProtocolProcess
from sim.protocols.log import Log, Measures
from sim.protocols.protocol import LockStep
from sim.protocols.scheduling.constant_stimuli import TrainingTrials, present_constant_stimuli
from sim.protocols.scheduling.curves import CurveSet
from sim.protocols.scheduling.factors import list_between_factors
lazy from sim.protocols.ernst.procedure import iterate_procedure_sentences


class ErnstTraining(Settings):
    """The `train` section: trials in which luminance and stiffness are correlated."""

    trials: int = define_setting(
        500, "In the training session; 0 leaves it out.", "paper", ge=0, le=1_000_000
    )
    feedback: Feedback = define_setting("correctness", "During training.", "paper")
    diagonal: Literal["balanced", "positive", "negative"] = define_setting(
        "balanced", "The one that is trained: brighter is stiffer, or softer; `balanced` alternates.", "paper"
    )
    refresher: float = define_setting(
        0.5, "Training trials mixed into the posttest, per test trial.", "paper", ge=0, le=10
    )
    break_s: float = define_setting(120.0, "Between training and the posttest.", "paper", ge=0, le=1e9)

    def is_positive(self, indices_in_group: IntArray) -> BoolArray:
        """Return whether each participant is trained on the diagonal where brighter is stiffer."""
        if self.diagonal == "balanced":
            return np.asarray(indices_in_group % 2 == 0)
        return np.full(len(indices_in_group), self.diagonal == "positive")


class Ernst(LockStep):
    """The experiment of Ernst (2007): oddity thresholds before and after training on correlated cues.

    Day 1 measures the JNDs of luminance and stiffness, day 2 is the pretest, day 3 has the training and the
    posttest, and day 4 repeats day 1. Subclass it to change a part, such as `report`.

    Parameters
    ----------
    repetitions : int, default 25
        Trials per level.
    catch : float, default 0.1
        The proportion of trials without the standard, which are not analysed.
    train : dict, optional
        The keys `trials`, `feedback`, `diagonal`, `refresher` and `break_s` of the training.
    asynchrony_s : float, default 0
        Seconds between luminance and stiffness.
    response_s : float, default 5.2
        Seconds for reaching and responding in each trial.
    asymmetry_alpha : float, default 0.05
        The significance level of the pretest asymmetry that excludes a participant; 0 excludes nobody.

    Examples
    --------
    >>> from sim.protocols.ernst import Ernst
    >>> Ernst(train={"trials": 250}).train.trials
    250
    """

    kind: str = "ernst"
    repetitions: int = define_setting(25, "Trials per level.", "paper", ge=1, le=10_000)
    catch: float = define_setting(
        0.1, "Share of trials without the standard; not analysed.", "paper", ge=0, le=0.5
    )
    train: ErnstTraining = ErnstTraining()
    asynchrony_s: float = define_setting(0.0, "Between luminance and stiffness.", "paper")
    response_s: float = define_setting(
        5.2, "Reaching and answering: 500 trials took an hour.", "paper", ge=0, le=3600
    )
    asymmetry_alpha: float = define_setting(
        0.05, "Level of the pretest asymmetry that excludes; 0: none.", ge=0, lt=1
    )

    @cached_property
    def sessions(self) -> list[ErnstSession]:
        """The sessions, in order."""
        train = self.train
        refresher_count = round(train.refresher * BIMODAL_LEVELS.size * self.repetitions)
        return [
            ErnstSession("normalization", day=1),
            ErnstSession("pretest", day=2, bimodal_levels=BIMODAL_LEVELS),
            ErnstSession(
                "training",
                day=3,
                bimodal_levels=NO_LEVELS,
                training_count=train.trials,
                feedback=train.feedback,
            ),
            ErnstSession(
                "posttest",
                day=3,
                bimodal_levels=BIMODAL_LEVELS,
                training_count=refresher_count,
                break_s=train.break_s,
            ),
            ErnstSession("control", day=4),
        ]

    @override
    def process(self, lab: Lab) -> ProtocolProcess:
        """Measure the JNDs, dismiss the participants whose JNDs are unusable, and run the other sessions."""
        yield from self._present_unimodal_session(lab, self.sessions[0])
        all_jnds = fit_jnds(lab.log, "normalization")
        lab.people = np.flatnonzero([not get_exclusion_reason(jnds) for jnds in all_jnds.tolist()])
        if not len(lab.people):
            return
        jnds = all_jnds[lab.people]
        # Whether each participant is trained on the diagonal where brighter is stiffer.
        is_trained_positive = self.train.is_positive(lab.indices_in_group)
        trained_diagonals = Categorical(is_trained_positive.astype(np.int8), ("negative", "positive"))
        curves = self._build_bimodal_curves(compute_diagonals(jnds, is_trained_positive[lab.people]))
        for previous_session, session in pairwise(self.sessions):
            if session.day > previous_session.day:
                yield from lab.next_day()
            else:
                yield from lab.rest(session.break_s)
            # A session without bimodal levels tests each cue alone.
            if session.bimodal_levels is None:
                yield from self._present_unimodal_session(lab, session, trained=trained_diagonals)
                continue
            training = TrainingTrials(
                session.training_count, DIRECTIONS.index("congruent"), compute_max_spans(jnds)
            )
            yield from present_constant_stimuli(
                lab,
                lab.people,
                curves,
                session.bimodal_levels,
                self.repetitions,
                catch_fraction=self.catch,
                training=training,
                feedback=session.feedback,
                phase=session.phase,
                day=session.day,
                trained=trained_diagonals,
            )

    def _present_unimodal_session(self, lab: Lab, session: ErnstSession, **columns: Any) -> ProtocolProcess:
        """Present one block of each cue, in counterbalanced order, and log `columns` with the trials."""
        cue_orders = assign_cue_orders(lab.indices_in_group[lab.people])
        for block_number, block_cue_indices in enumerate(cue_orders, 1):
            for cue_index, cue in enumerate(CUES):
                yield from present_constant_stimuli(
                    lab,
                    lab.people[block_cue_indices == cue_index],
                    self._build_unimodal_curve(cue),
                    UNIMODAL_LEVELS[cue_index],
                    self.repetitions,
                    catch_fraction=self.catch,
                    phase=session.phase,
                    block=block_number,
                    day=session.day,
                    **columns,
                )

    def _build_unimodal_curve(self, cue: Cue) -> CurveSet:
        """Return the single curve along which only `cue` is presented."""
        return CurveSet(
            task="oddity",
            cues=(cue,),
            modalities=[cue.modality],
            directions=np.ones((1, 1)),
            conflict=np.zeros((1, 1)),
            noise=np.zeros((1, 1)),
            asynchrony_s=np.zeros(1),
            trial_s=PRESENTATION_S + self.response_s,
            columns={},
            standard_grey_level=STANDARD_GREY_LEVEL if cue.name == "luminance" else 0.0,
        )

    def _build_bimodal_curves(self, diagonals: FloatArray) -> CurveSet:
        """Return the congruent and the incongruent curve along `diagonals` [participant, direction, cue]."""
        return CurveSet(
            task="oddity",
            cues=CUES,
            modalities=["both"] * len(DIRECTIONS),
            directions=diagonals,
            conflict=np.zeros((len(DIRECTIONS), len(CUES))),
            noise=np.zeros((len(DIRECTIONS), len(CUES))),
            asynchrony_s=np.full(len(DIRECTIONS), self.asynchrony_s),
            trial_s=PRESENTATION_S + self.response_s,
            columns={"direction": DIRECTIONS},
            standard_grey_level=STANDARD_GREY_LEVEL,
        )

    @property
    @override
    def longest_run(self) -> int:
        max_training_count = max(session.training_count for session in self.sessions)
        return BIMODAL_LEVELS.size * self.repetitions + max_training_count

    @override
    def measure_each(self, log: Log) -> list[Measures]:
        return compute_measures(log)

    @override
    def build_exclusion_rules(self) -> list[Step]:
        """Return one rule on the pretest asymmetry for each distinct `asymmetry_alpha` of the groups."""
        alpha_by_group = {name: protocol.asymmetry_alpha for name, protocol in self.group_protocols.items()}
        rules: list[Step] = []
        for alpha in sorted(set(alpha_by_group.values()) - {0}):
            group_names = [name for name, group_alpha in alpha_by_group.items() if group_alpha == alpha]
            where = {"group": group_names} if len(group_names) < len(alpha_by_group) else {}
            rules.append(
                Limits(measure="asymmetry_p", where=where, low=alpha, reason="significant pretest asymmetry")
            )
        return rules

    @override
    def analysis(self) -> list[Step]:
        """Return the ANOVAs of the bimodal and the unimodal thresholds, and sign tests of the interaction."""
        between = list_between_factors(self.groups)
        unimodal_anovas = [
            Anova(
                name=modality,
                measure="threshold",
                where={"modality": [modality]},
                between=between,
                within=["phase"],
            )
            for modality in MODALITIES
        ]
        return [
            Anova(name="coupling", measure="threshold", between=between, within=["phase", "direction"]),
            *unimodal_anovas,
            Contrast(name="predicted_direction", test="sign", measure="interaction"),
            Contrast(
                name="predicted_direction_all", test="sign", measure="interaction", include_excluded=True
            ),
        ]

    @override
    def get_cues(self) -> tuple[Cue, ...]:
        return CUES

    @override
    def physical(self, cue: Cue, values: FloatArray) -> FloatArray:
        """Convert log ratios to luminance in cd/m², or to stiffness in N/mm."""
        standard = (STANDARD_CD_M2, STANDARD_N_MM)[CUES.index(cue)]
        return standard * np.exp(values)

    @override
    def collect_measure_units(self, measure: str, levels: Mapping[str, Sequence[str]]) -> set[str]:
        """Return "JND" for the bimodal thresholds and their differences, and the unimodal ones' unit."""
        if measure in ("interaction", "asymmetry"):
            return {"JND"}
        if measure != "threshold":
            return set()
        units = set()
        for session in self.sessions:
            if levels.get("phase") and session.phase not in levels["phase"]:
                continue
            if session.phase in TEST_PHASES and "modality" not in levels:
                units.add("JND")
            if session.bimodal_levels is None and "direction" not in levels:
                units.add("natural log units")
        return units

    @override
    def describe_procedure(self, labels: Labels) -> list[str]:
        return list(iterate_procedure_sentences(self, labels))
