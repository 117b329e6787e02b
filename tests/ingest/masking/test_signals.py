"""No unmasked copy of a log outlives the process that made it."""

import os
import signal
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="unnamed files need Linux")
LINE = b'{"trace_id": "t", "tool": "send", "args": {"to": "mia@example.com"}}\n'


@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP", "SIGINT", "SIGKILL"])
def test_ingest_from_a_pipe_is_stopped(tmp_path, name):
    temporary = tmp_path / "tmp"
    temporary.mkdir()
    # A shell's background job starts with some of these signals ignored.
    program = (
        "import signal; from coverage_core.cli import start;"
        "signal.signal(signal.SIGINT, signal.default_int_handler);"
        "signal.signal(signal.SIGHUP, signal.SIG_DFL); start()"
    )
    with subprocess.Popen(
        [sys.executable, "-c", program, "ingest", "-", "--production"],
        cwd=tmp_path,
        env=os.environ | {"TMPDIR": str(temporary)},
        stdin=subprocess.PIPE,
    ) as process:
        process.stdin.write(LINE * 20_000)  # more than a pipe holds, so the copy has begun
        process.stdin.flush()
        process.send_signal(getattr(signal, name))
        process.stdin.close()  # Python may notice a signal only when its read returns
        assert process.wait(60) not in (0, 1)
    assert [path for path in temporary.rglob("*") if path.is_file()] == []
    assert name == "SIGKILL" or list(temporary.iterdir()) == []
