import numpy as np

import sim

OBSERVER = """
from sim.participants import Observer, Percept

class Shifted(Observer):
    def perceive(self, sensed, traits):
        return Percept(sensed.measurements.mean(axis=0) + {shift})
"""
SPELLINGS = [
    'traits["parameters.shift"]',
    'traits.get("parameters.shift", 0) + traits.get("parameters.absent", 0)',
    '(traits["parameters.shift"] if "parameters.shift" in traits and "absent" not in traits else 0)',
]


def test_observer_reads_the_same_trait_by_index_get_and_membership(tmp_path):
    responses = []
    for index, spelling in enumerate(SPELLINGS):
        path = tmp_path / f"observer{index}.py"
        path.write_text(OBSERVER.format(shift=spelling))
        shift = {"dist": "normal", "mean": 50, "sd": 1}
        scenario = {
            "cohort": {"n": 2},
            "participant": {
                "observer": f"{path}:Shifted",
                "parameters": {"shift": shift},
                "cues": {"sound": {"noise": 1}},
            },
            "protocol": {
                "kind": "questions",
                "cues": {"sound": {"values": [-5, 5]}},
                "scale": {"low": -100, "high": 100},
                "trial_types": {"heard": {"ask": "localise"}},
            },
        }
        responses.append(sim.run(scenario, workers=1).trials["response"].to_numpy(float))
    assert 45 < responses[0].mean() < 55
    np.testing.assert_array_equal(responses[1], responses[0])
    np.testing.assert_array_equal(responses[2], responses[0])
