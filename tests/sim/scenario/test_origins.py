"""The record of origins: through overrides, inheritance, edits, fits, saving and old releases."""

import re
from pathlib import Path

import pytest

import sim
from sim.core.errors import InputError
from sim.core.key_paths import get_value
from sim.report.methods import describe_origins, describe_population
from sim.results.description import build_parameter_table
from sim.scenario.discovery import BUILTIN_SCENARIOS
from sim.scenario.origin_record import resolve_origins
from sim.scenario.origins import Origin
from sim.scenario.saving import save_scenario
from sim.scenario.yaml_io import dump_yaml
from sim.simulation.checkpoints import compute_scenario_digest

STORED = Path(__file__).parents[2] / "stored"
NOISE = "participant.cues.tone.noise"
DISPLAY_NOISE = "protocol.conditions.masked.noise.tone"
PILOT = Origin("fitted", "tones.csv", 9)
CORRELATIONS = [
    {"between": ["lapse", "cues.tone.noise"], "r": 0.3},
    {"between": ["lapse", "cues.tone.bias"], "r": -0.2},
]
UNRECORDED = {
    "cohort": {"n": 4},
    "participant": {
        "lapse": {"dist": "beta", "a": 1, "b": 49},
        "cues": {"tone": {"noise": {"dist": "lognormal", "median": 3, "log_sd": 0.2}}},
    },
    "protocol": {
        "kind": "discrimination",
        "task": "2ifc",
        "cues": {"tone": {"modality": "auditory", "unit": "Hz"}},
        "levels": [-9, -5, -2, 2, 5, 9],
        "repetitions": 12,
        "conditions": {"quiet": {}, "masked": {"noise": {"tone": 4}}},
    },
    "null_hypothesis": {DISPLAY_NOISE: 0},
}
RECORDED = UNRECORDED | {
    "participant": UNRECORDED["participant"] | {"correlations": CORRELATIONS},
    "origins": [
        {
            "origin": "fitted",
            "source": "tones.csv",
            "participants": 9,
            "values": {NOISE: {"median": 3, "log_sd": 0.2}, "participant.correlations": CORRELATIONS},
        },
        {"origin": "paper", "source": "Doe (1999)", "values": {"participant.lapse": {"a": 1, "b": 49}}},
    ],
}


def list_keys(scenario, kind):
    """Return the sorted keys of the leaves of `scenario` whose origin is of this `kind`."""
    return sorted(key for key, origin in resolve_origins(scenario).items() if origin.kind == kind)


def write_yaml(path, data):
    """Write `data` to `path`, and return `path`."""
    path.write_text(dump_yaml(data), encoding="utf-8")
    return path


@pytest.mark.parametrize("method", ["set", "extends", "edit", "set and save"])
def test_changing_median_leaves_log_sd_fitted(method, tmp_path):
    path = write_yaml(tmp_path / "parent.yaml", RECORDED)
    if method == "extends":
        child = {"extends": "parent.yaml", "participant": {"cues": {"tone": {"noise": {"median": 5}}}}}
        scenario = sim.load(write_yaml(tmp_path / "child.yaml", child))
    elif method == "edit":
        path.write_text(path.read_text().replace("median: 3", "median: 5", 1))
        scenario = sim.load(path)
    else:
        scenario = sim.load(path, set={f"{NOISE}.median": 5})
    if method == "set and save":
        save_scenario(scenario, tmp_path / "saved.yaml")
        scenario = sim.load(tmp_path / "saved.yaml")
    assert list_keys(scenario, "changed") == [f"{NOISE}.median"]
    assert resolve_origins(scenario)[f"{NOISE}.log_sd"] == PILOT
    row = build_parameter_table(scenario, lambda _key: True).set_index("key").loc[NOISE]
    assert row["origin"] == "changed"
    assert row["source"] == "median: changed; log_sd: fitted, tones.csv (9 participants)"


@pytest.mark.parametrize(
    ("overrides", "expected_keys"),
    [
        ({f"{NOISE}.median": 3, "participant.fatigue_per_hour": 0, "cohort.n": 9}, []),
        ({NOISE: {"dist": "lognormal", "median": 3, "log_sd": 0.4}}, [f"{NOISE}.log_sd"]),
        ({NOISE: 3}, [NOISE]),
        ({"participant.fatigue_per_hour": 0.1}, ["participant.fatigue_per_hour"]),
        ({DISPLAY_NOISE: 2}, [DISPLAY_NOISE]),
        ({"participant.correlations": CORRELATIONS[1:]}, []),
        ({"participant.correlations.1.r": 0}, ["participant.correlations.1.r"]),
    ],
)
def test_set_changes_only_values_that_differ(overrides, expected_keys):
    assert list_keys(sim.load(RECORDED, set=overrides), "changed") == expected_keys


