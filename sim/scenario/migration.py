"""Migrate a scenario from format 1 to format 2, which the shape model of 0.2.0 introduced.

No key changed, but the values that were calibrated for the format 1 shape model are invalid in format 2.
"""

import logging
from copy import deepcopy
from typing import Any

from sim.core.plugins import PLUGIN_PATTERN
from sim.output.warning_log import get_recorded_warnings
from sim.scenario.raw_data import ScenarioData, get_section
from sim.scenario.schema import FORMAT, Scenario

MODEL_CHANGE = "the shape model and its Fribbles changed in 0.2.0"

# The calibration of `participant.shapes` in each format; for a distribution, its median. The format 2 values
# are fixed here, so that recalibrating scenarios/v_h.yaml does not change what a stored file migrates to.
FORMAT_1_SHAPES = {
    "encoding": 0.054,
    "pixels_per_s": 500,
    "grasps_per_s": 1.45,
    "steps_per_s": 1.5,
    "decision_noise": 4.1,
}
FORMAT_2_SHAPES = {
    "encoding": 1,
    "pixels_per_s": 730,
    "grasps_per_s": 1.53,
    "steps_per_s": 1,
    "decision_noise": 4.4,
}
# The acuity distributions with which those values were fitted.
FORMAT_1_SENSE = {"acuity": {"dist": "lognormal", "median": 1, "log_sd": 0.2}}
FORMAT_2_SENSE = {"acuity": {"dist": "lognormal", "median": 1, "log_sd": 0.1}}
FORMAT_2_RANGES: dict[str, dict[str, float]] = {
    "participant.shapes.pixels_per_s": {"low": 330, "high": 1100},
    "participant.shapes.grasps_per_s": {"low": 0.9, "high": 2},
    "participant.shapes.steps_per_s": {"low": 0.9, "high": 2.4},
    "participant.shapes.decision_noise": {"low": 2.5, "high": 9},
}
FORMAT_2_ESTIMATES = {
    "participant.shapes.pixels_per_s": {"value": 730, "low": 340, "high": 1050, "within": [330, 1100]},
    "participant.shapes.grasps_per_s": {
        "value": 1.53, "low": 1.06, "high": 1.97, "within": [0.9, 2], "r": [0.02]
    },
    "participant.shapes.steps_per_s": {
        "value": 1, "low": 0.92, "high": 2.19, "within": [0.9, 2.4], "r": [-0.4, -0.27]
    },
    "participant.shapes.decision_noise": {
        "value": 4.4, "low": 2.6, "high": 8.2, "within": [2.5, 9], "r": [-0.01, 0.42, -0.05]
    },
}  # fmt: skip

logger = logging.getLogger(__name__)


def migrate_scenario_data(data: ScenarioData, merged_data: ScenarioData, source_name: str) -> ScenarioData:
    """Return one file's `data` in format 2. `merged_data` also has the keys that the file inherits.

    Shape-model parameters that still have their format 1 calibration (`calibrated_keys`) get the format 2
    values. Those that the user changed (`custom_keys`) are retained. `source_name` is for the warning.
    """
    if not _is_format_1(data):
        return data
    shapes = get_section(data, "participant", "shapes")
    calibrated_keys = [key for key, value in FORMAT_1_SHAPES.items() if _get_median(shapes.get(key)) == value]
    custom_keys = [key for key in FORMAT_1_SHAPES if key in shapes and key not in calibrated_keys]

    data = deepcopy(data) | {"format": FORMAT}
    changes = _replace_shape_values(data, calibrated_keys)
    _replace_calibration_ranges(data, calibrated_keys)
    if not _has_object_stimuli(merged_data):  # the values were only defaults that had been filled in
        return data
    # The sensory acuities belong to the same calibration. They also apply to any cues, and then must stay.
    if "encoding" in calibrated_keys and not get_section(merged_data, "participant", "cues"):
        changes += _replace_acuities(data["participant"])
    if not data.get("uncertainty") and get_section(data, "calibrate").keys() >= FORMAT_2_RANGES.keys():
        data["uncertainty"] = {"estimates": deepcopy(FORMAT_2_ESTIMATES)}
    _warn_about_migration(source_name, changes, custom_keys)
    return data


