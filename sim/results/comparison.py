"""The result of `compare`."""

from dataclasses import dataclass
from typing import override

import pandas as pd

from sim.results.result import ReportableResult


@dataclass(frozen=True, repr=False)
class ComparisonResult(ReportableResult):
    """A scenario's claims, judged against simulated studies.

    Attributes
    ----------
    table : pandas.DataFrame
        A row for each claim, as in compare.csv.
    values : pandas.DataFrame
        The claimed quantities, with a row for each study and a column for each row of `table`.
    replication : tuple of float or None
        The probability that one study reaches every headline conclusion, and its 95% limits.
    """

    command = "compare"

    table: pd.DataFrame
    values: pd.DataFrame
    replication: tuple[float, float, float] | None

    @override
    def get_tables(self) -> dict[str, pd.DataFrame]:
        return {"compare": self.table}

    @property
    def holds(self) -> bool:
        """Whether every headline claim holds."""
        return bool(self.table.loc[self.table["headline"], "holds"].all())

    def assert_holds(self) -> None:
        """Fail a test unless every headline claim holds.

        Raises
        ------
        AssertionError
            If a headline claim fails, or if no claim is marked `headline`.

        Examples
        --------
        >>> import sim
        >>> sim.compare("detection", reps=40).assert_holds()
        """
        if not self.table["headline"].any():
            raise AssertionError("no claim is marked `headline`, so nothing could fail")
        if not self.holds:
            raise AssertionError("\n".join(self.conclusions()))

    def conclusions(self) -> list[str]:
        """Summarize the comparison.

        Returns
        -------
        list of str
            Sentences with the number of claims that hold, each claim that fails, and the replication rate.

        Examples
        --------
        >>> import sim
        >>> "headline claims hold" in sim.compare("detection", reps=40).conclusions()[0]
        True
        """
        # `counted` is False for a claim that holds by design alone. `ours` marks an unpublished bound.
        counted_claims = self.table[self.table["counted"]]
        headline_claims = counted_claims[counted_claims["headline"]]
        unpublished_claims = counted_claims[counted_claims["ours"]]
        sentences = [
            f"{headline_claims['holds'].sum()} of {len(headline_claims)} headline claims hold, "
            f"and {counted_claims['holds'].sum()} of all {len(counted_claims)}."
        ]
        if len(unpublished_claims):
            sentences.append(
                "That includes our own bounds: "
                f"{unpublished_claims['holds'].sum()} of {len(unpublished_claims)} hold."
            )
        if uncounted_count := len(self.table) - len(counted_claims):
            sentences.append(
                f"The count leaves out {uncounted_count} that the design alone decides, "
                "such as degrees of freedom."
            )
        for row in self.table[~self.table["holds"]].itertuples():
            prefix = "Headline claim fails" if row.headline else "Misses"
            sentences.append(f"{prefix}: {row.claim} ({row.verdict}).")
        if self.replication:
            probability, low, high = self.replication
            sentences.append(
                "An exact replication reaches every headline conclusion with a chance of "
                f"{probability:.2f} (95% interval {low:.2f} to {high:.2f})."
            )
        return sentences

    def __repr__(self) -> str:
        return "\n".join(self.conclusions())
