"""The posterior of the population, from each participant's likelihood, and the fitted scenario."""
