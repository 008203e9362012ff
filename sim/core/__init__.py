"""Utilities that every layer uses. They import nothing from the other packages."""
