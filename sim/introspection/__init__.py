"""Discovery by execution: learn about a scenario by simulating a few of its participants.

A plug-in therefore has to declare nothing: neither the keys that it uses nor the trials that it presents.
"""
