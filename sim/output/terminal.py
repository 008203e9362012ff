"""Terminal text without control characters, in any encoding."""

import re
import unicodedata
from typing import Any, TextIO

# Control characters except tab and newline, and the bidirectional overrides.
_CONTROL_PATTERN = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_ASCII_REPLACEMENTS = {
    "−": "-", "√": "sqrt ", "×": "x", "±": "+/-", "²": "2", "≤": "<=", "≥": ">=", "…": "...", "–": "-",
}  # fmt: skip


def to_printable(text: str, encoding: str | None = None) -> str:
    """Escape the control characters of `text`, and transliterate those that `encoding` lacks (η to eta)."""
    # `ascii` gives the escape sequence between quotes, which the slice removes.
    text = _CONTROL_PATTERN.sub(lambda match: ascii(match[0])[1:-1], text)
    if text.isascii():
        return text
    return "".join(_to_encodable(character, encoding or "utf-8") for character in text)


def _to_encodable(character: str, encoding: str) -> str:
    """Return `character` if `encoding` has it, or else an ASCII replacement."""
    if character.encode(encoding, "ignore"):
        return character
    unicode_name = unicodedata.name(character, "")
    if unicode_name.startswith("GREEK SMALL LETTER"):
        return unicode_name.split()[-1].lower()
    return _ASCII_REPLACEMENTS.get(character, ascii(character)[1:-1])  # its escape sequence, unquoted


class PrintableStream:
    """A proxy for stdout or stderr that passes all text through `to_printable`."""

    def __init__(self, stream: TextIO) -> None:
        self.unfiltered_stream = stream

    def write(self, text: str) -> int:
        """Write the printable form of `text`, and return the length of `text`."""
        self.unfiltered_stream.write(to_printable(text, self.unfiltered_stream.encoding))
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.unfiltered_stream, name)


def get_unfiltered_stream(stream: TextIO | PrintableStream) -> TextIO:
    """Return the stream that `stream` wraps, or `stream` itself if it is not a `PrintableStream`."""
    return stream.unfiltered_stream if isinstance(stream, PrintableStream) else stream
