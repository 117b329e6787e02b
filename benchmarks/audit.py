"""The audit's verdicts and extra trials, on the tests' planted suite in each framework."""

import os
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.timing import Bench, Row


def run(bench: Bench) -> None:
    from coverage_core.api import Project
    from tests.audit import planted
    from tests.capture.model_server import model_server

    (skills := bench.folder / "skills.yaml").write_text(planted.MAP)
    project = Project(skills, bench.folder / "audit.duckdb")
    command = [sys.executable, "-m", "pytest", "-pskillcov", "--skillcov-audit"]
    command += ["--skillcov-db=audit.duckdb", f"--skillcov-trials={bench.scale}"]
    settings = {
        "PYTHONPATH": str(Path(__file__).parent.parent),
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    }
    with model_server() as server:
        for framework in planted.FRAMEWORKS:
            suite = planted.SUITE.format(framework=framework, url=server.url)
            (bench.folder / f"test_{framework}.py").write_text(suite)
            began = time.perf_counter()
            subprocess.run(
                [*command, f"test_{framework}.py", f"--skillcov-run={framework}"],
                cwd=bench.folder,
                env=os.environ | settings,
                check=True,
                capture_output=True,
            )
            seconds, report = time.perf_counter() - began, project.report(framework)
            run_id, expected = project.run(framework).run_id, planted.expected(framework)
            extra = [
                sum(
                    len(trial.audits or ())
                    for test in skill.tests
                    for trial in project.trials(run_id, test.test_id)
                )
                for skill in report.skills
                if skill.guarded
            ]
            said = (
                f"{sum(skill.guarded is expected[skill.id] for skill in report.skills)} of "
                f"{len(expected)} verdicts as planted; {report.tests.audit_trials} extra trials, "
                f"at most {max(extra, default=0)} for a guarded skill"
            )
            bench.record(Row(f"audit, {framework}: {said}", "plugin", seconds))
