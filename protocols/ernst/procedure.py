"""The sentences on the procedure of Ernst (2007)."""

from collections.abc import Iterator

from sim.core.formatting import format_count
from sim.core.labels import Labels
from sim.protocols.ernst.design import (
    BIMODAL_LEVELS,
    CUES,
    DIRECTIONS,
    GAP_S,
    INTERVAL_S,
    MAX_BIMODAL_LEVEL,
    MAX_CD_M2,
    MAX_N_MM,
    PRESENTATION_S,
    STANDARD_CD_M2,
    STANDARD_N_MM,
    UNIMODAL_LEVELS,
)
from sim.protocols.procedure_text import FEEDBACK_PHRASES, format_value, format_values, quote_name
from sim.protocols.scheduling.constant_stimuli import count_catch_trials
lazy from sim.protocols.ernst.protocol import Ernst

TRAINED_DIAGONAL_PHRASES = {
    "balanced": "brighter was stiffer for every other participant, and softer for the rest",
    "positive": "brighter was stiffer",
    "negative": "brighter was softer",
}


def iterate_procedure_sentences(protocol: Ernst, labels: Labels) -> Iterator[str]:
    """Yield the sentences on the task, the stimuli, each of the four days, and the measures."""
    luminance, stiffness = (labels.format_name(cue.name) for cue in CUES)
    congruent, incongruent = (quote_name(direction, labels) for direction in DIRECTIONS)
    normalization, pretest, _, posttest, control = (
        quote_name(session.phase, labels) for session in protocol.sessions
    )
    per_level_text = f"{format_count(protocol.repetitions, 'trial')} per level"
    yield (
        f"On each trial, participants picked the odd one of three intervals ({format_value(INTERVAL_S, 's')} "
        f"each, {format_value(GAP_S, 's')} apart), which held the standard twice and a comparison once, or "
        "the reverse, in random order."
    )
    yield (
        f"The cues were {luminance} (visual, with a standard of {STANDARD_CD_M2:g} cd/m²) and {stiffness} "
        f"(haptic, with a standard of {STANDARD_N_MM:g} N/mm)."
    )
    if protocol.asynchrony_s:
        yield f"Presented together, the cues had an asynchrony of {format_value(protocol.asynchrony_s, 's')}."
    yield (
        f"On day 1 ({normalization}), each cue's just-noticeable difference (JND) was measured in a block of "
        f"its own, in counterbalanced order, with {per_level_text} at {UNIMODAL_LEVELS[0].size} levels: "
        f"{UNIMODAL_LEVELS[0].size // 2} equal log steps on each side of the standard, up to {MAX_CD_M2:g} "
        f"cd/m² and {MAX_N_MM:g} N/mm."
    )
    yield (
        f"A participant was excluded if a JND could not be fitted, or if {MAX_BIMODAL_LEVEL:g} JNDs exceeded "
        "that range."
    )
    yield (
        f"On day 2 ({pretest}), both cues changed together along the {congruent} and the {incongruent} "
        f"diagonal, at levels of {format_values(BIMODAL_LEVELS[0].tolist())} times the participant's JND "
        f"for each cue, with {per_level_text} on each diagonal, in random order."
    )
    yield (
        f"On the {congruent} diagonal, {TRAINED_DIAGONAL_PHRASES[protocol.train.diagonal]}; on the "
        f"{incongruent} one, the relation was reversed."
    )
    yield from _describe_third_day(protocol, congruent, posttest)
    yield f"Day 4 ({control}) repeated day 1."
    yield from _describe_totals(protocol)
    threshold = labels.format_name("threshold")
    yield (
        f"A JND or {threshold} was the SD of a Gaussian error curve with a lapse rate, fitted by maximum "
        f"likelihood; the measure {quote_name('interaction', labels)} was the {incongruent} minus the "
        f"{congruent} {threshold} on day 3, less that difference on day 2."
    )


def _describe_third_day(protocol: Ernst, congruent: str, posttest: str) -> Iterator[str]:
    """Yield the sentences on training and the posttest. `congruent` and `posttest` are quoted labels."""
    train = protocol.train
    stimuli_text = f"two random stimuli from the whole {congruent} diagonal"
    refresher_count = protocol.sessions[3].training_count
    refresher_text = format_count(refresher_count, "training trial")
    if not train.trials:
        mixed_text = f", with {refresher_text} mixed in, each with {stimuli_text}" if refresher_count else ""
        yield f"Day 3 ({posttest}) repeated day 2{mixed_text}; no trial had feedback."
        return
    yield (
        f"Day 3 began with {format_count(train.trials, 'training trial')} "
        f"{FEEDBACK_PHRASES[train.feedback]}, each with {stimuli_text}."
    )
    mixed_text = f", with {refresher_text} mixed in" if refresher_count else ""
    yield (
        f"After a break of {format_value(train.break_s, 's')}, the test of day 2 was repeated ({posttest})"
        f"{mixed_text}; no test session had feedback."
    )


def _describe_totals(protocol: Ernst) -> Iterator[str]:
    """Yield the sentences on the catch trials, and on the number and duration of a participant's trials."""
    catch_count = 0
    trial_count = 0
    for session in protocol.sessions:
        levels_by_block = UNIMODAL_LEVELS if session.bimodal_levels is None else [session.bimodal_levels]
        test_counts = [levels.size * protocol.repetitions for levels in levels_by_block]
        catch_count += sum(count_catch_trials(count, protocol.catch) for count in test_counts)
        trial_count += sum(test_counts) + session.training_count
    if catch_count:
        yield (
            f"The test sessions also had {format_count(catch_count, 'catch trial')} in all, which compared "
            "two of the levels without the standard and were not analysed."
        )
    yield (
        f"Each participant had {format_count(trial_count + catch_count, 'trial')} in all, of "
        f"{format_value(PRESENTATION_S + protocol.response_s, 's')} each."
    )
