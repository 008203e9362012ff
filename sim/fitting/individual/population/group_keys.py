"""The dotted scenario keys under which a group's fitted values are written."""

from sim.scenario.schema import Scenario


def get_participant_section(scenario: Scenario, group_index: int) -> str:
    """Return the dotted scenario key of the section that holds the group's traits."""
    if len(scenario.groups) > 1 or scenario.participant.groups:
        return f"participant.groups.{scenario.groups[group_index]}"
    return "participant"


def to_group_protocol_key(scenario: Scenario, group_index: int, protocol_key: str) -> str:
    """Return the dotted scenario key that sets `protocol_key` for this group alone.

    `protocol_key` is a dotted scenario key that starts with `protocol.`.
    """
    if len(scenario.groups) > 1:
        return f"protocol.groups.{scenario.groups[group_index]}{protocol_key.removeprefix('protocol')}"
    return protocol_key
