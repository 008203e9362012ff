"""A module for each result class, whose `build_page` returns the contents of its report."""
