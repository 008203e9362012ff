"""The search that model recovery uses."""

import pytest

import sim
from sim.fitting.individual import recovery
from sim.fitting.individual.estimator import IndividualEstimator
from sim.fitting.request import DataKind, FitRequest


def test_model_recovery_uses_global_search(monkeypatch):
    """A criterion far above every disparity is a plateau, which a search from that start cannot leave."""
    overrides = {"participant.observer": "causal_inference", "participant.causal.criterion": 4000}
    scenario = sim.load("binding_window", set=overrides | {"participant.groups": {}, "cohort.n": 2})
    free_keys = ["participant.causal.criterion", "participant.causal.common", "participant.cues.soa_ms.noise"]
    monkeypatch.setattr(recovery, "MIN_POOL_SIZE", 4)
    monkeypatch.setattr(recovery, "MIN_MODEL_RECOVERY_SIZE", 4)
    request = FitRequest(
        DataKind.SIMULATED, scenario, dict.fromkeys(free_keys), "fixed_criterion", worker_count=1
    )
    procedure = IndividualEstimator(request).prepare_recovery()
    log_likelihoods = []
    fit_all_participants = recovery.fit_all_participants

    def record_fits(*arguments, **options):
        """Fit as usual, and record the log likelihoods."""
        fits = fit_all_participants(*arguments, **options)
        log_likelihoods.append([[fit.log_likelihood for fit in model_fits] for model_fits in fits.values()])
        return fits

    monkeypatch.setattr(recovery, "fit_all_participants", record_fits)
    list(procedure.simulate_model_evidence(1))
    assert len(log_likelihoods) == 2
    for causal_inference, fixed_criterion in log_likelihoods:  # for one lag, each can imitate the other
        assert fixed_criterion == pytest.approx(causal_inference, abs=0.5)
