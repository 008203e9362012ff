"""Compiled maximum likelihood for psychometric curves that share a lapse rate. Import these modules lazily.

| argument | shape | content |
|---|---|---|
| `task` | | a task code from curves.py |
| `counts` | [curves, levels, 3] | LEVEL, HITS and MISSES, sorted by level (by its magnitude for oddity) |
| `parameters` | [curves + 1, 2] | LOG_SD and CENTRE of each curve; the last row has the LAPSE rate and a 0 |
| `lower`, `upper` | as `parameters` | the bounds; equal bounds fix a parameter |
| `evaluations` | [curves, EVALUATION_COLUMN_COUNT] | each curve's last evaluation; see likelihood.py |
| `fixed_lapse` | | NaN if the lapse rate is free |

For simultaneity the lapse rate is 1 minus the peak.
"""
