"""Model discrepancy: a correction of the responses where a fitted population misses its pilot's means."""
