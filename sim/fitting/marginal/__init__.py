"""The marginal likelihood of discrimination trials, integrated by quasi-Monte Carlo."""
