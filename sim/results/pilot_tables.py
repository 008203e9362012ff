"""A fitted scenario's predictive checks and model discrepancy as tables."""

import numpy as np
import pandas as pd

from sim.core.labels import append_unit
from sim.participants.discrepancy.curve import DiscrepancyCurve
from sim.planning.pilot_columns import compute_natural_effects
from sim.scenario.schema import Scenario

CHECK_COLUMNS = ["test", "effect", "observed", "predicted", "low", "high", "consistent"]
CURVE_COLUMNS = ["group", "task", "cue", "shown", "outcome"]  # these identify a curve


def build_check_table(scenario: Scenario) -> pd.DataFrame:
    """Return a row for each checked test. `effect` names its values' scale, which is not logarithmic."""
    rows = []
    for name in scenario.tests:
        if prediction := scenario.get_effect_prediction(name):
            scale, values = compute_natural_effects(scenario, name, prediction)
            rows.append((name, append_unit(scale.noun, scale.unit), *values, prediction.is_consistent))
    return pd.DataFrame(rows, columns=CHECK_COLUMNS)


def get_curve_cells(curve: DiscrepancyCurve) -> dict[str, str]:
    """Return the value of each of `CURVE_COLUMNS` for `curve`."""
    values = (curve.group, curve.task, curve.cue, curve.shown_text, curve.outcome)
    return dict(zip(CURVE_COLUMNS, values, strict=True))


def build_curve_table(curve: DiscrepancyCurve) -> pd.DataFrame:
    """Return a row for each node of `curve`, with its `model` and `corrected` mean."""
    levels, disparities = np.meshgrid(curve.levels, curve.disparities)
    nodes = {
        "level": levels.ravel(),
        "disparity": disparities.ravel(),
        "model": np.ravel(curve.model),
        "corrected": np.ravel(curve.corrected),
    }
    return pd.DataFrame(get_curve_cells(curve) | nodes)


def build_discrepancy_table(scenario: Scenario) -> pd.DataFrame:
    """Return a row for each node of each curve in the scenario's `discrepancy`, or none without one."""
    if scenario.discrepancy is None:
        return pd.DataFrame(columns=[*CURVE_COLUMNS, "level", "disparity", "model", "corrected"])
    return pd.concat(map(build_curve_table, scenario.discrepancy.curves), ignore_index=True)


def select_largest_changes(nodes: pd.DataFrame) -> pd.DataFrame:
    """Return the row of each curve in a discrepancy table, `nodes`, at which the `change` is largest."""
    nodes = nodes.assign(change=nodes["corrected"] - nodes["model"])
    curve_keys = [nodes[column] for column in CURVE_COLUMNS]
    return nodes.loc[nodes["change"].abs().groupby(curve_keys, sort=False).idxmax()]
