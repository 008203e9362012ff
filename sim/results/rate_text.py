"""The names and phrases for the rates of a power table."""

import pandas as pd

from sim.scenario.schema import Scenario


def get_criterion(rows: pd.DataFrame) -> str:
    """Return the column by which designs are compared: "assurance" if every row has one, or else "power"."""
    has_assurance = "assurance_failed" in rows and rows["assurance_failed"].notna().all()
    return "assurance" if has_assurance else "power"


def get_interval_columns(rate: str) -> tuple[str, str]:
    """Return the names of the columns with the lower and upper limit of the column `rate`."""
    if rate == "power":
        return "low", "high"
    return f"{rate}_low", f"{rate}_high"


def format_goal(criterion: str, target: float) -> str:
    """Return a phrase such as "a power of 0.8"."""
    article = "an" if criterion == "assurance" else "a"
    return f"{article} {criterion} of {target:g}"


def format_group_suffix(scenario: Scenario) -> str:
    """Return the text that follows a sample size: " per group" if `scenario` has several groups."""
    return " per group" if len(scenario.groups) > 1 else ""
