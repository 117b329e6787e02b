"""Only the dashboard's own pages may connect, and no visitor makes it look anything up."""

import http.client
import os
import socket
import subprocess
import sys
import time
from contextlib import closing, contextmanager

import pytest

# Streamlit's two look-ups are replaced before it starts, so not even a failure reaches outside.
WITH_RECORDED_LOOK_UPS = """
import pathlib, sys
from streamlit import net_util

def record(*arguments, **options):
    pathlib.Path("looked-up").touch()

net_util.get_external_ip = net_util.get_internal_ip = net_util._make_blocking_http_get = record
if sys.argv[1] == "run":
    from streamlit.web.cli import main as start
else:
    from coverage_core.cli import demo, start
    from coverage_core.api import Project
    demo.build_demo = lambda folder: Project("skills.yaml", folder / "db")  # its history is slow
start()
"""


@contextmanager
def started(folder, *command):
    (folder / "skills.yaml").write_text("skills: [{id: refund}]")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    env = {k: v for k, v in os.environ.items() if not k.startswith(("SKILLCOV_", "STREAMLIT_"))}
    server = subprocess.Popen(
        [sys.executable, "-c", WITH_RECORDED_LOOK_UPS, *command, str(port)],
        cwd=folder,
        env=env | {"STREAMLIT_SERVER_HEADLESS": "true", "TMPDIR": str(folder)},
        stdin=subprocess.DEVNULL,
    )
    try:
        deadline = time.monotonic() + 120
        while not listens(port):
            assert server.poll() is None and time.monotonic() < deadline, "it did not start"
            time.sleep(0.1)
        yield port
    finally:
        server.kill()
        server.wait()


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def connects(port, origin):
    headers = {
        "Host": f"localhost:{port}",
        "Origin": origin,
        "Connection": "Upgrade",
        "Upgrade": "websocket",
        "Sec-WebSocket-Version": "13",
        "Sec-WebSocket-Key": "c2tpbGxjb3Ygb3JpZ2lucw==",
    }
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as client:
        client.request("GET", "/_stcore/stream", headers=headers)
        return client.getresponse().status == http.HTTPStatus.SWITCHING_PROTOCOLS


@pytest.mark.parametrize("command", ["dashboard", "demo"])
def test_other_pages_are_refused_without_a_look_up(tmp_path, command):
    with started(tmp_path, command, "--port") as port:
        assert connects(port, f"http://localhost:{port}")
        others = ["https://other.invalid", "http://localhost:1", "http://127.0.0.1:1", "null"]
        assert [origin for origin in others if connects(port, origin)] == []
    assert not (tmp_path / "looked-up").exists()


def test_streamlit_alone_still_has_both_faults(tmp_path):
    """This shows that the test above can fail. Once this one fails, the launcher can do less."""
    (tmp_path / "app.py").touch()
    quiet = ["--logger.hideWelcomeMessage=true", "--browser.gatherUsageStats=false"]
    local = ["--server.address=127.0.0.1", "--server.port"]
    with started(tmp_path, "run", "app.py", *quiet, *local) as port:
        assert connects(port, "http://localhost:1")
        assert not connects(port, "https://other.invalid")
    assert (tmp_path / "looked-up").exists()
