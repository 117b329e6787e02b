"""Chooses the audit's trials in the main process: for each skill, its cheapest test that is due."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from statistics import fmean

import msgspec
import pytest

from coverage_core.coverage.guards import Aim, is_steady, judge_test
from coverage_core.coverage.report import Report
from coverage_core.errors import SkillcovError
from coverage_core.ingest.masking.records import masked
from coverage_core.language import tr
from coverage_core.plugin.audit.running import AUDIT
from coverage_core.plugin.gathering import GatheredRun
from coverage_core.plugin.reruns import Rerun
from coverage_core.records import Audit, Trace


class AuditRounds:
    """This asks for audit trials until each skill has a test that notices, or has none left."""

    def __init__(self, run: GatheredRun) -> None:
        self._run = run
        self._audits: dict[str, list[Audit]] = defaultdict(list)  # All is masked, as in a report.
        self._awaited: set[str] = set()

    def pytest_sessionstart(self) -> None:
        if self._run.planner.skill_map is None:
            sentence = tr(
                "--skillcov-audit needs a map, to know each skill's tools. Draft one with "
                "“skillcov init”, or name one with --skillcov-map."
            )
            pytest.exit(sentence, returncode=2)
        if self._run.options.collect:
            sentence = tr(
                "--skillcov-audit cannot break tools in another process. Leave out either it or "
                "--skillcov-collect."
            )
            pytest.exit(sentence, returncode=2)

    def receive(self, sent: str) -> None:
        """Take in an audit trial, as `AuditRunner` sends it."""
        test_id, audit = msgspec.json.decode(sent, type=tuple[str, Audit])
        self._run.audits[test_id].append(audit)
        masker = self._report.map.masker
        self._audits[masker.test_id(test_id)].append(masked(audit, masker))
        self._awaited.discard(masker.test_id(test_id))

    def wish(self) -> list[Rerun]:
        """Return the next round of audit trials."""
        if self._awaited:  # Asking again would go on for ever.
            raise SkillcovError(tr("Another plugin kept the audit from running its trials."))
        orders = dict(self._orders()) if self._run.passing_nodes else {}
        self._awaited = set(orders)
        return [
            Rerun(*self._nodes[test], {AUDIT: order}, reported=False)
            for test, order in orders.items()
        ]

    def _orders(self) -> Iterator[tuple[str, str | list[str]]]:
        """Yield the tests that are due, each with the skill to break or the tools to withhold."""
        for skill, aim, tests in self._plan:
            judged = {t: judge_test(aim, self._audits[t], steady) for t, steady in tests.items()}
            due = [test for test, said in judged.items() if said.finding == "not-audited"]
            if due and all(said.finding != "noticed" for said in judged.values()):
                control = judged[due[0]].control
                yield due[0], skill if control is None else control

    @cached_property
    def _plan(self) -> list[tuple[str, Aim, dict[str, bool]]]:
        """List each skill with its tests, the cheapest first, and whether each one is steady."""
        report, plan, costs = self._report, [], self._costs()
        # With the tests of the other shards, a skill may be verified although here it is not.
        is_part = self._run.options.shard or self._run.options.run
        for skill, stated in zip(report.skills, report.map.active, strict=True):
            if skill.audit and (skill.verified or is_part):
                calling = {test.test_id for test in skill.audit.tests} & self._nodes.keys()
                tests = [test for test in skill.tests if test.test_id in calling]
                tests.sort(key=lambda test: costs[test.test_id])
                plan.append((skill.id, Aim(stated), {t.test_id: is_steady(t) for t in tests}))
        return plan

    @cached_property
    def _report(self) -> Report:
        return self._run.report_so_far(self._run.project.in_memory())

    @cached_property
    def _nodes(self) -> dict[str, tuple[str, int]]:
        mask = self._report.map.masker.test_id
        return {mask(test): node for test, node in self._run.passing_nodes.items()}

    def _costs(self) -> dict[str, tuple[float, float]]:
        """Return the tokens and then the time that a trial of each test takes."""
        tokens: dict[str | None, int] = {}
        spent = defaultdict(list)
        for record in self._run.records():
            if isinstance(record, Trace):
                tokens[record.trace_id] = (record.input_tokens or 0) + (record.output_tokens or 0)
            else:
                cost = tokens.get(record.trace_id, 0), record.duration_ms or 0
                spent[self._report.map.masker.test_id(record.test_id)].append(cost)
        return {
            test: (fmean(cost[0] for cost in costs), fmean(cost[1] for cost in costs))
            for test, costs in spent.items()
        }
