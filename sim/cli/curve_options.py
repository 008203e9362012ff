"""The options that name the columns of a psychometric function."""

from typing import Annotated

from typer import Option

LEVEL_OPTION = Option(metavar="COLUMN", help="The comparison's level.")
RESPONSE_OPTION = Option(
    metavar="COLUMN", help='1 for "greater", correct or "together", else 0; or a count of those.'
)

TaskOption = Annotated[str | None, Option(metavar="2ifc|oddity", help="The kind of trial.")]
LevelOption = Annotated[str | None, LEVEL_OPTION]
ResponseOption = Annotated[str | None, RESPONSE_OPTION]
TotalOption = Annotated[
    str | None, Option(metavar="COLUMN", help="Trials per row, if --response is a count.")
]
RestOption = Annotated[
    str | None, Option(metavar="COLUMN", help="The other answer's count, instead of --total.")
]
LapseOption = Annotated[
    float | None, Option(metavar="VALUE", help="Fix the lapse rate instead of fitting it.")
]
SubjectOption = Annotated[str | None, Option(metavar="COLUMN", help="Who each row is from.")]
ConditionOption = Annotated[
    list[str] | None, Option(metavar="COLUMN", help="A curve for each of its levels; may be repeated.")
]