def test_other_distribution_family_and_group_override_are_changes(tmp_path):
    write_yaml(tmp_path / "parent.yaml", RECORDED)
    child = {
        "extends": "parent.yaml",
        "participant": {
            "lapse": {"dist": "uniform", "low": 0, "high": 0.1},
            "groups": {"old": {"cues": {"tone": {"noise": {"median": 6, "log_sd": 0.2}}}}},
        },
        "protocol": {"groups": {"young": {}, "old": {}}},
    }
    scenario = sim.load(write_yaml(tmp_path / "child.yaml", child))
    group_noise = "participant.groups.old.cues.tone.noise"
    lapse_keys = ["participant.lapse.high", "participant.lapse.low"]
    assert list_keys(scenario, "changed") == [f"{group_noise}.median", *lapse_keys]
    assert resolve_origins(scenario)[f"{group_noise}.log_sd"] == PILOT


def test_record_does_not_change_digest():
    digests = {compute_scenario_digest(sim.load(data)) for data in (RECORDED, RECORDED | {"origins": []})}
    assert len(digests) == 1


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"origin": "guessed", "values": {}}, "origin"),
        ({"origin": "paper", "values": {"lapse": 0}}, "starts with participant or protocol"),
        ({"origin": "paper", "values": {"participant.laps": 0}}, "lapse"),
    ],
)
def test_invalid_entry_is_rejected(entry, message):
    with pytest.raises(InputError, match=message):
        sim.load(UNRECORDED | {"origins": [entry]})


@pytest.mark.parametrize("name", BUILTIN_SCENARIOS)
def test_builtin_record_agrees_with_values_and_estimates(name):
    scenario = sim.load(name)
    origins = resolve_origins(scenario)
    assert not list_keys(scenario, "changed")
    assert list_keys(scenario, "calibrated") == sorted(scenario.calibrate)
    for key in scenario.uncertainty.estimates if scenario.uncertainty else ():
        assert origins[key].kind in ("fitted", "calibrated")
        assert origins[key].source


@pytest.mark.parametrize("directory", ["format-1/fit", "format-2/fit-table"])
def test_stored_table_fit_gets_record(directory, tmp_path):
    path = STORED / directory / "scenario.yaml"
    origins = resolve_origins(sim.load(path))
    for key in ("lapse.median", "cues.on.noise.log_sd", "cues.off.bias.mean", "correlations.1.r"):
        assert origins[f"participant.{key}"] == Origin("fitted", "pilot.csv", 6)
    medians = ["participant.cues.off.noise.median", "participant.cues.on.noise.median"]
    assert list_keys(sim.load(path, set={medians[1]: 5}), "changed") == medians[1:]
    assert list_keys(sim.load(path, set={"uncertainty.smallest_effect": 1.1}), "changed") == medians
    edited_path = tmp_path / "edited.yaml"
    edited_path.write_text(re.sub(r"median: 3\.\d+, log_sd", "median: 5, log_sd", path.read_text()))
    assert list_keys(sim.load(edited_path), "changed") == medians


def test_stored_observer_fit_and_calibration_get_records():
    origins = resolve_origins(sim.load(STORED / "format-2/fit-observer/scenario.yaml"))
    for key in ("groups.adults.lapse.median", "groups.children.correlations.9.r", "causal.criterion.median"):
        assert origins[f"participant.{key}"].kind == "fitted"
    assert origins["participant.cues.soa_ms.gain"].kind == "assumed"
    ernst_scenario = sim.load(STORED / "format-1/run-ernst/scenario.yaml")
    assert list_keys(ernst_scenario, "calibrated") == ["participant.coupling.learning_rate.median"]


def test_range_under_calibrate_is_not_a_calibration():
    scenario = sim.load(UNRECORDED | {"calibrate": {f"{NOISE}.median": {"low": 1, "high": 9}}})
    assert not list_keys(scenario, "calibrated")


def test_sentences_give_each_value_its_own_origin():
    scenario = sim.load(RECORDED, set={f"{NOISE}.median": 5})
    sentences = describe_origins(scenario, scenario.tests)
    [fitted_sentence] = [sentence for sentence in sentences if "fitted" in sentence]
    assert "9 participants in tones.csv, along with 2 correlations" in fitted_sentence
    assert "log SD of the noise of the tone cue was 0.2" in fitted_sentence
    assert "median" not in fitted_sentence
    assert "The following value was set by us: the median noise of the tone cue was 5 Hz." in sentences
    assert any("taken from Doe (1999): the lapse rate" in sentence for sentence in sentences)
    assert sentences[-1].startswith(
        "The tested effect was partly set by us and partly assumed: through the noise added to the tone cue"
    )
    assert not re.search(
        r"[_{}\[\]]|participant\.|,\.", " ".join([*sentences, describe_population(scenario)])
    )


@pytest.mark.parametrize(
    "overrides",
    [
        {"participant.vision.acuity": 2, "participant.touch.acuity": 2, "participant.lapse": 0.2},
        {DISPLAY_NOISE: 9},
        {"protocol.groups": {"old": {}, "young": {}}},
        {"protocol.conditions.loud": {"noise": {"tone": 20}}},
    ],
)
def test_effect_is_not_wholly_fitted_after_a_change_that_alters_it(overrides):
    display_noise = get_value(sim.load(RECORDED).to_dict(), DISPLAY_NOISE)
    entry = {
        "origin": "fitted",
        "participants": 9,
        "source": "tones.csv",
        "values": {DISPLAY_NOISE: display_noise},
    }
    fitted = sim.load(RECORDED | {"origins": [*RECORDED["origins"], entry]})
    assert describe_origins(fitted, fitted.tests)[-1].startswith(
        "The tested effect was fitted to the data of 9"
    )
    scenario = sim.load(fitted, set=overrides)
    assert re.search("partly|was set by us", describe_origins(scenario, scenario.tests)[-1])


