from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coverage_core.errors import SkillcovError
from coverage_core.skillmap.editing import add_skill, extend_skill
from coverage_core.skillmap.loading import load_map

LAYOUTS = [
    "# top\nskills:\n  - id: 007  # why\n    name: A\n\n  - id: no\n# below\npaths: []\n",
    "skills:\n- id: 007\n  examples:\n  - old  # kept\n- id: b",
    "skills:\n    -   id: 007\n        examples: [old,\n          older]  # kept\n",
    "skills: [{id: 007}, {id: b, examples: [x]}]  # kept\n",
    "skills:\n  - {id: 007, examples: [], scenarios: [standard,]}\n",
    "skills:\n  - {id: 007, examples: old, scenarios: }\n",
    "skills:\n  - id: 007\n    examples:  # kept\n    scenarios: standard  # too\n",
    "skills:\n  - id: 007\n    description: |\n      Two\n      lines\n\n# kept\nname: 酒店\n",
    "skills:\n  # first\n  -\n    id: 007\n    scenarios:\n      - id: a\n        kind: safety\n",
    "---\nskills: &all\n  - &base {id: 007, priority: P0}\n  - id: b\n...\n",
    '{"skills": [{"id": "007", "examples": ["old"]}]}',
]


@pytest.mark.parametrize("text", LAYOUTS)
def test_edits_only_add(tmp_path, text):
    path = tmp_path / "skills.yaml"
    path.write_text(text, encoding="utf-8")
    before = load_map(path).skills
    add_skill(path, {"id": "1.10", "examples": ["a: b"]})
    extend_skill(path, "007", "examples", ["# yes, no", "null"])
    extend_skill(path, "007", "scenarios", [{"id": "new", "examples": ["[x]"]}])
    first, *others, added = load_map(path).skills
    assert (added.id, added.examples) == ("1.10", ("a: b",))
    assert first.examples == (*before[0].examples, "# yes, no", "null")
    assert first.scenarios[:-1] == before[0].scenarios and first.scenarios[-1].examples == ("[x]",)
    assert tuple(others) == before[1:]
    edited = path.read_text(encoding="utf-8")
    comments = [line[line.index("# ") :] for line in text.splitlines() if "# " in line]
    assert sorted(comments, key=edited.index) == comments


def test_a_new_skill_follows_the_layout(write):
    path = write("skills.yaml", "skills:\n    - id: a\n\n    - id: b  # last\n\n# Paths\npaths:\n")
    add_skill(path, {"id": "c", "examples": ["Hi"]})
    assert path.read_text() == (
        "skills:\n    - id: a\n\n    - id: b  # last\n\n    - id: c\n"
        "      examples:\n        - Hi\n\n# Paths\npaths:\n"
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gb18030"])
def test_encoding_and_line_ends_stay(tmp_path, encoding):
    path, text = tmp_path / "skills.yaml", "# 旅行助手的技能\r\nskills:\r\n  - id: 查询酒店\r\n"
    path.write_bytes(text.encode(encoding))
    add_skill(path, {"id": "行李"})
    assert path.read_bytes() == f"{text}  - id: 行李\r\n".encode(encoding)


@pytest.mark.parametrize(
    ("text", "key", "items"),
    [
        (
            "skills:\n- {id: a, examples: &same [x]}\n- {id: b, examples: *same}\n",
            "examples",
            ["y"],
        ),
        (
            "skills:\n- {id: b, examples: &same [x]}\n- {id: a, examples: *same}\n",
            "examples",
            ["y"],
        ),
        ("skills:\n- {id: a, scenarios: [one]}\n", "scenarios", [{"id": "one"}]),
    ],
)
def test_a_refused_edit_leaves_the_map(write, text, key, items):
    path = write("skills.yaml", text)
    with pytest.raises(SkillcovError, match="left as it is"):
        extend_skill(path, "a", key, items)
    assert path.read_text() == text


@settings(max_examples=60)
@given(
    st.sampled_from(LAYOUTS),
    st.text("ab:#-[]{},'\"*&!|>%@?~ \\天", min_size=1).filter(str.strip),
)
def test_any_query_stays_text(tmp_path, layout, query):
    path = tmp_path / "skills.yaml"
    path.write_text(layout, encoding="utf-8")
    extend_skill(path, "007", "examples", [query])
    assert load_map(path).skills[0].examples[-1] == " ".join(query.split())


def test_edits_at_the_same_time_all_arrive(tmp_path):
    path, link = tmp_path / "skills.yaml", tmp_path / "link.yaml"
    path.write_text("skills:\n  - id: first\n")
    link.symlink_to(path)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: add_skill((path, link)[n % 2], {"id": f"s{n}"}), range(8)))
    assert len(load_map(path).skills) == 9
    assert sorted(tmp_path.iterdir()) == [link, path]
