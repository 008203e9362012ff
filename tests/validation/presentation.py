"""The choices in writing a design down that must not change its results."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

NAMING_FACTOR = "stimulus_name"


class Labels(NamedTuple):
    levels: tuple[str, ...]
    groups: tuple[str, ...]
    phases: tuple[str, ...]


LABEL_SETS = [
    Labels(("alpha", "beta", "gamma"), ("adults", "children"), ("early", "late")),
    Labels(("quiet", "noisy", "loud"), ("younger", "older"), ("pre", "post")),
    Labels(("baseline", "TMS", "Sham"), ("control", "DCD"), ("before", "Later")),
    Labels(("TMS", "baseline", "sham"), ("Patients", "controls"), ("Day2", "day10")),
    Labels(("тихо", "噪声", "Ωμέγα"), ("若者", "älter"), ("früh", "spät")),
]
STIMULUS_CHANGES = ("shifted stimuli", "rescaled stimuli")
SHIFTS = [0.0, 100.0, -37.5]
SCALES = [1.0, 1000.0, 0.01, 2.54]


@dataclass(frozen=True)
class Presentation:
    labels: Labels = LABEL_SETS[0]
    is_order_reversed: bool = False  # of the levels and groups in the scenario
    shift: float = 0.0  # in units of the unscaled stimuli
    scale: float = 1.0
    has_naming_factor: bool = False

    def convert_width(self, width):
        """Return a distance or an SD in this presentation's unit."""
        return np.round(np.multiply(width, self.scale), 10).tolist()

    def convert_location(self, location):
        """Return a stimulus value on this presentation's scale."""
        return self.convert_width(np.add(location, self.shift))

    def order_mapping(self, mapping):
        return dict(reversed(mapping.items())) if self.is_order_reversed else mapping


def draw_presentation(rng):
    return Presentation(
        labels=rng.choice(LABEL_SETS),
        shift=rng.choice(SHIFTS),
        scale=rng.choice(SCALES),
    )


def list_variants(presentation, rng):
    """Return, by the name of the change, presentations that each differ from `presentation` in one way."""

    def choose_other(options, current):
        return rng.choice([option for option in options if option != current])

    return {
        "renamed labels": replace(presentation, labels=choose_other(LABEL_SETS, presentation.labels)),
        "reordered labels": replace(presentation, is_order_reversed=True),
        "shifted stimuli": replace(presentation, shift=choose_other(SHIFTS, presentation.shift)),
        "rescaled stimuli": replace(presentation, scale=choose_other(SCALES, presentation.scale)),
        "naming factor": replace(presentation, has_naming_factor=True),
    }
