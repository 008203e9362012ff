"""Predicted power against the power that held-out trials of real participants give."""
