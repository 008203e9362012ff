"""The `categories` protocol: category learning in one modality, and a transfer test in another."""

from sim.protocols.categories.protocol import Categories

__all__ = ["Categories"]
