"""Keyed random streams."""

from hashlib import shake_128
from statistics import NormalDist
from typing import Any, override

import numpy as np
from numpy.random.bit_generator import ISeedSequence
from numpy.typing import DTypeLike, NDArray

_compute_normal_quantile = NormalDist().inv_cdf
_LITTLE_ENDIAN_DTYPES: dict[Any, np.dtype[Any]] = {np.uint32: np.dtype("<u4"), np.uint64: np.dtype("<u8")}


class _HashSeedSequence(ISeedSequence):
    """Seeds a generator with the hash of a name, at a fifth of the cost of numpy's SeedSequence."""

    def __init__(self, name: str) -> None:
        """Store `name`, the string whose hash is the generator's initial state."""
        self._name = name

    @override
    def generate_state(self, n_words: int, dtype: DTypeLike = np.uint32) -> NDArray[Any]:
        """Return `n_words` integers of `dtype`, read in little-endian order from the hash of the name."""
        state_dtype = _LITTLE_ENDIAN_DTYPES[dtype]
        digest = shake_128(self._name.encode()).digest(n_words * state_dtype.itemsize)
        return np.frombuffer(digest, state_dtype).astype(dtype, copy=False)


class Streams(dict[str, np.random.Generator]):
    """One random generator per purpose, created on first use.

    No model parameter enters a generator's seed, so sweeps and fits use common random numbers. Draw arrays
    with trials on the first axis, and one distribution per stream: then splitting a run changes nothing.

    Parameters
    ----------
    seed : int
        The scenario's seed.
    key : tuple of int, optional
        Identifies the participant.
    owner : str, optional
        Separates the streams of the participant from those of the lab, for the same `key`.

    Examples
    --------
    >>> from sim.participants import Streams
    >>> Streams(1)["noise"].random() == Streams(1)["noise"].random()
    True
    """

    def __init__(self, seed: int, key: tuple[int, ...] = (), owner: str = "participant") -> None:
        """Derive the seeds from `seed`, the participant's identifier `key`, and the namespace `owner`."""
        self._name_prefix = f"{int(seed)}/{tuple(map(int, key))}/{owner}"

    def __missing__(self, purpose: str) -> np.random.Generator:
        seed_sequence: Any = _HashSeedSequence(f"{self._name_prefix}/stream/{purpose}")
        generator = self[purpose] = np.random.Generator(np.random.SFC64(seed_sequence))
        return generator

    def draw_deviate(self, name: str) -> float:
        """Return the standard normal deviate for `name`. It needs no generator and affects no other draw."""
        digest = shake_128(f"{self._name_prefix}/deviate/{name}".encode()).digest(6)
        # The 6 bytes select one of 2**48 equal bins of probability, and 0.5 its centre.
        return _compute_normal_quantile((int.from_bytes(digest) + 0.5) / 2**48)
