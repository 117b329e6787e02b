"""Options that several commands share. Nothing heavy is imported here: `--help` must be quick."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, BadParameter, Option

from coverage_core.language import set_language, tr


def _choose_language(code: str | None) -> None:
    if code:
        set_language(code)


Files = Annotated[
    list[str] | None,
    Argument(metavar="FILES", help="Logs and results: files, folders, globs, or - for stdin."),
]
MapPath = Annotated[
    Path | None, Option("--map", help="The skill map. Default: $SKILLCOV_MAP, else skills.yaml.")
]
DbPath = Annotated[
    Path | None,
    Option("--db", help="The database. Default: $SKILLCOV_DB, else .skillcov/coverage.duckdb."),
]
RunName = Annotated[
    str | None, Option("--run", metavar="NAME", help="A stored run. Default: the latest whole one.")
]
TargetRun = Annotated[
    str | None, Option("--run", metavar="NAME", help="Add to this run. Default: a new one.")
]
AsProduction = Annotated[
    bool, Option("--production", help="Real traffic: shows demand, never counts as coverage.")
]
Labels = Annotated[list[str] | None, Option("--label", metavar="K=V", help="Such as branch=main.")]
Replace = Annotated[bool, Option("--replace", help="Start the named run afresh.")]
Baseline = Annotated[
    str | None,
    Option("--baseline", metavar="RUN|REPORT.json|HISTORY", help="What must not be lost since."),
]
TableFormat = Annotated[Literal["text", "json", "csv"], Option("--format")]
Output = Annotated[Path | None, Option("--output", "-o", help="Write to this file.")]
Columns = Annotated[
    list[str] | None,
    Option("--column", metavar="OURS=YOURS", help="Name a table's column: tool=action_name."),
]
SkipBad = Annotated[
    bool, Option("--skip-bad", help="Leave out bad records. The run then counts as partial.")
]
Language = Annotated[
    Literal["en", "zh"] | None,
    Option("--lang", callback=_choose_language, help="Default: $SKILLCOV_LANG, else en."),
]


def pairs(texts: list[str] | None) -> dict[str, str]:
    """Turn repeated KEY=VALUE options into a mapping."""
    for text in texts or ():
        if "=" not in text[1:]:
            raise BadParameter(tr("“{text}” must be written as KEY=VALUE.", text=text))
    return dict(text.split("=", 1) for text in texts or ())