def test_misspelt_origin_key_is_reported(caplog):
    entry = {"origin": "paper", "values": {"participant.cues.tnoe.noise.median": 3}}
    sim.describe(RECORDED)
    assert "origins" not in caplog.text
    sim.describe(UNRECORDED | {"origins": [entry]})
    assert "no key participant.cues.tnoe.noise.median" in caplog.text and f"{NOISE}.median" in caplog.text


def test_effect_without_null_is_not_called_fitted():
    scenario = sim.load(RECORDED | {"null_hypothesis": {}})
    assert "effect was assumed, through the noise added" in describe_origins(scenario, scenario.tests)[-1]
    scenario = sim.load(UNRECORDED | {"null_hypothesis": {}})
    assert "assumed, not estimated from data" in describe_origins(scenario, scenario.tests)[-1]


@pytest.mark.slow
@pytest.mark.parametrize("fixed_lapse", [None, 0.02])
def test_table_fit_records_estimates(fixed_lapse, tmp_path):
    trials = sim.run(UNRECORDED, workers=1).trials
    trials["greater"] = (trials["response"] == trials["comparison_interval"]).astype(int)
    trials[["participant", "condition", "level", "greater"]].to_csv(tmp_path / "tones.csv", index=False)
    options = {"task": "2ifc", "level": "level", "response": "greater", "subject": "participant"}
    sim.fit(tmp_path / "tones.csv", condition="condition", lapse=fixed_lapse, out=tmp_path / "fit", **options)
    changed_key = "participant.cues.masked.noise.median"
    scenario = sim.load(tmp_path / "fit/scenario.yaml", set={changed_key: 5})
    origins = resolve_origins(scenario)
    assert list_keys(scenario, "changed") == [changed_key]
    for key in ("cues.quiet.noise.median", "cues.masked.noise.log_sd", "correlations.0.r"):
        assert origins[f"participant.{key}"] == Origin("fitted", "tones.csv", 4)
    lapse_kinds = {origin.kind for key, origin in origins.items() if key.startswith("participant.lapse")}
    assert lapse_kinds == {"fitted" if fixed_lapse is None else "assumed"}
    assert "partly fitted to data and partly set by us" in " ".join(
        describe_origins(scenario, scenario.tests)
    )


@pytest.mark.slow
def test_scenario_fit_replaces_earlier_fit_and_keeps_fixed_values(tmp_path):
    sim.run(UNRECORDED, workers=1).trials.to_csv(tmp_path / "second.csv", index=False)
    overrides = {"participant.correlations": [], "protocol.trial_s": 3}
    options = {"scenario": RECORDED, "free": f"{NOISE}.median", "set": overrides, "workers": 1}
    sim.fit(tmp_path / "second.csv", out=tmp_path / "fit", **options)
    scenario = sim.load(tmp_path / "fit/scenario.yaml")
    origins = resolve_origins(scenario)
    assert origins[f"{NOISE}.median"] == origins[DISPLAY_NOISE] == Origin("fitted", "second.csv", 4)
    assert origins[f"{NOISE}.log_sd"] == PILOT
    assert origins["participant.lapse.a"] == Origin("paper", "Doe (1999)")
    assert list_keys(scenario, "changed") == sorted(overrides)
    assert "effect was fitted to the data of 4 participants" in describe_origins(scenario, scenario.tests)[-1]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("observers", "expected_kind"),
    [("fixed_criterion", "assumed"), ("fixed_criterion,causal_inference", "fitted")],
)
def test_observer_fit_records_groups_correlations_and_choice(observers, expected_kind):
    overrides = {"cohort.n": 3}
    trials = sim.run("binding_window", set=overrides, workers=1).trials
    scenario = sim.fit(
        trials, scenario="binding_window", observer=observers, set=overrides, workers=1
    ).scenario
    origins = resolve_origins(scenario)
    for key in ("groups.adults.cues.soa_ms.noise.median", "groups.children.correlations.0.r", "lapse.median"):
        assert origins[f"participant.{key}"] == Origin("fitted", "", 6)
    assert origins["participant.observer"].kind == expected_kind
    assert not list_keys(scenario, "changed")


@pytest.mark.slow
def test_calibration_records_its_keys():
    claim = {"claim": "threshold", "role": "calibrated", "measure": "threshold", "published": 6}
    claim["where"] = {"condition": "quiet"}
    data = RECORDED | {"expect": [claim], "calibrate": {f"{NOISE}.median": {"low": 1, "high": 9}}}
    scenario = sim.fit(scenario=data, reps=100, workers=1).scenario
    assert list_keys(scenario, "calibrated") == [f"{NOISE}.median"]
    assert resolve_origins(scenario)[f"{NOISE}.log_sd"] == PILOT