def describe_model_change(saved_scenario: Scenario) -> str:
    """Return why a saved run cannot be reproduced if its model has since changed, or else "".

    That is the case for runs of release 0.1 that present 3-D objects.
    """
    version = saved_scenario.versions.get("virtual-participants", "")
    if version.startswith("0.1.") and _has_object_stimuli(saved_scenario.to_dict()):
        return f"{MODEL_CHANGE}, and this run was made by {version}; only that version can reproduce it"
    return ""


def _is_format_1(data: ScenarioData) -> bool:
    """Return whether `data` states format 1, or states none and has the `encoding` specific to format 1."""
    if "format" in data:
        return bool(data["format"] == 1)
    encoding = get_section(data, "participant", "shapes").get("encoding")
    return bool(_get_median(encoding) == FORMAT_1_SHAPES["encoding"])


def _replace_shape_values(data: ScenarioData, keys: list[str]) -> list[str]:
    """Set the `keys` of `participant.shapes` to their format 2 values in place, and describe the changes."""
    shapes = get_section(data, "participant", "shapes")
    changes = []
    for key in keys:
        new_value = FORMAT_2_SHAPES[key]
        shapes[key] = shapes[key] | {"median": new_value} if isinstance(shapes[key], dict) else new_value
        changes.append(f"shapes.{key} from {FORMAT_1_SHAPES[key]:g} to {new_value:g}")
    return changes


def _replace_calibration_ranges(data: ScenarioData, keys: list[str]) -> None:
    """Replace the search ranges under `calibrate` with those of format 2, in place.

    Only the `keys` of `participant.shapes` are affected, and only if `data` has a range for one of them.
    """
    ranges = get_section(data, "calibrate")
    prefixes = tuple(f"participant.shapes.{key}" for key in keys)
    other_ranges = {key: bounds for key, bounds in ranges.items() if not key.startswith(prefixes)}
    if len(other_ranges) < len(ranges):
        new_ranges = {
            key: dict(bounds) for key, bounds in FORMAT_2_RANGES.items() if key.startswith(prefixes)
        }
        data["calibrate"] = other_ranges | new_ranges


def _replace_acuities(participant: ScenarioData) -> list[str]:
    """Replace each format 1 acuity distribution in place, and describe the changes."""
    old_log_sd = FORMAT_1_SENSE["acuity"]["log_sd"]
    new_log_sd = FORMAT_2_SENSE["acuity"]["log_sd"]
    changes = []
    for sense in ("vision", "touch"):
        if participant.get(sense) == FORMAT_1_SENSE:
            participant[sense] = deepcopy(FORMAT_2_SENSE)
            changes.append(f"{sense}.acuity.log_sd from {old_log_sd} to {new_log_sd}")
    return changes


def _warn_about_migration(source_name: str, changes: list[str], custom_keys: list[str]) -> None:
    """Log the `changes`, and the `custom_keys` whose values were retained, once per command."""
    sentences = [
        f"{source_name} was migrated from format 1 to format {FORMAT}: {MODEL_CHANGE}, "
        "so its results will differ."
    ]
    if changes:
        sentences.append(f"The old calibration was replaced: {', '.join(changes)}.")
    if custom_keys:
        sentences.append(
            f"The custom values of {', '.join(custom_keys)} were retained, but apply to the old model: "
            "choose or fit them again."
        )
    message = " ".join([*sentences, "The file itself is unchanged."])
    if message not in get_recorded_warnings():  # a command may read its file once for each design
        logger.warning(message)


def _has_object_stimuli(data: ScenarioData) -> bool:
    """Return whether the protocol, or a task of a battery, presents 3-D objects.

    A plug-in protocol is assumed to present them if the built-in participant has no cues, and so can sense
    nothing else.
    """
    protocol = get_section(data, "protocol")
    participant = get_section(data, "participant")
    senses_only_objects = not (participant.get("cues") or participant.get("model"))
    for task in (protocol, *get_section(protocol, "tasks").values()):
        if not isinstance(task, dict):
            continue
        kind = str(task.get("kind"))
        if kind == "categories" or "stimuli" in task:
            return True
        if senses_only_objects and PLUGIN_PATTERN.fullmatch(kind):
            return True
    return False


def _get_median(value: Any) -> Any:
    """Return the `median` of a distribution's mapping, or a scalar `value` itself."""
    return value.get("median") if isinstance(value, dict) else value
