"""Charts of objects, prototypes and grasps: Figs. 6 to 8 of Yildirim and Jacobs (2013)."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple, cast

import numpy as np
from matplotlib.axes import Axes

from sim.core.arrays import FloatArray
from sim.core.labels import Labels
from sim.participants.participant import Participant
from sim.participants.shapes import hand
from sim.participants.shapes.shape import Shape
from sim.protocols.categories import Categories, rasterizer
from sim.protocols.categories.model_measures import compute_object_angles, compute_prototype_angles
from sim.protocols.report import Chart, Study, plots
from sim.protocols.report.study import SimulationHandle
from sim.protocols.stimuli import StimulusSet

MAX_PROTOTYPE_SETS = 3
TILE_INCHES = 0.7
TILE_PIXELS = 210
OBJECT_COLOUR = "#b9c0c8"
GRASPED_OBJECT_COLOUR = "#56b4e9"
FINGER_COLOUR = "#e8b98f"
PALM_COLOUR = "#fbe9d8"
OBJECT_VIEW = rasterizer.build_view_matrix(-32, 24)
GRASP_VIEW = rasterizer.build_view_matrix(150, 8)


class _PrototypeSet(NamedTuple):
    """One participant's prototypes at the end of the experiment."""

    participant_name: str
    cylinders: list[FloatArray | None]  # by category; None if it was not learned


def build_shape_charts(study: Study, simulation: SimulationHandle) -> Iterator[Chart]:
    """Yield the charts of the first group's objects, and of prototypes that were learned from them.

    A prototype is the 3-D shape that a simulated participant learned for a category. The charts are a
    gallery, the hand's grasps of the largest object, and the principal components of the joint angles.
    """
    objects = cast(Categories, study.protocol).stimuli.load_objects()
    prototype_sets = _collect_prototype_sets(study, simulation)
    engine = simulation.population.hand.engine
    category_count = min(len(objects.categories), plots.MAX_SERIES)
    truncation_note = ""
    if category_count < len(objects.categories):
        truncation_note = f" Only the first {category_count} categories are shown."

    min_category_size = int(np.bincount(objects.category_indices).min())
    # Show up to three objects per category, or two if several columns of prototypes follow.
    exemplar_count = min(min_category_size, 3 if len(prototype_sets) < 2 else 2)
    prototype_note = ""
    if prototype_sets:
        prototype_note = ", beside the prototypes that the named participants had learnt by the end"
    yield Chart(
        "objects and prototypes",
        f"Objects of each category{prototype_note}.{truncation_note}",
        partial(
            _draw_gallery,
            objects=objects,
            category_count=category_count,
            exemplar_count=exemplar_count,
            prototype_sets=prototype_sets,
            labels=study.labels,
        ),
        size_inches=(TILE_INCHES * (exemplar_count + len(prototype_sets)), TILE_INCHES * category_count),
    )

    largest_index = int(np.argmax([shape.extents.prod() for shape in objects.shapes]))
    object_text = study.labels.format_name(objects.names[largest_index])
    yield Chart(
        "hand",
        f"The simulated hand closed on {object_text} from the front and from the rear. "
        "The pale palm is drawn for orientation, and touches nothing.",
        partial(_draw_grasps, shape=objects.shapes[largest_index], engine=engine),
        size_inches=(4 * TILE_INCHES, 2 * TILE_INCHES),  # two tiles of double size
    )

    star_note = (
        f"; stars are the prototypes of {prototype_sets[0].participant_name}" if prototype_sets else ""
    )
    yield Chart(
        "haptic pca",
        "The first two principal components of the 32 joint angles of the front and rear grasps. "
        f"Filled symbols are trained objects and open ones are novel{star_note}.{truncation_note}",
        partial(
            _draw_principal_components,
            objects=objects,
            category_count=category_count,
            prototypes=prototype_sets[0].cylinders if prototype_sets else [],
            engine=engine,
            labels=study.labels,
        ),
    )


def _collect_prototype_sets(study: Study, simulation: SimulationHandle) -> list[_PrototypeSet]:
    """Return the learned category shapes (prototypes) of the first included participant of each group.

    A run does not store them, so each participant is simulated again. Groups whose final prototypes are not
    of the charted objects are skipped.
    """
    if simulation.population.model:  # a plug-in participant has no prototypes
        return []
    prototype_sets = []
    first_participants = study.included_participants.drop_duplicates("group")
    for name, group in first_participants[["participant", "group"]].to_numpy():
        if not _has_final_prototypes(study, group):
            continue
        prototypes = cast(Participant, simulation.rerun(name)).prototypes
        if any(prototypes):
            cylinders = [None if prototype is None else prototype.cylinders for prototype in prototypes]
            prototype_sets.append(_PrototypeSet(name, cylinders))
        if len(prototype_sets) == MAX_PROTOTYPE_SETS:
            break
    return prototype_sets


def _has_final_prototypes(study: Study, group: str) -> bool:
    """Return whether `group` ends with prototypes from this task, learned from the first group's objects.

    A prototype is a category's learned shape. In a battery (a protocol of several tasks), each category task
    replaces the prototypes of the previous one.
    """
    tasks = (study.battery_study or study).protocols[group].get_subprotocols().values()
    category_tasks = [task for task in tasks if isinstance(task, Categories)]
    if not category_tasks:
        return False
    last_task = category_tasks[-1]
    charted_stimuli = cast(Categories, study.protocol).stimuli
    return last_task == study.protocols.get(group) and last_task.stimuli == charted_stimuli


