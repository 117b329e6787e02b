"""Nothing is lost or doubled, however a synthetic log is cut up and delivered."""

import json
import random

import pytest

from coverage_core import Project
from coverage_core.ingest.source import Reading, Source
from coverage_core.records import Offer, Trace
from coverage_core.store.identity import same_text
from coverage_core.store.ingesting import Destination
from coverage_core.store.traces import load_traces

LIVE = "--production"
COUNTS = "SELECT (SELECT count(*) FROM traces) a, (SELECT count(*) FROM tool_calls) b"
UUID = "3f2b8c1e-9d4a-4e7b-a6c5-0b1d2e3f4a5c"


def log_of(rng, named, timed):
    rows = []
    for number in range(24):
        row = {"tool": rng.choice(["search", "book"]), "args": {"by": "EMP-123456", "n": number}}
        row |= {"trace_id": f"t{rng.randrange(5)}"} if named else {}
        rows.append(row | ({"timestamp": f"2026-03-02T10:00:{number:02}Z"} if timed else {}))
    return rows


@pytest.mark.parametrize("seed", range(8))
def test_a_log_always_ends_with_exactly_its_calls(write, tmp_path, seed):
    rng = random.Random(seed)
    named, timed = seed & 1, seed & 2
    rows = log_of(rng, named, timed)
    cut, other = sorted(rng.sample(range(2, 22), 2))
    pieces = [rows[:cut], rows[:other], rows]  # it grows
    if named or timed:  # it is split, and exports overlap
        pieces = [rows[:cut], rows[:other], rows[other:], rows[cut:] if timed else rows]
    rng.shuffle(pieces)
    files = []
    for number, piece in enumerate(pieces):
        piece = rng.sample(piece, len(piece)) if timed else piece
        array = json.dumps(piece, indent=1, sort_keys=True)
        files.append(write(f"{number}.json", rng.choice([piece, array])))
    for batch in (files[:1], files[1:3], files[3:], files):
        write("skills.yaml", "skills: [{id: S1}]\n" + rng.choice(["", r"mask: ['EMP-\d+']"]))
        if batch:
            Project().ingest(batch, production=seed < 4, run=None if seed < 4 else "r")
    stored = Project().sql("SELECT trace_id, tool, args FROM tool_calls").values.tolist()
    calls = sorted((json.loads(args)["n"], tool) for _, tool, args in stored)
    assert calls == [(row["args"]["n"], row["tool"]) for row in rows]
    assert len({row[0] for row in stored}) == len({r.get("trace_id", id(r)) for r in rows})


@pytest.mark.parametrize(
    ("trace", "later", "request_", "traces"),
    [
        ("1", "2026-03-03 09:00", "refund", 2),
        ("1", "2026-03-02 10:05", "and my parcel?", 1),
        (UUID, "2026-03-04 09:00", "and my parcel?", 1),
    ],
)
@pytest.mark.parametrize("one_file", [False, True])
def test_an_id_that_comes_back(ingest, write, sql, trace, later, request_, traces, one_file):
    head = "trace_id,timestamp,query,tool\n"
    rows = [f"{trace},2026-03-02 10:00,refund,book\n", f"{trace},{later},{request_},book\n"]
    for text in ["".join(rows)] if one_file else rows:
        ingest(write("log.csv", head + text), LIVE)
    assert sql(COUNTS) == [(traces, 2)]


def test_an_undated_id_with_another_request_is_another_trace(ingest, write, sql):
    for query in ("refund", "parcel", "parcel\n2,hello"):
        ingest(write("log.csv", f"trace_id,query\n1,{query}\n"), LIVE)
    assert sql("SELECT query FROM traces ORDER BY 1") == ["hello", "parcel", "refund"]


def test_daily_files_without_ids_or_times(ingest, write, sql):
    monday = "query,tool\nrefund,book\nrefund,book\ntrack,search\n"
    ingest(write("mon.csv", monday), LIVE, "--at", "2026-03-02")
    ingest(write("tue.csv", "query,tool\nrefund,book\nhello,\ntrack,search\n"), LIVE)
    assert sql(COUNTS) == [(6, 5)]
    ingest(write("wed.csv", monday), LIVE, "--at", "2026-03-04")
    assert sql(COUNTS) == [(9, 8)]


def test_a_log_is_still_known_once_its_start_is_pruned(ingest, write, sql, skillcov):
    for size, day in ((1, "2026-01-05"), (2, "2026-03-02"), (3, "2026-03-09")):
        ingest(write("log.jsonl", [{"tool": t} for t in "abc"[:size]]), LIVE, "--at", day)
        skillcov("prune", "--before", "2026-02-01") if size == 2 else None
    assert sql("SELECT count(*) FROM tool_calls WHERE tool <> 'a'") == [2]


def test_mcp_sessions_that_begin_alike(ingest, write, sql):
    for tools in ("ab", "ac", "abd"):
        asked = {"jsonrpc": "2.0", "method": "tools/call"}
        rows = [asked | {"id": n, "params": {"name": tool}} for n, tool in enumerate(tools)]
        ingest(write(f"{tools}.jsonl", rows), LIVE)
    assert sql(COUNTS) == [(2, 5)]


