"""A log that is read in stretches, or only in its new part, gives what reading it whole gives."""

import json
import random
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import coverage_core
from coverage_core import Project, SkillcovError
from coverage_core.store import long_logs, pieces

NOW = 1_767_571_200


@pytest.fixture(autouse=True)
def _short_stretches(monkeypatch):
    monkeypatch.setattr("coverage_core.ingest.grouping.WINDOW_BYTES", 3_000)
    monkeypatch.setattr("coverage_core.store.workers._workers_for", lambda tasks: 0)


@pytest.fixture
def read(monkeypatch):
    """The stretches that were read, and "whole" each time that they were given up."""
    seen, call, stage = [], pieces.PieceReader.__call__, long_logs.LongLog.stage
    monkeypatch.setattr(pieces.PieceReader, "__call__", lambda r, s: seen.append(s) or call(r, s))
    monkeypatch.setattr(long_logs.LongLog, "stage", lambda log: stage(log) or seen.append("whole"))
    return seen


def spans(rng):
    """Traces whose spans lie next to each other, a little apart or far apart."""
    placed = []
    for number in range(100):
        trace = f"{rng.getrandbits(128):032x}"
        tool = {"tool.name": "search", "input.value": f'{{"to": "p{number}@example.com"}}'}
        tokens = {"gen_ai.usage.input_tokens": "7"}
        # The inner tool span repeats the outer one, which shows only if they are read together.
        tree = [("a", "", {"input.value": "Hello"}), ("b", "a", tool), ("c", "b", tool)]
        for step, (own, parent, facts) in enumerate(
            [*tree, ("d", "a", tokens), ("e", "a", tokens)]
        ):
            span = {
                "traceId": trace,
                "spanId": own * 16,
                "parentSpanId": parent * 16,
                "startTimeUnixNano": (NOW + number * 10 + step) * 10**9,
                "attributes": [{"key": k, "value": {"stringValue": v}} for k, v in facts.items()],
            }
            placed.append((number + rng.choices([0, 2, 70], [60, 3, 2])[0] * rng.random(), span))
    ordered = [span for _, span in sorted(placed, key=lambda pair: pair[0])]
    return [
        {"resourceSpans": [{"scopeSpans": [{"spans": ordered[at : at + 3]}]}]}
        for at in range(0, len(ordered), 3)
    ]


def chats(rng, key="trace_id"):
    """Conversations, some of which come back with the answer to their call."""
    placed = []
    for number in range(250):
        call = {"id": "c1", "function": {"name": "search", "arguments": f'{{"n": {number}}}'}}
        asked = [
            {"role": "user", "content": f"Hi {number}"},
            {"role": "assistant", "tool_calls": [call]},
        ]
        answer = [
            {"role": "tool", "tool_call_id": "c1", "content": rng.choice(["Error: no", "ok"])}
        ]
        beside = {key: f"{rng.getrandbits(128):032x}", "usage": {"prompt_tokens": 5}}
        placed.append((number, beside | {"messages": asked}))
        if rng.random() < 0.2:
            later = rng.choice([asked + answer, answer, [{"role": "user", "content": "More"}]])
            placed.append(
                (number + rng.choice([1, 30, 200]) * rng.random(), beside | {"messages": later})
            )
    return [chat for _, chat in sorted(placed, key=lambda pair: pair[0])]


def rows(rng):
    """A table with an unread column, whose traces overlap and repeat calls that have no id."""
    placed = []
    for number in range(150):
        trace = f"{rng.getrandbits(128):032x}"
        for step in range(rng.randint(1, 6)):
            row = {"trace_id": trace, "tool": rng.choice(["search", "think"]), "args": "{}"}
            row |= {"query": f"Hi, p{number}@example.com", "input_tokens": 3, "region": "eu"}
            placed.append((number + step * rng.choices([0, 2, 30], [60, 9, 3])[0], row))
    return [row for _, row in sorted(placed, key=lambda pair: pair[0])]


def csv_of(records):
    return pd.DataFrame(records).to_csv(index=False)


