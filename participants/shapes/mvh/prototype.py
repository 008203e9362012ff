"""A category's prototype, which is a tree of cylinders, and its inference from evidence."""

from dataclasses import dataclass

import numpy as np

from sim.core.arrays import FloatArray, IntArray
from sim.participants.shapes.mvh.sampler import SamplerBudget, assemble_prototype, grow_prototype
from sim.participants.shapes.mvh.sites import PIXEL_COUNT, SITE_COUNT, Evidence, Mask, sum_masked_evidence
from sim.participants.shapes.mvh.workspace import MAX_PARTS, WORKSPACE_DTYPE
from sim.participants.shapes.rendering import PIXEL_MM, VIEW_SIDE_PIXELS

PAPER_BUDGET = SamplerBudget(chain_count=10, step_count=50, max_failures=MAX_PARTS)
NO_PARTS = np.empty((0, 5), np.int64)


@dataclass(frozen=True)
class Prototype:
    """A tree of cylinders, with the sites that it fills. Lengths are in pixels."""

    parts: IntArray  # [part, 5]: parent, dock, radius, half length, axis
    centres: IntArray  # [part, 3]
    mask: Mask
    log_prior: float

    @property
    def cylinders(self) -> FloatArray:
        """[part, 6]: the centre, radius and half length in millimetres, and the axis."""
        centres_mm = (self.centres - VIEW_SIDE_PIXELS // 2) * PIXEL_MM
        # The columns of `parts` are parent, dock, radius, half length and axis.
        sizes_mm = self.parts[:, 2:4] * PIXEL_MM
        return np.column_stack([centres_mm, sizes_mm, self.parts[:, 4]])

    @property
    def views(self) -> Mask:
        """The silhouettes [3, row, column] along x, y and z that the visual forward model predicts."""
        return self.mask[:PIXEL_COUNT].reshape(3, VIEW_SIDE_PIXELS, VIEW_SIDE_PIXELS)

    def compute_log_likelihood(self, evidence: Evidence) -> float:
        """Return the sum of the log odds `evidence` where the prototype is filled.

        That is the log likelihood (Eq. 5), up to a constant.
        """
        return sum_masked_evidence(self.mask, evidence)

    def compute_log_posterior(self, evidence: Evidence) -> float:
        """Return the prototype's log posterior given `evidence` (Eq. 1), up to a constant."""
        return self.log_prior + self.compute_log_likelihood(evidence)


class PrototypeSampler:
    """One participant's inference of prototypes, with its random state and its buffers."""

    def __init__(self, seed: int) -> None:
        """Allocate the sampler's buffers, and initialize its random generator with `seed`."""
        self._workspaces = np.zeros(1, WORKSPACE_DTYPE)
        self._workspaces["random"] = seed  # the state of the random generator
        self._parts_buffer = np.empty((MAX_PARTS, 5), np.int64)  # a column per field of `Part`

    def infer_prototype(self, evidence: Evidence) -> Prototype:
        """Infer a prototype as the paper does: without initial parts, and with `PAPER_BUDGET`.

        `evidence` [site] is the log odds that the category's objects fill each pixel or volume cell.
        """
        parts, _ = self.sample_parts(evidence, NO_PARTS, PAPER_BUDGET)
        return self.build_prototype(parts)

    def revise_prototype(self, prototype: Prototype | None, evidence: Evidence, step_count: int) -> Prototype:
        """Run a short inference from the parts of `prototype`, and return the more probable of the two.

        The two are `prototype`, unless it is None, and the inferred one. `evidence` is the log odds that each
        pixel and volume cell is filled, and `step_count` the length of each Markov chain.
        """
        budget = SamplerBudget(chain_count=2, step_count=step_count, max_failures=1)
        initial_parts = NO_PARTS if prototype is None else prototype.parts
        parts, log_posterior = self.sample_parts(evidence, initial_parts, budget)
        if prototype is not None:
            is_unchanged = parts.tobytes() == prototype.parts.tobytes()
            if is_unchanged or log_posterior < prototype.compute_log_posterior(evidence):
                return prototype
        return self.build_prototype(parts)

    def sample_parts(
        self, evidence: Evidence, initial_parts: IntArray, budget: SamplerBudget
    ) -> tuple[IntArray, float]:
        """Return the parts [part, 5] that Algorithm 1 finds, and their log posterior.

        A part is a cylinder (parent, dock, radius, half length, axis). The search starts from
        `initial_parts`. `evidence` is the log odds that each pixel and volume cell is filled.
        """
        self._parts_buffer[: len(initial_parts)] = initial_parts
        part_count, log_posterior = grow_prototype(
            self._workspaces, evidence, self._parts_buffer, len(initial_parts), *budget
        )
        return self._parts_buffer[:part_count].copy(), log_posterior

    def build_prototype(self, parts: IntArray) -> Prototype:
        """Compute the centres, the mask and the log prior of `parts`.

        `parts` has one cylinder per row. The mask is 1 at each site (pixel or volume cell) that they fill.
        """
        mask = np.zeros(SITE_COUNT, np.uint8)
        centres = np.empty((len(parts), 3), np.int64)
        log_prior = assemble_prototype(self._workspaces, mask, parts, centres)
        return Prototype(parts, centres, mask, log_prior)
