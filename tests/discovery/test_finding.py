"""These run the real default model, which is downloaded on first use."""

import csv
import json
import random
from collections import Counter
from datetime import date, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coverage_core.discovery import models, requests, sorting
from coverage_core.discovery.decisions import fate_of, knowledge_of, summarise
from coverage_core.discovery.naming import names_for
from coverage_core.discovery.requests import Request, Traffic
from coverage_core.discovery.turns import asking_turns, gist
from coverage_core.skillmap.model import SkillMap

pytest.importorskip("onnxruntime", reason="the default model needs it, and it has no wheel here")


@pytest.mark.parametrize("model", ["english", "offline"])
def test_each_topic_is_a_candidate(discover, fate, topics, queries, model):
    found = discover(queries, "--model", model)
    assert found["model"] == model
    assert [row["query"] for row in found["rows"]] == queries
    names = {topic: fate(found, alike)[1] for topic, alike in topics.items()}
    assert len(set(names.values())) == len(found["candidates"]) == 4
    assert "password" in names["password"] and "luggage" in names["luggage"]


def test_known_skills_are_no_candidates(discover, fate, topics, queries, two_skills):
    found = discover(queries)
    assert found["model"] == "english"
    assert fate(found, topics["weather"]) == ("S1", "")
    assert fate(found, topics["password"]) == ("S2", "")  # by its name alone
    missing = {fate(found, topics[topic])[1] for topic in ("luggage", "dinner")}
    assert missing == {candidate["id"] for candidate in found["candidates"]}


def test_a_skill_that_nobody_asks_for_hides_nothing(discover, fate, topics, queries, write):
    write("skills.yaml", "skills: [{id: tax, name: File a tax return, examples: [My taxes]}]")
    found = discover(queries)
    assert all(fate(found, alike)[1] for alike in topics.values())


def test_chatter_is_noise(discover, queries):
    chatter = ["hi", "Hello there!", "thanks", "Thank you so much", "ok", "yes", "no", "bye"] * 5
    chatter += [
        "Who painted the Mona Lisa?",
        "asdf qwer",
        "My cat is asleep",
        "Solve x squared equals nine",
    ]
    rows = discover(queries + chatter)["rows"][len(queries) :]
    assert [row["query"] for row in rows if row["skill"] or row["candidate"]] == []


def test_chinese_chatter_is_no_candidate(discover, chinese):
    chatter = [
        "没有问题",
        "没问题了，谢谢",
        "暂时没有其他问题了",
        "好的，辛苦您了",
        "太感谢你的帮助了",
    ]
    chatter = chatter * 6 + ["非常感谢你耐心的帮助，再见", "多谢啦，你帮了大忙"]
    found = discover([query for alike in chinese.values() for query in alike] + chatter)
    assert len(found["candidates"]) == 3
    assert {row["candidate"] for row in found["rows"][-len(chatter) :]} == {""}


def test_a_name_is_a_short_phrase_that_a_user_wrote(discover, queries, chinese):
    for texts in (queries, [query for alike in chinese.values() for query in alike]):
        names = [candidate["name"].lower() for candidate in discover(texts)["candidates"]]
        assert names and all(2 <= len(name.split()) <= 8 or not name.isascii() for name in names)
        assert all(any(name in text.lower() for text in texts) for name in names)


@pytest.mark.parametrize(
    ("texts", "name"),
    [
        (["Cancel reservation SI5UKW"] * 2, "Cancel reservation"),
        (["$1 fee on my statement"] * 2, "$1 fee on my statement"),
        (["2.5小时的景点"] * 2, "2.5小时的景点"),
    ],
)
def test_a_name_has_no_code_and_no_part_of_a_number(texts, name):
    names = list(names_for(texts))[:-1]
    assert names[0] == name and not any(other[0] in "15" for other in names)


def test_order_and_cache_change_nothing(discover, queries, monkeypatch):
    first = discover(queries)
    monkeypatch.setattr("coverage_core.discovery.models.load_encoder", None)
    again = discover(random.Random(0).sample(queries, len(queries)))
    assert again["candidates"] == first["candidates"]


def test_only_new_queries_are_embedded(discover, queries, monkeypatch, tmp_path):
    discover(queries)
    encode, seen = models.load_encoder("english"), []
    monkeypatch.setattr(
        "coverage_core.discovery.models.load_encoder",
        lambda *_: lambda texts: (seen.extend(texts), encode(texts))[1],
    )
    discover([*queries, "Is my gate open?"])
    assert seen == ["is my gate open?"]
    for path in tmp_path.rglob("*.npy"):
        path.write_bytes(path.read_bytes()[:200])
    assert len(discover(queries)["candidates"]) == 4


