"""Estimation of a scenario's population from trials or published values, and its recovery from simulations.

`registry.select_estimator` chooses one `Estimator` for a `FitRequest`. Each method has its own sub-package.
"""
