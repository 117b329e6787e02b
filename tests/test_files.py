from io import BytesIO

import pytest

from coverage_core.errors import SkillcovError
from coverage_core.files import encoding_of, read_text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *(
            ("id,name\r\nS1,查询\r\n", e)
            for e in ["gbk", "utf-8", "utf-8-sig", "utf-16", "utf-16-be"]
        ),
        ("test_id,outcome\nt1,通过\n", "gbk"),
        ("id,name\nS1,Überprüfung\n", "cp1252"),
        ("id,name\nS1,für Köln\n", "cp1252"),
        ("id,name\nS1,it’s 20°C\n", "cp1252"),
        ("id,name\nS1,5€\n", "utf-8"),
        ("id,name\n" + "S1,Find a connection\n" * 500 + "S2,退款\n", "gbk"),
        pytest.param("id,name\n" + "S1,Find\n" * 50_000 + "S2,退款\n", "gbk", id="late"),
        ("skills: []\n", "utf-16-le"),
        ("", "utf-8"),
    ],
)
def test_short_files_keep_their_text(tmp_path, text, encoding):
    (tmp_path / "file").write_bytes(text.encode(encoding))
    assert read_text(tmp_path / "file") == text


def test_binary_is_refused(tmp_path):
    (tmp_path / "file").write_bytes(bytes(range(256)) * 4)
    with pytest.raises(SkillcovError, match="not text"):
        read_text(tmp_path / "file")


@pytest.mark.parametrize("text", ["我想去杭州", "für Köln"])
def test_a_damaged_character_does_not_change_the_encoding_of_a_log(text):
    lines = f"t1,{text}\n".encode() * 50
    assert encoding_of(BytesIO(lines + b"t2,cut \xe6\x9d\n" + lines)) == "utf-8"
