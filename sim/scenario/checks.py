"""The `checks:` section: how well a fitted scenario reproduces its pilot."""

from hashlib import sha256
from typing import Literal

from pydantic import Field

from sim.core.settings import Settings
from sim.protocols.analysis.step import Test

DIGEST_LENGTH = 12


class EffectPrediction(Settings):
    """One test's effect in the pilot, beside that in simulated studies of the pilot's size."""

    observed: float = Field(description="The effect in the pilot.")
    predicted: float = Field(description="Its mean in the simulated studies.")
    low: float = Field(description="The lower limit of its 95% prediction interval.")
    high: float = Field(description="The upper limit.")
    mismatch: Literal["direction", "spread"] | None = Field(
        None,
        description="What contradicts an effect within its interval: two levels differ in the opposite "
        "direction in the pilot, or the effect varies so much between its participants that the test fails.",
    )
    digest: str = Field(description="Identifies the test's settings. A changed test counts as unchecked.")

    @property
    def is_consistent(self) -> bool:
        """Whether the pilot's effect lies within the prediction interval, and has no `mismatch`."""
        return self.low <= self.observed <= self.high and self.mismatch is None


class PilotChecks(Settings):
    """The predictive checks of a population against the pilot to which it was fitted."""

    tests: dict[str, EffectPrediction] = Field({}, description="By the name of the test.")
    mean_squared_z: float | None = Field(
        None, ge=0, description="Of the population's errors in the contrasts between the pilot's stimuli."
    )
    contrasts: int = Field(0, ge=0, description="The number of those contrasts.")


def compute_test_digest(step: Test) -> str:
    """Return the `digest` of the settings of `step`, which ignores those that have their default value."""
    return sha256(step.model_dump_json(exclude_defaults=True).encode()).hexdigest()[:DIGEST_LENGTH]
