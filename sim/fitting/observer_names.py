"""The `observer` option of `fit` and `recover`."""

from collections.abc import Sequence
from typing import Any


def parse_observer_names(observers: str | Sequence[str]) -> list[str]:
    """Return the names in `observers`, each item of which may hold several, separated by commas."""
    joined_names = observers if isinstance(observers, str) else ",".join(observers)
    return [name.strip() for name in joined_names.split(",") if name.strip()]


def build_observer_overrides(name: str) -> dict[str, Any]:
    """Return the overrides that select the observer `name`. `causal_inference:matching` adds a strategy."""
    if name.startswith("causal_inference:"):
        observer, strategy = name.split(":", 1)
        return {"participant.observer": observer, "participant.causal.strategy": strategy}
    return {"participant.observer": name}


def list_choice_keys(names: Sequence[str], best_name: str) -> list[str]:
    """Return the dotted keys whose values a comparison of the observers `names` chose for `best_name`."""
    return [
        key
        for key, value in build_observer_overrides(best_name).items()
        if any(build_observer_overrides(name).get(key, value) != value for name in names)
    ]
