"""The `participant:` section of a scenario, and the traits that are drawn from it."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from operator import attrgetter
from typing import Any, Literal, Self

import numpy as np
from pydantic import BaseModel, Field, field_validator, model_validator

from sim.core.arrays import FloatArray
from sim.core.errors import InputError, suggest_name
from sim.core.plugins import PLUGIN_PATTERN, resolve_reference
from sim.core.settings import Settings, define_setting
from sim.participants.cues.parameters import (
    Answering,
    CausalParameters,
    Coupling,
    CueSense,
    DisparityPrior,
    PositionPrior,
    Recalibration,
    UnitParameters,
)
from sim.participants.diffusion.parameters import Timing
from sim.participants.distributions import Distribution, NonNegative, Positive, Proportion, Range, Real, Value
from sim.participants.interface import Cue
from sim.participants.observers import OBSERVERS, Observer
from sim.participants.shapes.parameters import Shapes
from sim.participants.streams import Streams

Traits = dict[str, float]
"""One participant's parameters by their keys under `participant`, such as "coupling.learning_rate"."""

# Fields that map user-defined names to traits, with the range of those traits.
_MAPPING_FIELD_RANGES = {
    "noise_at": Range(0, open=True),
    "bound_with": Range(0, open=True),
    "delay_s": Range(),
}
# Fields that map user-defined names to subsections.
_SUBSECTION_MAPPING_FIELDS = ("cues", "units")


class Sense(Settings):
    """The parameters of vision or of touch."""

    acuity: Positive = define_setting(1.0, "Divides this sense's noise, in every task.")


class Hand(Settings):
    """How grasps are simulated."""

    engine: Literal["compiled", "pybullet"] = define_setting("compiled", "What finds the fingers' contacts.")


class Correlation(Settings):
    """The correlation of two parameters across participants."""

    between: tuple[str, str] = Field(description="Two keys under `participant`.")
    r: float = Field(ge=-1, le=1, description="Of their normal scores (logs, for lognormal parameters).")


