from pathlib import Path

import pytest

from sim.core.errors import InputError
from sim.scenario.loading import load
from sim.scenario.saving import save_scenario

STORED_DIRECTORY = Path(__file__).parents[2] / "stored" / "format-1"
FORMAT_1_V_H = STORED_DIRECTORY / "run-v-h" / "scenario.yaml"


def test_shape_scenario_is_recalibrated_with_one_warning(caplog, tmp_path):
    original_bytes = FORMAT_1_V_H.read_bytes()
    migrated = load(FORMAT_1_V_H)
    builtin = load("v_h")  # which still has the calibration that migration.py fixes
    assert (migrated.participant.model_dump(), migrated.calibrate) == (
        builtin.participant.model_dump(),
        builtin.calibrate,
    )
    assert migrated.uncertainty == builtin.uncertainty
    (message,) = caplog.messages
    assert "format 2" in message and "0.2.0" in message and "shapes.encoding from 0.054 to 1" in message
    assert FORMAT_1_V_H.read_bytes() == original_bytes
    save_scenario(migrated, tmp_path / "saved.yaml")
    assert load(tmp_path / "saved.yaml").to_dict() == migrated.to_dict() and len(caplog.messages) == 1


@pytest.mark.parametrize("name", ["run-ernst", "run-staircase", "run-vigilance", "run-fading", "fit"])
def test_cue_scenario_loads_without_warning(name, caplog):
    assert (
        load(STORED_DIRECTORY / name / "scenario.yaml").participant.shapes
        == load("staircase").participant.shapes
    )
    assert not caplog.messages


def test_cue_tasks_retain_format_1_acuities():
    sense = {"acuity": {"dist": "lognormal", "median": 1, "log_sd": 0.2}}
    participant = {"vision": sense, "shapes": {"encoding": 0.054}}
    loaded = load({"format": 1, "extends": "staircase", "participant": participant})
    assert loaded.participant.vision.acuity.log_sd == 0.2


def test_custom_values_are_retained_and_reported(caplog):
    shapes = {"encoding": 0.054, "decision_noise": 7}
    loaded = load({"format": 1, "extends": "h_v", "participant": {"shapes": shapes}}).participant.shapes
    assert (loaded.encoding, loaded.decision_noise) == (1, 7)
    assert "custom values of decision_noise were retained" in caplog.text


@pytest.mark.parametrize(
    ("header", "shapes", "expected", "has_warning"),
    [
        ({}, {"encoding": 0.054}, {"encoding": 1}, True),
        ({}, {"decision_noise": 4.1}, {"decision_noise": 4.1}, False),
        ({"format": 2}, {"encoding": 0.054}, {"encoding": 0.054}, False),
    ],
)
def test_unstated_format_is_inferred_from_encoding(header, shapes, expected, has_warning, caplog):
    loaded = load(header | {"participant": {"shapes": shapes}, "protocol": {"kind": "categories"}})
    assert loaded.participant.shapes.model_dump(include=set(shapes)) == expected
    assert bool(caplog.messages) == has_warning


def test_parent_is_migrated_and_child_overrides_it(caplog):
    shapes = load(
        {"extends": str(FORMAT_1_V_H), "participant": {"shapes": {"steps_per_s": 1.5}}}
    ).participant.shapes
    assert (shapes.encoding.median, shapes.steps_per_s) == (1, 1.5)
    assert "migrated" in caplog.text


def test_battery_is_reported_and_uses_calibrated_defaults(caplog):
    battery = {"kind": "battery", "tasks": {"objects": {"kind": "categories"}}}
    defaults = load({"format": 1, "protocol": battery}).participant.shapes
    builtin = load("v_h").participant.shapes
    assert defaults == builtin.model_copy(update={"encoding": builtin.encoding.median})
    assert "migrated" in caplog.text


@pytest.mark.parametrize(
    "malformed_keys", [{"participant": 3}, {"participant": {"shapes": [1]}}, {"protocol": []}]
)
def test_malformed_format_1_file_gets_validation_error(malformed_keys):
    with pytest.raises(InputError, match=next(iter(malformed_keys))):
        load({"format": 1, "protocol": {"kind": "categories"}} | malformed_keys)
