"""What the marginal and synthetic estimators share: both fit numeric keys of a scenario to trials."""
