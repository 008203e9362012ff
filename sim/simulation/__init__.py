"""Simulation of participants and studies, and its execution in processes or on a cluster."""
