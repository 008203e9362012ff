"""The result class of each command, and the function that saves it."""
