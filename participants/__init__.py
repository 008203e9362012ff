"""Simulated participants: senses, observers, tasks and category learners, and the interface to plug-ins."""

from sim.participants.interface import Cue, CueTrials, ObjectTrials, Outcome, Responder, Responses, Trials
from sim.participants.observers import Observer, Percept, Sensed
from sim.participants.participant import Participant
from sim.participants.population import Population
from sim.participants.streams import Streams

__all__ = [
    "Cue",
    "CueTrials",
    "ObjectTrials",
    "Observer",
    "Outcome",
    "Participant",
    "Percept",
    "Population",
    "Responder",
    "Responses",
    "Sensed",
    "Streams",
    "Trials",
]
