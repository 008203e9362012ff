"""The sentences that define the measures of a `questions` protocol."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from sim.core.labels import Labels
from sim.protocols.procedure_text import quote_name
from sim.protocols.questions.measures import MIN_CURVE_LEVELS
from sim.protocols.questions.naming_factors import remove_factors
from sim.protocols.questions.stimuli import CATCH_LABEL, QuestionItem
lazy from sim.protocols.questions.protocol import Questions

CURVE_CENTRE_MEASURES = {"left_right": "pse", "order": "order_pss", "simultaneity": "pss"}  # by question


def describe_measures(protocol: Questions, labels: Labels) -> Iterator[str]:
    """Yield the definitions of the main measures that the design's stimuli and questions give."""
    items_by_question = defaultdict(list)
    for item in remove_factors(protocol.plan.items, protocol.naming_factors):
        items_by_question[item.question.name].append(item)
    for question_name, items in items_by_question.items():
        yield from _describe_question_measures(question_name, items, labels)
    if protocol.deadline_s:
        yield "Reaction times were averaged over the trials with a response within the deadline."
    if shifted_measures := _list_shifted_measures(protocol):
        measures_text = " or ".join(map(labels.format_name, shifted_measures))
        yield (
            f"The {labels.format_name('aftereffect')} was the change in the {measures_text} from the first "
            "phase to the last, positive if it compensated for the conflict in the phases between them."
        )


def _describe_question_measures(
    question_name: str, items: list[QuestionItem], labels: Labels
) -> Iterator[str]:
    """Yield the definitions of the measures of one question, whose planned stimuli are those of `items`."""
    label = labels.format_name
    match question_name:
        case "left_right" if _has_curve(items):
            yield (
                f"The {label('threshold')} was the SD, and the point of subjective equality ({label('pse')}) "
                "the mean, of a cumulative Gaussian with a lapse rate, fitted to the left-or-right reports."
            )
        case "order" if _has_curve(items):
            yield (
                f"The {label('jnd')} was the SD, and the {label('order_pss')} the mean, of a cumulative "
                "Gaussian with a lapse rate, fitted to the reports of order."
            )
        case "simultaneity" if _has_curve(items):
            yield (
                f"The {label('window')} was the SD, and the point of subjective simultaneity "
                f"({label('pss')}) the centre, of a Gaussian with a free peak, fitted to the reports of "
                "simultaneity."
            )
        case "unity":
            yield f"Reports of one cause were summarised as a proportion ({quote_name('same', labels)})."
        case "detect":
            yield (
                f"Hits and false alarms gave {label('d_prime')} and the {label('criterion')}, after 0.5 was "
                "added to the count of each response."
            )
        case "localise":
            if any(not item.is_multi_cue for item in items):
                yield f"For a cue alone, the {label('error')} was the mean report minus the true position."
            if any(item.disparity for item in items):
                yield (
                    f"The {label('bias')} was the shift of the reports towards the other cue, relative to "
                    "those expected without a disparity, as a proportion of the disparity."
                )
        case "react" if len({item.signal_label for item in items} - {CATCH_LABEL}) == 3:  # either, and both
            yield (
                f"The {label('redundancy_gain_s')} was the mean reaction time to the faster single signal "
                "minus that to both signals, with times counted from the earlier signal."
            )


def _has_curve(items: Iterable[QuestionItem]) -> bool:
    """Return whether some cell of `items`, which share a question, has enough values to fit a curve."""
    values_by_cell = defaultdict(set)
    for item in items:
        cell_key = (item.cues_label, item.cue, item.disparity, *item.stimulus.levels.items())
        values_by_cell[cell_key].add(item.value)
    return any(len(values) >= MIN_CURVE_LEVELS for values in values_by_cell.values())


def _list_shifted_measures(protocol: Questions) -> list[str]:
    """Return the measures that have an after-effect: those of the first and last of three or more phases."""
    if len(protocol.phases) < 3:
        return []
    first_block, *_, last_block = protocol.plan.blocks.values()
    first_measures = _list_shiftable_measures(remove_factors(first_block.items, protocol.naming_factors))
    last_measures = _list_shiftable_measures(remove_factors(last_block.items, protocol.naming_factors))
    return [measure for measure in first_measures if measure in last_measures]


def _list_shiftable_measures(items: list[QuestionItem]) -> list[str]:
    """Return the measures of a phase with `items` that recalibration can shift."""
    measures = [
        measure
        for question_name, measure in CURVE_CENTRE_MEASURES.items()
        if _has_curve(item for item in items if item.question.name == question_name)
    ]
    if any(item.question.name == "localise" and not item.is_multi_cue for item in items):
        measures.append("error")
    return measures
