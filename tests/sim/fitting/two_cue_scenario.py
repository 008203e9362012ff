"""A small discrimination scenario with a visual and a haptic cue, alone and together."""

import sim

NOISE_KEY = "participant.cues.x.noise"


def build_two_cue_scenario(
    task="2ifc", observer="full_fusion", unit="mm", order="standard_first", **overrides
):
    """Return the scenario. `unit` is that of the second cue; the first is in mm."""
    combined_condition = {"noise": {"y": 1}, "conflict": 1, "direction": {"y": 0.5}, "asynchrony_s": 0.1}
    data = {
        "cohort": {"n": 4},
        "participant": {
            "observer": observer,
            "lapse": 0.05,
            "touch": {"acuity": 2},
            "coupling": {"variance": 2, "correlation": 0.8},
            "cues": {"x": {"noise": 2, "bias": 1}, "y": {"noise": 1.5, "bias": -0.5}},
        },
        "protocol": {
            "kind": "discrimination",
            "task": task,
            "order": order,
            "standard": 10,
            "levels": [5, 8, 9, 11, 12, 15],
            "cues": {"x": {"unit": "mm"}, "y": {"unit": unit, "modality": "haptic"}},
            "conditions": {"x": {"cues": "x"}, "y": {"cues": "y"}, "both": combined_condition},
        },
    }
    return sim.load(data, set=overrides)