class Population(Settings):
    """The participants' model, and the value or distribution of each of its parameters."""

    model: str | None = Field(None, description="`file.py:Class`: your own participant in place of ours.")
    lapse: Proportion = define_setting(0.0, "Share of trials answered by a guess, in every task.")
    vision: Sense = Sense()
    touch: Sense = Sense()
    hand: Hand = Hand()
    shapes: Shapes = Shapes()
    fatigue_per_hour: NonNegative = define_setting(0.0, "Growth of cue noise per hour at work, as a share.")
    observer: str = define_setting(
        "coupling_prior", f"How cues are combined: {', '.join(OBSERVERS)} or `file.py:Class`."
    )
    coupling: Coupling = Coupling()
    causal: CausalParameters = CausalParameters()
    position: PositionPrior | None = Field(None, description="A prior over where things are.")
    disparity: DisparityPrior | None = Field(None, description="A prior that keeps separate causes near.")
    recalibration: Recalibration = Recalibration()
    answering: Answering = Answering()
    timing: Timing = Timing()
    cues: dict[str, CueSense] = Field({}, description="How each of the protocol's cues is sensed.")
    units: dict[str, UnitParameters] = Field(
        {}, description="The criterion, priors and motor noise by unit, where the cues have several."
    )
    parameters: dict[str, Real] = Field({}, description="Parameters of your own participant or observer.")
    correlations: list[Correlation] = Field([], description="Between parameters, across people.")

    @field_validator("observer")
    @classmethod
    def _validate_observer_name(cls, name: str) -> str:
        """Require the name of a built-in observer, or a reference to a plug-in."""
        if name not in OBSERVERS and not PLUGIN_PATTERN.fullmatch(name):
            raise InputError(f"{name!r} is not known; {suggest_name(name, OBSERVERS)}")
        return name

    @model_validator(mode="after")
    def _validate_correlations(self) -> Self:
        """Compute `_copula`, which raises an InputError if `correlations` are invalid."""
        _ = self._copula
        return self

    @property
    def observer_class(self) -> type[Observer]:
        """The class that `observer` names. A plug-in's file is executed on first use."""
        observer_class = resolve_reference(self.observer, OBSERVERS, "observer")
        if not (isinstance(observer_class, type) and issubclass(observer_class, Observer)):
            raise InputError(f"{self.observer} must be a subclass of sim.participants.Observer")
        return observer_class

    @cached_property
    def declared_parameters(self) -> dict[str, tuple[Value, Range]]:
        """The number or distribution of every trait, with its range, by dotted key."""
        plugin_parameters = {
            f"parameters.{name}": (value, Range()) for name, value in self.parameters.items()
        }
        return dict(_iterate_parameters(self)) | plugin_parameters

    @cached_property
    def _declared_values(self) -> dict[str, Any]:
        """The number or distribution of every trait, by dotted key."""
        return {key: value for key, (value, _) in self.declared_parameters.items()}

    @cached_property
    def _distributions(self) -> dict[str, tuple[Distribution, Range]]:
        """The distribution and range of each trait that varies between participants, by dotted key."""
        return {
            key: (value, limits)
            for key, (value, limits) in self.declared_parameters.items()
            if isinstance(value, Distribution)
        }

    @cached_property
    def _copula(self) -> tuple[list[str], FloatArray]:
        """The keys of the correlated traits, and the Cholesky factor of their Gaussian copula."""
        keys = sorted({key for correlation in self.correlations for key in correlation.between})
        for key in keys:
            if key not in self.declared_parameters:
                hint = suggest_name(key, self.declared_parameters)
                raise InputError(f"correlations: no parameter {key!r}; {hint}")
        matrix = np.eye(len(keys))
        for correlation in self.correlations:
            row, column = map(keys.index, correlation.between)
            if row == column:
                raise InputError(f"correlations: {keys[row]!r} is paired with itself")
            matrix[row, column] = matrix[column, row] = correlation.r * (1 - 1e-9)  # admits r = 1
        try:
            return keys, np.asarray(np.linalg.cholesky(matrix), dtype=float)
        except np.linalg.LinAlgError:
            raise InputError(
                "correlations: their matrix is not positive definite, so no population can have all of them"
            ) from None

    def get_unit_aliases(self, unit: str) -> dict[str, str]:
        """Return, for each parameter that `units` replaces in `unit`, the key of its replacement.

        For example, {"position.sd": "units.deg.position.sd"} for the unit "deg".
        """
        if unit not in self.units:
            return {}
        prefix = f"units.{unit}."
        return {key.removeprefix(prefix): key for key in self.declared_parameters if key.startswith(prefix)}

    def select_unit(self, unit: str) -> Population:
        """Return the population with the priors of `unit` as its `position` and `disparity`."""
        if unit not in self.units:
            return self
        unit_parameters = self.units[unit]
        priors = {
            "position": unit_parameters.position or self.position,
            "disparity": unit_parameters.disparity or self.disparity,
        }
        return self.model_copy(update=priors)

    def is_shared_between_units(self, key: str, unit: str) -> bool:
        """Return whether stimuli in `unit` take `key`, one of `UNIT_KEYS`, from outside `units`.

        An absent prior and a motor noise of 0 are the same in every unit, and so do not count. `unit` is a
        physical unit such as "deg", `key` is a dotted key such as "causal.criterion", and the section `units`
        has the overrides by unit.
        """
        # Does `unit` replace `key` itself, or a key below it such as "position.sd"?
        if any(f"{replaced_key}.".startswith(f"{key}.") for replaced_key in self.get_unit_aliases(unit)):
            return False
        return attrgetter(key)(self) not in (None, 0)

    def validate_cues(self, cues: Iterable[Cue]) -> None:
        """Require a noise level for each of `cues` and its qualities, unless `model` names a plug-in."""
        if self.model is not None:
            return
        for cue in cues:
            cue_key = f"participant.cues.{cue.name}"
            if cue.name not in self.cues:
                hint = f" (it has {', '.join(self.cues)})" if self.cues else ""
                raise InputError(f"the protocol's cue {cue.name!r} needs {cue_key}.noise{hint}")
            for quality in cue.qualities:
                if quality not in self.cues[cue.name].noise_at:
                    raise InputError(f"the quality {quality!r} needs {cue_key}.noise_at.{quality}")

    def compute_quantile_traits(self, z: float) -> Traits:
        """Return the traits of a participant whose normal score is `z` in every trait that varies."""
        return self._compute_traits(dict.fromkeys(self._distributions, z))

    def draw_traits(self, streams: Streams) -> Traits:
        """Draw the traits of the participant who has `streams`.

        The traits are the parameter values by key. `streams` is the participant's source of random numbers,
        which gives one standard normal deviate per key.
        """
        z_scores = {key: streams.draw_deviate(key) for key in self._distributions}
        if self.correlations:
            keys, cholesky_factor = self._copula
            independent_scores = [
                z_scores[key] if key in z_scores else streams.draw_deviate(key) for key in keys
            ]
            z_scores.update(zip(keys, (cholesky_factor @ independent_scores).tolist(), strict=True))
        return self._compute_traits(z_scores)

    def _compute_traits(self, z_scores: dict[str, float]) -> Traits:
        """Return all traits, with each distribution evaluated at its normal score in `z_scores`."""
        return self._declared_values | {
            key: distribution.compute_quantile(z_scores[key], limits)
            for key, (distribution, limits) in self._distributions.items()
        }


def _iterate_parameters(section: BaseModel, prefix: str = "") -> Iterator[tuple[str, tuple[Value, Range]]]:
    """Yield the dotted key, value and range of each trait in `section` and its subsections.

    Each item is (key, (value, range)), where the key starts with `prefix` and the value is a number or a
    distribution. A trait is a field that is annotated with a `Range`, or an entry of one of the mappings in
    `_MAPPING_FIELD_RANGES`.
    """
    for name, field_info in type(section).model_fields.items():
        key = prefix + name
        value = getattr(section, name)
        limits = next((item for item in field_info.metadata if isinstance(item, Range)), None)
        if limits is not None:
            yield key, (value if isinstance(value, Distribution) else float(value), limits)
        elif isinstance(value, BaseModel):
            yield from _iterate_parameters(value, f"{key}.")
        elif name in _SUBSECTION_MAPPING_FIELDS:
            for label, subsection in value.items():
                yield from _iterate_parameters(subsection, f"{key}.{label}.")
        elif name in _MAPPING_FIELD_RANGES:
            for label, item_value in value.items():
                yield f"{key}.{label}", (item_value, _MAPPING_FIELD_RANGES[name])
