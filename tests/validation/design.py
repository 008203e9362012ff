"""A generated design, and the groups, phases, factor and tests that the generators share."""

import math
from dataclasses import dataclass, field

from tests.validation.presentation import Presentation

NOISE_RATIO = 1.5  # between the first two levels or groups, at an effect size of 1
EFFECT_TEST = "effect"


@dataclass(frozen=True, kw_only=True)
class Design:
    """A scenario, with what is needed to rewrite its trials for another presentation."""

    description: str
    scenario: dict
    presentation: Presentation
    labels: dict = field(default_factory=dict)  # by column; corresponding labels have the same index
    stimulus_columns: tuple = ()
    stimulus_names: dict = field(default_factory=dict)  # level of the naming factor, by the stimulus's values
    nonnull_tests: tuple = ()

    def is_null(self, test):
        """Return whether `test` has no true effect at an effect size of 0."""
        return not any(f"{test}:".startswith(f"{name}:") for name in self.nonnull_tests)

    def get_default_scenario(self):
        """Return the scenario with the protocol's own analysis."""
        return {key: value for key, value in self.scenario.items() if key != "analysis"}


def make_lognormal(median, log_sd=0.25):
    return {"dist": "lognormal", "median": median, "log_sd": log_sd}


@dataclass(frozen=True)
class Factorial:
    """Groups × phases × a factor, with an effect on one cue's noise.

    `carrier` is where the effect lies: in the `display` noise of the factor's levels, in the participants'
    noise at each `quality`, or in the population of a `group`.
    """

    presentation: Presentation
    effect_size: float
    carrier: str
    factor: str
    level_count: int
    has_groups: bool
    has_phases: bool

    @classmethod
    def from_rng(cls, rng, presentation, effect_size, factor, carriers, is_minimal):
        """Draw a design. A minimal one has two levels, one phase, and groups only for the effect."""
        carrier = rng.choice(carriers)
        if is_minimal:
            return cls(presentation, effect_size, carrier, factor, 2, carrier == "group", has_phases=False)
        has_groups = rng.random() < 0.3 or carrier == "group"
        has_phases = rng.random() < 0.3
        return cls(presentation, effect_size, carrier, factor, rng.choice([2, 2, 3]), has_groups, has_phases)

    @property
    def labels(self):
        labels = self.presentation.labels
        by_column = {self.factor: labels.levels[: self.level_count]}
        if self.has_groups:
            by_column["group"] = labels.groups
        if self.has_phases:
            by_column["phase"] = labels.phases
        return by_column

    @property
    def noise_ratio(self):
        return NOISE_RATIO**self.effect_size

    def describe(self):
        return f"effect in {self.carrier}, " + " × ".join(self.labels)

    def build_levels(self, cue, noise):
        """Return the factor's levels, for a cue whose median noise is `noise`."""
        levels = {label: {} for label in self.labels[self.factor]}
        if self.carrier == "quality":
            return list(self.presentation.order_mapping(levels))
        if self.carrier == "display":
            noisier_level = self.labels[self.factor][0 if self.effect_size < 0 else 1]
            added_noise = noise * math.sqrt(NOISE_RATIO ** (2 * abs(self.effect_size)) - 1)
            levels[noisier_level] = {"noise": {cue: self.presentation.convert_width(added_noise)}}
        return self.presentation.order_mapping(levels)

    def add_to_scenario(self, scenario, cue):
        """Add the groups and phases to `scenario`, and the effect where it lies in the participants."""
        participant, protocol = scenario["participant"], scenario["protocol"]
        if self.has_groups:
            protocol["groups"] = self.presentation.order_mapping({name: {} for name in self.labels["group"]})
        if self.has_phases:
            protocol["phases"] = [{"name": name} for name in self.labels["phase"]]
        if self.carrier == "quality":
            multipliers = dict.fromkeys(self.labels[self.factor], 1.0)
            multipliers[self.labels[self.factor][1]] = self.noise_ratio
            participant["cues"][cue]["noise_at"] = multipliers
            protocol["cues"][cue]["quality"] = self.factor
        if self.carrier == "group" and self.effect_size:
            median = participant["cues"][cue]["noise"]["median"] * self.noise_ratio
            participant["groups"] = {self.labels["group"][1]: {"cues": {cue: {"noise": {"median": median}}}}}

    def build_analysis(self, measure, is_logged):
        """Return the t test of the effect, a rank test of the same contrast, and the full ANOVA."""
        column = "group" if self.carrier == "group" else self.factor
        reference, treatment = self.labels[column][:2]
        selection = {"measure": measure, "log": is_logged}
        contrast = selection | {"first": {column: treatment}, "second": {column: reference}}
        anova = {
            "name": "anova",
            "test": "anova",
            "within": [name for name in self.labels if name != "group"],
        }
        if self.has_groups:
            anova["between"] = ["group"]
        return [
            {"name": EFFECT_TEST, "test": "t", **contrast},
            {"name": "ranks", "test": "rank_sum" if column == "group" else "signed_rank", **contrast},
            anova | selection,
        ]
