"""Round trip: a fit follows its pilot, and not the scenario from which it starts."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

import sim
from tests.validation.design import EFFECT_TEST
from tests.validation.invariance import convert_trials
from tests.validation.presentation import STIMULUS_CHANGES, list_variants

# The pilot's effect size and the one that the starting scenario assumes.
EFFECT_SIZES = {"absent": (0, 1), "reversed": (-1, 1), "doubled": (2, 1), "unexpected": (1, 0)}
START_NOISE_FACTOR = 1.4
COHORT_SIZES = [3, 4, 6, 8, 12, 16, 24]
MAX_ESTIMATE_CHANGE = 0.25  # after a shift or a rescaling, as a fraction of the 95% interval


@dataclass(frozen=True)
class RoundTrip:
    case: str
    effect: str
    parameters: pd.DataFrame  # of the fit, with the column `true`
    pilot_p: float
    has_same_direction: bool  # the fitted scenario's effect has the sign of the pilot's
    assurance: float  # of a study of the pilot's size
    planned_assurance: float  # of the cohort size whose assurance is nearest to 0.8
    success_rate: float  # of true studies of that size: significant, in the fitted scenario's direction

    def find_contradictions(self):
        """Yield a message if the assurance contradicts a pilot that is clearly negative or positive."""
        if self.pilot_p > 0.3 and self.assurance > 0.5:
            yield f"a pilot with p = {self.pilot_p:.2f} gives an assurance of {self.assurance:.2f}"
        if self.pilot_p < 0.001 and self.assurance < 0.5:
            yield f"a pilot with p = {self.pilot_p:.1g} gives an assurance of {self.assurance:.2f}"
        if self.pilot_p < 0.001 and not self.has_same_direction:
            yield f"a pilot with p = {self.pilot_p:.1g} gives an effect of the opposite sign"


def build_start_design(case, effect_size, presentation=None):
    """Return the design with the assumed effect, and with the wrong noise for every cue."""
    design = case.generate(effect_size, presentation)
    for cue in design.scenario["participant"]["cues"].values():
        cue["noise"]["median"] *= START_NOISE_FACTOR
    design.scenario["seed"] += 1
    return design


def add_true_values(method, fit, true_design):
    return fit.parameters.assign(true=method.list_true_values(fit.parameters, true_design))


def run_round_trip(method, seed, study_count):
    """Simulate a pilot, fit it, plan a study from the fit, and simulate that study under the truth."""
    case = method.make_case(seed)
    effect = list(EFFECT_SIZES)[seed % len(EFFECT_SIZES)]
    true_size, assumed_size = EFFECT_SIZES[effect]
    true_design = case.generate(true_size)
    pilot = sim.run(true_design.scenario, workers=1)
    pilot_test = pilot.tests.set_index("test").loc[EFFECT_TEST]
    fit = method.fit(pilot.trials, build_start_design(case, assumed_size))

    pilot_size = true_design.scenario["cohort"]["n"]
    plans = sim.power(
        fit.scenario,
        sorted({*COHORT_SIZES, pilot_size}),
        set={"analysis": [method.get_effect_test(true_design)]},
        reps=study_count,
        workers=1,
    ).table.set_index("n")
    if "assurance" not in plans:
        plans["assurance"] = plans["power"]
    planned_size = (plans["assurance"] - 0.8).abs().idxmin()
    is_positive = plans["effect"].iloc[-1] > 0

    one_sided_test = true_design.scenario["analysis"][0] | {
        "alternative": "greater" if is_positive else "less"
    }
    true_studies = sim.power(
        true_design.scenario | {"analysis": [one_sided_test]},
        int(planned_size),
        alpha=0.025,
        seed=true_design.scenario["seed"] + 2,
        reps=study_count,
        workers=1,
    )
    return RoundTrip(
        case=str(case),
        effect=effect,
        parameters=add_true_values(method, fit, true_design),
        pilot_p=pilot_test["p"],
        has_same_direction=is_positive == (pilot_test["effect"] > 0),
        assurance=plans.loc[pilot_size, "assurance"],
        planned_assurance=plans.loc[planned_size, "assurance"],
        success_rate=true_studies.table["power"].iloc[0],
    )


def compute_relative_errors(parameters):
    """Return each estimate's error over its interval's width, which no shift or rescaling changes."""
    errors = (parameters["estimate"] - parameters["true"]) / (parameters["high"] - parameters["low"])
    return errors.set_axis(parameters["parameter"])


def check_fit_invariance(method, case):
    """Yield a message if shifting or rescaling the stimuli changes what is fitted, or the estimates."""
    presentation = replace(case.draw_presentation(), shift=0.0)
    design = case.generate(presentation=presentation)
    trials = sim.run(design.scenario, workers=1).trials
    fit = method.fit(trials, build_start_design(case, 1, presentation))
    expected = compute_relative_errors(add_true_values(method, fit, design))
    variants = list_variants(presentation, case.make_rng("fit invariance"))
    for change in STIMULUS_CHANGES:
        variant = case.generate(presentation=variants[change])
        if variant.scenario == design.scenario:
            continue
        fit = method.fit(
            convert_trials(trials, design, variant), build_start_design(case, 1, variants[change])
        )
        actual = compute_relative_errors(add_true_values(method, fit, variant))
        if list(actual.index) != list(expected.index):
            yield f"{change}: the fitted parameters differ in {sorted({*actual.index} ^ {*expected.index})}"
            continue
        changes = pd.Series(np.abs(actual.to_numpy() - expected.to_numpy()), actual.index)
        if changes.max() > MAX_ESTIMATE_CHANGE:
            yield f"{change}: {changes.idxmax()} moves by {changes.max():.2f} of its interval"
