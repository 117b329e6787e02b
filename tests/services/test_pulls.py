"""How a pull behaves, on the stand-in for Langfuse. The other services share this code."""

import base64
import json
import socket
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from coverage_core import Project
from coverage_core.sharing.services import client, fetching


def requests(*numbers, tools="search"):
    return sorted((f"request {number}", tools) for number in numbers)


def always(fault, first=1):
    return dict.fromkeys(range(first, first + 100), fault)


def weights():
    return dict(Project().query("SELECT query, weight FROM stored_traces WHERE run_id = 0")[1])


@pytest.mark.parametrize("has_v2", [True, False])
def test_every_page_is_read_and_a_second_pull_adds_only_what_is_new(
    langfuse, skillcov, stored, has_v2
):
    langfuse.page_size, langfuse.has_v2 = 3, has_v2
    for number in range(7):
        langfuse.add(number, hours_ago=number * 20 + 2)
    langfuse.add("too old", hours_ago=24 * 8)
    done = skillcov("pull", "langfuse", "--since", "7d")
    assert (done.code, done.err) == (0, "")
    assert done.out == "Added to production from langfuse: 7 traces, 7 tool calls.\n"
    assert skillcov("pull", "langfuse").out == "Nothing new in langfuse.\n"
    langfuse.add(7, hours_ago=0.1)
    langfuse.requests.clear()
    assert "1 traces, 1 tool calls" in skillcov("pull", "langfuse").out
    assert stored() == requests(*range(8))
    assert len(langfuse.requests) <= 4


def test_a_first_pull_says_how_far_back_it_reached_and_since_reaches_further(
    langfuse, skillcov, stored
):
    langfuse.add(1, hours_ago=24 * 29)
    langfuse.add(2, hours_ago=24 * 31)
    assert "reaches back 30 days" in skillcov("pull", "langfuse").err
    assert stored() == requests(1)
    skillcov("pull", "langfuse", "--since", "2020-01-01")
    assert stored() == requests(1, 2)


def test_since_leaves_no_gap_after_the_last_pull(langfuse, skillcov, stored):
    langfuse.add(1, hours_ago=100)
    skillcov("pull", "langfuse", "--since", "7d")
    langfuse.add(2, hours_ago=50)
    skillcov("pull", "langfuse", "--since", "1d")
    assert stored() == requests(1, 2)


def test_late_spans_join_their_trace(langfuse, skillcov, stored):
    langfuse.add(1, hours_ago=0.5, root=False)  # a root is sent last, when it ends
    langfuse.add(2, hours_ago=30)
    langfuse.add(3, hours_ago=0.2)
    skillcov("pull", "langfuse")
    langfuse.add(1, hours_ago=5, tools=())
    langfuse.add(2, hours_ago=0.1, tools=["book"], root=False)
    langfuse.add(4, hours_ago=0.9)
    skillcov("pull", "langfuse")
    assert stored() == sorted(requests(1, 3, 4) + requests(2, tools="search book"))


def test_a_sample_keeps_whole_traces_and_is_remembered(langfuse, skillcov, stored):
    for number in range(200):
        langfuse.add(number, hours_ago=50 + number / 10, tools=["search", "book"])
    assert "They are a 10% sample" in skillcov("pull", "langfuse", "--sample", "10%").out
    tenth = weights()
    assert 10 <= len(tenth) <= 30 and set(tenth.values()) == {10}
    assert {tools for _, tools in stored()} == {"search book"}
    for number in range(200, 300):
        langfuse.add(number, hours_ago=1)
    skillcov("pull", "langfuse")
    assert len(tenth) < len(weights()) < 50 and set(weights().values()) == {10}

    skillcov("pull", "langfuse", "--since", "7d", "--sample", "50%")
    assert tenth.keys() < weights().keys() and set(weights().values()) == {2}
    skillcov("pull", "langfuse", "--since", "7d", "--sample", "10%")
    assert set(weights().values()) == {2}
    skillcov("pull", "langfuse", "--since", "7d", "--sample", "100%")
    assert len(weights()) == 300 and set(weights().values()) == {None}


