"""Collection: check the tags, select by them, repeat tests, and note what is meant to run."""

from collections import defaultdict
from collections.abc import Generator, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import pytest

from coverage_core.errors import SkillcovError, did_you_mean
from coverage_core.ingest.testnames import TestNames
from coverage_core.language import tr
from coverage_core.plugin.identity import Identities
from coverage_core.plugin.internals import further_trial
from coverage_core.plugin.marks import Claim, claim_of, mistakes_in, skip_reason
from coverage_core.plugin.options import FULL_COUNT, Options
from coverage_core.plugin.skipped_modules import unseen_tests

if TYPE_CHECKING:
    from coverage_core.ingest.masking import Masker
    from coverage_core.skillmap.model import SkillMap

CLAIM = pytest.StashKey[Claim]()
PLAN_OUTPUT = "skillcov_plan"


@dataclass
class Plan:
    """The tests that were collected, by node id. Each xdist worker makes the same plan."""

    ready: bool = False
    refused: bool = False  # a tag is wrong, so nothing runs
    to_run: dict[str, Claim] = field(default_factory=dict)
    deselected: dict[str, Claim] = field(default_factory=dict)
    skipped_modules: dict[str, Claim] = field(default_factory=dict)
    unreadable_modules: list[str] = field(default_factory=list)  # skipped, with computed tags


