"""Describe a scenario's procedure in sentences."""

from collections.abc import Mapping

from sim.core.formatting import format_count
from sim.core.labels import Labels
from sim.protocols.procedure_text import MAX_DESCRIBED_VARIANTS, MAX_LISTED_NAMES, format_named, quote_names
from sim.scenario.schema import Scenario

type SentencesByGroup = Mapping[str, list[str]]

TABLE_FIT_SENTENCE = (
    "The modality, the order of the intervals, the feedback and the duration of a trial were assumed, as the "
    "pilot's table did not record them."
)


def describe_procedure(scenario: Scenario) -> list[str]:
    """Return the sentences on the procedure, and on each task's if it is a battery.

    They are finished text with the scenario's labels. A sentence that holds only for some groups names them.
    """
    labels = scenario.display_labels
    protocols = scenario.protocol.group_protocols
    overview_by_group = {group: protocol.describe_procedure(labels) for group, protocol in protocols.items()}
    sentences_by_task: dict[str, dict[str, list[str]]] = {}
    for group, protocol in protocols.items():
        for task_name, task in protocol.get_subprotocols().items():
            if task is not protocol:
                sentences_by_task.setdefault(task_name, {})[group] = task.describe_procedure(labels)
    sentences = _merge_groups(overview_by_group, labels) + _describe_tasks(sentences_by_task, labels)
    # Groups may differ in settings that no sentence mentions, so the protocols themselves are compared.
    first_protocol, *other_protocols = protocols.values()
    if sentences and other_protocols and all(protocol == first_protocol for protocol in other_protocols):
        sentences.insert(0, f"The groups {quote_names(protocols, labels)} followed the same procedure.")
    if scenario.uncertainty and scenario.uncertainty.samples:  # `fit` inferred the protocol from a table
        sentences.append(TABLE_FIT_SENTENCE)
    return sentences


def _describe_tasks(sentences_by_task: Mapping[str, SentencesByGroup], labels: Labels) -> list[str]:
    """Return each task's sentences after one that names it, once for tasks that have the same sentences."""
    names_by_sentences: dict[tuple[str, ...], list[str]] = {}
    for task_name, sentences_by_group in sentences_by_task.items():
        if task_sentences := tuple(_merge_groups(sentences_by_group, labels)):
            names_by_sentences.setdefault(task_sentences, []).append(task_name)
    variants = list(names_by_sentences.items())
    sentences = []
    for task_sentences, names in variants[:MAX_DESCRIBED_VARIANTS]:
        subject = "The task {} was" if len(names) == 1 else "The tasks {} were each"
        sentences += [f"{subject.format(quote_names(names, labels))} as follows.", *task_sentences]
    if omitted_count := sum(len(names) for _, names in variants[MAX_DESCRIBED_VARIANTS:]):
        sentences.append(f"This description omits {format_count(omitted_count, 'further task')}.")
    return sentences


def _merge_groups(sentences_by_group: SentencesByGroup, labels: Labels) -> list[str]:
    """Return each distinct sentence once, in order, preceded by its groups unless it holds for all.

    Of groups with different sentences, only the first `MAX_LISTED_NAMES` get those of their own.
    """
    procedures = {group: tuple(sentences) for group, sentences in sentences_by_group.items()}
    distinct_procedures = list(dict.fromkeys(procedures.values()))
    sentences = []
    for sentence in _order_sentences(distinct_procedures[:MAX_LISTED_NAMES]):
        groups = [group for group, procedure in procedures.items() if sentence in procedure]
        if len(groups) < len(sentences_by_group):
            sentence = f"In {format_named('group', groups, labels)}, {_convert_to_clause(sentence)}"
        sentences.append(sentence)
    omitted_procedures = set(distinct_procedures[MAX_LISTED_NAMES:])
    if omitted_count := sum(procedure in omitted_procedures for procedure in procedures.values()):
        omitted_text = format_count(omitted_count, "further group")
        sentences.append(f"This description omits what was particular to {omitted_text}.")
    return sentences


def _order_sentences(procedures: list[tuple[str, ...]]) -> list[str]:
    """Return the distinct sentences of `procedures`, aligned at those that all have in common."""
    common_sentences = set.intersection(*map(set, procedures))
    # A sort key is the number of common sentences up to the sentence, and its offset from the last of them.
    sort_keys: dict[str, tuple[int, int]] = {}
    for procedure in procedures:
        common_count = 0
        offset = 0
        for sentence in procedure:
            common_count += sentence in common_sentences
            offset = 0 if sentence in common_sentences else offset + 1
            sort_keys.setdefault(sentence, (common_count, offset))
    return sorted(sort_keys, key=sort_keys.__getitem__)


def _convert_to_clause(sentence: str) -> str:
    """Return `sentence`, which never starts with a label, with a lower-case initial, except in an acronym."""
    return sentence if sentence[1:2].isupper() else sentence[:1].lower() + sentence[1:]
