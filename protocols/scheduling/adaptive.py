"""Interleaved adaptive tracks, presented in rounds."""

from abc import ABC, abstractmethod
from itertools import chain, repeat
from typing import Any

import numpy as np

from sim.core.arrays import BoolArray, FloatArray, IntArray
from sim.protocols.lab import Lab, ProtocolProcess
from sim.protocols.scheduling.curves import CurveSet, StimulusPairs, present_pairs

MAX_TRACK_TRIALS = 10_000


class AdaptiveTracks(ABC):
    """The state of many tracks, each of which chooses its next level from its responses so far."""

    levels: FloatArray  # [track]: the next level, minus the standard
    min_trial_count: int  # before which no track finishes

    @property
    @abstractmethod
    def is_finished(self) -> BoolArray:
        """Whether each track has ended."""

    @abstractmethod
    def record_responses(self, track_indices: IntArray, is_correct: BoolArray, is_hit: BoolArray) -> None:
        """Update `levels` after one trial of each unfinished track.

        All arguments are [trial]. `is_hit` is whether the response chose the target interval: the comparison
        in 2IFC, or the odd stimulus in oddity.
        """


def present_adaptive_tracks(
    lab: Lab, curves: CurveSet, tested_curves: list[int], tracks: AdaptiveTracks, /, **present_options: Any
) -> ProtocolProcess:
    """Present rounds of one trial from each unfinished track, in random order, until all have finished.

    A track is one staircase or QUEST+ sequence. `tested_curves` are indices into `curves`, and `tracks` are
    ordered by participant, then by those. Tracks are independent, so a round is one call of `Lab.present`,
    which also gets `present_options`.
    """
    tracks_per_participant = len(tracks.levels) // len(lab.people)
    curve_by_participant_track = np.repeat(tested_curves, tracks_per_participant // len(tested_curves))
    track_indices = np.arange(len(tracks.levels))
    # The first rounds include every track, so their random numbers are drawn in one call.
    for round_count in chain([tracks.min_trial_count], repeat(1)):
        track_indices = track_indices[~tracks.is_finished[track_indices]]
        if not len(track_indices):
            return
        track_counts = np.bincount(track_indices // tracks_per_participant, minlength=len(lab.people))
        permutations, samples_by_round = _draw_rounds(lab, track_counts, round_count)
        for permutation, uniform_samples in zip(permutations, samples_by_round, strict=True):
            track_indices = track_indices[permutation]
            # The index in `lab.people` of each track's participant, and of the track among theirs.
            active_indices, participant_track_indices = np.divmod(track_indices, tracks_per_participant)
            curve_indices = curve_by_participant_track[participant_track_indices]
            levels = np.full((len(track_indices), 2), curves.standard)  # [trial, standard or comparison]
            levels[:, 1] += tracks.levels[track_indices]
            # In the flattened `levels`, each trial's standard is followed by its comparison.
            standard_indices = np.arange(0, levels.size, 2)
            pairs = StimulusPairs(
                stimuli=curves.compute_stimuli(levels, curve_indices),
                levels=levels.ravel(),
                participant_indices=lab.people[active_indices],
                curve_indices=curve_indices,
                standard_indices=standard_indices,
                comparison_indices=standard_indices + 1,
                uniform_samples=uniform_samples,
            )
            is_correct, is_hit = yield from present_pairs(
                lab, curves, pairs, **present_options, track=participant_track_indices + 1, kind="test"
            )
            tracks.record_responses(track_indices, is_correct, is_hit)


def _draw_rounds(lab: Lab, track_counts: IntArray, round_count: int) -> tuple[IntArray, FloatArray]:
    """Draw the random numbers of `round_count` rounds, each of which has one trial per unfinished track.

    `track_counts` is the number of unfinished tracks of each participant in `lab.people`. Return the orders
    of the tracks, shuffled within each participant, and the uniform samples that determine the order of each
    trial's intervals, both [round, track].
    """
    total_track_count = track_counts.sum()
    permutations = np.tile(np.arange(total_track_count), (round_count, 1))
    uniform_samples = np.empty((round_count, total_track_count))
    start = 0
    for participant_index, track_count in zip(lab.people.tolist(), track_counts.tolist(), strict=True):
        if track_count:
            streams = lab.everyone[participant_index]
            stop = start + track_count
            participant_tracks = permutations[:, start:stop]
            streams["interleaving"].permuted(participant_tracks, axis=1, out=participant_tracks)
            uniform_samples[:, start:stop] = streams["schedule"].random((round_count, track_count))
            start = stop
    return permutations, uniform_samples
