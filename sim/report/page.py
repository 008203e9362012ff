"""The contents of a report, before rendering."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from sim.core.plugins import describe_exception
from sim.protocols.report import Chart, Table

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ReportPage:
    """The parts of a report that body.html lays out."""

    kind: str  # such as "Power analysis"
    title: str
    answer: Sequence[str]  # the leading sentences
    basis: str  # the number of studies or participants that the answer is based on
    charts: Sequence[Chart]
    tables: Sequence[Table]
    methods: Sequence[str]  # paragraphs
    seed: int | None
    justification: Sequence[str] = ()  # paragraphs for a preregistration
    leading_chart_count: int = 4  # the other charts are folded away

    def add_folded_charts(self, charts: Iterable[Chart]) -> ReportPage:
        """Return the page with `charts` after its own, and folded away."""
        leading_chart_count = min(self.leading_chart_count, len(self.charts))
        return replace(self, charts=[*self.charts, *charts], leading_chart_count=leading_chart_count)


@contextmanager
def skip_on_error(part_name: str) -> Iterator[None]:
    """Log any exception in the block as a warning, and omit that part of the report.

    A plug-in's measures are arbitrary, and an error in drawing them must not discard a finished simulation.
    """
    try:
        yield
    except Exception as error:
        logger.warning("The report leaves out %s: %s", part_name, describe_exception(error))
