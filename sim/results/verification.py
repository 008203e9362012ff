"""The result of `verify`."""

from dataclasses import dataclass

import pandas as pd


@dataclass(frozen=True, repr=False)
class VerificationResult:
    """The comparison of a saved run with its rerun.

    Attributes
    ----------
    table : pandas.DataFrame
        The columns `check`, `holds` and `detail`, with a row for each file, each likely cause of a
        difference, and each version that differs.
    """

    table: pd.DataFrame

    @property
    def holds(self) -> bool:
        """Whether the rerun agrees with every saved table."""
        return bool(self.table["holds"].all())

    def assert_holds(self) -> None:
        """Fail a test unless the run is reproduced.

        Raises
        ------
        AssertionError
            With the first difference in each table.

        Examples
        --------
        >>> import sim
        >>> study = sim.run("detection", set={"cohort.n": 3}, out="pinned")
        >>> sim.verify("pinned").assert_holds()
        """
        if not self.holds:
            raise AssertionError(repr(self))

    def __repr__(self) -> str:
        return "\n".join(f"{row.check}: {row.detail}" for row in self.table.itertuples())
