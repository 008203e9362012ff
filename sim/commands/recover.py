"""`recover`: whether a study of this size identifies the parameters and the model that produced it."""

from collections.abc import Sequence
from functools import partial

from sim.fitting.parameter_space import FreeArgument, normalize_free, restore_calibration_ranges
from sim.fitting.recovery import RecoveryProcedure, recover_models, recover_parameters, summarize_recovery
from sim.fitting.registry import select_estimator
from sim.fitting.request import DataKind, FitRequest
from sim.fitting.synthetic.search import is_simulation_expensive
from sim.introspection.dry_run import simulate_dry_run
from sim.introspection.override_validation import load_with_validated_overrides
from sim.output import DirectoryPath
from sim.output.progress import track_stage
from sim.output.warning_log import record_warnings
from sim.results.recovery import RecoveryResult
from sim.results.result import save_result
from sim.scenario.loading import ScenarioSource, load, remove_pilot_sections
from sim.scenario.overrides import Overrides
from sim.scenario.schema import Scenario
from sim.simulation.sweep import validate_reps

DEFAULT_STUDY_COUNT = 100
DEFAULT_EXPENSIVE_STUDY_COUNT = 30
MAX_STUDY_COUNT = 10_000


@record_warnings()
def recover(
    scenario: ScenarioSource,
    *,
    observer: str | Sequence[str] | None = None,
    free: FreeArgument = None,
    reps: int | None = None,
    seed: int | None = None,
    set: Overrides | None = None,
    workers: int | None = None,
    out: DirectoryPath | None = None,
) -> RecoveryResult:
    """Simulate studies at the scenario's values, refit each, and compare the estimates with those values.

    Parameters
    ----------
    scenario : str, path, dict or Scenario
        A YAML file, the name of a built-in scenario, or a scenario's contents.
    observer : str or list of str, optional
        The alternatives to the scenario's observer, its model of how cues are combined. By default, the
        built-in observers that apply.
    free : str, list of str or dict, optional
        The scenario keys to recover: dotted paths such as ``participant.lapse``. A dict maps each to its
        search range, as for `fit`.
    reps : int, optional
        The number of studies. By default 100, or 30 if the stimuli are shapes, which are slow to simulate.
    seed : int, optional
        Replaces the scenario's seed.
    set : dict, optional
        New values by dotted key, such as ``{"cohort.n": 12}``.
    workers : int, optional
        The number of processes. By default, a long job uses every CPU.
    out : str or path, optional
        A new or empty directory for the tables, the scenario and the report. By default nothing is written.

    Returns
    -------
    RecoveryResult
        Each parameter's bias and coverage in `table`, every study's `estimates`, and the models'
        `confusion` matrix.

    Raises
    ------
    InputError
        If the scenario or an argument is invalid.

    Examples
    --------
    >>> import sim
    >>> result = sim.recover("staircase", free="participant.cues.size.noise", reps=2, set={"cohort.n": 3})
    >>> result.table["parameter"][0]
    'participant.cues.size.noise'
    """
    # An override of a key under `calibrate:` changes its true value, and the key is still recovered.
    true_scenario = restore_calibration_ranges(
        load_with_validated_overrides(scenario, seed=seed, set=set), load(scenario)
    )
    true_scenario = remove_pilot_sections(true_scenario)
    if reps is not None:
        validate_reps(reps, MAX_STUDY_COUNT)
    request = FitRequest(
        DataKind.SIMULATED, true_scenario, normalize_free(free), observers=observer, worker_count=workers
    )
    procedure = select_estimator(request).prepare_recovery()
    if reps is None:
        reps = (
            DEFAULT_EXPENSIVE_STUDY_COUNT if is_simulation_expensive(true_scenario) else DEFAULT_STUDY_COUNT
        )
    simulate_dry_run(true_scenario)
    return save_result(partial(_run_recovery, true_scenario, procedure, reps, workers), out)


@track_stage("Refits")
def _run_recovery(
    scenario: Scenario, procedure: RecoveryProcedure, study_count: int, worker_count: int | None
) -> RecoveryResult:
    """Recover the parameters and then the model, each from `study_count` studies."""
    parameter_fraction = 1 / (1 + len(procedure.model_names))  # about as long as the studies of one model
    with track_stage("Refits", parameter_fraction, is_open_ended=True):
        estimates = recover_parameters(procedure, study_count, worker_count)
    confusion = recover_models(procedure, study_count)
    method = procedure.describe_method(study_count)
    return RecoveryResult(scenario, summarize_recovery(estimates), estimates, confusion, method)
