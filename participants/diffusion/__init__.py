"""Diffusion models of reaction times: drift rates and first-passage times."""