def _draw_gallery(
    axes: Axes,
    objects: StimulusSet,
    category_count: int,
    exemplar_count: int,
    prototype_sets: Sequence[_PrototypeSet],
    labels: Labels,
) -> None:
    """Draw a row per category: its first exemplars, and then each participant's prototype.

    A prototype is the shape that a participant learned for a category. Each picture is a unit square in data
    coordinates with y downwards, so the labels at negative coordinates are left of and above the grid.
    """
    scene_rows = []
    for category_index in range(category_count):
        row_centre = category_index + 0.5
        exemplars = objects.list_category_shapes(category_index)[:exemplar_count]
        scenes = [[(shape.vertices[shape.faces], OBJECT_COLOUR)] for shape in exemplars]
        for column_index, prototype_set in enumerate(prototype_sets, exemplar_count):
            cylinders = prototype_set.cylinders[category_index]
            if cylinders is None:
                scenes.append([])
                axes.text(
                    column_index + 0.5, row_centre, "not learnt", color=plots.GREY, ha="center", va="center"
                )
            else:
                scenes.append([(rasterizer.triangulate_cylinders(cylinders), plots.COLOURS[category_index])])
        scene_rows.append(scenes)
        category_label = plots.wrap_label(labels.format_name(objects.categories[category_index]), 16)
        axes.text(-0.05, row_centre, category_label, ha="right", va="center")
    _draw_scenes(axes, scene_rows, OBJECT_VIEW, TILE_PIXELS)
    axes.text(exemplar_count / 2, -0.04, "Objects", ha="center")
    for column_index, prototype_set in enumerate(prototype_sets, exemplar_count):
        heading = f"Prototype\n{plots.format_label(prototype_set.participant_name, max_length=12)}"
        axes.text(column_index + 0.5, -0.04, heading, ha="center")


def _draw_grasps(axes: Axes, shape: Shape, engine: str) -> None:
    """Draw the hand closed on `shape` from the front and from the rear.

    `engine` names the simulator that finds the fingers' contacts. Each `pose` is a rotation of the object.
    """
    grasp_angles = hand.grasp_shape(shape, hand.FRONT_AND_REAR, engine)
    triangles = shape.vertices[shape.faces]
    scenes = [
        [
            (triangles @ pose.T, GRASPED_OBJECT_COLOUR),
            (rasterizer.triangulate_fingers(joint_angles), FINGER_COLOUR),
            (rasterizer.triangulate_palm(), PALM_COLOUR),
        ]
        for joint_angles, pose in zip(grasp_angles, hand.FRONT_AND_REAR, strict=True)
    ]
    _draw_scenes(axes, [scenes], GRASP_VIEW, 2 * TILE_PIXELS)
    for column_index, heading in enumerate(("Front", "Rear")):
        axes.text(column_index + 0.5, -0.02, heading, ha="center")


def _draw_scenes(
    axes: Axes, scenes: Sequence[Sequence[rasterizer.Scene]], view: FloatArray, tile_pixels: int
) -> None:
    """Fill the axes with `scenes` [row][column], each a unit square in data coordinates.

    A scene is a list of (triangles, colour), and `view` is the rotation into the viewer's coordinates.
    """
    image = rasterizer.render_grid(scenes, view, tile_pixels)
    axes.imshow(image, extent=(0, len(scenes[0]), len(scenes), 0), interpolation="none", aspect="auto")
    axes.set_axis_off()


def _draw_principal_components(
    axes: Axes,
    objects: StimulusSet,
    category_count: int,
    prototypes: list[FloatArray | None],
    engine: str,
    labels: Labels,
) -> None:
    """Draw the objects and `prototypes` on the first two principal components of their joint angles.

    The angles are those of the simulated hand's grasps, found by `engine`. `prototypes` has the cylinders of
    each category's learned shape, or None. Only the first `category_count` categories are drawn.
    """
    object_angles = compute_object_angles(objects, engine)
    prototype_angles = {
        category_index: compute_prototype_angles(cylinders, engine)
        for category_index, cylinders in enumerate(prototypes)
        if cylinders is not None
    }
    angles_deg = np.degrees([*object_angles, *prototype_angles.values()])
    unit_scores, singular_values, _ = np.linalg.svd(angles_deg - angles_deg.mean(axis=0), full_matrices=False)
    object_points, prototype_points = np.split(unit_scores[:, :2] * singular_values[:2], [len(object_angles)])

    handles = {}
    for category_index, name in enumerate(
        labels.format_distinct_names(objects.categories[:category_count]).values()
    ):
        is_in_category = objects.category_indices == category_index
        style = plots.get_series_style(category_index, linestyle="", mew=0.7)
        (handles[name],) = axes.plot(*object_points[is_in_category & objects.is_familiar].T, **style)
        axes.plot(*object_points[is_in_category & ~objects.is_familiar].T, markerfacecolor="none", **style)
    for category_index, point in zip(prototype_angles, prototype_points, strict=True):
        if category_index < category_count:
            axes.plot(*point, "*", color=plots.COLOURS[category_index], markersize=10, mec="black", mew=0.5)

    variance_fractions = singular_values**2 / ((singular_values**2).sum() or 1)
    axes.set_xlabel(f"Component 1 (°; {variance_fractions[0]:.0%} of variance)")
    axes.set_ylabel(f"Component 2 (°; {variance_fractions[1]:.0%})")
    axes.margins(0.08)
    plots.draw_legend(axes, handles)
