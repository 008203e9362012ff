"""The reader of users' tables, and the writers of exports.

`formats` turns files into sheets, `table` filters and parses the concatenated sheets, and `adapters`
converts a table to the inputs of analyses. Lazy imports let the command line load `options` without pandas.
"""

from sim.tables.options import ReadingOptions
lazy from sim.tables.adapters.counts import CountTable, read_counts
lazy from sim.tables.formats.files import TableSources
lazy from sim.tables.table.input_table import InputTable
lazy from sim.tables.table.reader import read_table

__all__ = ["CountTable", "InputTable", "ReadingOptions", "TableSources", "read_counts", "read_table"]