def test_the_map_names_a_service_once(langfuse, skillcov, write, stored):
    write("skills.yaml", "sources: [{from: langfuse, environment: live}]\nskills: [{id: search}]")
    langfuse.add(1, hours_ago=1, environment="live")
    langfuse.add(2, hours_ago=1, environment="staging")
    assert skillcov("pull", "--map", "skills.yaml").code == 0
    assert stored() == requests(1)
    [fresh] = Project("skills.yaml").freshness()
    assert fresh.name == "langfuse live" and fresh.time and not fresh.problem


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("{from: logs, sample: 1%}", "`sample` is only for langfuse, mlflow, phoenix"),
        ("{from: langfuse, project: a}", "`project` is only for mlflow, phoenix"),
        ("{from: mlflow, sample: 0.01}", "such as 1%"),
    ],
)
def test_a_source_with_a_key_that_does_not_fit_is_refused(skillcov, write, source, message):
    write("skills.yaml", f"sources: [{source}]\nskills: [{{id: search}}]")
    done = skillcov("check", "--map", "skills.yaml")
    assert done.code == 2 and message in done.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        *((f"langfuse --sample {share}", "such as 1%") for share in ("1", "0%", "101%", "nan%")),
        ("langfuse --since soon", "is not a time"),
        ("langfuse --since 2099-01-01", "lies in the future"),
        ("folder --since 7d", "are for langfuse, phoenix and mlflow"),
        ("phoenix", "Set PHOENIX_ENDPOINT"),
        ("mlflow", "Set MLFLOW_TRACKING_URI"),
    ],
)
def test_a_mistake_is_refused_before_any_request(langfuse, skillcov, arguments, message):
    done = skillcov("pull", *arguments.split())
    assert done.code == 2 and message in done.err and not langfuse.requests


def test_keys_are_neither_printed_nor_stored(langfuse, skillcov, monkeypatch, tmp_path):
    langfuse.add(1, hours_ago=1)
    said = "".join(skillcov("pull", "langfuse")[1:])
    monkeypatch.setenv("LANGFUSE_SECRET_KEY", "wrong-word")
    monkeypatch.setenv("LANGFUSE_BASE_URL", langfuse.url.replace("//", "//me:url-word@"))
    done = skillcov("pull", "langfuse")
    assert done.code == 2 and not langfuse.waits
    assert "refused the key (HTTP 401). Check LANGFUSE_PUBLIC_KEY" in done.err
    monkeypatch.setenv("MLFLOW_TRACKING_URI", langfuse.url)
    monkeypatch.setenv("MLFLOW_TRACKING_TOKEN", "broken-word\nline")
    broken = skillcov("pull", "mlflow")
    assert "characters that no key has" in broken.err
    said += done.err + broken.err + str(Project().query("FROM stored_notes"))
    files = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    login = base64.b64encode(":".join(langfuse.KEYS).encode()).decode()
    for key in (*langfuse.KEYS, login, "wrong-word", "url-word", "broken-word"):
        assert key not in said and key.encode() not in files


def test_a_redirect_is_not_followed(langfuse, stand_in, skillcov):
    other = stand_in()
    langfuse.faults = {1: lambda r: r.reply(307, {}, Location=f"{other.url}/in?token=word")}
    done = skillcov("pull", "langfuse")
    assert done.code == 2 and f"redirects to {other.url}, and keys are not sent on" in done.err
    assert not other.requests


def test_a_429_is_waited_out_for_as_long_as_the_server_asks(langfuse, skillcov, stored):
    langfuse.add(1, hours_ago=1)
    date = format_datetime(datetime.now(UTC) + timedelta(seconds=100), usegmt=True)
    langfuse.faults = {
        1: lambda request: request.reply(429, {}, Retry_After=42),
        3: lambda request: request.reply(429, {}, Retry_After=date),
    }
    assert skillcov("pull", "langfuse").code == 0
    assert langfuse.waits[0] == 42 and 50 < langfuse.waits[1] <= 100
    assert stored() == requests(1)


def test_an_empty_page_does_not_end_the_listing(langfuse, skillcov, stored):
    for number in range(4):
        langfuse.add(number, hours_ago=number + 1)
    langfuse.page_size = 2

    def empty(request):  # with another spelling of the same cursor
        cursor = base64.b64encode(base64.b64decode(request.query["cursor"]) + b" ").decode()
        request.reply(200, {"data": [], "meta": {"cursor": cursor}})

    langfuse.faults = {2: empty}
    assert skillcov("pull", "langfuse").code == 0
    assert stored() == requests(*range(4))


def test_a_page_that_is_too_large_is_asked_for_in_smaller_ones(langfuse, skillcov, stored):
    langfuse.add(1, hours_ago=1)
    langfuse.faults = {2: lambda request: request.reply(413, {})}
    assert skillcov("pull", "langfuse").code == 0
    assert [query["limit"] for query in langfuse.requests[1:]] == ["200", "100"]
    assert stored() == requests(1)


def test_a_bad_record_is_named_and_holds_up_nothing(langfuse, skillcov, stored):
    langfuse.add(1, hours_ago=2, tools=[""])
    langfuse.add(2, hours_ago=1)
    done = skillcov("pull", "langfuse")
    assert done.code == 0 and "Skipped langfuse" in done.err
    assert stored() == requests(1, tools="") + requests(2)


