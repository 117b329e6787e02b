"""Stores a finished run, or writes its portable file; then reports it and asks the gate."""

from collections.abc import Iterator
from pathlib import Path

from msgspec import structs

from coverage_core.api import Destination, Project, Run
from coverage_core.coverage.report import Report
from coverage_core.files import write_whole
from coverage_core.ingest.formats import portable
from coverage_core.ingest.source import Reading, Source
from coverage_core.ingest.testnames import canonical
from coverage_core.language import tr
from coverage_core.outputs.ingests import outcome_lines
from coverage_core.outputs.text import report_text, verdict_text
from coverage_core.outputs.wording import some
from coverage_core.plugin.options import Options
from coverage_core.plugin.planning import Plan
from coverage_core.plugin.progress import new_id
from coverage_core.records import RunInfo, Trace, Trial
from coverage_core.skillmap.model import SkillMap


class Conclusion:
    def __init__(self, options: Options, skill_map: SkillMap | None, plan: Plan) -> None:
        self.lines: list[str] = []
        self._options, self._map, self._plan = options, skill_map, plan
        self._project = Project(skill_map, options.db)

    def reach(self, info: RunInfo, records: list[Trace | Trial]) -> int:
        """Returns the gate's exit code, or 0 if the gate was not asked."""
        out = self._options.out
        if not (records or out or info.shard or (info.name and info.partial)):
            self.lines.append(tr("No test ran, so nothing was stored."))
            return 2 if self._options.gate else 0
        if out:
            masker = self._project.masker
            write_whole(out, portable.portable_file(info, records, masker))
            self.lines.append(tr("Wrote {file}", file=out))
            if self._map is None:
                return 0
        project = self._project.in_memory() if out else self._project
        reading = Reading(Source("pytest", Path()), portable.NAME, new_id(), [info, *records])
        stored = project.ingest_readings([reading], Destination(_run_name(info, project)))
        self.lines += [*(() if out else outcome_lines(stored)), *self._warnings()]
        if self._map is None:
            self.lines.append(
                tr(
                    "There is no skills.yaml to report against. Draft one with “skillcov init”, "
                    "or name one with --skillcov-map."
                )
            )
            return 0
        report = project.report(stored.run)
        self.lines[:0] = [report_text(report)]
        return self._gate(report) if self._options.gate else 0

    def _gate(self, report: Report) -> int:
        verdict = self._project.judge(report, self._options.baseline)
        if verdict.passed and (missed := list(self._missed(report))):
            sentence = tr(
                "The gate depends on tests that were deselected: {tests}. Run them too.",
                tests=some(missed),
            )
            verdict = structs.replace(verdict, passed=False, undecided=[sentence])
        self.lines += ["", verdict_text(report, verdict)]
        return 2 if verdict.undecided else 0 if verdict.passed else 1

    def _missed(self, report: Report) -> Iterator[str]:
        """Deselected tests that could have overturned a verdict, and that no other job has run."""
        if self._options.shard:
            return
        ran = {canonical(test.test_id) for test in report.test_results}
        open_to_doubt = {
            target.tag for target in report.targets() if target.kind == "safety" or target.verified
        }
        for claim in self._plan.deselected.values():
            claimed = {*claim.tags, *(tag.partition("/")[0] for tag in claim.tags)}
            if claimed & open_to_doubt and canonical(claim.test_id) not in ran:
                yield claim.test_id

    def _warnings(self) -> Iterator[str]:
        for module in self._plan.unreadable_modules:
            yield tr(
                "{file} was skipped on import and computes its tags, so the run counts as cut "
                "short. Write the tags out, or skip with “pytestmark = pytest.mark.skipif(…)”.",
                file=module,
            )


def _run_name(info: RunInfo, project: Project) -> str | None:
    """A shard without a name joins the latest run, if that is waiting for just such a shard."""
    if info.name or not info.shard:
        return info.name
    return next((run.name for run in project.runs()[-1:] if _awaits(run, info)), None)


def _awaits(run: Run, info: RunInfo) -> bool:
    assert info.shard
    shard, shards = info.shard
    return run.labels.get("commit") == info.labels.get("commit") and all(
        source.shards == shards and source.shard != shard for source in run.sources
    )
