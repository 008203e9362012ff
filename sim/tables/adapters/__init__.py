"""Conversions of a table to psychometric counts, subject means or trial logs."""
