"""Read and write YAML 1.2, recording the line of every key."""

from io import StringIO
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.reader import ReaderError

from sim.core.errors import InputError

MAX_BYTES = 1_000_000
MAX_VALUE_COUNT = 100_000  # with aliases expanded
MAX_BLOCK_ITEMS = 50  # a longer list of scalars is written in flow style
MAX_DEPTH = 20

type KeyPath = tuple[str, ...]
type SourceLocations = dict[KeyPath, str]
"""Where each key was specified, such as "study.yaml, line 4". The empty path maps to the file's name."""


class _ScenarioConstructor(SafeConstructor):
    """Read Booleans and dates as strings. The field's type then decides, so that `n: true` is not 1."""


for _tag in ("bool", "timestamp"):
    _ScenarioConstructor.add_constructor(f"tag:yaml.org,2002:{_tag}", SafeConstructor.construct_yaml_str)


def read_yaml(path: Path) -> tuple[Any, SourceLocations]:
    """Return the data of the YAML file `path`, and the source location of each key."""
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_BYTES:,} bytes for a scenario")
    return parse_yaml(path.read_bytes(), str(path))


def parse_yaml(text: str | bytes, source_name: str) -> tuple[Any, SourceLocations]:
    """Return the data of `text`, and the location of each key. `source_name` is for locations and errors."""
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _ScenarioConstructor
    try:
        root = yaml.compose(text)
        if root is None:
            return None, {}
        locations = _locate_keys(root, source_name)
        return yaml.constructor.construct_document(root), locations
    except InputError:
        raise
    except ReaderError as error:
        position = error.position + 1
        raise InputError(f"{source_name}: character {position} is not text; save it as UTF-8") from None
    except MarkedYAMLError as error:
        mark = error.problem_mark
        location = f"{source_name}, line {mark.line + 1}" if mark else source_name
        raise InputError(f"{location}: not valid YAML: {error.problem or error}") from None
    except (YAMLError, ValueError) as error:  # a ValueError is from a malformed scalar, such as `!!int x`
        raise InputError(f"{source_name}: not valid YAML: {error}") from None
    except RecursionError:
        raise InputError(f"{source_name} is nested deeper than the limit of {MAX_DEPTH}") from None


def dump_yaml(data: Any) -> str:
    """Serialise `data` as YAML, with its keys in their order and without aliases."""
    yaml = YAML(typ="safe", pure=True)
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.representer.ignore_aliases = lambda _: True
    yaml.representer.add_representer(list, _serialize_list)
    yaml.width = 110
    stream = StringIO()
    yaml.dump(data, stream)
    return stream.getvalue()


def _locate_keys(root: Node, source_name: str) -> SourceLocations:
    """Return the location of each key under `root`, rejecting duplicate keys and excessive size."""
    locations: SourceLocations = {}
    pending_nodes: list[tuple[KeyPath, Node]] = [((), root)]
    while pending_nodes:
        path, node = pending_nodes.pop()
        if len(path) > MAX_DEPTH or len(locations) > MAX_VALUE_COUNT:
            raise InputError(
                f"{source_name} exceeds the limit of {MAX_DEPTH} levels or {MAX_VALUE_COUNT:,} values, "
                "with aliases expanded"
            )
        for key_node, value_node in _list_children(node):
            location = f"{source_name}, line {key_node.start_mark.line + 1}"
            if not isinstance(key_node, ScalarNode):
                raise InputError(f"{location}: a key must be a scalar, not a list or mapping")
            child_path = (*path, str(key_node.value))
            if child_path in locations:
                key = ".".join(child_path)
                raise InputError(f"{location}: duplicate key {key}, first given at {locations[child_path]}")
            locations[child_path] = location
            pending_nodes.append((child_path, value_node))
    return locations


def _list_children(node: Node) -> list[tuple[Node, Node]]:
    """Return the key node and value node of each child of `node`. In a list, the key is the index."""
    if isinstance(node, MappingNode):
        return list(node.value)
    if isinstance(node, SequenceNode):
        return [(ScalarNode("", index, item.start_mark), item) for index, item in enumerate(node.value)]
    return []


def _serialize_list(representer: Any, items: list[Any]) -> Any:
    """Represent a long list of scalars, such as posterior draws, in flow style and not one per line."""
    is_flow = len(items) > MAX_BLOCK_ITEMS and not any(isinstance(item, dict | list) for item in items)
    return representer.represent_sequence("tag:yaml.org,2002:seq", items, flow_style=is_flow or None)
