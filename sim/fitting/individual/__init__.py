"""Fits of observers to each participant's trials, their comparison, and the population that they imply."""
