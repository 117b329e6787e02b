"""A table of results: the one source of rows for CSV, Excel, Markdown, HTML and pandas."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from coverage_core.coverage.figures import percent_text
from coverage_core.coverage.metrics import RATES
from coverage_core.coverage.report import State
from coverage_core.language import tr
from coverage_core.outputs import wording


@dataclass(frozen=True)
class Percent:
    """A figure that programs get as a number, and people as its agreed text."""

    value: Fraction | None
    text: str

    @classmethod
    def of(cls, value: Fraction | None) -> "Percent":
        return cls(value, percent_text(value))


@dataclass(frozen=True)
class StateCell:
    """A state in a table, which each format shows in its own way."""

    state: State


@dataclass(frozen=True)
class YesNo:
    """Unlike a plain flag, this shows people a “no”, so that it differs from “not known”."""

    value: bool | None


@dataclass(frozen=True)
class Table:
    """Rows under stable keys. Programs get plain values from it, and people get text."""

    title: str
    keys: Sequence[str]  # stable, for programs
    rows: Sequence[Sequence[Any]]
    raw: bool = False  # the user's own query: neither its columns nor its values are reworded

    @property
    def header(self) -> list[str]:
        names = {} if self.raw else column_names()
        return [names.get(key, key) for key in self.keys]

    def only(self, *keys: str) -> "Table":
        picked = [list(self.keys).index(key) for key in keys]
        return Table(self.title, keys, [[row[index] for index in picked] for row in self.rows])

    def values(self) -> list[list[Any]]:
        return [[value_of(cell) for cell in row] for row in self.rows]

    def texts(self) -> list[list[str]]:
        if self.raw:
            return [["" if cell is None else str(cell) for cell in row] for row in self.rows]
        return [[text_of(cell) for cell in row] for row in self.rows]


def value_of(cell: Any) -> Any:
    if isinstance(cell, Percent | YesNo):
        return value_of(cell.value)
    if isinstance(cell, StateCell):
        return cell.state
    return float(cell) if isinstance(cell, Fraction) else cell


def text_of(cell: Any) -> str:
    """Show a cell as text for people."""
    if isinstance(cell, Percent):
        return cell.text
    if isinstance(cell, StateCell):
        return wording.state_label(cell.state)
    if isinstance(cell, YesNo):
        return {True: tr("yes"), False: tr("no"), None: ""}[cell.value]
    if isinstance(cell, bool):
        return tr("yes") if cell else ""
    if isinstance(cell, Fraction):
        return f"{float(cell):g}"
    return "" if cell is None else str(cell)


def column_names() -> dict[str, str]:
    return {
        "id": tr("Id"), "name": tr("Name"), "skill": tr("Skill"), "scenario": tr("Scenario"),
        "priority": tr("Priority"), "weight": tr("Weight"), "owner": tr("Owner"),
        "state": tr("State"), "kind": tr("Kind"), "at_risk": tr("At risk"),
        "scenarios_verified": tr("Scenarios verified"), "scenarios": tr("Scenarios"),
        "missing": tr("Missing"), "failed_trials": tr("Failed trials"),
        "tags_only": tr("Tags alone"), "layers": tr("Layers"), "tests": tr("Tests"),
        "notes": tr("Notes"), "remedy": tr("What would fix it"), "figure": tr("Figure"),
        "value": tr("Value"), "detail": tr("Detail"), "gap": tr("Gap"), "gain": tr("Gain"),
        "out_of_risk": tr("Takes out of risk"), "assignee": tr("Assignee"), "note": tr("Note"),
        "metric": tr("Metric"), "denominator": tr("Denominator"), "change": tr("Change"),
        "target": tr("Skill or scenario"), "was": tr("Was"), "now": tr("Now"), "cause": tr("Cause"),
        "from_tests": tr("From tests"), "from_map": tr("From the map"), "test_id": tr("Test"),
        "trials": tr("Trials"), "passed": tr("Passed"), "skipped": tr("Skipped"),
        "pass_rate": tr("Pass rate"), "tool_path": tr("Usual tool path"), "run": tr("Run"),
        "time": tr("Time"), "labels": tr("Labels"), "partial": tr("Partial"), "files": tr("Files"),
        "calls": tr("Tool calls"), "week": tr("Week"), "map_edited": tr("Map edited"),
        "requests": tr("Requests"), "share": tr("Share of traffic"), "error_rate": tr("Error rate"),
        "by_wording": tr("By wording"),
        "traffic_weighted": tr("Traffic-weighted coverage"), "unmatched": tr("Matches no skill"),
        "tool": tr("Tool"), "part": tr("Part"), "field": tr("Field"), "breaches": tr("Breaches"),
        "checked": tr("Checked"), "trace_id": tr("Trace"),
        "pass_rate_low": tr("Pass rate, at least"), "pass_rate_high": tr("Pass rate, at most"),
        "tested": tr("Tested"), "passed_trials": tr("Supporting trials"), "proof": tr("Proof"),
        "estimated": tr("Estimated"), "edit": tr("Edit"), "loosens": tr("Loosens"),
        "guarded": tr("Guarded"), "audit": tr("Audit"), "audit_trace": tr("Trace"),
        **{figure: wording.figure_name(figure) for figure in ("basic", "weighted", "depth")},
        **{rate: wording.metric_name(rate) for rate in RATES},
    }  # fmt: skip


def make_table(title: str, keys: str, rows: Sequence[Sequence[Any]]) -> Table:
    """Build a table whose column keys are given in one string, separated by spaces."""
    return Table(title, keys.split(), rows)
