"""Hypothesis tests on arrays whose first axis is studies and whose second is subjects."""
