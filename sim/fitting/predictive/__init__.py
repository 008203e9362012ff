"""The predictive check: a pilot's effects against those of studies from the fitted scenario."""
