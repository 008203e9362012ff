"""Ernst (2007): learning to integrate luminance and stiffness, in five sessions over four days."""

from sim.protocols.ernst.protocol import Ernst

__all__ = ["Ernst"]
