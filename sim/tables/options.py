"""The reading options, which every command that reads tables accepts."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any, NamedTuple, Self, TypedDict, override

from sim.core.errors import InputError, format_option
from sim.scenario.assignments import parse_assignments

OptionTexts = str | Sequence[str]
"""One or several values of an option, as they are typed on the command line."""
CellValues = str | float | Sequence[str | float]

FILTER_PATTERN = r"\s*(?P<column>[^<>=]+?)\s*(?P<operator>==?|!=|<=?|>=?)(?P<values>.*)"


class OptionHelp(NamedTuple):
    """The command line's help for a reading option."""

    metavar: str
    text: str


class ReadingOptions(TypedDict, total=False):
    """The keyword arguments that control how a table is read. docs/data.md has examples.

    Each also accepts the command line's text, or a list of such texts, as in ``score="key=side"``.

    Parameters
    ----------
    map : dict, optional
        The file's column for each name that the command uses, as in ``{"correct": "hit"}``.
    where : dict or list of str, optional
        The rows to include, as in ``{"block": [1, 2]}`` or ``["rt<2000", "block!=1"]``.
    missing : list, optional
        More codes for a missing value, as in ``[-1, "timeout"]``; ``"level=-9"`` applies to one column.
    score : dict, optional
        A response column and a target column, as in ``{"key": "side"}``. Adds the column `correct`.
    recode : dict, optional
        New values by column and label, as in ``{"key": {"left": 0, "right": 1}}``.
    carry : list of str, optional
        The columns in which an empty cell takes the last value above it in its file.
    wide : dict, optional
        A factor and the columns that are its levels, as in ``{"sense": ["sight", "touch"]}``. Their numbers
        become the column `value`.
    columns : list of str, optional
        The column names of a table or matrix that has no header.
    """

    map: Annotated[
        Mapping[str, str] | OptionTexts | None,
        OptionHelp("OURS=THEIRS", "Use their column under our name."),
    ]
    where: Annotated[
        Mapping[str, CellValues] | OptionTexts | None,
        OptionHelp("COLUMN=A,B", 'Keep only these rows; also "rt<2000", >, <=, >= and !=.'),
    ]
    missing: Annotated[
        CellValues | None,
        OptionHelp("CODE,CODE", "More codes for a missing value."),
    ]
    score: Annotated[
        Mapping[str, str] | OptionTexts | None,
        OptionHelp("ANSWER=TARGET", "Add `correct`: 1 where these columns agree."),
    ]
    recode: Annotated[
        Mapping[str, Mapping[Any, str | float]] | OptionTexts | None,
        OptionHelp("COLUMN=left:0,right:1", "Turn labels into numbers."),
    ]
    carry: Annotated[
        OptionTexts | None,
        OptionHelp("COLUMN", "An empty cell takes the last value above it."),
    ]
    wide: Annotated[
        Mapping[str, OptionTexts] | OptionTexts | None,
        OptionHelp("FACTOR=A,B,C", "These columns are levels; their numbers become `value`."),
    ]
    columns: Annotated[
        OptionTexts | None,
        OptionHelp("A,B,C", "Name the columns of a table without a header."),
    ]


HELP_BY_READING_OPTION: dict[str, OptionHelp] = {
    name: annotation.__metadata__[0] for name, annotation in ReadingOptions.__annotations__.items()
}


class WhereFilter(NamedTuple):
    """One condition of the option `where`."""

    column: str
    operator: str  # =, !=, <, <=, > or >=
    values: list[str]

    @override
    def __str__(self) -> str:
        return f"{self.column}{self.operator}{','.join(self.values)}"


class MissingCode(NamedTuple):
    """One code of the option `missing`."""

    column: str  # empty if the code applies to any column
    code: str


class ParsedOptions(NamedTuple):
    """Validated `ReadingOptions`, in the form that the reader uses."""

    file_column_names: dict[str, str]  # the file's column, by the name that the command uses
    filters: list[WhereFilter]
    missing_codes: list[MissingCode]
    scored_columns: tuple[str, ...]  # the response column and the target column, or empty
    recodings: dict[str, dict[str, str]]  # the new label, by column and old label
    carried_columns: list[str]
    wide_factor: str  # empty for a long-format table
    wide_column_names: list[str]  # the columns of a wide-format table, which are the levels of its factor
    header: list[str]  # empty if the files have their own

    @classmethod
    def from_options(cls, options: ReadingOptions) -> Self:
        """Validate and parse `options`."""
        if unknown_names := [name for name in options if name not in HELP_BY_READING_OPTION]:
            raise TypeError(f"unexpected keyword argument {unknown_names[0]!r}")
        scored_pair = _parse_single_assignment("score", options.get("score"))
        wide_pair = _parse_single_assignment("wide", options.get("wide"))
        wide_factor, wide_column_names = wide_pair or ("", None)
        recodings = _parse_mapping("recode", options.get("recode"))
        return cls(
            file_column_names=_parse_mapping("map", options.get("map")),
            filters=_parse_filters(options.get("where")),
            missing_codes=_parse_missing_codes(options.get("missing")),
            scored_columns=tuple(name.strip() for name in scored_pair or ()),
            recodings={column: _parse_recoding(column, recoding) for column, recoding in recodings.items()},
            carried_columns=_parse_column_names("carry", options.get("carry")),
            wide_factor=wide_factor,
            wide_column_names=_parse_column_names("wide", wide_column_names),
            header=_parse_column_names("columns", options.get("columns")),
        )

    @property
    def referenced_columns(self) -> list[str]:
        """The columns that the options name, which the table must have."""
        return [
            *(where_filter.column for where_filter in self.filters),
            *self.scored_columns,
            *self.recodings,
            *self.carried_columns,
            *self.wide_column_names,
            *self.file_column_names,
            *(missing_code.column for missing_code in self.missing_codes if missing_code.column),
        ]


