import pytest


@pytest.fixture
def project(write, skillcov, tmp_path):
    write("skills.yaml", "skills: [{id: a}]\ncontract_files: [tools.json]")
    write("tools.json", '{"tools": [{"name": "t", "inputSchema": {}}]}')
    write("logs/run.csv", "test_id,outcome,skills\nt,passed,a\n")
    write("logs/more.txt", "test_id\toutcome\tskills\nu\tpassed\ta\n")
    write("test_a.py", "def test_a(): ...")
    write("a.task.yaml", "{id: t, steps: [find]}")
    skillcov("ingest", "logs", "--db", "other.bin")
    skillcov("report", "logs", "-o", "baseline.json")
    (tmp_path / "soft.txt").symlink_to("logs/run.csv")
    (tmp_path / "hard.csv").hardlink_to(tmp_path / "logs/run.csv")
    return tmp_path


@pytest.mark.parametrize(
    "name",
    [
        *("skills.yaml", "tools.json", "logs/../logs/run.csv", "logs/more.txt", "soft.txt"),
        *("hard.csv", "test_a.py", "a.task.yaml", "other.bin", "baseline.json"),
    ],
)
def test_an_output_replaces_nothing_precious(project, skillcov, name):
    before = (project / name).read_bytes()
    done = skillcov("report", "logs", "--baseline", "baseline.json", "-o", name)
    assert (done.code, (project / name).read_bytes()) == (2, before)
    assert "Write to another file" in done.err


def test_an_output_does_not_take_the_place_of_a_database_to_come(project, skillcov):
    assert skillcov("report", "logs", "-o", ".skillcov/coverage.duckdb").code == 2


@pytest.mark.parametrize("name", ["baseline.json", "out.csv", "logs/report.html", "logs/out.md"])
def test_an_earlier_report_is_replaced(project, skillcov, name):
    assert [skillcov("report", "logs", "-o", name).code for _ in range(2)] == [0, 0]
