"""Study planning: power tables for a grid of designs, and the search for the best design."""
