"""The hand's two engines, the renderer, the cache, and pybullet's memory over 1,000 objects."""

import os
import tempfile
import time
from importlib.util import find_spec
from itertools import cycle, islice
from unittest.mock import patch

import numpy as np
import psutil
import trimesh

from benchmarks.timing import build_row, measure_call, measure_cpu_s
from sim.participants.shapes import hand
from sim.participants.shapes.hand.grasping import grasp_pieces
from sim.participants.shapes.rendering import FIELD_MM, PIXEL_MM, VIEW_SIDE_PIXELS, render_silhouettes
from sim.participants.shapes.shape import Shape
from sim.protocols.stimuli.fribbles import generate_fribbles

SEED = 404
POSES = hand.generate_exploration_poses(16)


def run_engines_benchmark(job, objects):
    """Time a grasp of `objects` by the compiled engine and by pybullet, and compare the angles."""
    grasp_pieces(objects[0], POSES[:1])  # loads the kernels
    product_s, compiled_angles = measure_call(
        lambda: np.array([grasp_pieces(solid, POSES) for solid in objects])
    )
    grasp_count = len(objects) * len(POSES)
    if not find_spec("pybullet"):
        return build_row(job, product_s / grasp_count)
    baseline_s, pybullet_angles = measure_call(
        lambda: np.array([grasp_pieces(solid, POSES, "pybullet") for solid in objects])
    )
    error = np.degrees(np.abs(compiled_angles - pybullet_angles))[..., hand.MOVING_JOINTS]
    note = f"angles differ by a median of {np.median(error):.1g}°; {np.mean(error < 0.2):.1%} within 0.2°"
    return build_row(job, product_s / grasp_count, "pybullet engine", baseline_s / grasp_count, note)


def run_pybullet_memory_benchmark(objects):
    """Record pybullet's resident memory over 1,000 distinct objects."""
    start, resident_mb = time.process_time(), []
    for index, triangles in enumerate(islice(cycle(objects), 1000)):
        grasp_pieces(triangles * (1 + index / 1e5), POSES[:1], "pybullet")
        resident_mb.append(psutil.Process().memory_info().rss / 1e6)
    note = f"resident memory {resident_mb[99]:.1f} MB after 100 and {resident_mb[-1]:.1f} MB after 1,000"
    return build_row("A grasp of each of 1,000 objects by pybullet", time.process_time() - start, note=note)


def render_with_numpy(triangles):
    """Render three silhouettes by testing every pixel against every triangle's edges."""
    centres = (np.arange(VIEW_SIDE_PIXELS) + 0.5) * PIXEL_MM - FIELD_MM / 2
    views = []
    for axis in range(3):
        x, y = np.delete(triangles, axis, axis=2).T[..., None, None]
        sides = (np.roll(x, 1, 0) - x) * (centres - y) - (np.roll(y, 1, 0) - y) * (centres[:, None] - x)
        views.append(((sides > 0).all(axis=0) | (sides < 0).all(axis=0)).any(axis=0))
    return np.array(views)


def run_views_benchmark(shapes):
    """Time the renderer against `render_with_numpy`."""
    render_silhouettes(shapes[0].vertices, shapes[0].faces)
    product_s, rendered_views = measure_call(
        lambda: [render_silhouettes(shape.vertices, shape.faces) for shape in shapes]
    )
    numpy_s, numpy_views = measure_call(
        lambda: [render_with_numpy(shape.vertices[shape.faces]) for shape in shapes]
    )
    note = f"{np.sum(np.not_equal(rendered_views, numpy_views))} pixels differ"
    return build_row(
        "Three views of a Fribble", product_s / len(shapes), "numpy", numpy_s / len(shapes), note
    )


def run_cache_benchmark(shapes):
    """Time the views and touches of `shapes` from an empty cache and from a full one."""

    def load_sensory_data():
        for shape in (Shape(solid.vertices, solid.faces) for solid in shapes):
            _ = shape.views, hand.compute_touches(shape, hand.generate_exploration_poses(64))

    with (
        tempfile.TemporaryDirectory() as cache_directory,
        patch.dict(os.environ, VPSIM_CACHE=cache_directory),
    ):
        cold_s, warm_s = measure_cpu_s(load_sensory_data), measure_cpu_s(load_sensory_data)
    return build_row("Views and 64 grasps of 40 Fribbles, from the cache", warm_s, "empty cache", cold_s)


def run_benchmarks():
    shapes = generate_fribbles(SEED)
    triangles = [shape.vertices[shape.faces] for shape in shapes]
    rng = np.random.default_rng(SEED)
    prototypes = rng.integers([-20, -20, -20, 8, 8, 0], [20, 20, 20, 25, 30, 3], (10, 5, 6)).astype(float)
    small_mesh, large_mesh = (np.array(trimesh.creation.torus(45, 20, n, n).triangles) for n in (71, 224))
    return [
        run_engines_benchmark("A grasp of a Fribble", triangles[::4]),
        run_engines_benchmark("A grasp of a prototype of 5 cylinders", prototypes),
        run_engines_benchmark("A grasp of a mesh of 10,000 faces, with its set-up", [small_mesh]),
        build_row("The same of 100,000 faces", measure_cpu_s(grasp_pieces, large_mesh, POSES) / len(POSES)),
        run_views_benchmark(shapes[::8]),
        run_cache_benchmark(shapes),
        *([run_pybullet_memory_benchmark(triangles)] if find_spec("pybullet") else []),
    ]
