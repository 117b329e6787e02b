"""JUnit XML, as pytest, Surefire, Go, Mocha, Jest and others write it."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from typing import Any, get_args
from xml.etree.ElementTree import Element

from coverage_core.ingest.formats import Format, Head
from coverage_core.ingest.labels import split_tags
from coverage_core.ingest.masking.shortened import without_shortened_values
from coverage_core.ingest.source import BadRecord, Record, Source
from coverage_core.ingest.times import parse_time
from coverage_core.ingest.values import count, number
from coverage_core.ingest.xml_documents import root_name, root_of
from coverage_core.language import tr
from coverage_core.records import Cause, Layer, Outcome, RunInfo, Trial

Properties = dict[str, str]  # all tags are gathered under "skills"

_TAG_NAMES = ("skill", "skills")
_RETRIES = ("flakyFailure", "flakyError", "rerunFailure", "rerunError")
# How runners report a file or class whose tests never ran: pytest, unittest, Jest, Go and JUnit.
_NOT_LOADED_MESSAGE = re.compile(
    r"(collection failure|internal error)$|Failed to import test module|\[(build|setup) failed\]"
)
_NOT_LOADED_NAME = re.compile(r"initializationError$|Test suite failed to run")
_EXPECTED_FAILURE = re.compile(r"(pytest\.)?xfail|expected (test )?failure", re.IGNORECASE)
# Playwright lists the files of every attempt, and keeps some of them only after a failure.
_FAILED_ATTEMPT = re.compile(
    r"\[\[ATTACHMENT\|.*(-retry\d+[/\\]|error-context\.md|test-failed-\d+\.png)"
)
# GoogleTest and CTest give the verdict as an attribute.
_STATED: dict[str, Outcome] = {
    **dict.fromkeys(("notrun", "disabled", "skipped", "suppressed", "pending"), "skipped"),
    **dict.fromkeys(("fail", "failed", "failure"), "failed"),
    "error": "error",
}


def _recognises(head: Head) -> bool:
    return head.start.startswith(b"<") and root_name(head.start) in ("testsuite", "testsuites")


def _read(source: Source) -> Iterator[Record]:
    root = root_of(source)
    report = _Report(source, by_vitest=root.get("name") == "vitest tests")
    yield from report.trials(root, {}, None, by_pytest=False)
    yield report.run


class _Report:
    """Walks the suites of one file, and gathers what they say about the run."""

    def __init__(self, source: Source, by_vitest: bool) -> None:
        self.run = RunInfo()
        self._source, self._by_vitest = source, by_vitest
        self._namesakes: dict[str, dict[tuple[str, int], int]] = defaultdict(dict)

    def trials(
        self, suite: Element, inherited: Properties, started: float | None, by_pytest: bool
    ) -> Iterator[Trial]:
        name = suite.get("name", "")
        properties = _properties(suite, inherited)
        started = parse_time(suite.get("timestamp"), self._source.options.zone) or started
        by_pytest = by_pytest or name in ("pytest", "pytest tests")
        self._note_run(suite, properties, started)
        seen: Counter[str] = Counter()
        not_passed: dict[object, set[str]] = {}  # the tags of such cases, by their name
        for attempts in _executions(suite, properties, by_pytest):
            try:
                trial = _trial(attempts, properties, started)
            except BadRecord as fault:
                self._source.bad_record(_name(attempts[0]), str(fault))
                continue
            trial.retried = trial.retried or self._shows_retry(attempts[-1], trial)
            # Gradle and TestNG count each attempt as a case, which then looks like a namesake.
            key = _name(attempts[0]), trial.test_id, trial.trial
            if trial.outcome != "passed":
                not_passed[key] = set(trial.tags)
            elif key in not_passed and not_passed[key] <= set(trial.tags):
                trial.retried = True
            if trial.trial is None and trial.test_id == _name(attempts[0]):
                seen[trial.test_id] += 1
                trial.test_id = self._distinct(trial.test_id, name, seen[trial.test_id])
            yield trial
        if name and (fault_of_suite := _fault(suite)) is not None:
            yield Trial(name, "error", message=_message(fault_of_suite), started=started)
        for child in suite:
            if child.tag in ("testsuite", "testsuites"):
                yield from self.trials(child, properties, started, by_pytest)

    def _shows_retry(self, case: Element, trial: Trial) -> bool:
        """Look for what earlier attempts left in the one case that Playwright or vitest writes."""
        stated = list(_entries(case))
        if len({value for name, value in stated if name == "trace_id" and value}) > 1:
            return True
        tags = [value for name, value in stated if name in _TAG_NAMES]
        if self._by_vitest and len(set(tags)) < len(tags):
            return True
        output = case.findtext("system-out", "")
        return trial.outcome == "passed" and bool(_FAILED_ATTEMPT.search(output))

    def _never_loaded(self, case: Element, suite: Element) -> bool:
        if (fault := _fault(case)) is None:
            return False
        name = case.get("name", "")
        return bool(
            _NOT_LOADED_MESSAGE.match(fault.get("message", ""))
            or (name == "TestMain" and _NOT_LOADED_MESSAGE.search(fault.text or ""))
            or _NOT_LOADED_NAME.match(name)
            or _NOT_LOADED_NAME.match(case.get("classname", ""))
            or (self._by_vitest and name == suite.get("name"))
        )

    def _distinct(self, test_id: str, suite: str, nth: int) -> str:
        """Number tests that share a name. A suite that is listed again keeps its numbers."""
        namesakes = self._namesakes[test_id]
        place = namesakes.setdefault((suite, nth), len(namesakes) + 1)
        return test_id if place == 1 else f"{test_id} #{place}"

    def _note_run(self, suite: Element, properties: Properties, started: float | None) -> None:
        run = self.run
        run.started = min(filter(None, (run.started, started)), default=None)
        if partial := properties.get("skillcov_partial"):
            run.partial = "selection" if partial == "selection" else "cut-short"
        if shard := properties.get("skillcov_shard"):
            parts = re.fullmatch(r"(\d{1,6}) */ *(\d{1,6})", shard)
            if parts and 1 <= int(parts[1]) <= int(parts[2]):
                run.shard = int(parts[1]), int(parts[2])
            else:
                self._source.bad_record("skillcov_shard", tr("write it as I/N, such as 2/4."))
        for case in suite.iterfind("testcase"):
            if _was_interrupted(case) or self._never_loaded(case, suite):
                run.partial = "cut-short"


def _name(case: Element) -> str:
    return "::".join(filter(None, (case.get("classname"), case.get("name")))) or "unnamed"


def _was_interrupted(case: Element) -> bool:
    """Tell whether a case is the stub that pytest leaves of a test stopped by Ctrl-C."""
    return case.keys() == ["time"] and _fault(case) is None


def _entries(element: Element) -> Iterator[tuple[str, str]]:
    """Yield the name and value of each property that stands on the element itself."""
    for holder in element.findall("properties"):
        for entry in holder:
            name = entry.get("name", "").strip().lower()
            yield name, (entry.get("value") or entry.text or "").strip()


def _properties(element: Element, inherited: Properties) -> Properties:
    found = dict(inherited)
    for name, value in _entries(element):
        if name in _TAG_NAMES:
            found["skills"] = f"{found.get('skills', '')};{value}"
        elif value:
            found[name] = value
    return found


def _executions(suite: Element, properties: Properties, by_pytest: bool) -> list[list[Element]]:
    """Return the attempts of each test. Most have one, and a retried test has several."""
    cases = [case for case in suite.iterfind("testcase") if not _was_interrupted(case)]
    stated = count(suite.get("tests"))
    # pytest's counter proves nothing: subtests and teardown errors raise it.
    if not by_pytest and (stated is None or stated >= len(cases)):
        return [[case] for case in cases]
    attempts = defaultdict(list)
    for case in cases:
        own = _properties(case, properties)
        attempts[_name(case), own.get("test_id"), own.get("trial")].append(case)
    return list(attempts.values())


def _trial(attempts: list[Element], inherited: Properties, started: float | None) -> Trial:
    properties, tags = inherited, []
    for case in attempts:
        properties = _properties(case, properties | {"skills": inherited.get("skills", "")})
        tags += split_tags(properties["skills"])
    durations = [seconds for case in attempts if (seconds := number(case.get("time"))) is not None]
    if len(attempts) > 1 and _is_teardown(attempts[-1]) and _fault(attempts[-2]) is not None:
        attempts = attempts[:-1]
    ran = [case for case in attempts if _outcome(case) != "skipped"] or attempts
    last = ran[-1]
    retries = [child for child in last if child.tag in _RETRIES]
    reasons = (_fault(last), last.find("skipped"), *retries, *map(_fault, ran))
    return Trial(
        test_id=properties.get("test_id") or _name(last),
        outcome=_outcome(last),
        trial=_number(properties, "trial", count),
        score=_number(properties, "score", number),
        tags=list(dict.fromkeys(tags)),
        trace_id=properties.get("trace_id"),
        retried=bool(retries) or len(ran) > 1,
        message=next((_message(reason) for reason in reasons if reason is not None), None),
        started=started,
        duration_ms=sum(durations) * 1000 if durations and min(durations) >= 0 else None,
        layer=_one_of(Layer, properties.get("layer")),
        cause=_one_of(Cause, properties.get("cause")),
        execution=properties.get("skillcov_execution"),
        confirm=properties.get("skillcov_confirm", "").lower() != "false",
        chosen=properties.get("skillcov_chosen", "").lower() == "true",
        full_count=_number(properties, "skillcov_full_count", count),
    )


def _number(properties: Properties, name: str, read: Callable[[object], Any]) -> Any:
    if (value := read(properties.get(name))) is None and name in properties:
        raise BadRecord(tr("the property “{name}” is not a number.", name=name))
    return value


def _one_of(words: Any, value: str | None) -> Any:
    return value.lower() if value and value.lower() in get_args(words) else None


def _fault(case: Element) -> Element | None:
    return next((child for child in case if child.tag in ("failure", "error")), None)


def _is_teardown(case: Element) -> bool:
    return any(child.get("message", "").startswith("failed on teardown") for child in case)


def _outcome(case: Element) -> Outcome:
    if (fault := _fault(case)) is not None:
        return "failed" if fault.tag == "failure" else "error"
    if (skip := case.find("skipped")) is not None:
        # A skip's own reason may mention anything, so the message counts only without a type.
        expected = _EXPECTED_FAILURE.match(skip.get("type") or skip.get("message", ""))
        expected_to_fail = expected or skip.get("message", "").startswith("xfail-")
        return "failed" if expected_to_fail else "skipped"
    # Playwright's test.fail() is an expected failure, which it writes as a pass with this mark.
    if any(
        name == "fail" and value.lower() not in ("false", "0") for name, value in _entries(case)
    ):
        return "failed"
    stated = (_STATED.get(case.get(name, "").lower()) for name in ("status", "result"))
    return next(filter(None, stated), "passed")


def _message(reason: Element) -> str | None:
    summary, details = reason.get("message", "").strip(), "".join(reason.itertext()).strip()
    whole = details if details.startswith(summary) else f"{summary}\n{details}".strip()
    return without_shortened_values(whole) or None


FORMAT = Format("junit", 20, _recognises, _read)
