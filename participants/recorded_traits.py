"""A dictionary of traits that records which keys a model reads."""

from collections.abc import Iterator, Mapping
from typing import Any, override


class RecordedTraits(dict[str, float]):
    """Traits that add each key that is read to `accessed_keys`. Iteration counts as reading every key."""

    def __init__(self, traits: Mapping[str, float], accessed_keys: set[str] | None = None) -> None:
        """Copy `traits`, a participant's parameter values by key. Reads are recorded in `accessed_keys`."""
        # `dict.items` bypasses the recording if `traits` is itself a RecordedTraits.
        super().__init__(dict.items(traits) if isinstance(traits, dict) else traits)
        self.accessed_keys = set() if accessed_keys is None else accessed_keys

    @override
    def __getitem__(self, key: str) -> float:
        self.accessed_keys.add(key)
        return super().__getitem__(key)

    @override
    def get(self, key: str, default: Any = None) -> Any:
        self.accessed_keys.add(key)
        return super().get(key, default)

    @override
    def __iter__(self) -> Iterator[str]:
        self.accessed_keys.update(super().keys())
        return super().__iter__()

    @override
    def items(self) -> Any:
        return {key: self[key] for key in self}.items()

    @override
    def copy(self) -> RecordedTraits:
        """Return a copy that records into the same set."""
        return RecordedTraits(self, self.accessed_keys)

    @override
    def __reduce__(self) -> tuple[Any, ...]:
        return RecordedTraits, (dict(super().items()), self.accessed_keys)


def get_accessed_keys(traits: Mapping[str, float]) -> set[str]:
    """Return the keys of `traits` that have been read, or all keys if `traits` does not record reads."""
    return set(traits.accessed_keys if isinstance(traits, RecordedTraits) else traits)
