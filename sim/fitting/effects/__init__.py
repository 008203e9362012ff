"""The effects that a scenario tests: the keys that carry them, and checks of their estimates."""
