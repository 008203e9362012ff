"""Exclusion rules and hypothesis tests on a cohort's measures, vectorised over studies."""
