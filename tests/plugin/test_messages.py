"""No part of a personal value is stored, however pytest shortens it. All of them are made up."""

import re

import pytest

SOURCE = r"""
    import unittest
    from dataclasses import dataclass

    @dataclass
    class Reply:
        text: str

    PAD = "Thank you, we have charged it. "
    VALUES = [
        "4539578763621486", "4539 5787 6362 1486", "testa.exampleton@sample-mail.org",
        "sk-proj-Zq8Xw7Vu6Ts5Rq4Po3Nm2Lk1Jh0GfEdCbA", "EMP-918273",
    ]
    texts = pytest.mark.parametrize("text", [
        (PAD * 12)[:before] + gap + value + " " + (PAD * 12)[:after]
        for value in VALUES
        for before, gap, after in [(0, "", 300), (40, "\n", 0), (103, " ", 110), (70, " ", 30)]
    ], ids=range(20))

    @texts
    def test_equal(text): assert text == "ok"
    @texts
    def test_nearly_equal(text): assert text + " a" == text + " b"
    @texts
    def test_absent(text): assert "shipped" in text
    @texts
    def test_present(text): assert "charged" not in text
    @texts
    def test_nested(text): assert {"said": [Reply(text)]} == {"said": []}
    @texts
    def test_call(text): assert text.startswith("ok") or len(text) < 3, Reply(text)
    @texts
    def test_unittest(text): unittest.TestCase().assertEqual([text], ["ok"])
"""
PIECES = r"4539|5787|6362|1486|8763|exampl|sample-m|il\.org|Zq8X|Po3N|EdCb|EMP-9|8273"
BY_CHANCE = r"<\w+:\w+>| at 0x[0-9a-f]+"  # a mask or a memory address may hold any digits


@pytest.mark.parametrize("verbosity", ["-q", "-vv"])
def test_no_piece_of_a_value_is_stored(suite, verbosity):
    suite.map("mask: ['EMP-\\d{6}']\nskills: [{id: S1}]")
    suite.write(SOURCE)
    suite.record(verbosity, "--tb=line", "-rN").assert_outcomes(failed=140)
    messages = [re.sub(BY_CHANCE, "", m) for (m,) in suite.rows("SELECT message FROM trials")]
    assert [message for message in messages if re.search(PIECES, message)] == []


def test_a_shortened_comparison_is_stored_whole_and_masked(suite):
    suite.write("""
        def test_a():
            reply = "Thank you, we have charged your card number 4539578763621486"
            assert reply == "ok", "Wait... no"
    """)
    suite.record()
    [[message]] = suite.rows("SELECT message FROM trials")
    assert re.fullmatch(
        r"AssertionError: Wait\.\.\. no\n"
        r"assert 'Thank you, we have charged your card number <card:\w+>' == 'ok'",
        message,
    )


def test_a_skip_keeps_just_its_reason(suite):
    suite.write("""
        @pytest.mark.skip(reason="no sandbox")
        def test_a(): ...
        def test_b(): pytest.skip("no key")
        @pytest.mark.skip
        def test_c(): ...
    """)
    suite.write(
        "pytest.skip('no GPU', allow_module_level=True)\n@skill('S1')\ndef test_d(): ...", "test_z"
    )
    suite.record()
    rows = suite.rows("SELECT coalesce(message, '') FROM trials ORDER BY test_id")
    assert rows == [["no sandbox"], ["no key"], [""], ["no GPU"]]


@pytest.mark.parametrize("options", [["--tb=short", "-v"], ["--tb=long", "--showlocals"]])
def test_nor_is_one_stored_from_junit_xml(suite, options):
    suite.map("mask: ['EMP-\\d{6}']\nskills: [{id: S1}]")
    suite.write(SOURCE)
    suite.run("--junitxml=j.xml", *options)
    suite.project.ingest("j.xml")
    messages = [re.sub(BY_CHANCE, "", m) for (m,) in suite.rows("SELECT message FROM trials")]
    assert len(messages) == 140
    assert [message for message in messages if re.search(PIECES, message)] == []
