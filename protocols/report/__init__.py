"""The types with which a protocol writes its section of a report. Importing loads no pandas or matplotlib."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

lazy from matplotlib.axes import Axes

from sim.protocols.report.study import DataFrame, Study
lazy from sim.protocols.report import measures

__all__ = ["Chart", "Section", "Study", "Table"]

type DrawFunction = Callable[[Axes], object]


class Chart(NamedTuple):
    """A figure of a report, which is drawn only when it is needed.

    Parameters
    ----------
    name : str
        The figure's key in a result's figures, and the basis of its file name.
    caption : str
        The text under the figure.
    draw : callable
        Takes a matplotlib `Axes` and draws on it. Its return value is ignored.
    size_inches : tuple of float, default (2.7, 1.9)
        The width and height of the axes. With its labels, the default fills a journal's column.

    Examples
    --------
    >>> from sim.protocols.report import Chart
    >>> chart = Chart("gains", "Each participant's gain.", lambda axes: axes.hist([0.1, 0.3, 0.2]))
    >>> chart.name
    'gains'
    """

    name: str
    caption: str
    draw: DrawFunction
    size_inches: tuple[float, float] = (2.7, 1.9)


class Table(NamedTuple):
    """A table of a report.

    Parameters
    ----------
    title : str
        The table's heading.
    rows : DataFrame
        Its contents. The index is not shown.
    note : str, optional
        A sentence above the table.
    is_collapsed : bool, default False
        Whether the page shows only the title until it is clicked.
    name_columns : sequence of str, optional
        The columns of factor levels, besides `group` and `condition`. The scenario's labels apply to them.
    headings : mapping, optional
        The exact heading of some columns of values. By default, a heading is the column's name in words.

    Examples
    --------
    >>> import pandas as pd
    >>> from sim.protocols.report import Table
    >>> table = Table("Mean accuracy", pd.DataFrame({"block": [1, 2], "mean": [0.71, 0.84]}))
    >>> len(table.rows)
    2
    """

    title: str
    rows: DataFrame
    note: str = ""
    is_collapsed: bool = False
    name_columns: Sequence[str] = ()
    headings: Mapping[Hashable, str] = frozendict()


class Section(NamedTuple):
    """A protocol's part of the report and of the terminal's summary, which `Protocol.report` returns.

    Parameters
    ----------
    lead : sequence of str, optional
        The sentences that state the main result.
    charts : iterable of Chart, optional
        The figures, most important first: the page folds all but the first few away.
        A generator is consumed only when the figures are needed.
    means : sequence of Table, optional
        The tables of means, which the terminal also prints.
    states_tests : bool, default False
        Whether `lead` quotes the protocol's tests. If not, they are listed after it.

    Examples
    --------
    >>> from sim.protocols.report import Section
    >>> section = Section(["Accuracy rose."])
    >>> section._replace(lead=[*section.lead, "It then fell."]).lead
    ['Accuracy rose.', 'It then fell.']
    """

    lead: Sequence[str] = ()
    charts: Iterable[Chart] = ()
    means: Sequence[Table] = ()
    states_tests: bool = False


def section(study: Study) -> Section:
    """Return the default section, with the means of each measure. `Protocol.report` calls it by this name."""
    return Section(
        measures.build_lead_sentences(study),
        measures.build_measure_charts(study),
        measures.build_mean_tables(study),
    )
