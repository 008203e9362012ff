"""The output of the `Generator` methods in use, which numpy may change in any release.

Stored runs depend on it, through our code or a plug-in's. When a test here fails after an upgrade, add the
method to `STREAM_CHANGES` in sim/introspection/numpy_streams.py and to the changelog, and then update the
pins: `python -m tests.test_numpy_streams`.
"""

import json
from pathlib import Path

import numpy as np
import pytest

PINS = Path(__file__).with_name("pins") / "numpy_streams.json"
DRAW_COUNT = 50_000  # the change to `binomial` in numpy 2.5 first shows after thousands of draws

# Several argument lists reach the branches of a method that has more than one algorithm.
DISTRIBUTION_ARGUMENTS = {
    "beta": [(0.5, 0.5), (2, 5)],
    "binomial": [(10, 0.3), (2000, 0.05)],
    "chisquare": [(1,), (9,)],
    "choice": [(9,), (np.arange(5.0),)],
    "dirichlet": [([1, 2, 3],)],
    "exponential": [()],
    "gamma": [(0.5,), (4,)],
    "geometric": [(0.2,), (0.6,)],
    "gumbel": [()],
    "integers": [(2,), (19_200,), (2**63,)],
    "laplace": [()],
    "logistic": [()],
    "lognormal": [()],
    "multinomial": [(10, [0.2, 0.3, 0.5]), (2000, [0.2, 0.3, 0.5])],
    "normal": [()],
    "poisson": [(3,), (50,)],
    "random": [()],
    "standard_normal": [()],
    "standard_t": [(5,)],
    "uniform": [(-2, 3)],
    "vonmises": [(0, 2)],
    "wald": [(1, 2)],
}


def draw_values(generator, method):
    if method in OTHER_DRAWS:
        return OTHER_DRAWS[method](generator)
    samples = [getattr(generator, method)(*args, size=DRAW_COUNT) for args in DISTRIBUTION_ARGUMENTS[method]]
    return np.concatenate([sample.ravel() / np.abs(sample).max() for sample in samples])


def draw_shuffled(generator):
    values = np.arange(1000)
    generator.shuffle(values)
    return values


OTHER_DRAWS = {
    "choice_without_replacement": lambda generator: generator.choice(1000, 100, replace=False),
    "permutation": lambda generator: generator.permutation(1000),
    "permuted": lambda generator: generator.permuted(np.arange(1000).reshape(10, 100), axis=1).ravel(),
    "random_raw": lambda generator: generator.bit_generator.random_raw(1000) / 2**64,
    "shuffle": draw_shuffled,
}
METHODS = [*DISTRIBUTION_ARGUMENTS, *OTHER_DRAWS]


def compute_pin(method):
    """For both bit generators that we use: a weighted sum of the draws, and the next random word."""
    pin = []
    for bit_generator in (np.random.SFC64(1), np.random.default_rng(1).bit_generator):
        generator = np.random.Generator(bit_generator)
        values = draw_values(generator, method)
        pin += [float(values @ np.cos(np.arange(len(values)))), bit_generator.random_raw() >> 32]
    return pin


@pytest.mark.parametrize("method", METHODS)
def test_a_method_gives_the_pinned_draws(method):
    assert compute_pin(method) == pytest.approx(json.loads(PINS.read_text())[method], rel=0, abs=1e-7)


def test_every_method_that_the_source_calls_is_pinned():
    root = Path(__file__).parents[1]
    packages = ("sim", "participants", "protocols", "stats", "examples")
    source = "".join(path.read_text("utf-8") for name in packages for path in (root / name).rglob("*.py"))
    called_methods = {name for name in dir(np.random.Generator) if f".{name}(" in source and name[0] != "_"}
    assert {"binomial", "gumbel", "permuted"} <= called_methods
    assert called_methods - {"power"} <= set(METHODS)  # `sim.power` is our own


if __name__ == "__main__":
    lines = [f' "{method}": {json.dumps(compute_pin(method))}' for method in METHODS]
    PINS.write_text("{\n" + ",\n".join(lines) + "\n}\n")
