import json
import re

import pytest

from coverage_core.ingest.masking import Masker

masked = Masker().text


def shape(text):
    return re.sub(r"(<[\w-]+):(?:[0-9a-f]{4}|hidden)>", r"\1>", text)


# All made up. Keys are put together, so that scanners for leaked secrets do not stop at them.
KEY = "sk-" + "proj-a1B2c3D4e5F6g7H8"
JWT = "eyJ" + "hbGciOiJIUzI1NiJ9.eyJzdWIiOiIxMjM0NTY3ODkwIn0.c2lnbmF0dXJl"
PEM = "-----BEGIN RSA " + "PRIVATE KEY-----\nProc-Type: 4\n\nMIIEow\n-----END RSA PRIVATE KEY-----"
SENSITIVE = {
    "email": ["mia.li+trips@mail.example.co.uk", "josé@example.com", "o'brien@example.ie",
              "bob%40example.com", "13800138000@example.com", "a" * 80 + "@example.com"],
    "phone": ["13800138000", "138 0013 8000", "138-0013-8000", "+86 138 0013 8000",
              "+8613800138000", "(+86) 13800138000", "008613800138000", "１３８００１３８０００",
              "010-12345678", "(010) 1234 5678", "0755-2345 6789", "+1 (202) 555-0143",
              "(202) 555-0143", "202-555-0143", "202.555.0143", "202\u2011555\u20110143",
              "1-800-555-0143", "+44 20 7946 0958", "020 7946 0958", "07700 900123",
              "+49 30 901820", "06 12 34 56 78"],
    "card": ["4111111111111111", "4111 1111 1111 1111", "5500-0000-0000-0004", "378282246310005",
             "3782 822463 10005", "6212345678901234569", "6212 3456 7890 1234 569",
             "4111\u00a01111\u00a01111\u00a01111"],
    "id": ["11010519491231002X", "110105194912310021", "078-05-1120", "AB 12 34 56 C"],
    "key": [KEY, "ghp_" + "a1" * 18, "AKIA" + "IOSFODNN7EXAMPLE", "AIza" + "Sy1" * 11,
            "xoxb-" + "1234567890-abcdef", "sk_live_" + "a1" * 12, "hf_" + "aB3" * 11, PEM],
    "token": [JWT],
}  # fmt: skip
SAMPLES = [(kind, value) for kind, values in SENSITIVE.items() for value in values]
ORDINARY = [
    "ORD-13800138000", "A17", "#W2378156", "HAT170", "credit_card_4421486", "mia_li_3668",
    "550e8400-e29b-41d4-a716-446655440000", "12345678-1234-5678-1234-567812345678",
    "4bf92f3577b34da6a3ce929d0e0e4736", "112-1234567-1234567", "1008292230", "20260131140500",
    "2026-01-31", "2026-01-31 14:05:00", "2026-01-31T14:05:00.123456+08:00", "31.01.2026",
    "+2026-01-31", "1767225600", "1767225600000", "1767225600000000", "$1,234,567.89",
    "+1200000.50", "13800138000.50", "0.13800138000", "31.230416, 121.473701", "192.168.100.200",
    "v1.10.3", "lodash@4.17.21", "logo@2x.png", "hotel 1234567", "task-1234567890123",
    "978-3-16-148410-0", "the bearer presented it", "max_tokens=100000",
    "the password is incorrect",
]  # fmt: skip


@pytest.mark.parametrize(("kind", "value"), SAMPLES)
def test_each_kind_is_masked_wherever_it_stands(kind, value):
    for around in ("{}", "Use {}, please.", "请联系{}谢谢", r"'a\n{}\n'", "word " * 99 + "{}."):
        assert shape(masked(around.format(value))) == around.format(f"<{kind}>")


