"""Psychometric functions: their shapes, maximum-likelihood fits, intervals and hierarchical model."""
