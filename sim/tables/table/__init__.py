"""The concatenated sheets as one table, whose rows are filtered and whose columns are parsed."""
