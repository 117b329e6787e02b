import subprocess
import sys


def test_help_groups_the_commands_and_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "coverage_core", "--help"]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=True)
    judging = done.stdout.split("Judge a run:\n")[1].split("\n\n")[0]
    assert judging.split()[0] == "report"
    assert "  gate " in judging and "  prune " not in judging and "..." not in judging
    loaded = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "typer" in loaded
    assert loaded.isdisjoint({"duckdb", "numpy", "pyarrow", "pydantic"})
