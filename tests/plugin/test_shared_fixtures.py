import pytest

TOOL = """
        @skill_tool
        def book(when): ...
"""


def whens(suite):
    rows = suite.rows("""
        SELECT t.test_id, args::JSON ->> 'when' FROM trials t JOIN tool_calls USING (trace_id)
        ORDER BY t.test_id, seq""")
    return [(test.rpartition("::")[2], when) for test, when in rows]


@pytest.mark.parametrize("scope", ["class", "module", "session"])
def test_their_calls_count_for_the_tests_that_use_them(suite, scope):
    suite.write(f"""{TOOL}
        @pytest.fixture(scope="{scope}")
        def reply(): book("shared")
        @pytest.fixture
        def tidied(reply): ...

        class TestIt:
            def test_a(self, reply): book("own")
            def test_b(self, tidied): ...
            def test_c(self): ...
            def test_d(self, request): request.getfixturevalue("reply")
            def test_e(self, reply, skill_trace): skill_trace.clear()
    """)
    suite.record().assert_outcomes(passed=5)
    assert whens(suite) == [
        ("test_a", "shared"),
        ("test_a", "own"),
        ("test_b", "shared"),
        ("test_d", "shared"),
    ]


def test_preparing_the_whole_session_confirms_nothing(suite):
    suite.write(f"""{TOOL}
        @pytest.fixture(scope="session", autouse=True)
        def seed(): book("seed")

        @skill("S3")
        def test_a(): ...
        def test_b(seed): ...

        import unittest
        class TestOld(unittest.TestCase):
            @classmethod
            def setUpClass(cls): book("class")
            def test_c(self): ...
    """)
    suite.record()
    assert sorted(whens(suite)) == [("test_b", "seed"), ("test_c", "class")]


def test_each_parameter_keeps_its_own_calls_and_teardown_counts_for_none(suite):
    suite.write(f"""{TOOL}
        @pytest.fixture(scope="module", params=["x", "y"])
        def reply(request):
            book(request.param)
            yield
            book("teardown")

        def test_a(reply): book("own")
    """)
    suite.record()
    assert [when for _, when in whens(suite)] == ["x", "own", "y", "own"]


@pytest.mark.parametrize("options", [[], ["--skillcov"]])
def test_a_check_sees_them_whether_or_not_the_run_is_recorded(suite, options):
    suite.write(f"""{TOOL}
        @pytest.fixture(scope="module")
        def reply(): book("shared")

        def test_a(reply): ...
        def test_b(skill_trace, reply):
            assert skill_trace.tools == ["book"]
            skill_trace.check(steps=["book"])
    """)
    suite.run(*options).assert_outcomes(passed=2)


def test_a_fixture_that_builds_on_the_one_it_overrides(suite):
    suite.write(f"""{TOOL}
        @pytest.fixture(scope="module")
        def reply(): book("outer")

        class TestBuilds:
            @pytest.fixture
            def reply(self, reply): ...
            def test_a(self, reply): ...
        class TestReplaces:
            @pytest.fixture
            def reply(self): ...
            def test_b(self, reply): ...
    """)
    suite.record()
    assert whens(suite) == [("test_a", "outer")]