def text_of(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def stored(name, versions, prune=False, **options):
    """Ingest each version of a log, and return all that was said and stored."""
    project, said = Project(db=f"{name}.duckdb"), []
    for version in versions:
        (log := Path("log.jsonl" if version[0] == "{" else "log.csv")).write_text(version)
        found = project.ingest(log, production=True, at="2026-01-05", **options)
        [file] = found.files
        counts = file.source.traces, file.source.calls, file.source.skipped
        said.append((found.added, counts, sorted(file.notes)))
        if prune:
            from coverage_core.store.archive import delete_production

            delete_production(project.store, NOW + 500)
    with project.store.reading() as db:
        traces = db.execute("FROM stored_traces ORDER BY trace_id").fetchall()
        calls = db.execute(
            "SELECT * EXCLUDE (position) FROM ordered_steps ORDER BY trace_id, seq"
        ).fetchall()
    return said, traces, calls


@pytest.fixture
def agrees(monkeypatch):
    def check(versions, **options):
        found = stored("cut", versions, **options)
        monkeypatch.setattr("coverage_core.ingest.inputs.cut", lambda *_: [])
        assert found == stored("whole", versions, **options)
        return found

    return check


@pytest.mark.parametrize("make", [spans, chats, rows])
def test_a_log_that_grows_shrinks_and_is_edited(agrees, read, make):
    rng = random.Random(0)
    lines = text_of(make(rng)).splitlines(keepends=True)
    lines.insert(rng.randrange(5, len(lines)), "{broken\n")
    text = "".join(lines)
    short, long = sorted(rng.sample(range(len(text) // 2, len(text)), 2))
    edited = text[:short] + text[short:].replace("search", "book", 3)
    agrees([text[:short], text[:long], text, edited, text[: short - 9_000]], skip_bad=True)
    assert read and "whole" not in read


def test_a_csv_file_that_grows(agrees, read):
    lines = csv_of(rows(random.Random(2))).splitlines(keepends=True)
    lines.insert(300, "cut,short\n")
    versions = ["".join(lines[:end]) for end in (200, 350, 400, None)]
    versions[2] = versions[2][:-1]  # a last row that is half written, and is taken back later
    agrees(versions, skip_bad=True)
    assert read and "whole" not in read


@pytest.mark.parametrize(
    "change",
    [
        lambda n, row: row | {"query": "One\n" * 2_000} if n == 300 else row,
        lambda n, row: row | {"test_id": "t" if n == 300 else ""},
        lambda n, row: row | {"trace_id": ""} if n == 300 else row,
        lambda n, row: row | {"time": f"{13 if n == 300 else 2}/01/2026 10:00"},
        lambda n, row: row | {"session_id": "s"} | ({"trace_id": ""} if n > 300 else {}),
    ],
    ids=["line breaks", "a test", "no id", "the day first", "two ids"],
)
def test_rows_that_depend_on_others_are_read_whole(agrees, read, change):
    agrees([csv_of([change(n, row) for n, row in enumerate(rows(random.Random(1)))])])
    assert read.count("whole") == 1


@pytest.mark.parametrize(("make", "spell"), [(spans, text_of), (rows, text_of), (rows, csv_of)])
def test_only_the_new_part_is_read(read, make, spell):
    text = spell(records := make(random.Random(1)))
    stored("db", [spell(records[:-3])])
    assert len(read) > 5
    read.clear()
    stored("db", [text])
    assert 1 <= len(read) <= 2


@pytest.mark.parametrize(("days", "traces"), [((None, None), 150), ((1, 2), 300)])
def test_a_copy_under_another_name_is_new_only_with_its_own_time(read, write, days, traces):
    records = [row | {"trace_id": row["trace_id"][:8]} for row in rows(random.Random(1))]
    for name, day, end in zip("ab", days, (-1, None), strict=True):
        read.clear()
        at = day and f"2026-01-0{day}"
        Project().ingest(write(f"{name}.jsonl", records[:end]), production=True, at=at)
    assert len(Project().sql("FROM traces")) == traces
    assert (len(read) <= 2) == (traces == 150)


def test_a_pruned_log_is_read_again(agrees):
    text = text_of(spans(random.Random(1)))
    agrees([text[:-9_000], text[:-9_000], text], prune=True)


@pytest.mark.parametrize(
    "late",
    [
        {"role": "user", "content": "One message a line"},
        {"previous_response_id": "resp_1", "messages": [{"role": "user", "content": "Hi"}]},
        {"test_id": "t", "outcome": "passed", "messages": [{"role": "user", "content": "Hi"}]},
    ],
)
def test_records_that_depend_on_others_are_read_whole(agrees, read, late):
    records = chats(random.Random(1))
    agrees([text_of(records), text_of([*records, late])])
    assert read.count("whole") == 1


@pytest.mark.parametrize("key", ["id", "no_id"])
def test_chats_without_a_trace_id(agrees, key):
    records = chats(random.Random(1), key)
    agrees([text_of(records[:200]), text_of(records + records[:1])])


def test_an_error_names_its_line():
    lines = text_of(chats(random.Random(1))).splitlines(keepends=True)
    lines[200:200] = ["\n", "{broken\n"]
    with pytest.raises(SkillcovError, match=r"log\.jsonl, line 202: this is not valid JSON"):
        stored("db", ["".join(lines)])


def test_workers_serve_a_script_without_a_main_guard():
    Path("log.jsonl").write_text(text_of(spans(random.Random(1))))
    Path("skills.yaml").write_text("mask: {greeting: Hello}\nskills: [{id: S1}]")
    Path("script.py").write_text(f"""
import sys
sys.path.insert(0, {str(Path(coverage_core.__file__).parents[1])!r})
from coverage_core import Project
from coverage_core.ingest import stretches
from coverage_core.store import long_logs, workers
stretches._WINDOWS_PER_STRETCH, workers._workers_for = 1, lambda tasks: 1
stretches.grouping = type("Short", (), dict(WINDOW_BYTES=9000))
stage = long_logs.LongLog.stage
long_logs.LongLog.stage = lambda log: print(stage(log)) or True
print(Project(db="db.duckdb").ingest("log.jsonl", production=True).added.calls)
""")
    ran = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True, check=True)
    assert (ran.stdout.split(), ran.stderr) == (["True", "100"], "")
    with Project(db="db.duckdb").store.reading() as db:
        [(query,)] = db.execute("SELECT DISTINCT query FROM stored_traces").fetchall()
    assert query.startswith("<greeting:")
