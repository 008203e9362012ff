import numpy as np
import pytest

from sim.course import get_prior_covariance, prior_course
from sim.protocols.ernst.design import CUES
from sim.scenario.loading import load
from sim.simulation.participants import ParticipantId, create_participant, run_protocol


@pytest.mark.parametrize(("participant_index", "sign"), [(0, 1), (1, -1)])
def test_training_narrows_prior_across_diagonal(participant_index, sign):
    scenario = load("ernst_2007", set={"participant.coupling.correlation": 0})
    trajectory = prior_course(scenario, participant_index)
    phase_starts = trajectory.table.groupby("phase", sort=False).first()
    assert phase_starts.index.tolist() == ["pretest", "training", "posttest"]
    assert phase_starts["trial"].tolist() == [667, 1223, 1723]
    assert phase_starts["across"].iloc[0] == 10
    assert phase_starts["across"].iloc[1] > 7 > 3.5 > phase_starts["across"].iloc[2]
    assert sign * phase_starts["correlation"].iloc[2] > 0.8

    participant = create_participant(scenario, ParticipantId(participant_index=participant_index))[0]
    run_protocol(scenario, ParticipantId(participant_index=participant_index), participant)
    assert (trajectory.final_covariance == get_prior_covariance(participant, CUES)).all()

    initial_accuracy, final_accuracy = (
        np.diagonal(discrimination_map.correct[::-sign]).mean() for discrimination_map in trajectory.maps()
    )
    assert final_accuracy < initial_accuracy - 0.01  # along the other diagonal


@pytest.mark.parametrize("name", ["staircase", "metamers"])
def test_trajectory_is_none_with_one_cue_or_another_observer(name):
    assert prior_course(name) is None
