"""Stores a finished run, or writes its portable file; then reports it and asks the gate.

What only the end of the session needs is imported then, so that the tests start sooner.
"""

import gc
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import pytest
from msgspec import structs

from coverage_core.errors import SkillcovError
from coverage_core.files import write_whole
from coverage_core.ingest.testnames import canonical
from coverage_core.language import tr
from coverage_core.outputs.escaping import terminal_text
from coverage_core.outputs.overwriting import protect_inputs
from coverage_core.plugin.gathering import GatheredRun, store_run
from coverage_core.plugin.options import Options
from coverage_core.records import RunInfo, Trace, Trial

if TYPE_CHECKING:
    from coverage_core.api import Project
    from coverage_core.coverage.report import Report


class Publisher:
    """Writes skillcov's section of pytest's summary, and sets the exit code."""

    def __init__(self, run: GatheredRun) -> None:
        self._run, self._options, self._progress = run, run.options, run.progress
        self._lines: list[str] = []

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        if out := self._options.out:
            try:
                _make_way(out, self._options)
            except (SkillcovError, OSError) as error:
                pytest.exit(f"--skillcov-out: {error}", returncode=2)

    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        if self._progress.plan.refused or exitstatus == pytest.ExitCode.USAGE_ERROR:
            return
        try:
            with _without_garbage_collection():
                code = self._publish(self._run.finish(exitstatus))
        except (SkillcovError, OSError) as error:
            self._lines.append(str(error))
            code = 2
        self._lines += [*self._run.notices(), *self._why_partial()]
        if self._progress.why_broken:
            code = 2
        if code and exitstatus not in (pytest.ExitCode.INTERRUPTED, pytest.ExitCode.INTERNAL_ERROR):
            session.exitstatus = code

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        if self._lines:
            terminalreporter.section(tr("skill coverage"))
            for line in terminal_text("\n".join(self._lines)).splitlines():
                terminalreporter.line(line)

    def _publish(self, records: list[Trace | Trial]) -> int:
        """Store or write the run, and report it. Return the gate's exit code, or 0 without one."""
        from coverage_core.ingest.formats.portable import portable_file
        from coverage_core.outputs.ingests import outcome_lines
        from coverage_core.outputs.text import report_text

        info, project, out = self._run.info, self._run.project, self._options.out
        has_map = self._run.planner.skill_map is not None
        if not (records or out or info.shard or (info.name and info.partial)):
            self._lines.append(tr("No test ran, so nothing was stored."))
            return 2 if self._options.gate else 0
        if out:
            write_whole(out, portable_file(info, records, project.masker))
            self._lines.append(tr("Wrote {file}", file=out))
            if not has_map:
                return 0
            project = project.in_memory()
        stored = store_run(project, info, records, _run_name(info, project))
        if not out:
            self._lines += outcome_lines(stored)
        if not has_map:
            self._lines.append(
                tr(
                    "There is no skills.yaml to report against. Draft one with “skillcov init”, "
                    "or name one with --skillcov-map."
                )
            )
            return 0
        report = project.report(stored.run)
        self._lines.insert(0, report_text(report))
        return self._gate(report) if self._options.gate else 0

    def _gate(self, report: "Report") -> int:
        from coverage_core.outputs.text import verdict_text
        from coverage_core.outputs.wording import some

        verdict = self._run.project.judge(report, self._options.baseline)
        if verdict.passed and (missed := list(self._missed(report))):
            sentence = tr(
                "The gate depends on tests that were deselected: {tests}. Run them too.",
                tests=some(missed),
            )
            verdict = structs.replace(verdict, passed=False, undecided=[sentence])
        self._lines += ["", verdict_text(report, verdict)]
        return 2 if verdict.undecided else 0 if verdict.passed else 1

    def _missed(self, report: "Report") -> Iterator[str]:
        """Yield the deselected tests that could overturn the verdict, if no other job ran them."""
        if self._options.shard:
            return
        ran = {canonical(test.test_id) for test in report.test_results}
        open_to_doubt = {
            target.tag for target in report.targets() if target.kind == "safety" or target.verified
        }
        for claim in self._progress.plan.deselected.values():
            claimed = {*claim.tags, *(tag.partition("/")[0] for tag in claim.tags)}
            if claimed & open_to_doubt and canonical(claim.test_id) not in ran:
                yield claim.test_id

    def _why_partial(self) -> Iterator[str]:
        """Give the reasons that pytest's own output does not show."""
        yield from self._progress.why_broken
        for module in self._progress.plan.unreadable_modules:
            yield tr(
                "{file} was skipped on import and computes its tags, so the run counts as cut "
                "short. Write the tags out, or skip with “pytestmark = pytest.mark.skipif(…)”.",
                file=module,
            )
        if self._run.info.partial == "selection" and (test := self._progress.left_out):
            yield tr(
                "This run is a selection, because it leaves out {test}, which the last "
                "complete run had. To count it as complete, name it with --skillcov-run.",
                test=test,
            )


def _run_name(info: RunInfo, project: "Project") -> str | None:
    """A shard without a name joins the latest run, if that is waiting for just such a shard."""
    if info.name or not info.shard or not (runs := project.runs()):
        return info.name
    latest, (shard, shards) = runs[-1], info.shard
    lacks_it = all(part.shards == shards and part.shard != shard for part in latest.sources)
    same_commit = latest.labels.get("commit") == info.labels.get("commit")
    return latest.name if lacks_it and same_commit else None


def _make_way(out: Path, options: Options) -> None:
    """Remove the last run's file, which must not pass for this run's if this one is killed."""
    protect_inputs(out, options.map, options.db, [options.baseline, options.junit])
    if out.is_dir() or (out.is_file() and not _is_replaceable(out)):
        raise SkillcovError(
            tr(
                "{file} is not a portable file, and is left as it is. Write to another file.",
                file=out,
            )
        )
    if out.is_file():
        out.resolve().unlink()


def _is_replaceable(file: Path) -> bool:
    with file.open("rb") as content:
        return bool(re.match(rb'\s*(?:\Z|\{"type": ?"skillcov")', content.read(64)))


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Each full collection would walk every test item and report of the session again."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
