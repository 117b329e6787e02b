"""The plugin in a project that has files, folders and names of its own."""

import pytest

TEST = "@skill('S1')\ndef test_a(): ..."


@pytest.mark.parametrize(
    "name",
    [".skillcov/coverage.duckdb", "skills.yaml", "./x/../test_it.py", "log.jsonl", "link", "."],
)
def test_only_a_portable_file_is_replaced(suite, name):
    suite.write(TEST)
    suite.record()
    (suite.path / "x").mkdir()
    (suite.path / "log.jsonl").write_text('{"tool": "search"}\n')
    (suite.path / "link").symlink_to(suite.path / ".skillcov/coverage.duckdb")
    files = [suite.path / n for n in ("link", "skills.yaml", "test_it.py", "log.jsonl")]
    before = [file.read_bytes() for file in files]
    assert suite.run(f"--skillcov-out={name}").ret == 2
    assert [file.read_bytes() for file in files] == before


def test_a_portable_file_is_written_again_but_never_where_the_database_will_be(suite):
    suite.write(TEST)
    assert [suite.run("--skillcov-out=p.jsonl").ret for _ in range(2)] == [0, 0]
    assert suite.run("--skillcov-out=.skillcov/coverage.duckdb").ret == 2
    assert suite.run("--skillcov-out=j.xml", "--junitxml=j.xml").ret == 2


def test_a_project_keeps_its_own_option_mark_and_fixtures(suite):
    (suite.path / "skills.yaml").unlink()
    suite.pytester.makeini("[pytest]\nmarkers = skill(level): how hard it is")
    suite.pytester.makeconftest("""
        import pytest
        def pytest_addoption(parser): parser.addoption("--skill")
        @pytest.fixture
        def mock_tools(): return "ours"
    """)
    suite.write("""
        @skill("python", level=3)
        @pytest.mark.xfail
        def test_a(mock_tools): assert mock_tools == "ours"
    """)
    suite.run("--skill=x", "--junitxml=j.xml").assert_outcomes(xpassed=1)
    written = (suite.path / "j.xml").read_text()
    assert ("<property" in written, "<failure" in written) == (False, False)


def test_mocks_and_tasks_work_beside_another_skill_trace(suite):
    suite.pytester.makeconftest("""
        import pytest
        @pytest.fixture
        def skill_trace(): return "ours"
        @pytest.fixture
        def agent(): return str.upper
    """)
    (suite.path / "a.task.yaml").write_text("{id: t, query: hi, reply: {contains: HI}}")
    suite.write("def test_a(mock_tools): assert mock_tools.on('search', result=1).call('search')")
    suite.record().assert_outcomes(passed=2)


def test_the_maps_masks_apply_from_a_subfolder(suite, monkeypatch):
    suite.map("mask: ['EMP-\\d{6}']\nskills: [{id: S1}]")
    suite.write("def test_a(skill_trace): skill_trace.record('pay', 'EMP-123456')", "deep/test_a")
    monkeypatch.chdir(suite.path / "deep")
    suite.run("--skillcov-out=p.jsonl")
    written = (suite.path / "deep/p.jsonl").read_text()
    assert ("pay" in written, "EMP-123456" in written) == (True, False)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("test_b.py", "class TestB:\n    def test_b(self): ..."),
        ("b.task.yaml", "{id: b, query: hi, reply: {contains: HI}}"),
    ],
)
def test_a_folder_that_leaves_out_known_tests_is_a_selection(suite, name, text):
    suite.pytester.makeconftest("import pytest\n@pytest.fixture\ndef agent(): return str.upper")
    suite.write(TEST, "easy/test_a")
    (other := suite.pytester.mkdir("hard") / name).write_text(text)

    def partial(*arguments):
        suite.record(*arguments)
        return suite.last_run().partial

    assert [partial("easy"), partial(), partial("easy", "hard")] == [False, False, False]
    result = suite.record("easy", "--skillcov-gate")
    assert (result.ret, suite.last_run().partial) == (2, True)
    result.stdout.fnmatch_lines(["*it leaves out *b*"])
    other.write_text("")
    assert not partial("easy")


def test_the_fixtures_of_a_plugin_that_was_loaded_earlier_are_not_hidden(suite):
    fixtures = "@pytest.fixture\ndef mock_tools(): return 1\n"
    fixtures += "@pytest.fixture\ndef skill_trace(): return 2"
    suite.write(fixtures, "theirs")
    suite.write("def test_a(mock_tools, skill_trace): assert (mock_tools, skill_trace) == (1, 2)")
    suite.pytester.syspathinsert()
    suite.pytester.runpytest_inprocess("-p", "theirs", "-p", "skillcov").assert_outcomes(passed=1)