def test_queries_beyond_the_sample_are_placed(discover, fate, topics, queries, monkeypatch):
    monkeypatch.setattr(sorting, "SAMPLE", 36)
    found = discover(queries)
    assert len({fate(found, alike)[1] for alike in topics.values()} - {""}) == 4


def test_chinese_works_without_a_download(discover, fate, chinese):
    found = discover([query for alike in chinese.values() for query in alike], "--model", "offline")
    assert all(topic in fate(found, alike)[1] for topic, alike in chinese.items())


def test_mixed_languages_keep_their_topics(discover, fate, topics, chinese):
    groups = [*topics.values(), *chinese.values()]
    found = discover([query for alike in groups for query in alike], "--model", "english")
    assert len({fate(found, alike)[1] for alike in groups} - {""}) == 7
    assert "multilingual model" in found["warnings"][-1]


def test_the_multilingual_model_joins_languages(discover, fate, topics, chinese, queries):
    found = discover(queries + [query for alike in chinese.values() for query in alike])
    assert found["model"] == "multilingual"
    for english, other in {"weather": "天气", "luggage": "行李", "password": "密码"}.items():
        assert fate(found, topics[english]) == fate(found, chinese[other]) != ("", "")


def test_personal_data_is_masked_everywhere(discover, queries, tmp_path, write):
    write("skills.yaml", "mask: {badge: 'BDG-[a-z]+'}\nskills: [{id: S1}]")
    found = discover([f"{query} ann@example.org BDG-zebra" for query in queries])
    assert "<email:" in found["rows"][0]["query"] and found["rows"][0]["candidate"]
    written = [p for p in tmp_path.rglob("*") if p.is_file() and p.name != "queries.csv"]
    everything = json.dumps(found).encode() + b"".join(path.read_bytes() for path in written)
    assert b"example.org" not in everything and b"zebra" not in everything


def test_queries_stay_text(discover, skillcov):
    found = discover(["=HYPERLINK(1) \x1b[31m refund"] * 9)
    assert found["rows"][0]["query"].startswith("'=")
    assert "\x1b" not in skillcov("discover", "queries.csv").out
    assert "'=HYPERLINK" in skillcov("discover", "queries.csv", "--format", "csv").out


@pytest.mark.parametrize(
    ("given_", "sizes"),
    [
        (["Where is my parcel?"], []),
        (["Where is my parcel?", "Play some jazz", "?"], []),
        (["Where is my parcel?"] * 50, [50]),
        ([f"Where is order A{n}?" for n in range(10_000, 10_050)], [50]),
        (["Summarise this: " + "lorem ipsum " * 9_000] * 5, [5]),
        (["???", "!!!", "🙂", "…", "--"] * 5, []),
    ],
    ids=["one", "three", "identical", "ids", "long", "symbols"],
)
def test_odd_input(discover, given_, sizes):
    found = discover(given_)
    assert [candidate["requests"] for candidate in found["candidates"]] == sizes
    assert len(found["rows"]) == len(given_) and found["model"] == "english"
    assert "Different requests: only" in found["warnings"][0]


def test_a_row_without_a_query_keeps_its_place(skillcov, write, tmp_path):
    write("q.csv", "user,query\n1,Lost bag\n2,\n3,  Lost bag \n4,Lost bag\n5,Lost bag\n")
    assert skillcov("discover", "q.csv", "--assignments", "out.csv").code == 0
    rows = list(csv.reader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines()))
    assert [row[2] for row in rows] == ["candidate", "lost-bag", "", *["lost-bag"] * 3]


def test_refusals(skillcov, write, monkeypatch):
    def refusal(*arguments):
        finished = skillcov("discover", *arguments)
        assert finished.code == 2
        return finished.err

    write("empty.csv", "query\n")
    write("calls.csv", "trace_id,tool\n1,search\n")
    write("q.csv", "query\none\ntwo\nthree\n")
    assert "--production" in refusal()
    assert "empty.csv" in refusal("empty.csv")
    assert "calls.csv: there are no queries" in refusal("calls.csv")
    assert "is an input" in refusal("q.csv", "--assignments", "q.csv")
    monkeypatch.setattr(requests, "MOST_IN_FILES", 2)
    assert "limit of 2 queries" in refusal("q.csv")


