"""A synthetic likelihood of summary statistics, learned from simulated studies."""
