"""Calibration of a scenario to the published values of its claims."""
