"""The MVH sampler at the paper's full budget, and whole trial-by-trial participants."""

from unittest.mock import patch

import numpy as np

from benchmarks.timing import build_row, measure_cpu_s
from sim.participants.shapes.mvh.prototype import PAPER_BUDGET, PrototypeSampler
from sim.participants.shapes.mvh.sampler import grow_prototype
from sim.participants.shapes.mvh.sites import PIXEL_COUNT, SITE_COUNT
from sim.participants.shapes.mvh.workspace import MAX_PARTS, WORKSPACE_DTYPE
from sim.scenario.loading import load
from sim.simulation.participants import ParticipantId, simulate_participant
from tests.participants.shapes.mvh import reference_model

STIMULUS_OVERRIDE = {"protocol.stimuli.seed": 404}
LEARNER_COUNT = 5
PARTICIPANT_COUNT = 24
REFERENCE_STEPS = 10  # timed for each part, of the 500 that it takes


def build_evidence(exemplars):
    """Return the evidence per site from the silhouettes of `exemplars`."""
    evidence = np.zeros(SITE_COUNT, np.float32)
    evidence[:PIXEL_COUNT] = (2.0 * exemplars - 1).sum(axis=0).ravel()
    return evidence


def grow_unpruned_parts(evidence, seed):
    """Return the parts that the compiled sampler adds, before it prunes any."""
    parts, workspaces = np.zeros((MAX_PARTS, 5), np.int64), np.zeros(1, WORKSPACE_DTYPE)
    workspaces["random"] = seed
    grow_prototype(workspaces, evidence, parts, 0, *PAPER_BUDGET)
    return [tuple(part) for part in parts.tolist() if part[2]]


def measure_reference_s(exemplars, seed):
    """Time a few numpy iterations for each part that the compiled sampler sought, scaled to the budget.

    Also return the time if numpy kept the earlier parts' picture and rendered the newest part alone.
    """
    rng, parts = np.random.default_rng(seed), grow_unpruned_parts(build_evidence(exemplars), seed)

    def run_chain(earlier_parts, part):
        for _ in range(REFERENCE_STEPS):
            part = reference_model.resample_part(earlier_parts, part, exemplars, rng)

    starts = [*parts, (len(parts) - 1, 0, 1, 1, 0)][:MAX_PARTS]  # the last search finds nothing to add
    scored_parts, compute_log_likelihood = [], reference_model.compute_log_likelihood
    with patch.object(
        reference_model,
        "compute_log_likelihood",
        lambda *args: scored_parts.append(args[0][-1]) or compute_log_likelihood(*args),
    ):
        full_render_s = sum(
            measure_cpu_s(run_chain, parts[:index], start) for index, start in enumerate(starts)
        )
    weights = build_evidence(exemplars)[:PIXEL_COUNT]
    incremental_render_s = measure_cpu_s(
        lambda: [
            weights @ reference_model.render_views([part], [(40, 40, 40)]).ravel() for part in scored_parts
        ]
    )
    return (
        np.array([full_render_s, incremental_render_s])
        * PAPER_BUDGET.chain_count
        * PAPER_BUDGET.step_count
        / REFERENCE_STEPS
    )


def run_full_budget_benchmark():
    """Time the inference of four prototypes against the numpy reference."""
    objects = load("mvh_simulation", set=STIMULUS_OVERRIDE).protocol.stimuli.load_objects()
    views = np.array([shape.views for shape in objects.shapes], bool)
    views_by_category = [
        views[objects.is_familiar & (objects.category_indices == category_index)]
        for category_index in range(len(objects.categories))
    ]
    PrototypeSampler(0).infer_prototype(build_evidence(views_by_category[0]))  # loads the kernels
    product_s = sum(
        measure_cpu_s(PrototypeSampler(seed).infer_prototype, build_evidence(category_views))
        for category_views in views_by_category
        for seed in range(LEARNER_COUNT)
    )
    full_render_s, incremental_render_s = sum(
        measure_reference_s(category_views, 0) for category_views in views_by_category
    )
    note = f"the baseline is {REFERENCE_STEPS} iterations for each part, scaled to the 500"
    job = "Four prototypes at the paper's full budget"
    return [
        build_row(
            job, product_s / LEARNER_COUNT, "numpy, re-rendering the prototype", float(full_render_s), note
        ),
        build_row(
            job,
            product_s / LEARNER_COUNT,
            "numpy, rendering only the newest part",
            float(incremental_render_s),
            note,
        ),
    ]


def measure_participant_s(name, overrides=None):
    """Return the mean CPU time of one participant of the scenario `name`."""
    scenario = load(name, set=STIMULUS_OVERRIDE | (overrides or {}))
    simulate_participant(scenario, ParticipantId())
    return float(
        np.mean(
            [
                measure_cpu_s(simulate_participant, scenario, ParticipantId(participant_index=index))
                for index in range(PARTICIPANT_COUNT)
            ]
        )
    )


def run_benchmarks():
    visual_s, haptic_s, long_training_s = (
        measure_participant_s("v_h"),
        measure_participant_s("h_v"),
        measure_participant_s("v_h", {"protocol.train.blocks": 70}),
    )
    return [
        *run_full_budget_benchmark(),
        build_row("A participant trained by sight (208 trials)", visual_s),
        build_row(
            "A participant trained by touch",
            haptic_s,
            note=f"{haptic_s / visual_s:.1f} times one trained by sight",
        ),
        build_row(
            "A participant trained by sight for 70 blocks",
            long_training_s,
            note=f"{long_training_s / visual_s:.1f} times 7 blocks",
        ),
    ]
