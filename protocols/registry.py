"""The class that each `kind` of `protocol:` section selects."""

from typing import Annotated, Any

from pydantic import BeforeValidator, SerializeAsAny

from sim.core.errors import InputError
from sim.core.plugins import resolve_reference
from sim.protocols.protocol import Protocol

# The classes are given as strings, so that a scenario imports only the protocol that it uses.
PROTOCOL_KINDS = {
    "categories": "sim.protocols.categories:Categories",
    "ernst": "sim.protocols.ernst:Ernst",
    "discrimination": "sim.protocols.discrimination.protocol:Discrimination",
    "questions": "sim.protocols.questions.protocol:Questions",
    "battery": "sim.protocols.battery:Battery",
}


def resolve_protocol_class(kind: Any) -> type[Protocol]:
    """Return the class that `kind` names: a built-in protocol, or `file.py:Class`."""
    if not isinstance(kind, str):
        raise InputError(f"`kind` is required: {', '.join(PROTOCOL_KINDS)} or file.py:Class")
    protocol_class = resolve_reference(kind, PROTOCOL_KINDS, "kind")
    if not (isinstance(protocol_class, type) and issubclass(protocol_class, Protocol)):
        raise InputError(f"{kind} must be a subclass of sim.protocols.Protocol")
    return protocol_class


def _build_protocol(section: Any) -> Protocol:
    """Validate a `protocol:` section, including its groups' overrides, with the class of its `kind`."""
    if isinstance(section, Protocol):
        return section
    kind = section.get("kind") if isinstance(section, dict) else None
    protocol = resolve_protocol_class(kind).model_validate(section)
    _ = protocol.group_protocols  # raises for an invalid override
    return protocol


AnyProtocol = Annotated[SerializeAsAny[Protocol], BeforeValidator(_build_protocol)]
