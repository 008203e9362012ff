"""A plug-in protocol for the tests of power, compare and the workers."""

import time

import numpy as np

from sim.participants import Cue, CueTrials
from sim.protocols import Measures, Protocol

SIZE = Cue("size", "visual")


class Toy(Protocol):
    effect: float = 0.5
    minutes: float = 30
    crashes: float = 0
    sleep_s: float = 0

    def process(self, lab):
        score = lab.streams["score"].normal(self.effect)
        crash_sample = lab.streams["crash"].random()
        if crash_sample < self.crashes:
            raise RuntimeError("simulated crash")
        time.sleep(self.sleep_s)
        trials = CueTrials.of([SIZE], [[[0], [1]]])
        yield from lab.present(
            trials, key=np.array([1]), trial_s=60 * self.minutes, phase="test", modality="visual", score=score
        )

    def measure(self, log):
        return Measures().add("score", log["score"][0])
