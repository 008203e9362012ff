"""The objects of a category experiment: generated Fribbles, or a directory of the user's meshes."""

from sim.protocols.stimuli.stimulus_set import Stimuli, StimulusSet

__all__ = ["Stimuli", "StimulusSet"]
