"""The wording, colours, tables and file formats in which pages show results."""

from coverage_core.coverage.figures import figure_text, percent_text, points_text
from coverage_core.outputs import audit as audit_wording
from coverage_core.outputs import candidates as candidate_wording
from coverage_core.outputs import phrases, wording
from coverage_core.outputs.exports import render_demand, render_diff, render_report, render_table
from coverage_core.outputs.ingests import file_lines, note_lines, outcome_lines, without_options
from coverage_core.outputs.phrases import (
    figure_change_text,
    gain_text,
    state_or_absent,
    verified_count_text,
)
from coverage_core.outputs.report_tables import paths_table
from coverage_core.outputs.review_tables import (
    demand_table,
    figure_changes_table,
    map_edits_table,
    runs_table,
    test_changes_table,
    traffic_table,
    trend_table,
)
from coverage_core.outputs.sharing import pull_line, pull_warnings
from coverage_core.outputs.table import Percent, StateCell, Table, text_of
from coverage_core.outputs.wording import (
    COLOURS,
    SYMBOLS,
    Named,
    cause_name,
    layer_name,
    state_label,
    state_name,
    title,
)
from coverage_core.review.causes import certainty_text

__all__ = [
    "COLOURS",
    "SYMBOLS",
    "Named",
    "Percent",
    "StateCell",
    "Table",
    "audit_wording",
    "candidate_wording",
    "cause_name",
    "certainty_text",
    "demand_table",
    "figure_change_text",
    "figure_changes_table",
    "figure_text",
    "file_lines",
    "gain_text",
    "layer_name",
    "map_edits_table",
    "note_lines",
    "outcome_lines",
    "paths_table",
    "percent_text",
    "phrases",
    "points_text",
    "pull_line",
    "pull_warnings",
    "render_demand",
    "render_diff",
    "render_report",
    "render_table",
    "runs_table",
    "state_label",
    "state_name",
    "state_or_absent",
    "test_changes_table",
    "text_of",
    "title",
    "traffic_table",
    "trend_table",
    "verified_count_text",
    "without_options",
    "wording",
]
