import json
import re

import pyarrow as pa
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from coverage_core.ingest.masking import Masker, field_names, scanning
from coverage_core.ingest.masking.records import field_masks
from coverage_core.store.masked_columns import masked_table

NAMES = ["phone", "Tel", "hotel", "contactTel", "card_no", "卡号", "ssn", "身份证", "护照", "手机",
         "password", "密码", "token", "api_key", "cvv", "Authorization", "amount", "x",
         "pwd", "pass", "pin", "name", "value", "first", "dob", "customer", "last_name", "姓名",
         "address", "street", "line1", "iban", "Cookie", "--token", "user_id"]  # fmt: skip
PIECES = [
    *NAMES, *" \n\t\"'\\/:=：@＠.-–+()）_,<>&?é中是", "\u00a0", "\\n", "\\u4e2d", " is ", "://",
    "%40", "Bearer ", "Basic ", "sk-", "example.com", "bob", "abcdef123456", "中文中文中文",
    "13800138000", "138", "0013", "8000", "202", "555", "0143", "4111", "1111 1111 1111", "１３８",
    "5550143", "11010519491231002X", "2026-01-31", "EMP-7", "<email:3fa1>",
    "<token:hidden>", "Testa Exampleton", "9 Sample Lane", "GB82WEST12345698765432",
    "07700 900 125",
    "mysql -p", "--", ";", "</",
]  # fmt: skip
texts = st.lists(st.sampled_from(PIECES), max_size=7).map("".join)
numbers = st.sampled_from([7, 5550143, 13800138000, 13800138000.0, 4111111111111111, 0.5, None])
values = st.recursive(
    texts | numbers,
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(NAMES) | texts, inner, max_size=2)
        | st.builds(json.dumps, inner, ensure_ascii=st.booleans())
    ),
    max_leaves=4,
)
documents = st.builds(json.dumps, st.lists(values, max_size=2), ensure_ascii=st.booleans())
maskers = st.sampled_from([Masker(), Masker(), Masker({"a": r"EMP-\d"}), Masker({"b": "^bob$"})])
many = settings(max_examples=150)


@many
@given(st.lists(texts | documents, min_size=10, max_size=20), maskers)
def test_whole_columns_are_masked_just_as_single_values_are(cells, masker):
    table = pa.table({"args": [*cells, None], "later_turns": [None, *([c] for c in cells)]})
    found = masked_table(table, masker).to_pydict()
    assert found["args"] == [*map(masker.text, cells), None]
    assert found["later_turns"] == [None, *([masker.text(cell)] for cell in cells)]


@many
@given(st.lists(texts, min_size=10, max_size=20), maskers)
def test_so_are_ids_and_names(cells, masker):
    found = masked_table(pa.table({"trace_id": cells, "tool": cells}), masker).to_pydict()
    assert found == {name: list(map(field_masks(masker)[name], cells)) for name in found}


@many
@given(st.lists(texts | documents, min_size=10, max_size=20), maskers)
def test_masking_again_changes_nothing(cells, masker):
    once = list(map(masker.text, cells))
    assert list(map(masker.text, once)) == once


@many
@given(documents, maskers)
def test_json_stays_json(document, masker):
    assert len(json.loads(masker.text(document))) == len(json.loads(document))


@many
@given(texts, st.integers(0, 200))
def test_long_text_is_masked_just_as_short_text_is(text, gap):
    short, filler = f"a {text} b", " w" * gap
    masked = Masker().text
    assert masked(filler + short + filler + short) == (filler + masked(short)) * 2


@pytest.mark.parametrize("pattern", scanning._PATTERNS, ids=lambda pattern: pattern.kind)
@settings(max_examples=4, phases=[Phase.generate])
@given(data=st.data())
def test_the_quick_pass_finds_whatever_a_pattern_can_match(pattern, data):
    """The texts are drawn from the patterns, so a new pattern is covered without a new example."""
    text = data.draw(st.from_regex(re.compile(pattern.outline, re.A), fullmatch=True))
    forms = [text, json.dumps([text], ensure_ascii=False), json.dumps({text: 1})]
    assert all(scanning.may_change([form.encode() for form in forms]))


@pytest.mark.parametrize("field", field_names.FIELDS, ids=lambda field: field.kind)
@settings(max_examples=10, phases=[Phase.generate])
@given(data=st.data())
def test_and_whatever_a_field_can_be_called(field, data):
    name = data.draw(st.from_regex(field.regex))
    document = json.dumps({name: "x" if field.holds_text else {"first": "x"}}, ensure_ascii=False)
    assert scanning.may_change([document.encode()]) == [True]
