"""The parsers of JSON and MATLAB files. `nested` finds the tables in their data."""

import json
import re
import struct
import zlib
from pathlib import Path
from typing import Any

lazy from scipy.io import loadmat, matlab

from sim.core.errors import InputError
from sim.tables.formats import nested
from sim.tables.formats.sheets import ColumnRequest, Sheet

NON_WHITESPACE = re.compile(r"\S")
MAT_HEADER_BYTES = 128
MAT_TAG_BYTES = 8  # an element's type and size
MAT_COMPRESSED_TYPE = 15


def read_json(name: str, text: str, request: ColumnRequest) -> list[Sheet]:
    """Return the sheets of one JSON document, or of several consecutive ones as JATOS writes them.

    `name` is the file's name, for messages, and `request` has the column names that identify a table.
    """
    if (
        # Brackets and commas are counted to estimate the rows and values before parsing.
        len(text) > nested.MAX_BYTES
        or text.count("{") + text.count("[") > nested.MAX_ROW_COUNT
        or text.count(",") > nested.MAX_VALUE_COUNT
    ):
        raise InputError(nested.SIZE_LIMIT_ERROR)
    decoder = json.JSONDecoder(parse_float=str, parse_int=str)
    documents = []
    offset = 0
    while document_start := NON_WHITESPACE.search(text, offset):
        try:
            document, offset = decoder.raw_decode(text, document_start.start())
        except json.JSONDecodeError as error:
            raise InputError(f"it is not valid JSON ({error})") from None
        documents.append(document)
    file_content = _convert_pandas_orientation(documents[0]) if len(documents) == 1 else documents
    return nested.extract_sheets(name, file_content, request)


def _convert_pandas_orientation(document: Any) -> Any:
    """Convert a parsed JSON `document` from `DataFrame.to_json` to rows, columns or records.

    Return any other document as it is.
    """
    if not isinstance(document, dict) or not document:
        return document
    is_split_orientation = document.keys() - {"index"} == {"columns", "data"}
    if is_split_orientation and all(isinstance(member, list) for member in document.values()):
        return [document["columns"], *document["data"]]
    if not all(
        isinstance(member, dict) and all(map(nested.is_scalar, member.values()))
        for member in document.values()
    ):
        return document
    inner_keys = list(next(iter(document.values())))
    if all(map(str.isdigit, inner_keys)) and all(list(member) == inner_keys for member in document.values()):
        return {name: list(column.values()) for name, column in document.items()}  # orient="columns"
    if all(map(str.isdigit, document)):
        return list(document.values())  # orient="index"
    return document


def read_matlab(path: Path, request: ColumnRequest) -> list[Sheet]:
    """Return the sheets of a MATLAB file of format 7 or earlier."""
    if path.stat().st_size > nested.MAX_BYTES:
        raise InputError(nested.SIZE_LIMIT_ERROR)
    content = path.read_bytes()
    if _compute_unpacked_bytes(content) > nested.MAX_BYTES:
        raise InputError(nested.SIZE_LIMIT_ERROR)
    if content.startswith(b"MATLAB 7.3"):
        raise InputError("it is in MATLAB's format 7.3; save it again with save(FILE, '-v7')")
    try:
        variables = loadmat(path, simplify_cells=True)
    except Exception as error:  # scipy raises many types for a damaged file
        raise InputError(f"it is not a MATLAB file, or is damaged ({error})") from None
    readable_variables = {
        name: value
        for name, value in variables.items()
        if not name.startswith("__") and not isinstance(value, matlab.MatlabOpaque)
    }
    has_objects = "__function_workspace__" in variables
    if has_objects and not nested.has_requested_table(readable_variables, request):
        raise InputError("a MATLAB table or other object cannot be read; save it with writetable")
    return nested.extract_sheets(str(path), readable_variables, request)


def _compute_unpacked_bytes(content: bytes) -> int:
    """Sum the sizes of a MATLAB file's variables, unpacking only the tag of each compressed one."""
    if not content.startswith(b"MATLAB 5"):
        return 0
    # The header's last two bytes show the byte order. A tag is two 32-bit integers: a type and a size.
    is_little_endian = content[MAT_HEADER_BYTES - 2 : MAT_HEADER_BYTES] == b"IM"
    tag_format = "<II" if is_little_endian else ">II"
    offset = MAT_HEADER_BYTES
    total_bytes = 0
    while offset + MAT_TAG_BYTES <= len(content):
        element_type, stored_bytes = struct.unpack_from(tag_format, content, offset)
        offset += MAT_TAG_BYTES
        if element_type == MAT_COMPRESSED_TYPE:
            compressed_data = memoryview(content)[offset : offset + stored_bytes]
            inner_tag = zlib.decompressobj().decompress(compressed_data, MAT_TAG_BYTES)
            _inner_type, unpacked_bytes = struct.unpack(tag_format, inner_tag.ljust(MAT_TAG_BYTES, b"\0"))
            total_bytes += unpacked_bytes
        else:
            total_bytes += stored_bytes
        offset += stored_bytes
    return total_bytes
