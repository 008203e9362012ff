"""An observer's free parameters: which traits are fitted, and within which ranges."""
