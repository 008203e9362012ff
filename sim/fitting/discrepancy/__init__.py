"""Compares a fitted population's mean responses with its pilot's, and estimates the model discrepancy."""