def _to_strings(option_value: CellValues | None) -> list[str]:
    """Convert None, a scalar or an iterable to a list of strings."""
    if option_value is None:
        return []
    if isinstance(option_value, Iterable) and not isinstance(option_value, str):
        return [str(value) for value in option_value]
    return [str(option_value)]


def _split_values(option_value: CellValues) -> list[str]:
    """Split a string at its commas, or convert any other `option_value` to a list of strings."""
    if isinstance(option_value, str):
        return [value.strip() for value in option_value.split(",")]
    return _to_strings(option_value)


def _parse_column_names(option_name: str, texts: OptionTexts | None) -> list[str]:
    """Return the comma-separated names in `texts`, which must be distinct and not empty."""
    names: list[str] = []
    for text in _to_strings(texts):
        for name in _split_values(text):
            if not name:
                raise InputError(f"{format_option(option_name)} has an empty name")
            if name in names:
                raise InputError(f"{format_option(option_name)} has {name} twice")
            names.append(name)
    return names


def _parse_mapping(option_name: str, option_value: Mapping[str, Any] | OptionTexts | None) -> dict[str, Any]:
    """Convert a mapping, or texts of the form NAME=VALUE, to a dictionary."""
    if isinstance(option_value, Mapping):
        return dict(option_value)
    return parse_assignments(format_option(option_name), _to_strings(option_value))


def _parse_single_assignment(
    option_name: str, option_value: Mapping[str, Any] | OptionTexts | None
) -> tuple[str, Any] | None:
    """Return the name and value of an option that accepts one assignment, or None if it has none."""
    assignments = _parse_mapping(option_name, option_value)
    if len(assignments) > 1:
        raise InputError(
            f"{format_option(option_name)} can be given once, not for {' and '.join(assignments)}"
        )
    return next(iter(assignments.items()), None)


def _parse_filters(where: Mapping[str, CellValues] | OptionTexts | None) -> list[WhereFilter]:
    """Parse the option `where`."""
    if isinstance(where, Mapping):
        return [WhereFilter(column, "=", _split_values(values)) for column, values in where.items()]
    filters = []
    for text in _to_strings(where):
        match = re.fullmatch(FILTER_PATTERN, text, re.DOTALL)
        if not match:
            raise InputError(
                f'{format_option("where", text)}: expected COLUMN=A,B, or a comparison in quotes: "rt<2000"'
            )
        operator = match["operator"].replace("==", "=")
        filters.append(WhereFilter(match["column"], operator, _split_values(match["values"])))
    return filters


def _parse_missing_codes(missing: CellValues | None) -> list[MissingCode]:
    """Parse the option `missing`, whose entries have the form [COLUMN=]CODE,CODE."""
    missing_codes = []
    for entry in _to_strings(missing):
        column, _equals_sign, codes = entry.rpartition("=")
        missing_codes += [MissingCode(column, code) for code in _split_values(codes)]
    return missing_codes


def _parse_recoding(column: str, recoding: Mapping[Any, Any] | str) -> dict[str, str]:
    """Return the new label for each old label of `column`, from a mapping or a text OLD:NEW,OLD:NEW."""
    if not isinstance(recoding, str):
        return {str(old_label): str(new_label) for old_label, new_label in recoding.items()}
    new_labels: dict[str, str] = {}
    for entry in _split_values(recoding):
        old_label, colon, new_label = (token.strip() for token in entry.rpartition(":"))
        if not colon:
            raise InputError(
                f"{format_option('recode', f'{column}={recoding}')}: expected OLD:NEW, "
                f"as in {column}=left:0,right:1"
            )
        if new_labels.setdefault(old_label, new_label) != new_label:
            raise InputError(
                f"{format_option('recode')} for {column} gives {old_label} twice, "
                f"as {new_labels[old_label]} and {new_label}"
            )
    return new_labels
