"""The tables that go beyond one report: next tests, changes, history and demand."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import tzinfo

from coverage_core.coverage.figures import points_text
from coverage_core.coverage.metrics import RATES
from coverage_core.coverage.report import TargetReport
from coverage_core.language import tr
from coverage_core.outputs import phrases, wording
from coverage_core.outputs.report_tables import report_tables
from coverage_core.outputs.table import Percent, StateCell, Table, make_table
from coverage_core.review.demand import Demand, Period
from coverage_core.review.diff import Diff
from coverage_core.review.history import Point
from coverage_core.review.meeting import GapAssignment, Meeting
from coverage_core.store.runs import Run


def next_table(meeting: Meeting, most: int, by_demand: bool = False) -> Table:
    """List the gaps to close next, with their gain, remedy and assignee."""
    ranking, assignments = meeting.next_tests(by_demand), meeting.project.assignments()
    rows = []
    for gap in ranking.distinct(most):
        assigned = assignments.get(gap.target.tag)
        rows.append(
            [
                *(wording.title(gap.target), StateCell(gap.target.state), phrases.gain_text(gap)),
                *(gap.skill and gap.skill.owner, ", ".join(ranking.out_of_risk(gap))),
                *(
                    wording.remedy(gap.target),
                    assigned and assigned.assignee,
                    assigned and assigned.note,
                ),
            ]
        )
    return make_table(
        tr("Next tests"), "gap state gain owner out_of_risk remedy assignee note", rows
    )


def assignments_table(meeting: Meeting) -> Table:
    """List every gap that someone has taken on, however low it ranks."""
    assignments = meeting.project.assignments()
    rows = [
        [wording.title(target), StateCell(target.state), assigned.assignee, assigned.note]
        for target in meeting.report.targets()
        if target.is_gap and (assigned := assignments.get(target.tag))
    ]
    return make_table(tr("Assignments"), "gap state assignee note", rows)


def meeting_tables(meeting: Meeting) -> dict[str, Table]:
    """Return a report's tables, with who closes each gap among the skills, scenarios and paths."""
    report, assignments = meeting.report, meeting.project.assignments()
    tables = report_tables(report)
    targets: dict[str, Sequence[TargetReport]] = {
        "skills": report.skills,
        "scenarios": [scenario for skill in report.skills for scenario in skill.scenarios],
        "paths": report.paths,
    }
    for name, listed in targets.items():
        table, rows = tables[name], []
        for target, row in zip(listed, table.rows, strict=True):
            assigned = (target.is_gap and assignments.get(target.tag)) or GapAssignment()
            rows.append([*row, assigned.assignee, assigned.note])
        tables[name] = Table(table.title, [*table.keys, "assignee", "note"], rows)
    return tables


def figure_changes_table(diff: Diff) -> Table:
    """List how each figure moved, and how much of that came from tests or from the map."""
    rows = [
        [
            wording.figure_name(figure),
            *map(Percent, (change.old, change.new), phrases.old_and_new_text(diff, figure)),
            *(
                Percent(p, points_text(p))
                for p in (change.change, change.from_tests, change.from_map)
            ),
            phrases.noise_text(change.certainty if change.change else None),
        ]
        for figure, change in diff.figures.items()
        if change.old is not None or change.new is not None
    ]
    return make_table(tr("Figures"), "figure was now change from_tests from_map notes", rows)


def changes_table(diff: Diff) -> Table:
    rows = [
        [
            direction,
            wording.title(change),
            *(StateCell(s) if s else tr("not in the map") for s in (change.old, change.new)),
            " ".join(map(phrases.cause_text, change.causes)),
        ]
        for direction, changes in ((tr("Lost"), diff.lost), (tr("Gained"), diff.gained))
        for change in changes
    ]
    return make_table(tr("What changed"), "change target was now cause", rows)


def test_changes_table(diff: Diff) -> Table:
    """List the tests that regressed, were fixed, changed path, moved, vanished or are new."""
    kinds = (
        (tr("regressed"), diff.regressed),
        (tr("fixed"), diff.fixed),
        (tr("changed path"), diff.changed_path),
    )
    found = [(t.test_id, kind, phrases.test_change_text(t)) for kind, tests in kinds for t in tests]
    found += [(new, tr("moved"), old) for old, new in diff.moved_tests.items()]
    found += [(test, tr("vanished"), "") for test in diff.removed_tests]
    found += [(test, tr("new"), "") for test in diff.added_tests]
    by_test = defaultdict(list)  # A test may have changed in several ways, and counts once.
    for test, kind, detail in found:
        by_test[test].append((kind, detail))
    rows = [
        [test, ", ".join(kind for kind, _ in ways), "; ".join(text for _, text in ways if text)]
        for test, ways in by_test.items()
    ]
    return make_table(tr("Tests that changed"), "test_id change detail", rows)


def map_edits_table(diff: Diff) -> Table:
    """List the edits of the map, and whether each loosens it."""
    return make_table(
        tr("Map edits"), "edit loosens", [[e.text, e.loosens] for e in diff.map_edits]
    )


def trend_table(points: Sequence[Point]) -> Table:
    """List the figures and metrics of each run in a trend."""
    rows = [
        [
            *(point.week.isoformat(), point.run.name),
            *(
                Percent(getattr(point.summary.coverage, f), text)
                for f, text in point.summary.texts().items()
            ),
            *(Percent.of(getattr(point.summary.metrics, rate).value) for rate in RATES),
            point.map_edited,
            None if (guarded := point.summary.coverage.guarded) is None else Percent.of(guarded),
        ]
        for point in points
    ]
    return make_table(
        tr("Trend"), f"week run basic weighted depth {' '.join(RATES)} map_edited guarded", rows
    )


def demand_table(demand: Period) -> Table:
    rows = [
        [
            s.id,
            s.name,
            StateCell(s.state),
            s.requests,
            Percent.of(s.share),
            Percent.of(s.error_rate),
            Percent.of(s.by_wording),
            *[True] * demand.estimated,
        ]
        for s in demand.skills
    ]
    keys = "id name state requests share error_rate by_wording"
    return make_table(tr("Demand"), keys + " estimated" * demand.estimated, rows)


def traffic_table(demand: Demand) -> Table:
    """List the figures of production, week by week."""
    rows = [
        [
            *(week.monday.isoformat(), week.requests),
            *(Percent.of(week.covered), Percent.of(week.unmatched)),
            *(Percent.of(week.metrics.call_validity.value), week.metrics.call_validity.denominator),
            Percent.of(week.metrics.fallback_rate.value),
            Percent.of(week.by_wording),
            *[week.estimated] * demand.estimated,
        ]
        for week in demand.weeks
    ]
    keys = "week requests traffic_weighted unmatched call_validity calls fallback_rate by_wording"
    return make_table(tr("Production by week"), keys + " estimated" * demand.estimated, rows)


def runs_table(runs: Sequence[Run], sizes: Mapping[int, tuple[int, int]], zone: tzinfo) -> Table:
    """List the runs. `sizes` has the numbers of trials and calls, by run id."""
    rows = [
        [
            run.name,
            run.time.astimezone(zone).isoformat(" ", "seconds"),
            *sizes.get(run.run_id, (0, 0)),
            len(run.sources),
            " ".join(f"{key}={value}" for key, value in run.labels.items()),
            run.partial,
            " ".join(run.why_partial()),
        ]
        for run in runs
    ]
    return make_table(tr("Runs"), "run time trials calls files labels partial notes", rows)
