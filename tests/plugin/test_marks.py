import pytest


def test_marks_add_up_from_module_class_and_parameter(suite):
    suite.write("""
        pytestmark = skill("S1")

        @skill("S2")
        class TestTrains:
            @pytest.mark.parametrize("n", [1, pytest.param(2, marks=skill("S1/vague-date"))])
            @skill(["S1/standard"])
            def test_day(self, n):
                assert n == 1
    """)
    suite.record()
    assert suite.states() == {
        "S1": "verified",
        "S1/standard": "verified",
        "S1/vague-date": "failing",
        "S2": "verified",
    }


def test_a_class_inherits_the_marks_of_its_base(suite):
    suite.write("""
        @skill("S1")
        class Base: ...

        @skill("S2")
        class TestChild(Base):
            def test_it(self): ...
    """)
    suite.record()
    assert suite.states() == {"S1": "verified", "S2": "verified"}


@pytest.mark.parametrize(
    ("mark", "message"),
    [
        ('skill("S1/vague-data")', "*test_it.py::test_a:*S1/vague-data*S1/vague-date*"),
        ("skill(1.10)", "*tags as text*"),
        ("skill", "*tags as text*"),
        ('skill("S1", confrim=False)', "*no option*confrim*confirm*"),
        ('skill("S1", confirm="no")', "*True or False*"),
        ('skill("S1", layer="system")', "*unit, integration or e2e*"),
    ],
)
def test_a_wrong_mark_stops_the_run_at_collection(suite, mark, message):
    suite.write(f"@{mark}\ndef test_a(): ...\ndef test_b(): ...")
    result = suite.record("--continue-on-collection-errors")
    result.stdout.fnmatch_lines([message])
    assert (result.ret, result.parseoutcomes()) == (2, {"errors": 1})
    assert not suite.project.store.exists
    suite.run().assert_outcomes(passed=2)


def test_selecting_by_tag_takes_scenarios_and_globs_too(suite):
    suite.write("""
        @skill("S2")
        def test_skill(): ...
        @skill("S2/standard")
        def test_scenario(): ...
        def test_by_glob(): ...
        @skill("S1")
        def test_other(): ...
    """)
    suite.run("--skillcov-skill", "S2").assert_outcomes(passed=2, deselected=2)
    suite.run("--skillcov-skill", "S2/standard").assert_outcomes(passed=1, deselected=3)
    suite.run("--skillcov-skill", "S2", "--skillcov-skill", "S3").assert_outcomes(
        passed=3, deselected=1
    )
    assert not suite.project.store.exists
    mistyped = suite.run("--skillcov-skill", "S2/standart")
    assert mistyped.ret == 2
    assert "S2/standard" in mistyped.stderr.str()


@pytest.mark.parametrize("dry", ["--collect-only", "--setup-only", "--setup-plan"])
def test_a_dry_run_records_nothing(suite, dry):
    suite.write('@skill("S1")\ndef test_a(): ...')
    assert suite.record(dry).ret == 0
    assert suite.record(dry, "--skillcov-out=out.jsonl").ret == 0
    assert not suite.project.store.exists
    assert not (suite.path / "out.jsonl").exists()


@pytest.mark.parametrize("arguments", [[], ["--junitxml=out.xml"]])
def test_nothing_heavy_is_loaded_or_stored_until_asked(suite, arguments):
    suite.write("""
        import sys

        @skill("not in the map")
        def test_light():
            skill_tool(len)([])
            heavy = {"duckdb", "pyarrow", "pandas", "pydantic", "msgspec", "rich", "typer", "yaml"}
            assert not heavy & sys.modules.keys()
    """)
    result = suite.run("--strict-markers", "-Werror", *arguments, process=True)
    result.assert_outcomes(passed=1)
    assert "skill coverage" not in result.stdout.str()
    assert not suite.project.store.exists
