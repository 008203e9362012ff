"""A hierarchical model of psychometric functions, for a table of counts without a scenario."""