FAULTS = {
    "limits the rate of requests": lambda r: r.reply(429, {}, Retry_After=1),
    "Pull again later": lambda r: r.reply(429, {}, Retry_After=86400),
    "did not answer in time": lambda r: r.server.stopping.wait(),
    "broke off": lambda r: r.connection.shutdown(socket.SHUT_RDWR),
    "connection to": lambda r: r.reply(200, b'{"data": [', Content_Length=999),
    "answered HTTP 503": lambda r: r.reply(503, {}),
    "refused the key": lambda r: r.reply(403, {}),
    "is not what this service's API sends": lambda r: r.reply(200, b"<html>Sign in</html>"),
    "Check LANGFUSE_BASE_URL": lambda r: r.reply(200, {"message": "hello"}),
    "sends the same page again": lambda r: r.reply(200, {"data": [], "meta": {"cursor": "x"}}),
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_pull_that_fails_half_way_loses_and_doubles_nothing(
    langfuse, skillcov, stored, monkeypatch, message
):
    monkeypatch.setattr(fetching, "TRACES_PER_REQUEST", 2)
    if "in time" in message:
        monkeypatch.setattr(client, "SILENCE", 1)
    for number in range(6):
        langfuse.add(number, hours_ago=1000 - number * 10)
    langfuse.faults = always(FAULTS[message], first=4)
    done = skillcov("pull", "langfuse", "--since", "60d")
    assert done.code == 2 and message in done.err and "4 traces" in done.out
    assert len(langfuse.requests) <= 3 + client.TRIES and sum(langfuse.waits) < 10
    assert stored() == requests(*range(4))

    langfuse.faults, langfuse.requests = {}, []
    again = ["--since", "60d"] if "HTTP" in message else []
    assert "2 traces" in skillcov("pull", "langfuse", *again).out
    assert stored() == requests(*range(6))
    assert len(langfuse.requests) == 3  # it went on, and did not start again


def test_since_outlives_a_pull_that_stored_nothing(langfuse, skillcov, stored):
    langfuse.add(1, hours_ago=1000)
    langfuse.faults = always(FAULTS["broke off"])
    assert skillcov("pull", "langfuse", "--since", "60d").code == 2
    langfuse.faults = {}
    skillcov("pull", "langfuse")
    assert stored() == requests(1)


def test_a_server_that_is_down_gives_a_sentence(langfuse, skillcov, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("LANGFUSE_BASE_URL", f"http://127.0.0.1:{closed.getsockname()[1]}")
        done = skillcov("pull", "langfuse")
    assert done.code == 2 and "Cannot connect to http://127.0.0.1" in done.err


def test_sampled_counts_are_scaled_and_labelled(langfuse, skillcov, write):
    write("skills.yaml", "skills: [{id: search, tools: [search]}]")
    write("run.csv", "test_id,outcome,skills,tool\nt,passed,search,search")
    skillcov("ingest", "run.csv", "--map", "skills.yaml")
    for number in range(7):
        langfuse.add(number, hours_ago=24 * 20)
    skillcov("pull", "langfuse")
    langfuse.observations.clear()
    for number in range(100, 300):
        langfuse.add(number, hours_ago=1)
    skillcov("pull", "langfuse", "--sample", "10%")
    scaled = 10 * (len(weights()) - 7)

    demand = Project("skills.yaml").demand()
    assert [(w.requests, w.estimated) for w in demand.weeks] == [(7, False), (scaled, True)]
    assert demand.skills[0].requests == 7 + scaled
    for command in (["demand"], ["discover", "--model", "offline"]):
        shown = skillcov(*command, "--map", "skills.yaml").out
        assert f"{7 + scaled} requests" in shown and "scaled up from a sample" in shown
    header, row = skillcov("demand", "--map", "skills.yaml", "--format", "csv").out.splitlines()
    assert header.endswith(",estimated") and row.lower().endswith(",true")


@pytest.mark.parametrize("share", [0.01, 0.3, 0.7])
def test_the_weights_of_a_sample_add_up_to_about_all_traces(share):
    ids = [f"tr-{number}" for number in range(100_000)]
    kept = [fetching.weight_of(id_, share) for id_ in ids if fetching.is_sampled(id_, share)]
    assert sum(kept) == pytest.approx(len(ids), rel=3 * (share * len(ids)) ** -0.5)


def test_real_observations_give_the_calls_that_their_export_gives(langfuse, skillcov, real_data):
    calls = "SELECT trace_id, tool, args, status, result FROM tool_calls ORDER BY ALL"
    for file in (real_data / "logs/langfuse").glob("*.json"):
        export = json.loads(file.read_bytes())
        if isinstance(export, dict) and (found := export.get("observations")):
            langfuse.observations += [row | {"environment": "default"} for row in found]
            skillcov("ingest", file, "--production", "--db", "exported.duckdb")
    assert skillcov("pull", "langfuse", "--since", "2020-01-01").code == 0
    expected = Project(db="exported.duckdb").query(calls)[1]
    assert expected and Project().query(calls)[1] == expected
