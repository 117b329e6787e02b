"""Work that outlives its test proves nothing about the next one."""

import pytest

from coverage_core.capture.heard import notices

SUITE = """
import asyncio, queue, socket, socketserver, threading
from concurrent.futures import ThreadPoolExecutor

go, done, jobs, pool = threading.Event(), threading.Event(), queue.Queue(), ThreadPoolExecutor(1)
loop, kept = asyncio.new_event_loop(), []

@skill_tool
def search(): done.set()

def late(): go.wait(9); search()
def start(work): threading.Thread(target=work, daemon=True).start()
async def searching(): search()
def serve():
    connected = threading.Event()
    def handle(*_): connected.set(); late()
    kept.append(socketserver.ThreadingTCPServer(("127.0.0.1", 0), handle))
    start(kept[0].handle_request)
    socket.create_connection(kept[0].server_address).close()
    connected.wait(9)

@pytest.fixture(scope="session")
def service(): start(late)

def test_first(request): {first}

@skill("S2")
def test_second():
    {second}
    assert done.wait(9)
    loop.call_soon_threadsafe(loop.stop) if loop.is_running() else loop.close()
    for server in kept: server.server_close()
"""
NOTICE = "They count for no test"


@pytest.fixture(autouse=True)
def _notices_forgotten():
    yield
    notices.clear()


@pytest.mark.parametrize(
    "first",
    [
        "start(late)",
        "pool.submit(late)",
        "start(lambda: (go.wait(9), start(search)))",
        "start(lambda: asyncio.run(asyncio.to_thread(late)))",
    ],
)
def test_a_straggler_counts_for_no_test(suite, first):
    suite.write(SUITE.format(first=first, second="go.set()"))
    done = suite.record()
    assert (done.ret, suite.states(), suite.calls()) == (0, {"S2": "unconfirmed"}, [])
    assert NOTICE in done.stdout.str()


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("pool.submit(int).result()", "pool.submit(search).result()"),
        ("start(lambda: jobs.get()())", "jobs.put(search)"),
        ("start(loop.run_forever)", "asyncio.run_coroutine_threadsafe(searching(), loop).result()"),
        ("serve()", "go.set()"),  # a connection that is kept alive
        ("request.getfixturevalue('service')", "go.set()"),
    ],
)
def test_a_worker_serves_the_running_test(suite, first, second):
    suite.write(SUITE.format(first=first, second=second))
    done = suite.record()
    assert (done.ret, suite.states()) == (0, {"S2": "verified"})
    assert NOTICE not in done.stdout.str()
