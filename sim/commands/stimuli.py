"""`stimuli`: a scenario's objects as meshes, views and joint angles, like the See and Grasp data set."""

import logging
from functools import partial
from pathlib import PurePosixPath

import numpy as np
import pandas as pd

from sim.core.errors import InputError, format_option
from sim.output import DirectoryPath
from sim.output.progress import show_progress
from sim.participants.shapes import hand
from sim.protocols.capabilities import SupportsObjectStimuli
from sim.protocols.stimuli import Stimuli, StimulusSet
from sim.results.result import save_result
from sim.results.stimuli import StimuliResult
from sim.scenario.loading import ScenarioSource, load
from sim.scenario.overrides import Overrides
from sim.scenario.schema import Scenario
from sim.simulation.executors import map_parallel

MAX_GRASPS = 1000
ROTATION_COLUMNS = ["r11", "r12", "r13", "r21", "r22", "r23", "r31", "r32", "r33"]

logger = logging.getLogger(__name__)


def stimuli(
    scenario: ScenarioSource,
    *,
    grasps: int = 2,
    seed: int | None = None,
    set: Overrides | None = None,
    workers: int | None = None,
    out: DirectoryPath | None = None,
) -> StimuliResult:
    """Render and grasp a scenario's objects, without sensory noise.

    Parameters
    ----------
    scenario : str, path, dict or Scenario
        A scenario with a `categories` protocol: a YAML file, the name of a built-in one, or its contents.
    grasps : int, default 2
        The number of grasps of each object. The first two are from the front and the rear.
    seed : int, optional
        Replaces the scenario's seed. The objects depend on `protocol.stimuli.seed` instead.
    set : dict, optional
        New values by dotted key, such as ``{"protocol.stimuli.seed": 2}``.
    workers : int, optional
        The number of processes. By default, a long job uses every CPU.
    out : str or path, optional
        A new or empty directory for the tables, meshes and views. By default nothing is written.

    Returns
    -------
    StimuliResult
        The tables `objects`, `grasps` and `poses`, with the objects' `shapes` and `views`.

    Examples
    --------
    >>> import sim
    >>> sim.stimuli("v_h").views.shape
    (40, 3, 80, 80)
    """
    if not 1 <= grasps <= MAX_GRASPS:
        raise InputError(f"{format_option('grasps')} must be from 1 to {MAX_GRASPS}, not {grasps}")
    scenario = load(scenario, seed=seed, set=set)
    if seed is not None:
        logger.info(
            "The seed draws participants, not objects; other Fribbles come from "
            f"{format_option('set')} protocol.stimuli.seed=N"
        )
    return save_result(partial(_render_and_grasp_objects, scenario, grasps, workers), out)


def _render_and_grasp_objects(
    scenario: Scenario, grasp_count: int, worker_count: int | None
) -> StimuliResult:
    """Render each of the scenario's objects, and grasp it in `grasp_count` poses.

    A pose is the 3 × 3 matrix that rotates the object in the simulated hand, and a grasp gives the hand's
    joint angles.
    """
    engine = scenario.participant.hand.engine
    hand.validate_engine(engine)
    poses = hand.generate_exploration_poses(grasp_count)
    stimulus_sets = _load_stimulus_sets(scenario)
    shapes = tuple(shape for stimulus_set in stimulus_sets.values() for shape in stimulus_set.shapes)
    object_tables = [_build_object_table(name, stimulus_set) for name, stimulus_set in stimulus_sets.items()]
    objects = pd.concat(object_tables, ignore_index=True)

    angles_by_object = map_parallel(
        partial(hand.grasp_shape, poses=poses, engine=engine), shapes, worker_count
    )
    joint_angles = np.concatenate(list(show_progress(angles_by_object, len(shapes), "Objects")))
    grasp_numbers = pd.DataFrame({"grasp": np.arange(1, grasp_count + 1)})
    grasp_labels = objects.filter(["set", "stimulus", "category"]).merge(grasp_numbers, how="cross")
    return StimuliResult(
        scenario,
        objects,
        grasps=grasp_labels.join(pd.DataFrame(joint_angles, columns=list(hand.JOINTS))),
        poses=grasp_numbers.join(
            pd.DataFrame(poses.reshape(-1, len(ROTATION_COLUMNS)), columns=ROTATION_COLUMNS)
        ),
        shapes=shapes,
        views=np.array([shape.views for shape in shapes]),
    )


def _load_stimulus_sets(scenario: Scenario) -> dict[str, StimulusSet]:
    """Load each distinct set of objects. Several are named set1, set2, ...; a single one has the name ""."""
    distinct_stimuli: list[Stimuli] = []
    for protocol in scenario.protocol.group_protocols.values():
        for task in protocol.get_subprotocols().values():
            if isinstance(task, SupportsObjectStimuli) and task.get_stimuli() not in distinct_stimuli:
                distinct_stimuli.append(task.get_stimuli())
    if not distinct_stimuli:
        raise InputError(
            f"protocol.kind {scenario.protocol.kind} has no objects; a `categories` protocol has"
        )
    if len(distinct_stimuli) == 1:
        return {"": distinct_stimuli[0].load_objects()}
    return {f"set{number}": settings.load_objects() for number, settings in enumerate(distinct_stimuli, 1)}


def _build_object_table(set_name: str, stimulus_set: StimulusSet) -> pd.DataFrame:
    """Return the rows of objects.csv for `stimulus_set`."""
    categories = [stimulus_set.categories[index] for index in stimulus_set.category_indices]
    table = pd.DataFrame(
        {
            "stimulus": stimulus_set.names,
            "category": categories,
            "familiar": stimulus_set.is_familiar.astype(int),
        }
    )
    table[["length_mm", "width_mm", "height_mm"]] = np.array([shape.extents for shape in stimulus_set.shapes])
    table["scale"] = stimulus_set.scales
    table["faces"] = [len(shape.faces) for shape in stimulus_set.shapes]
    file_stems = _choose_file_stems(categories, list(stimulus_set.names))
    table["file"] = [str(PurePosixPath(set_name, stem)) for stem in file_stems]
    if set_name:
        table.insert(0, "set", set_name)
    return table


def _choose_file_stems(categories: list[str], object_names: list[str]) -> list[str]:
    """Return a unique relative path, without its output suffix, for each object."""
    paths = []
    for category, name in zip(categories, object_names, strict=True):
        paths.append(name if "/" in name else f"{category}/{name}")  # a user's object is named by its path
    stems = [str(PurePosixPath(path).with_suffix("")) for path in paths]
    has_collision = len({stem.casefold() for stem in stems}) < len(stems)  # such as mug.obj and mug.ply
    return paths if has_collision else stems
