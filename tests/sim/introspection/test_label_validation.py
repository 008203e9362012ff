"""A label that names nothing gives a warning, unless an override or `extends` removed its name."""

import pytest
import yaml

import sim
from sim.introspection.override_validation import load_with_validated_overrides
from sim.scenario.discovery import BUILTIN_SCENARIOS

PROTOCOL = {
    "kind": "discrimination",
    "task": "2ifc",
    "cues": {"seen": {}, "felt": {"modality": "haptic"}},
    "levels": [-4, -1, 1, 4],
    "repetitions": 3,
    "conditions": {"clear": {}, 25: {"noise": {"seen": 1}}},
    "factors": {"conflict": [-2.5, 5], "blur": {"sharp": {}, "soft": {"noise": {"felt": 1}}}},
}
SCENARIO = {"protocol": PROTOCOL, "participant": {"cues": {"seen": {"noise": 2}, "felt": {"noise": 2}}}}


@pytest.fixture
def list_warnings(caplog):
    def load_and_list_warnings(source, **options):
        caplog.clear()
        load_with_validated_overrides(source, **options)
        return caplog.messages

    return load_and_list_warnings


def test_misspelt_labels_get_suggestions(list_warnings):
    labels = {"sofft": "Soft", "treshold": "JND", "clear": "Clear"}
    first, second = list_warnings(SCENARIO | {"labels": labels})
    assert "labels.sofft" in first and "did you mean 'soft'?" in first
    assert "labels.treshold" in second and "did you mean 'threshold'?" in second


def test_every_type_of_name_is_accepted(list_warnings):
    labels = {"seen": "a", "blur": "b", "soft": "c", "pse": "d", "test": "e", 25: 0.25, -2.5: "f", 5.0: "g"}
    source = SCENARIO | {"labels": labels}
    assert not list_warnings(source)
    assert list(map(sim.load(source).display_labels.format_name, ["25", -2.5, 5.0])) == ["0.25", "f", "g"]


def test_label_is_set_without_having_an_effect_on_results(list_warnings):
    assert not list_warnings(SCENARIO, set={"labels.soft": "Blurred", "labels.-2.5": 1})
    (message,) = list_warnings(SCENARIO, set={"labels.sofft": "Blurred"})
    assert "did you mean 'soft'?" in message


def test_label_may_lose_its_name(list_warnings, tmp_path):
    parent = SCENARIO | {"labels": {"soft": "Soft", "sharpp": "Sharp"}}
    (tmp_path / "parent.yaml").write_text(yaml.safe_dump(parent, sort_keys=False))
    (tmp_path / "child.yaml").write_text("extends: parent.yaml\nprotocol: {factors: {}}")
    for messages in (
        list_warnings(tmp_path / "child.yaml"),
        list_warnings(tmp_path / "parent.yaml", set={"protocol.factors": {}}),
    ):
        assert [message.split()[0] for message in messages] == ["labels.sharpp"]
    saved_builtin = sim.load("detection", set={"protocol.factors.condition": {"a": {}, "b": {}}}).to_dict()
    assert "alone" in saved_builtin["labels"] and not list_warnings(saved_builtin)


@pytest.mark.slow
@pytest.mark.parametrize("name", BUILTIN_SCENARIOS)
def test_builtin_labels_name_something(list_warnings, name):
    # Changing the text prevents a label from being accepted as a built-in one.
    data = sim.load(name).to_dict()
    labels = {key: f"{text}!" for key, text in data.get("labels", {}).items()}
    assert not list_warnings(data | {"labels": labels})
