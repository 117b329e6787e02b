"""Input past a limit is refused under a cap on memory and time."""

import gzip
import json
import struct
import zipfile

import pytest

from coverage_core.errors import SkillcovError
from coverage_core.ingest import unpacking
from coverage_core.ingest.limits import MAX_RECORD_BYTES

MB = 2**20
CHAT = b'{"messages": [{"role": "user", "content": "Hello"}]}\n'


def assert_refused(done, *words):
    assert done.code == 2
    assert all(word in done.err for word in words), done.err
    assert "Traceback" not in done.err


@pytest.mark.parametrize("start", [CHAT + b'{"text": "', b'[{"text": "', b'<testsuite name="'])
def test_a_huge_record(capped, tmp_path, start):
    with (tmp_path / "huge").open("wb") as file:
        file.write(start)
        file.writelines([b"x" * MB] * (MAX_RECORD_BYTES // MB + 1))
    assert_refused(capped("ingest", "huge"), "huge", "200 MB")
    (tmp_path / "huge").unlink()


def test_a_gzip_file_that_unpacks_without_end(capped, tmp_path):
    (tmp_path / "log.gz").write_bytes(gzip.compress(b" " * 8 * MB) * 1000)
    assert_refused(capped("ingest", "log.gz"), "log.gz", "unpacks to more")


@pytest.mark.parametrize(
    ("method", "stated", "words"),
    [
        (zipfile.ZIP_DEFLATED, 4000 * MB, "200 MB"),
        (zipfile.ZIP_DEFLATED, 150 * MB, "unpacks to more"),
        (unpacking.zipfile.ZIP_ZSTANDARD, MB, "damaged"),
        (zipfile.ZIP_BZIP2, MB, "compression method"),
    ],
)
def test_a_zip_member_that_is_too_large_or_understates_it(capped, tmp_path, method, stated, words):
    path = tmp_path / "log.eval"
    megabytes = 1000 if method == unpacking.zipfile.ZIP_ZSTANDARD else 2
    with (
        unpacking.zipfile.ZipFile(path, "w", method) as log,
        log.open("header.json", "w") as member,
    ):
        member.writelines([b" " * MB] * megabytes)
    content = bytearray(path.read_bytes())
    struct.pack_into("<I", content, content.rindex(b"PK\1\2") + 24, stated)
    path.write_bytes(content)
    assert_refused(capped("ingest", path), "log.eval", words)


@pytest.mark.parametrize(
    "content",
    [CHAT + b'{"messages": ' + b"[" * 10**6, b'{"a": ' * 10**6, b"<testsuite>" * 10**6],
    ids=["line", "document", "xml"],
)
def test_deep_nesting(capped, tmp_path, content):
    (tmp_path / "deep").write_bytes(content)
    assert_refused(capped("ingest", "deep"), "deep", "nested deeper")


def test_nesting_near_the_limit_is_read_or_refused(spelling, logs, read_log):
    def nested(depth):
        lines = "\n".join(map(json.dumps, logs[spelling](steps=[("search", {"a": 12345}, False)])))
        return lines.replace("12345", "[" * depth + "]" * depth)

    assert read_log(nested(200)).calls[0].tool == "search"
    for depth in [*range(400, 900, 50), *range(900, 1000, 3)]:
        try:
            assert read_log(nested(depth)).calls[0].tool == "search"
        except SkillcovError as error:
            assert "nested deeper" in str(error)


@pytest.mark.parametrize("entity", ['"ha ha ha"', 'SYSTEM "secret.txt"'])
def test_xml_entities_are_never_expanded(skillcov, write, entity):
    write("secret.txt", "hidden")
    case = '<testcase name="t"><failure>&e;</failure></testcase>'
    write("r.xml", f"<!DOCTYPE testsuite [<!ENTITY e {entity}>]><testsuite>{case}</testsuite>")
    assert_refused(skillcov("ingest", "r.xml"), "r.xml", "entities are never expanded")