def test_a_failed_download_names_the_offline_mode(capped, write, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    write("q.csv", "query\nWhere is my parcel?\n")
    failed = capped("discover", "q.csv")
    assert failed.code == 2
    assert "could not be downloaded" in failed.err and "--model offline" in failed.err
    assert "offline mode" in capped("discover", "q.csv", "--model", "offline").out


def test_stored_traces_give_growth_tools_and_skills(skillcov, write, topics, two_skills):
    def rows(topic, tool, days):
        return [
            {"trace_id": f"{topic}{n}", "query": query, "tool": tool}
            | {"timestamp": str(date(2026, 3, 1) + timedelta(days=days(n)))}
            for n, query in enumerate(topics[topic])
        ]

    log = rows("weather", None, lambda n: n) + rows("dinner", "reset_password", lambda n: n)
    write("log.jsonl", log + rows("luggage", "hand_over", lambda n: 10 if n < 3 else 20))
    assert skillcov("ingest", "log.jsonl", "--production").code == 0
    found = skillcov("discover", "--format", "json").json()
    (luggage,) = found["candidates"]
    assert luggage["growth"] == {"earlier": 3, "latest": 9}
    assert luggage["tools"] == {"hand_over": 12}
    assert found["skills"] == {"S1": 12, "S2": 12}  # the second by its calls, whatever was said


def test_turns_that_ask():
    turns = [
        "Hello!",
        "Hi there! I need to cancel my flight.",
        "Sure, my user id is ann_1234.",
        "Yes, please proceed.",
        "Can you help with that?",
        "Thanks. Could you also add a checked bag?",
        "好的，谢谢",
        "还有，帮我查一下天气",
        "Thank you so much for your help!",
    ]
    assert asking_turns(turns) == [
        "I need to cancel my flight.",
        "Could you also add a checked bag?",
        "还有，帮我查一下天气",
    ]
    assert gist("Hi! Where is  HAT136, <email:3fa1>? Thanks.") == "where is 0, email?"


@settings(max_examples=40)
@given(
    st.lists(st.text("ab 1?天气", min_size=1, max_size=8), min_size=1, max_size=40), st.booleans()
)
def test_every_request_is_counted_once(texts, with_map):
    skills = [{"id": "S1", "examples": ["ab a"]}] if with_map else []
    traffic, skill_map = Traffic([Request(text) for text in texts], []), SkillMap(skills=skills)
    outcome = sorting.sort_requests(traffic, skill_map, knowledge_of(skill_map, {}), "offline")
    found, rows = summarise(outcome), [fate_of(outcome, text) for text in texts]
    assert not any(row.skill and row.candidate for row in rows)
    assert Counter(row.skill for row in rows if row.skill) == found.skills
    assert Counter(r.candidate for r in rows if r.candidate) == {
        candidate.id: candidate.requests for candidate in found.candidates
    }
    assert sum(not (row.skill or row.candidate) for row in rows) == found.noise


def test_real_airline_conversations(skillcov, real_data):
    log = real_data / "logs/tau-bench/gpt-4o-airline.json"
    found = skillcov("discover", log, "--format", "json").json()
    names = " ".join(candidate["name"].lower() for candidate in found["candidates"])
    assert all(word in names for word in ("cancel", "book", "bag", "insurance", "refund"))
    assert "thank" not in names and "proceed" not in names


def test_rows_follow_the_files_whatever_their_kind(skillcov, write, tmp_path):
    def chat(*turns):
        return {"messages": [{"role": "user", "content": turn} for turn in turns]}

    write("a.jsonl", [chat("Hi!", "Where is my bag?", "Yes"), chat("Play jazz")])
    write("b.csv", "query,score\nBook a table,5\n")
    write("c.csv", "trace_id,tool,query\n1,search,Any trains?\n1,book,\n")
    finished = skillcov("discover", "c.csv", "a.jsonl", "b.csv", "--assignments", "out.csv")
    assert "4 requests" in finished.out
    rows = csv.reader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines()[1:])
    expected = ["Any trains?", "", "Where is my bag?", "Play jazz", "Book a table"]
    assert [row[0] for row in rows] == expected


def test_one_topic_is_one_candidate_and_none_once_known(discover, topics, two_skills):
    assert len(discover(topics["luggage"])["candidates"]) == 1
    assert discover(topics["weather"] + topics["password"])["candidates"] == []
