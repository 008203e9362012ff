"""Experimental protocols: the lab, the trial log, schedules, measures and analysis steps."""

from sim.protocols.analysis.anova import Anova
from sim.protocols.analysis.contrast import Contrast
from sim.protocols.analysis.exclusions import Grubbs, Limits
from sim.protocols.lab import Lab
from sim.protocols.log import Log, Measures
from sim.protocols.protocol import LockStep, Protocol

__all__ = ["Anova", "Contrast", "Grubbs", "Lab", "Limits", "LockStep", "Log", "Measures", "Protocol"]
