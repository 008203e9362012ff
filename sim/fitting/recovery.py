"""Parameter recovery and model recovery (Wilson & Collins 2019): refit simulated studies of a known truth."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import ClassVar

import numpy as np
import pandas as pd

from sim.core.arrays import FloatArray
from sim.core.errors import InputError, format_option
from sim.fitting.observer_names import build_observer_overrides, parse_observer_names
from sim.introspection.usage import is_key_used
from sim.output.progress import show_progress
from sim.participants.observers import OBSERVERS
from sim.protocols.capabilities import has_response_deadline
from sim.scenario.overrides import Overrides
from sim.scenario.schema import Scenario
from sim.simulation.executors import map_parallel
from sim.stats.proportions import compute_wilson_interval

ESTIMATE_COLUMNS = ["study", "parameter", "condition", "true", "estimate", "low", "high"]
CONFUSION_COLUMNS = ["simulated", "chosen", "share"]

# The default alternatives of an observer that is fitted to each participant.
MULTIPLE_CUE_OBSERVERS = ("causal_inference", "fixed_criterion", "full_fusion", "independent")
SINGLE_LAG_OBSERVERS = ("causal_inference", "fixed_criterion")
TIMED_OBSERVERS = ("best_cue", "cue_switching", "full_fusion")  # evidence accumulates only with fixed weights


class RecoveryProcedure(ABC):
    """Simulates studies of `scenario` and refits them by one estimator's method."""

    method_name: ClassVar[str]  # completes "refitted by"
    max_batch_size: ClassVar[int | None] = 1  # studies in one call of `fit_simulated_studies`; None for all
    tie_tolerance = 1e-6  # in log evidence; models that respond alike tie

    def __init__(self, scenario: Scenario, model_names: Sequence[str] = ()) -> None:
        """`model_names` are the scenario's model and its alternatives, or empty to skip model recovery."""
        self.scenario = scenario
        self.model_names = model_names

    @abstractmethod
    def get_true_parameters(self) -> pd.DataFrame:
        """Return the scenario's `true` value of each `parameter` in each `condition`."""

    @abstractmethod
    def fit_simulated_studies(self, study_indices: range) -> list[pd.DataFrame]:
        """Simulate the studies of `study_indices`, and return the parameter table of each."""

    def simulate_model_evidence(self, study_count: int) -> Iterator[FloatArray]:
        """Simulate each of `model_names` in turn, and yield the log evidence [study, fitted model].

        Studies that cannot be fitted are omitted.
        """
        return iter(())

    def describe_method(self, study_count: int) -> str:
        """Return the sentences on the method for the report."""
        participant_count = sum(self.scenario.sizes)
        return f"{study_count} studies of {participant_count} participants, refitted by {self.method_name}."


def recover_parameters(
    procedure: RecoveryProcedure, study_count: int, worker_count: int | None
) -> pd.DataFrame:
    """Return a row for each simulated study and parameter, with the true value beside the estimate.

    `procedure` simulates and refits `study_count` studies, in batches, on `worker_count` processes.
    """
    true_parameters = procedure.get_true_parameters()
    batch_size = procedure.max_batch_size or study_count
    batches = [
        range(start, min(start + batch_size, study_count)) for start in range(0, study_count, batch_size)
    ]
    # A single batch runs in this process, and may start workers itself.
    batch_worker_count = worker_count if len(batches) > 1 else 1
    tables_by_batch = map_parallel(procedure.fit_simulated_studies, batches, batch_worker_count)
    parameter_tables = chain.from_iterable(show_progress(tables_by_batch, len(batches), "Refits"))
    study_tables = [
        true_parameters.merge(table, how="left").assign(study=study_number)
        for study_number, table in enumerate(parameter_tables, 1)
    ]
    return pd.concat(study_tables, ignore_index=True).reindex(columns=ESTIMATE_COLUMNS)


def summarize_recovery(estimates: pd.DataFrame) -> pd.DataFrame:
    """Return each parameter's bias, error and coverage. A failed fit counts as an interval that missed."""
    rows = []
    for (parameter, condition), studies in estimates.groupby(["parameter", "condition"], sort=False):
        errors = studies["estimate"] - studies["true"]
        covered_count = int(studies["true"].between(studies["low"], studies["high"]).sum())
        coverage_low, coverage_high = compute_wilson_interval(covered_count, len(studies))
        rows.append(
            {
                "parameter": parameter,
                "condition": condition,
                "true": studies["true"].iloc[0],
                "bias": errors.mean(),
                "rmse": np.sqrt((errors**2).mean()),
                "width": (studies["high"] - studies["low"]).median(),
                "coverage": covered_count / len(studies),
                "coverage_low": coverage_low,
                "coverage_high": coverage_high,
                "reps": len(studies),
                "failed": int(errors.isna().sum()),
            }
        )
    return pd.DataFrame(rows)


def recover_models(procedure: RecoveryProcedure, study_count: int) -> pd.DataFrame:
    """Return the fraction of each model's studies in which each model has the most evidence.

    Models that tie divide a study equally. The table is empty if there is no alternative model.
    """
    model_names = procedure.model_names
    if not model_names:
        return pd.DataFrame([], columns=CONFUSION_COLUMNS)
    rows = []
    evidence_by_simulated_model = show_progress(
        procedure.simulate_model_evidence(study_count), len(model_names), "Models"
    )
    for simulated_name, log_evidence in zip(model_names, evidence_by_simulated_model, strict=True):
        is_best = log_evidence >= log_evidence.max(axis=1, keepdims=True) - procedure.tie_tolerance
        win_counts = (is_best / is_best.sum(axis=1, keepdims=True)).sum(axis=0)
        for chosen_name, win_count in zip(model_names, win_counts.tolist(), strict=True):
            rows.append((simulated_name, chosen_name, win_count / study_count))
    return pd.DataFrame(rows, columns=CONFUSION_COLUMNS)


def list_alternative_models(
    scenario: Scenario, observers: str | Sequence[str] | None = None
) -> Mapping[str, Overrides]:
    """Return the overrides that select the scenario's model and then each alternative, by name.

    The alternatives are `observers`, or else all built-in observers, or else the other shape learner. The
    result is empty if no alternative could respond differently. An observer is a model of how cues are
    combined, and a shape learner one of how objects are recognized. `population.model` is a custom
    participant model, which replaces both.
    """
    population = scenario.participant
    requested_names = parse_observer_names(observers or ())
    if not population.model and is_key_used(scenario, "participant.observer"):
        names = [population.observer, *(requested_names or OBSERVERS)]
        return {name: build_observer_overrides(name) for name in names}
    if requested_names:
        raise InputError(
            f"{format_option('observer')} has no effect here: no trial has cues for an observer to combine"
        )
    if population.model or not is_key_used(scenario, "participant.shapes"):
        return {}
    learner = population.shapes.learner
    other_learner = "mvh" if learner == "exemplar" else "exemplar"
    return {name: {"participant.shapes.learner": name} for name in (learner, other_learner)}


def list_default_observers(scenario: Scenario) -> Sequence[str]:
    """Return the observers to compare by each participant's likelihood, unless the user names others.

    An observer is a model of how cues are combined. A lag cue is the asynchrony between two signals. With one
    cue that is no lag, there is nothing to compare.
    """
    cues = scenario.protocol.get_cues()
    if len(cues) <= 1 and not any(cue.is_lag for cue in cues):
        return ()
    if has_response_deadline(scenario.protocol):
        return TIMED_OBSERVERS
    return MULTIPLE_CUE_OBSERVERS if len(cues) > 1 else SINGLE_LAG_OBSERVERS
