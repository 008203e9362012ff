"""Effects that vary between participants, which a display noise cannot express: it is the same for all."""

from collections.abc import Collection
from itertools import product
from typing import Any

import numpy as np
from scipy.special import fdtrc

from sim.core.arrays import BoolArray, FloatArray
from sim.core.errors import InputError
from sim.core.key_paths import get_value
from sim.fitting.effects.display_noise import NoiseContrast, list_noise_contrasts
from sim.protocols.analysis.anova import Anova
from sim.protocols.analysis.cohort import Cohort
from sim.protocols.analysis.contrast import Contrast
from sim.scenario.loading import load
from sim.scenario.schema import Scenario

MAX_VARIANCE_P = 0.001
MIN_LOG_VARIANCE_SDS = 3.0  # guards the F test against measures with heavy tails
MIN_VARIANCE_RATIO = 2.0


def list_tested_contrasts(scenario: Scenario, test_name: str) -> list[NoiseContrast]:
    """Return the contrasts of display noise between the levels that a test compares within participants.

    A contrast holds the dotted scenario keys by which conditions or factor levels differ in one cue's display
    noise.
    """
    factors = _list_within_factors(scenario, test_name)
    key_fragments = [f".factors.{factor}." for factor in factors]
    if "condition" in factors:
        key_fragments += [".conditions.", ".trial_types."]
    return [
        contrast
        for contrast in list_noise_contrasts(scenario)
        if any(fragment in scenario_key for fragment, scenario_key in product(key_fragments, contrast.keys))
    ]


def _list_within_factors(scenario: Scenario, test_name: str) -> list[str]:
    """Return the factors whose levels a test compares within participants."""
    analysis_step = scenario.get_test_step(test_name)
    if isinstance(analysis_step, Anova):
        test_index = analysis_step.list_test_names(scenario.groups).index(test_name)
        effect_factors = analysis_step.list_effects()[test_index]
        return [factor for factor in effect_factors if factor in analysis_step.within]
    if isinstance(analysis_step, Contrast) and isinstance(analysis_step.second, dict):
        # `first` and `second` select the two compared cells, each as {factor: level}.
        named_factors = analysis_step.first | analysis_step.second
        factors = [
            factor
            for factor in named_factors
            if analysis_step.first.get(factor) != analysis_step.second.get(factor)
        ]
        return [] if "group" in factors else factors
    return []


def compute_effect_variances(
    scenario: Scenario, test_name: str, cohort: Cohort, is_included: BoolArray
) -> tuple[FloatArray, FloatArray]:
    """Return each study's between-participant variance of a test's differences, and its degrees of freedom.

    The variance is pooled over groups. `is_included` is [study, group, participant].
    """
    differences = _compute_tested_differences(scenario, test_name, cohort)
    differences = differences.reshape(*is_included.shape, -1)  # [study, group, participant, difference]
    is_used = (is_included & np.isfinite(differences).all(axis=3))[..., None]
    group_sizes = is_used.sum(axis=2, keepdims=True)
    group_means = np.where(is_used, differences, 0).sum(axis=2, keepdims=True) / group_sizes.clip(1)
    squared_deviations = np.where(is_used, differences - group_means, 0) ** 2
    degrees_of_freedom = (group_sizes - 1).clip(0).sum(axis=(1, 2, 3)).astype(float)
    return squared_deviations.sum(axis=(1, 2, 3)) / degrees_of_freedom.clip(1), degrees_of_freedom


def _compute_tested_differences(scenario: Scenario, test_name: str, cohort: Cohort) -> FloatArray:
    """Return the within-participant differences [study, group, participant, ...] that a test examines.

    For an ANOVA, the scores are centred along the effect's factors and averaged along the others. `cohort`
    has the participants' measures, and `scores` those that the test selects.
    """
    analysis_step = scenario.get_test_step(test_name)
    scores = analysis_step.select_scores(cohort)
    with np.errstate(invalid="ignore"):
        if not isinstance(analysis_step, Anova):
            return scores[0].values - scores[1].values  # a contrast: its first cell minus its second
        effect_factors = _list_within_factors(scenario, test_name)
        differences = scores[0].values
        # The factors' axes follow those of study, group and participant.
        for axis, factor in enumerate(analysis_step.within, start=3):
            means = differences.mean(axis=axis, keepdims=True)
            differences = differences - means if factor in effect_factors else means
    return differences


