"""Binomial and Gaussian mixed models, with the formulas, estimates and tests of lme4."""
