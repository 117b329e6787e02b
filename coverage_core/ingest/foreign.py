"""Names the files that look like logs or results, but that skillcov does not read."""

import re

from coverage_core.ingest.formats import Head
from coverage_core.ingest.table.words import names_expected_calls
from coverage_core.ingest.xml_documents import root_name
from coverage_core.language import tr

# The reports of test runners, by the keys that all of their files have, or by their root element.
_JSON_REPORTS = {
    "Playwright": {"config", "suites", "stats"},
    "Jest / Vitest": {"numTotalTests", "testResults"},
    "Mocha": {"stats", "tests", "passes"},
    "pytest-json-report": {"exitcode", "summary", "tests"},
    "pytest-reportlog": {"$report_type"},
    "go test": {"Action", "Package", "Time"},
    "Cucumber": {"keyword", "elements", "uri"},
    "Allure": {"uuid", "historyId", "status"},
    "CTRF": {"reportFormat", "results"},
}
_XML_REPORTS = {
    "TestRun": "Visual Studio (TRX)",
    "test-run": "NUnit",
    "assemblies": "xUnit.net",
    "testng-results": "TestNG",
    "robot": "Robot Framework",
}
_ZIPKIN_SPAN = {"traceId", "id", "localEndpoint"}
_KEY = re.compile(r'"(\w+)"\s*:')
_EVAL_SET_KEYS = {"eval_cases", "evalCases", "goldens", "expected_output", "expectedOutput"}


def foreign_format(head: Head) -> str | None:
    """Say what another program's file is, and what to export instead."""
    keys = next(iter(head.rows), {}).keys()
    runner = next((name for name, needed in _JSON_REPORTS.items() if keys >= needed), None)
    if head.start.startswith(b"<"):
        runner = _XML_REPORTS.get(root_name(head.start) or "")
    if runner:
        return tr(
            "this is a report in the format of {runner}, which skillcov does not read. "
            "Have the tests write JUnit XML.",
            runner=runner,
        )
    if keys >= _ZIPKIN_SPAN:
        return tr("these are Zipkin spans, which skillcov does not read. Export them as OTLP JSON.")
    return None


def is_eval_set(head: Head) -> bool:
    """Tell whether a file that no reader knows lists what an agent is expected to do."""
    start = head.start.decode(errors="replace")
    names = set(_KEY.findall(start) if head.is_json else start.partition("\n")[0].split(","))
    expects = bool(names & _EVAL_SET_KEYS) or any(map(names_expected_calls, names))
    return expects and names.isdisjoint(("success", "score", "passed"))


def only_expected_calls() -> str:
    """Say why an eval set is not read."""
    return tr(
        "it lists the calls that are expected, not those that an agent made. "
        "Run the evaluation, and give its results."
    )