def is_variance_excessive(
    pilot_variance: float, degrees_of_freedom: float, predicted_variances: FloatArray
) -> bool:
    """Return whether `pilot_variance` lies clearly above the variances of simulated studies.

    `degrees_of_freedom` are those of `pilot_variance`, and `predicted_variances` is [study]. The ratio to
    their mean must be large, significant in an F test, and an outlier on the log scale. Return False if under
    half of the simulated variances are positive. The pilot is the recorded study that was fitted.
    """
    positive_variances = predicted_variances[predicted_variances > 0]
    if len(positive_variances) < len(predicted_variances) / 2:
        return False
    variance_ratio = pilot_variance / positive_variances.mean()
    log_variances = np.log(positive_variances)
    return bool(
        variance_ratio > MIN_VARIANCE_RATIO
        and fdtrc(degrees_of_freedom, degrees_of_freedom * len(log_variances), variance_ratio)
        < MAX_VARIANCE_P
        and np.log(pilot_variance) > log_variances.mean() + MIN_LOG_VARIANCE_SDS * log_variances.std(ddof=1)
    )


def convert_to_quality(scenario: Scenario, test_name: str, fixed_keys: Collection[str]) -> Scenario | None:
    """Return `scenario` with the factor of a test as a `quality` instead of a display noise.

    Return None if the design does not allow it, or if one of the dotted scenario keys in `fixed_keys` names
    that noise. A quality scales each participant's own sensory noise (`noise_at`), so its effect can vary
    between participants. Each contrast holds the keys by which the tested levels differ in one cue's display
    noise.
    """
    scenario_data = scenario.to_dict()
    contrasts = list_tested_contrasts(scenario, test_name)
    noise_keys = {scenario_key for contrast in contrasts for scenario_key in contrast.keys}
    if scenario.protocol.kind != "questions" or not noise_keys or not noise_keys.isdisjoint(fixed_keys):
        return None
    null_hypothesis = {
        scenario_key: value
        for scenario_key, value in scenario.null_hypothesis.items()
        if scenario_key not in noise_keys
    }
    for contrast in contrasts:
        factor = contrast.keys[0].split(".")[2]  # from protocol.factors.<factor>.<level>...
        is_one_factor = all(
            scenario_key.startswith(f"protocol.factors.{factor}.") for scenario_key in contrast.keys
        )
        if not is_one_factor or scenario_data["protocol"]["cues"][contrast.cue].get("quality"):
            return None
        level_names = _replace_noise_with_quality(scenario_data, contrast.cue, factor)
        null_hypothesis |= {
            f"participant.cues.{contrast.cue}.noise_at.{name}": 1.0 for name in level_names[1:]
        }
    try:
        return load(
            scenario_data | {"null_hypothesis": null_hypothesis, "uncertainty": None, "calibrate": {}}
        )
    except InputError:
        return None


def _replace_noise_with_quality(scenario_data: dict[str, Any], cue_name: str, factor: str) -> list[str]:
    """Make `factor` the cue's quality in `scenario_data`, in place, and return the names of its levels.

    The levels lose their display noise for the cue, and each gets a multiplier of 1 on its sensory noise.
    """
    scenario_data["protocol"]["cues"][cue_name]["quality"] = factor
    levels = scenario_data["protocol"]["factors"][factor]
    if isinstance(levels, dict):
        for level in levels.values():
            if noise_by_cue := get_value(level, "noise"):
                noise_by_cue.pop(cue_name, None)
    cue_traits = scenario_data["participant"].setdefault("cues", {}).setdefault(cue_name, {})
    cue_traits["noise_at"] = dict.fromkeys(levels, 1.0)
    return list(levels)
