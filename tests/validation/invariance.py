"""Invariance: the way in which a design and its trials are written down changes no result."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import sim
from tests.validation.comparison import compare_measures, compare_tests, normalize_measures
from tests.validation.presentation import NAMING_FACTOR, STIMULUS_CHANGES, list_variants


def convert_trials(trials, source, target):
    """Return the trials of the design `source` as the equivalent design `target` would record them."""
    trials = trials.copy()
    for column, labels in source.labels.items():
        renaming = dict(zip(labels, target.labels[column], strict=True))
        trials[column] = trials[column].astype(object).replace(renaming)

    def convert_locations(values):
        unscaled = values.to_numpy(float) / source.presentation.scale - source.presentation.shift
        return target.presentation.convert_location(unscaled)

    for column in source.stimulus_columns:
        trials[column] = convert_locations(trials[column])
    if "scale" in source.scenario["protocol"]:
        is_position = trials["question"] == "localise"
        trials.loc[is_position, "response"] = convert_locations(trials.loc[is_position, "response"])
    if target.stimulus_names:
        stimuli = trials[list(target.stimulus_columns)].itertuples(index=False, name=None)
        trials[NAMING_FACTOR] = [target.stimulus_names.get(stimulus) for stimulus in stimuli]
    return trials


def index_tests(results, design):
    """Return the tests by name, with each label in a name replaced by its column and index."""
    placeholders = {
        label: f"{column}[{index}]"
        for column, labels in design.labels.items()
        for index, label in enumerate(labels)
    }
    names = [
        ":".join(placeholders.get(part, part) for part in name.split(":")) for name in results.tests["test"]
    ]
    return results.tests.set_axis(names)


def rename_participants(trials):
    """Return the trials with names that sort in the opposite order."""
    names = sorted(trials["participant"].unique(), reverse=True)
    renaming = {name: f"S{index:03d}" for index, name in enumerate(names)}
    return trials.assign(participant=trials["participant"].map(renaming))


def compare_results(actual, actual_design, expected, expected_design):
    scale_ratio = actual_design.presentation.scale / expected_design.presentation.scale
    yield from compare_tests(
        index_tests(actual, actual_design), index_tests(expected, expected_design), scale_ratio
    )
    if not actual_design.stimulus_names:  # otherwise a measure may be broken down by the stimulus as well
        yield from compare_measures(
            normalize_measures(actual.measures, actual_design.presentation),
            normalize_measures(expected.measures, expected_design.presentation),
        )


def write_split_files(trials, directory, rng):
    """Write the trials to a few files that split participants, and return the paths in a random order."""
    boundaries = [0, *sorted(rng.sample(range(50, len(trials) - 50, 50), 3)), len(trials)]
    paths = [Path(directory, f"part_{index}.csv") for index in range(4)]
    for path, start, stop in zip(paths, boundaries, boundaries[1:], strict=False):
        trials[start:stop].to_csv(path, index=False)
    return rng.sample(paths, len(paths))


def list_analyses(case, design, trials, directory):
    """Return, by the name of the change, an equivalent design and a call that returns its results."""
    rng = case.make_rng("invariance")
    analyze = partial(sim.analyze, reps=0)
    shuffled_trials = trials.iloc[np.random.default_rng(case.seed).permutation(len(trials))]
    paths = write_split_files(trials, directory, rng)
    analyses = {
        "shuffled rows": (design, partial(analyze, design.scenario, shuffled_trials)),
        "split files": (design, partial(analyze, design.scenario, paths)),
    }
    for change, presentation in list_variants(case.draw_presentation(), rng).items():
        variant = case.generate(presentation=presentation)
        if repr(variant.scenario) == repr(design.scenario):
            continue
        analyses[change] = (
            variant,
            partial(analyze, variant.scenario, convert_trials(trials, design, variant)),
        )
        if change in STIMULUS_CHANGES:  # these leave the random numbers as they are
            analyses[f"{change}, simulated"] = (variant, partial(sim.run, variant.scenario, workers=1))
    return analyses


def check_invariance(case):
    """Yield a message for each change of presentation, row order, files or names that changes a result."""
    design = case.generate()
    trials = sim.run(design.scenario, workers=1).trials
    expected = sim.analyze(design.scenario, trials, reps=0)
    with TemporaryDirectory() as directory:
        for change, (variant, compute_results) in list_analyses(case, design, trials, directory).items():
            try:
                actual = compute_results()
            except ValueError as error:
                yield f"{change}: refused: {error}"
                continue
            for message in compare_results(actual, variant, expected, design):
                yield f"{change}: {message}"
    renamed = sim.analyze(design.scenario, rename_participants(trials), reps=0)
    for message in compare_tests(index_tests(renamed, design), index_tests(expected, design)):
        yield f"renamed participants: {message}"