@pytest.mark.parametrize("order", [1, -1])
def test_an_export_with_fewer_fields_neither_doubles_nor_erases(ingest, write, sql, order):
    bare = {"id": "o1", "traceId": "T", "type": "TOOL", "name": "book", "level": "DEFAULT"}
    bare["startTime"] = "2026-01-01T00:00:01Z"
    for row in [bare, bare | {"input": {"id": 1}, "output": "Error: full"}][::order]:
        ingest(write("log.jsonl", [row]), LIVE)
    assert sql("SELECT args, result, status FROM steps") == [('{"id":1}', "Error: full", "error")]


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ('{"a": 1, "b": 2}', '{"b":2,"a":1}', True),
        ('{"pin":1234,"n":1}', '{"n":1,"pin":"<key:hidden>"}', True),
        ("use <key:3fa1> now", "use <key:hidden> now", True),
        ("to <email:3fa1>", "to <email:77aa>", False),
        ('{"by":"EMP-1","n":1}', '{"by":"<staff:3fa1>","n":2}', False),
    ],
)
def test_masks_and_spelling_contradict_nothing(one, other, same):
    assert same_text(one, other) == same_text(other, one) == same


def test_the_lists_of_a_trace_s_parts_are_masked_and_united(write, tmp_path):
    offers = [Offer("book", "Ask ada@example.com"), Offer("search")]
    parts = [Trace("t", offered=offers, heard=["A"]), Trace("t", offered=offers[1:], heard=["B"])]
    project = Project()
    reading = Reading(Source("log", tmp_path), "skillcov", "digest", [*parts, Trace("u")])
    run = project.ingest_readings([reading], Destination("r")).run
    with project.store.reading() as db:
        trace = load_traces(db, run.run_id)["t"]
    assert (trace.heard, trace.offered[1:]) == (["A", "B"], [Offer("search")])
    assert trace.offered[0].description.startswith("Ask <email:")


def test_a_long_session_that_grows_keeps_its_order(ingest, write, sql):
    for size in (3_000, 3_004, 3_009):
        rows = "".join(f"s,{n % 7}\n" for n in range(size))
        ingest(write("log.csv", f"trace_id,tool\n{rows}"), LIVE)
    tools = sql("SELECT tool FROM tool_calls WHERE run IS NULL ORDER BY seq")
    assert tools == [str(n % 7) for n in range(size)]


@pytest.mark.parametrize(
    "text",
    [
        "trace_id,tool\nt,search\nt,book_room\nu,search",
        "tool,trace_id\r\nsearch,t1\r\nbook_room,t12\r\nsearch,t2",
        "tool,query\nsearch,trains\nbook_room,a room\nsearch,more trains",
        "trace_id,tool,args\nt,search,\nu,book_room,Ghent\nu,search,Ghent",
    ],
)
def test_a_last_row_is_stored_and_replaced_if_it_was_half_written(ingest, sql, tmp_path, text):
    everything = "SELECT query, tool, args FROM traces FULL JOIN tool_calls USING (trace_id)"
    second_row_ends = len(text.rpartition("\n")[0].rstrip())
    for end in (second_row_ends - 1, second_row_ends, len(text) - 2, len(text)):
        (tmp_path / "log.csv").write_bytes(text[:end].encode())
        ingest("log.csv", LIVE)
    ingest("log.csv", LIVE, "--db", "whole.duckdb")
    whole = sql(f"{everything} ORDER BY ALL", "--db", "whole.duckdb")
    assert len(whole) == 3
    assert sql(f"{everything} ORDER BY ALL") == whole


def test_a_log_that_has_become_shorter_is_a_new_one(ingest, write, sql):
    ingest(write("today.csv", "query,tool\ntrains,search\na room,book\n"), LIVE)
    for _ in range(2):
        ingest(write("today.csv", "query,tool\ntrains,search\n"), LIVE)
    assert sql(COUNTS) == [(3, 3)]


@pytest.mark.parametrize(("trace", "counts"), [("1", (2, 3)), (UUID, (1, 2))])
def test_undated_ids_start_again_on_another_day(ingest, write, sql, trace, counts):
    monday = f"trace_id,tool\n{trace},search\n"
    ingest(write("mon.csv", monday), LIVE, "--at", "2026-03-02")
    ingest(write("tue.csv", f"{monday}{trace},book\n"), LIVE, "--at", "2026-03-03")
    assert sql(COUNTS) == [counts]


def test_an_export_may_round_times_and_respell_numbers(ingest, write, sql):
    call = {"trace_id": "t", "call_id": "c1", "tool": "search"}
    for time, nights in (("10:00:00.456", 2), ("10:00:00", 2.0)):
        ingest(
            write("l.jsonl", [call | {"time": f"2026-03-02 {time}", "args": {"n": nights}}]), LIVE
        )
    assert sql(COUNTS) == [(1, 1)]


def test_undated_chat_exports_overlap_by_their_short_ids(write):
    def chat(number):
        call = {"id": "c1", "function": {"name": "refund", "arguments": json.dumps({"n": number})}}
        messages = [{"role": "user", "content": "Hi"}, {"role": "assistant", "tool_calls": [call]}]
        return {"conversation_id": f"c{number}", "messages": messages}

    for name, numbers in (("a", [1, 2, 3]), ("b", [3, 4]), ("a", [1, 2, 3, 4, 5])):
        Project().ingest(write(f"{name}.jsonl", list(map(chat, numbers))), production=True)
    stored = Project().sql("SELECT trace_id FROM tool_calls ORDER BY 1")["trace_id"].tolist()
    assert stored == ["c1", "c2", "c3", "c4", "c5"]
