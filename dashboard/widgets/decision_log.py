"""Who decided what, on a dashboard where people sign in."""

from coverage_core.language import tr
from dashboard.view import View
from dashboard.widgets import controls, tables
from dashboard.widgets.markup import section, show


def show_decisions(view: View) -> None:
    """List the decisions, if there are any."""
    if not (decisions := view.remembered(("decisions",), view.project.decisions)):
        return
    kinds = {
        "assign": tr("Assigned a gap"),
        "unassign": tr("Removed an assignment"),
        "accept": tr("Accepted a candidate"),
        "merge": tr("Merged a candidate"),
        "dismiss": tr("Dismissed a candidate"),
        "restore": tr("Restored a candidate"),
        "map": tr("Replaced the map"),
        "upload": tr("Uploaded files"),
        "rename": tr("Renamed a run"),
        "delete": tr("Deleted a run"),
    }
    listed, pager = controls.paged(decisions, 8, "decisions")
    rows = [
        [f"{view.clock(d.time):%Y-%m-%d %H:%M}", d.by, kinds[d.kind], d.subject] for d in listed
    ]
    header = [tr("Time"), tr("Who"), tr("Change"), tr("Detail")]
    show(
        section(tr("Who changed what"), len(decisions)),
        tables.grid(header, rows, wordy=True),
        pager,
    )
