import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError
from scipy.stats import ttest_1samp

import sim
from sim.core.errors import InputError
from sim.protocols.analysis.cohort import Cohort
from sim.protocols.analysis.derive import Derive
from sim.protocols.analysis.selection import Selection
from sim.protocols.log import Measures

BLURS = (4, 32.5, 64)
RNG = np.random.default_rng(3)
HEARD = RNG.lognormal(size=(2, 5))  # [study, participant]
SEEN = RNG.lognormal(size=(2, 5, 3))  # [study, participant, blur]
BOTH = RNG.lognormal(size=(2, 5, 3, 2))  # [study, participant, blur, conflict]


def build_measures(index):
    """Return the measures of the participant at `index`, which is (study, participant)."""
    measures = Measures().add("sd", HEARD[index], cues="heard")
    for blur_index, blur in enumerate(BLURS):
        measures.add("sd", SEEN[index][blur_index], cues="seen", blur=blur)
        for conflict, value in zip((-5, 5), BOTH[index][blur_index], strict=True):
            measures.add("sd", value, cues="a+v", blur=blur, conflict=conflict)
    return measures


COHORT = Cohort.from_measures(
    ["all"], [[[build_measures((study, participant)) for participant in range(5)]] for study in range(2)]
)


def derive_values(formula, **keys):
    step = Derive(derive="new", formula=formula, **keys)
    cohort = step.derive_measures(COHORT)
    step.validate_cohort(cohort)
    return cohort.select_scores(Selection(measure="new"), within=step.per).values[:, 0]


def test_formula_is_evaluated_per_level_and_broadcasts_terms():
    values = derive_values("min(sd(cues=heard), sd(cues=seen)) / sd(cues='a+v')", per="blur")
    assert np.allclose(values, np.minimum(HEARD[..., None], SEEN) / BOTH.mean(3))


def test_levels_are_selected_per_term_or_by_where():
    values = derive_values("sd(cues='a+v', conflict=-5) - sd(cues=seen, blur=[4, 32.5])", where={"blur": 64})
    assert np.allclose(values, BOTH[..., 2, 0] - SEEN[..., :2].mean(2))


def test_non_finite_result_is_missing():
    assert np.array_equal(np.isnan(derive_values("sqrt(sd(cues=heard) - 1)")), HEARD < 1)
    assert np.isnan(derive_values("sd(cues=heard) * 9 ** 9 ** 9 ** 9")).all()


@pytest.mark.parametrize(
    ("formula", "keys", "message"),
    [
        ("sd.real", {}, "cannot be used"),
        ("print('a') + sd", {}, "cannot be used"),
        ("sd ^ 2", {}, r"cannot be used.*\*\*"),
        ("min(sd)", {}, "cannot be used"),
        ("sd(cues=a+v)", {}, "in quotes"),
        ("sd(group=all)", {}, "`where`"),
        ("sd +", {}, "cannot be parsed"),
        ("-" * 900 + "sd", {}, "300 syntax nodes"),
        ("sd+" * 400 + "1", {}, "1,000 characters"),
        ("1 + 1", {}, "names no measure"),
        ("sds", {}, "did you mean 'sd'"),
        ("sd(cues=herd)", {}, "did you mean 'heard'"),
        ("sd(cues=heard)", {"per": "blur"}, "has the free factor 'blur'"),
        ("sd(cues=seen)", {"where": {"blur": 5}}, "4, 32.5, 64"),
    ],
)
def test_invalid_formula_is_reported(formula, keys, message):
    with pytest.raises((InputError, ValidationError), match=message):
        derive_values(formula, **keys)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*"()[],=*-/.'1 ", "sd", "min", "cues", "heard", "**", "1e999", "\0"])))
def test_arbitrary_text_gives_values_or_input_error(tokens):
    try:
        values = derive_values("".join(tokens))
    except InputError, ValidationError:
        return
    assert values.shape == HEARD.shape


def test_existing_measure_name_is_rejected():
    with pytest.raises(InputError, match="0: there is a measure 'threshold' already"):
        sim.run("staircase", set={"analysis": [{"derive": "threshold", "formula": "accuracy"}]})


def test_benefit_is_relative_to_each_participants_better_cue():
    result = sim.run(
        "cue_conflict", set={"participant.touch.acuity": {"dist": "uniform", "low": 0.8, "high": 2}}
    )
    rows = result.measures.query("measure == 'threshold'")
    thresholds = rows.pivot(index="participant", columns="condition")["value"]
    assert 0 < (thresholds["felt"] < thresholds["seen_light"]).sum() < len(thresholds)
    gain = np.log(
        thresholds[["felt", "seen_light"]].min(axis=1) / thresholds.filter(like="both_light").mean(axis=1)
    )
    assert result.measures.query("measure == 'gain_over_better_cue'")["value"].tolist() == pytest.approx(
        list(gain)
    )
    expected = ttest_1samp(gain, 0, alternative="greater").pvalue
    assert result.tests.set_index("test")["p"]["benefit"] == pytest.approx(expected)


@pytest.mark.parametrize("observer", ["best_cue", "cue_switching"])
def test_non_fusing_observers_show_no_benefit(observer):
    acuity = {"dist": "lognormal", "median": 1, "log_sd": 0.3}
    participant_keys = {"observer": observer, "vision.acuity": acuity, "touch.acuity": acuity}
    overrides = {f"participant.{key}": value for key, value in participant_keys.items()}
    table = sim.power("cue_conflict", n=24, test="benefit", reps=40, set=overrides, workers=1).table
    assert table["power"][0] <= 0.05