@pytest.mark.parametrize(("kind", "value"), SAMPLES)
@pytest.mark.parametrize("escaped", [True, False])
def test_json_in_json_is_masked_and_stays_json(kind, value, escaped):
    inner = json.dumps({"to": [f'"中\n{value}']}, ensure_ascii=escaped)
    outer = json.loads(masked(json.dumps({"body": inner, value: 1}, ensure_ascii=escaped)))
    assert shape(json.loads(outer.pop("body"))["to"][0]) == f'"中\n<{kind}>'
    assert [shape(key) for key in outer] == [f"<{kind}>"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Authorization: Bearer abc123def456", "Authorization: Bearer <token>"),
        ("{'Authorization': 'Basic dXNlcjpwYXNz1'}", "{'Authorization': 'Basic <token>'}"),
        ("postgres://app:hunter2@db.example.com/x", "postgres://app:<key>@db.example.com/x"),
        ("GET /v1?key=abcdef123&page=2", "GET /v1?key=<key>&page=2"),
        ("OPENAI_API_KEY=abcdef123", "OPENAI_API_KEY=<key>"),
        ("我的密码：hunter22，谢谢", "我的密码：<key>，谢谢"),
        ("my phone number is 2025550143", "my phone number is <phone>"),
        ("my api key is abcd1234efgh.", "my api key is <key>."),
        ("密码是abc12345谢谢", "密码是<key>谢谢"),
        ("token: abcdef123456", "token: <key>"),
        ("Authorization: Bearer abcdefghijk", "Authorization: Bearer <token>"),
        ("call me at 2025550143", "call me at <phone>"),
        ("reach me on 07700900123", "reach me on <phone>"),
        ("My number is 2025550143", "My number is <phone>"),
        ("TEL-13800138000", "TEL-<phone>"),
        ("card 1234 5678 9012 3456", "card <card>"),
        ("身份证号是110105491231002", "身份证号是<id>"),
        ("passport no. E12345678", "passport no. <id>"),
        ("邮箱 张三@example.cn", "邮箱 <email>"),
        ("+1 202 555 0143 2026-01-31", "<phone> 2026-01-31"),
        ("13800138000,13900139000", "<phone>,<phone>"),
        (r'{"a": "\u4e2d13800138000", "b', r'{"a": "\u4e2d<phone>", "b'),
    ],
)
def test_what_only_its_surroundings_give_away(text, expected):
    assert shape(masked(text)) == expected


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"to": 13800138000, "n": 2}, {"to": "<phone>", "n": 2}),
        ({"pay": [4111111111111111.0]}, {"pay": ["<card>"]}),
        ({"who": 110105194912310021}, {"who": "<id>"}),
        ({"contactPhone": 5550143, "cvv": 123}, {"contactPhone": "<phone>", "cvv": "<key>"}),
        ({"password": "p@ss.word1!", "ok": True}, {"password": "<key>", "ok": True}),
        ({"Authorization": "Bearer abc123def456"}, {"Authorization": "Bearer <token>"}),
        ({"amount": 13800138000, "order_id": "13800138000"}, None),
        ({"hotel": "12345678", "card": "gift_card_7504069", "password": None}, None),
    ],
)
def test_json_values(given, expected):
    assert json.loads(shape(masked(json.dumps(given)))) == (expected or given)


@pytest.mark.parametrize("value", ORDINARY)
def test_ordinary_ids_dates_and_amounts_survive(value):
    for text in (value, f"订单{value}已完成", json.dumps({"x": value}, indent=1)):
        assert masked(text) == text


def test_the_value_of_a_repeated_key_does_not_slip_through():
    assert masked('{"to": "bob@example.com", "to": "home"}') == '{"to":"home"}'


def test_one_value_has_one_mask_however_it_is_written():
    assert (
        len(set(map(masked, ["13800138000", "+86 138-0013-8000", "１３８００１３８０００"]))) == 1
    )
    assert masked("Bob@Example.com") == masked("bob%40example.com") != masked("amy@example.com")


def test_trace_ids_keep_their_numbers_and_stay_apart():
    masker = Masker()
    assert masker.trace_id("13800138000") == "13800138000"
    ids = {masker.trace_id(f"user{number}@example.com") for number in range(2000)}
    assert len(ids) == 2000
    assert not any("@" in trace_id for trace_id in ids)


def test_own_patterns():
    masker = Masker({"staff": r"EMP-\d+", "pin": r"^\d{4}$", "hex": r"[0-9a-f]{4}\b|x*"})
    once = masker.text('{"by": "EMP-77 (bob@ex.com)", "n": 4321, "amount": 13800138000}')
    assert json.loads(shape(once))["n"] == "<pin>"
    assert json.loads(shape(once))["by"].startswith("<staff> (")
    assert masker.text(once) == once
    assert Masker({"staff": r"EMP-\d+"}).value(13800138000, "amount") == 13800138000


@pytest.mark.parametrize(
    "unit",
    [
        "a",
        "1",
        "1 ",
        "a.",
        "@",
        "a@",
        "key=",
        "eyJ",
        "-",
        "[",
        "张",
        "pin=",
        "token=.",
        "curl ",
        "--pin ",
    ],
)
def test_long_repetitive_text_is_no_trap(unit):
    assert masked(unit * 50_000 + " bob@example.com").endswith(masked("bob@example.com"))
