import json

import pytest

SECRETS = ["mia.li@example.com", "13800138000", "4111111111111111", "11010519491231002X", "EMP-77"]
TEXT = " ".join(SECRETS)
MAP = """
mask: {staff: 'EMP-\\d+'}
skills:
  - {id: mia, tools: [{name: send, args: {to: mia.li@example.com, by: EMP-77, tel: 13800138000}}]}
  - {id: amy, tools: [{name: send, args: {to: amy@example.com}}]}
"""
ARGS = {"to": SECRETS[0], "by": "EMP-77", "tel": 13800138000, "note": TEXT}
ROW = {"trace_id": SECRETS[0], "tool": "send", "args": ARGS, "test_id": f"t[{SECRETS[0]}]"}
ROW |= {"outcome": "passed"} | dict.fromkeys(["query", "result", "reply", "message"], TEXT)
CALL = {"id": "c", "type": "function", "function": {"name": "send", "arguments": json.dumps(ARGS)}}
CHAT = [
    {"role": "user", "content": TEXT},
    {"role": "assistant", "content": TEXT + "?", "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "c", "content": TEXT},
    {"role": "user", "content": TEXT + "!"},
    {"role": "assistant", "content": TEXT},
]
JUNIT = f"""<testsuite><testcase name="u"><failure message="{TEXT}">{TEXT}</failure></testcase>
</testsuite>"""


@pytest.fixture
def files(tmp_path):
    contents = {
        "a.jsonl": json.dumps(ROW),
        "b.json": json.dumps({"messages": CHAT}),
        "c.xml": JUNIT,
    }
    for name, content in (contents | {"skills.yaml": MAP}).items():
        (tmp_path / name).write_text(content)
    return list(contents)


@pytest.mark.parametrize("where", [["--label", f"by={SECRETS[0]}"], ["--production"]])
def test_nothing_sensitive_is_stored(skillcov, files, tmp_path, where):
    assert skillcov("ingest", *files, *where).code == 0
    # The file packs its texts, so they are also read back through SQL.
    tables = ["traces", "calls", "trials", "runs", "sources", "maps"]
    stored = "".join(skillcov("sql", f"FROM stored_{t}", "--format", "json").out for t in tables)
    on_disk = b"".join(p.read_bytes() for p in (tmp_path / ".skillcov").rglob("*") if p.is_file())
    assert all(f"<{kind}:" in stored for kind in ("email", "phone", "card", "id", "staff"))
    assert [s for s in SECRETS if s in stored or s.encode() in on_disk] == []


def test_a_rule_still_tells_masked_values_apart(skillcov, files):
    report = skillcov("report", "a.jsonl", "--format", "json").json()
    assert [skill["state"] for skill in report["skills"]] == ["verified", "untested"]