class Planner:
    """Makes the plan while pytest collects, and holds the map for the other parts."""

    def __init__(self, config: pytest.Config, options: Options) -> None:
        self.plan = Plan()
        self._config, self._options = config, options
        self._asked = bool(options.record or options.skills)
        self._identities = Identities(config)

    @cached_property
    def skill_map(self) -> "SkillMap | None":
        if not (self._asked and self._options.map):
            return None
        from coverage_core.skillmap.loading import load_map

        return load_map(self._options.map)

    @property
    def masker(self) -> "Masker":
        from coverage_core.ingest.masking import Masker

        return self.skill_map.masker if self.skill_map else Masker()

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        """Load the map now, so that a broken one does not show only after an hour of tests."""
        try:
            if problems := self._unknown(self._options.skills):
                raise SkillcovError(f"--skillcov-skill: {problems[0]}")
        except SkillcovError as error:
            pytest.exit(str(error), returncode=2)

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        if report.skipped:
            unseen = unseen_tests(collector)
            module = self._identities.of_node(collector.nodeid)
            by_glob = self._tags_by_glob(map(self._identities.of_node, unseen.test_ids)).values()
            if tags := sorted(set(unseen.tags).union(*by_glob)):
                claim = Claim(module, tags, skip_reason=skip_reason(report))
                self.plan.skipped_modules[collector.nodeid] = claim
            if unseen.computed_tags:
                self.plan.unreadable_modules.append(module)
        return report

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None]:
        """Check, select and repeat the tests, once other plugins have marked or dropped some."""
        collected = {item: item.nodeid for item in items}
        yield
        node_ids = {item: item.nodeid for item in items} | collected
        claims = {i: self._identities.of(i, claim_of(i), node) for i, node in node_ids.items()}
        by_glob = self._tags_by_glob(claim.test_id for claim in claims.values())
        tags = {item: claim.tags + by_glob[claim.test_id] for item, claim in claims.items()}
        if self._asked and (mistakes := self._mistakes(claims)):
            self._refuse(mistakes, items)
        if self._options.skills:
            self._select(items, tags)
        kept = set(items)
        self.plan.deselected = {
            item.nodeid: claim._replace(tags=tags[item])
            for item, claim in claims.items()
            if item not in kept
        }
        items[:] = [t for item in items for t in self._trials(item, claims[item], tags[item])]

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        for item in session.items:
            if CLAIM not in item.stash:
                item.stash[CLAIM] = claim_of(item)
            self.plan.to_run[item.nodeid] = item.stash[CLAIM]
        self.plan.ready = True
        if hasattr(self._config, "workeroutput"):
            from msgspec import to_builtins

            self._config.workeroutput[PLAN_OUTPUT] = to_builtins(self.plan)

    def _trials(self, item: pytest.Item, claim: Claim, tags: list[str]) -> list[pytest.Item]:
        """Return a test's item, followed by a copy for each further trial."""
        count = self._options.trials if tags else 1
        if self._options.auto_trials:
            from coverage_core.review import repeats

            item.user_properties.append((FULL_COUNT, repeats.FULL_COUNT))
            count = repeats.FULL_COUNT if self._never_spared(item, tags) else 1
        numbers = range(2, count + 1)
        trials = [item, *(further_trial(item, number) for number in numbers)]
        numbered = numbers or self._options.auto_trials
        first = ((claim.trial or 1) - 1) * len(trials) + 1
        for number, trial in enumerate(trials, first):
            trial.stash[CLAIM] = claim._replace(trial=number) if numbered else claim
        return trials

    def _never_spared(self, item: pytest.Item, tags: list[str]) -> bool:
        """Tell whether a test is about safety, or the gate needs every trial for pass rates."""
        script = getattr(getattr(item, "function", None), "script", None)
        return bool(
            (self.skill_map and self.skill_map.gate.pass_rate)
            or self._safety_tags.intersection(tags)
            or (script and (script.task.safety.forbidden or script.task.safety.never_say))
        )

    @cached_property
    def _safety_tags(self) -> set[str]:
        skills = self.skill_map.skills if self.skill_map else ()
        return {
            f"{s.id}/{part.id}" for s in skills for part in s.scenarios if part.kind == "safety"
        }

    def _select(self, items: list[pytest.Item], tags: dict[pytest.Item, list[str]]) -> None:
        wanted = set(self._options.skills)
        chosen = {i for i in items if any(wanted & {t, t.partition("/")[0]} for t in tags[i])}
        self._config.hook.pytest_deselected(items=[item for item in items if item not in chosen])
        items[:] = [item for item in items if item in chosen]

    def _tags_by_glob(self, test_ids: Iterable[str]) -> dict[str, list[str]]:
        """Return the tags that the map's `tests` globs give to each test."""
        found: dict[str, list[str]] = defaultdict(list)
        if self.skill_map:
            names, skills = TestNames(test_ids), self.skill_map.skills
            targets = [(target.id, target.tests) for target in (*skills, *self.skill_map.paths)]
            targets += [(f"{s.id}/{part.id}", part.tests) for s in skills for part in s.scenarios]
            for tag, globs in targets:
                for test_id in {test_id for glob in globs for test_id in names.matching(glob)}:
                    found[test_id].append(tag)
        return found

    def _mistakes(self, claims: dict[pytest.Item, Claim]) -> list[str]:
        """List each mistake in the marks once, at the first test that has it."""
        places: dict[str, str] = {}
        checked: set[str] = set()
        for item, claim in claims.items():
            for mistake in mistakes_in(item) or self._unknown(sorted(set(claim.tags) - checked)):
                places.setdefault(mistake, item.nodeid)
            checked.update(claim.tags)
        return [f"{place}: {mistake}" for mistake, place in places.items()]

    def _unknown(self, tags: list[str]) -> list[str]:
        if self.skill_map is None:
            return []
        return [
            tr("The tag “{tag}” names nothing in the map.", tag=tag)
            + did_you_mean(tag, self.skill_map.tags)
            for tag in tags
            if tag not in self.skill_map.tags
        ]

    def _refuse(self, mistakes: list[str], items: list[pytest.Item]) -> None:
        """Stop the run with a collection error, which every xdist worker can report."""
        self.plan.refused = True
        items.clear()
        report = pytest.CollectReport("skill marks", "failed", "\n".join(mistakes), [])
        self._config.hook.pytest_collectreport(report=report)
