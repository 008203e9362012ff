"""The fitting methods: the designs that each serves, how it is called, and what its parameters truly are."""

import math
from dataclasses import dataclass
from functools import partial

import sim
from tests.validation.generators import (
    METHODS,
    ONE_CUE,
    QUESTIONS,
    Case,
    generate_discrimination,
    generate_question,
)

CENTERS = ("median", "mean")
SPREADS = ("log_sd", "sd")


def get_contrast(design):
    """Return the column of the design's effect, and the labels of its treatment and reference."""
    step = design.scenario["analysis"][0]
    [(column, treatment)] = step["first"].items()
    return column, treatment, step["second"][column]


def get_true_value(data, key):
    """Return the value of `key` in a scenario's data, where a number is a distribution without spread."""
    parts = key.split(".")
    value = data
    for part in parts:
        if isinstance(value, dict) and value.get(part) is not None:
            value = value[part]
        elif isinstance(value, float | int) and part in (*CENTERS, *SPREADS):
            return value if part in CENTERS else 0.0
        elif parts[1] == "groups":
            return get_true_value(data, ".".join([parts[0], *parts[3:]]))
        elif parts[0] == "protocol" and parts[-2] == "noise":
            return 0.0
        else:
            raise KeyError(f"the true scenario has no value for the fitted key {key}")
    return next(value[name] for name in CENTERS if name in value) if isinstance(value, dict) else value


@dataclass(frozen=True)
class ScenarioFit:
    """A fit of a scenario's keys to trials. The design decides the method."""

    name: str
    generator: object

    def make_case(self, seed):
        return Case(self.name, seed, self.generator)

    def fit(self, pilot_trials, start_design):
        return sim.fit(pilot_trials, scenario=start_design.scenario, workers=1)

    def list_true_values(self, parameters, true_design):
        """Return the true value for each row of `parameters`, or NaN where the design does not define one."""
        data = sim.load(true_design.scenario).to_dict()
        return [get_true_value(data, key) for key in parameters["parameter"]]

    def get_effect_test(self, design):
        return design.scenario["analysis"][0]


class ObserverFit(ScenarioFit):
    def fit(self, pilot_trials, start_design):
        scenario = start_design.scenario
        return sim.fit(
            pilot_trials, scenario=scenario, observer=scenario["participant"]["observer"], workers=1
        )


class Calibration(ScenarioFit):
    """A fit of each group's noise to the mean threshold that the pilot would publish for it."""

    def fit(self, pilot_trials, start_design):
        scenario = start_design.scenario
        _, treatment, reference = get_contrast(start_design)
        measures = sim.analyze(scenario, pilot_trials, reps=0).measures.query("measure == 'threshold'")
        claims = [
            {"claim": group, "role": "calibrated", "measure": "threshold", "where": {"group": group}}
            | {"published": float(measures.loc[measures["group"] == group, "value"].mean())}
            for group in (reference, treatment)
        ]
        median = scenario["participant"]["cues"]["felt"]["noise"]["median"]
        group_key = f"participant.groups.{treatment}.cues.felt.noise.median"
        keys = ["participant.cues.felt.noise.median", group_key]
        ranges = {key: {"low": median / 6, "high": median * 4} for key in keys}
        groups = {treatment: {"cues": {"felt": {"noise": {"median": median}}}}}
        participant = {"groups": groups} | scenario["participant"]
        changes = {"participant": participant, "expect": claims, "calibrate": ranges}
        return sim.fit(scenario=scenario | changes, workers=1)


class TableFit(ScenarioFit):
    """The hierarchical fit of 2IFC levels and responses, which has no starting scenario."""

    def fit(self, pilot_trials, start_design):
        is_comparison_chosen = pilot_trials["response"] == pilot_trials["comparison_interval"]
        return sim.fit(
            pilot_trials.assign(greater=is_comparison_chosen.astype(int)),
            task="2ifc",
            level="level",
            response="greater",
            subject="participant",
            condition=get_contrast(start_design)[0],
        )

    def list_true_values(self, parameters, true_design):
        data = sim.load(true_design.scenario).to_dict()
        _, *labels = get_contrast(true_design)
        values = {
            ("lapse median", ""): get_true_value(data, "participant.lapse.median"),
            ("lapse log_sd", ""): get_true_value(data, "participant.lapse.log_sd"),
        }
        for label in labels:
            noise = get_true_value(data, f"participant.groups.{label}.cues.felt.noise.median")
            display_noise = get_true_value(data, f"protocol.conditions.{label}.noise.felt")
            values["threshold median", label] = math.sqrt(2) * math.hypot(noise, display_noise)
            values["pse mean", label] = data["protocol"]["standard"]
            if not display_noise:  # with it, thresholds are not lognormal
                values["threshold log_sd", label] = get_true_value(data, "participant.cues.felt.noise.log_sd")
        for first, second in (labels, labels[::-1]):
            ratio = values["threshold median", first] / values["threshold median", second]
            values["threshold ratio", f"{first} / {second}"] = ratio
            values["pse difference", f"{first} - {second}"] = 0.0
        keys = zip(parameters["parameter"], parameters["condition"].fillna(""), strict=True)
        return [values.get(key, math.nan) for key in keys]

    def get_effect_test(self, design):
        _, treatment, reference = get_contrast(design)
        contrast = {"first": {"condition": treatment}, "second": {"condition": reference}}
        return design.scenario["analysis"][0] | contrast


generate_minimal = partial(generate_discrimination, is_minimal=True)

FITTING_METHODS = {
    method.name: method
    for method in [
        TableFit(
            "hierarchical",
            partial(generate_minimal, methods=["constant"], tasks=["2ifc"], observers=[ONE_CUE]),
        ),
        ScenarioFit("marginal", partial(generate_minimal, methods=METHODS, observers=[ONE_CUE])),
        ScenarioFit(
            "synthetic",
            partial(generate_minimal, methods=["constant"], observers=["causal_inference", "cue_switching"]),
        ),
        ObserverFit("observers", partial(generate_question, asks=list(QUESTIONS), is_minimal=True)),
        Calibration(
            "calibration",
            partial(generate_minimal, methods=["constant"], observers=[ONE_CUE], carriers=["group"]),
        ),
    ]
}
