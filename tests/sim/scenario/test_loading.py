import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

import sim
from sim.core.errors import InputError
from sim.scenario.discovery import BUILTIN_SCENARIOS
from sim.scenario.saving import save_scenario


@pytest.fixture
def write_scenario(tmp_path):
    def write_file(text, name="study.yaml", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return write_file


@pytest.mark.parametrize("name", BUILTIN_SCENARIOS)
def test_builtin_scenario_round_trips_through_yaml_and_pickle(name, tmp_path):
    scenario = sim.load(f"scenarios/{name}.yaml")
    save_scenario(scenario, tmp_path / "saved.yaml")
    assert sim.load(tmp_path / "saved.yaml").to_dict() == scenario.to_dict()
    assert pickle.loads(pickle.dumps(scenario)).to_dict() == scenario.to_dict()
    if scenario.null_hypothesis:
        assert sim.load(scenario, set=scenario.null_hypothesis).to_dict() != scenario.to_dict()


@given(
    title=st.text(st.characters(exclude_categories=["C", "Zl", "Zp"]), max_size=30), rate=st.floats(0, 0.3)
)
def test_any_title_and_number_round_trip(tmp_path_factory, title, rate):
    file = tmp_path_factory.getbasetemp() / "any.yaml"
    overrides = {"title": title, "participant.coupling.learning_rate": rate}
    save_scenario(sim.load({"protocol": {"kind": "ernst"}}, set=overrides), file)
    reloaded = sim.load(file)
    assert (reloaded.title, reloaded.participant.coupling.learning_rate) == (title, rate)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_ambiguous_scalars_follow_field_types(write_scenario, encoding):
    text = "extends: v_h\r\ntitle: no\r\nparticipant: {lapse: 1e-3}\r\nprotocol: {train: {feedback: no}}\r\n"
    scenario = sim.load(write_scenario(text + "cohort: {n: 010, replace: No}", encoding=encoding))
    assert (scenario.title, scenario.participant.lapse) == ("no", 0.001)
    assert (scenario.protocol.train.feedback, scenario.cohort.n, scenario.cohort.replace) == (
        "none",
        10,
        False,
    )


@pytest.mark.parametrize(
    ("text", "causes"),
    [
        ("protocol:\n  train:\n    exposur_s: 3", ["line 4", "protocol.train.exposur_s", "'exposure_s'"]),
        ("cohort: {n: many}", ["line 2", "cohort.n", "'many'"]),
        ("cohort: {n: true}", ["cohort.n"]),
        ("cohort: {n: 1000000000000}", ["cohort.n", "100000"]),
        ("seed: 1\nseed: 2", ["line 3", "duplicate key seed", "line 2"]),
        ("participant: {lapse: 1.5}", ["participant.lapse", "outside [0, 1]"]),
        ("participant: {lapse: .nan}", ["participant.lapse"]),
        ("participant: {lapse: {dist: uniform, low: 0.2, high: 0.1}}", ["participant.lapse", "above"]),
        ("participant: {lapse: {dist: gauss}}", ["participant.lapse", "normal"]),
        ("protocol: {train: {modality: visaul}}", ["did you mean 'visual'"]),
        ("protocol: {groups: {A: {train: {blocks: 0}}}}", ["protocol.groups.A.train.blocks"]),
        ("protocol: {kind: ernts}", ["did you mean 'ernst'"]),
        ("protocol.train.blocks: 3", ["line 2", "protocol: {train: {blocks: ...}}"]),
        ("format: 3", ["format"]),
        ("title: [a", ["not valid YAML"]),
        ("cohort:\n\tn: 3", ["line 3", "not valid YAML"]),
        ("seed: !!int x", ["not valid YAML"]),
        ("title: !!python/object/apply:os.getcwd []", ["not valid YAML"]),
    ],
)
def test_invalid_key_is_reported_with_source_location(write_scenario, cli, text, causes):
    process = cli("run", write_scenario(f"extends: v_h\n{text}\n"))
    assert process.returncode == 2
    for cause in ["study.yaml", *causes]:
        assert cause in process.stderr


def test_oversized_or_recursive_files_are_rejected(write_scenario):
    nested_aliases = "a0: &a0 [x, x]\n" + "".join(
        f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12)
    )
    for text in (nested_aliases, "a: &a [*a]", "[" * 5000, "#" * 2_000_000):
        with pytest.raises(InputError, match="limit"):
            sim.load(write_scenario(text))
    with pytest.raises(InputError, match="extends itself"):
        sim.load(write_scenario("extends: study.yaml"))


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("cohort.nn=3", "--set cohort.nn: unknown key; did you mean 'n'"),
        ("cohort.n", "NAME=VALUE"),
        ("participant.cues.luminanse.noise=1", "did you mean 'luminance'"),
        ("seed.x=1", "has no key"),
        ("expect.99.claim=x", "give an index"),
    ],
)
def test_invalid_override_is_reported(cli, option, cause):
    process = cli("describe", "ernst_2007", "--set", option)
    assert process.returncode == 2 and cause in process.stderr


def test_unsupported_encoding_is_rejected_with_remedy(write_scenario):
    with pytest.raises(InputError, match="save it as UTF-8"):
        sim.load(write_scenario("extends: v_h\ntitle: Größe", encoding="cp1252"))


def test_path_with_null_character_is_rejected(write_scenario):
    with pytest.raises(InputError, match="null character; write it with forward slashes"):
        sim.load(write_scenario('extends: v_h\nprotocol: {stimuli: {folder: "D:\\01_meshes"}}'))
    with pytest.raises(InputError, match="null character"):
        sim.load("v_h", set={"participant.model": "a\0.py:Model"})


def test_local_file_shadows_builtin_scenario(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert sim.load("scenarios/v_h.yaml").groups == ["V-H"]
    (tmp_path / "scenarios").mkdir()
    (tmp_path / "scenarios" / "v_h.yaml").write_text("extends: staircase\ntitle: Mine")
    assert sim.load("scenarios/v_h.yaml").title == "Mine"
    with pytest.raises(InputError, match="no scenario file"):
        sim.load("elsewhere/v_h.yaml")


def test_file_can_extend_builtin_of_same_name(write_scenario):
    assert sim.load(write_scenario("extends: v_h.yaml\ncohort: {n: 3}", "v_h.yaml")).cohort.n == 3


def test_equality_ignores_cached_properties():
    first = sim.load("metamers")
    second = sim.load("metamers")
    for scenario in (first, second):
        sim.describe(scenario)
    assert first == second != sim.load("metamers", set={"participant.lapse": 0.1})
    assert hash(first.participant.vision) == hash(second.participant.vision)


def test_invalid_override_from_python_names_the_parameter():
    with pytest.raises(InputError, match=r"^`set` cohort\.nn: unknown key"):
        sim.load("ernst_2007", set={"cohort.nn": 3})
