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
        "start(lambda: (jobs.put(1), jobs.get(), late()))",  # a queue of its own
        "start(lambda: (go.wait(9), jobs.get_nowait(), search()))",  # a pool of connections
        "start(loop.run_forever); asyncio.run_coroutine_threadsafe(asyncio.to_thread(late), loop)",
    ],
)
def test_a_straggler_counts_for_no_test(suite, first):
    suite.write(SUITE.format(first=first, second="jobs.put(1); go.set()"))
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


ON_ONE_LOOP = """
import asyncio, functools
{marking}

go, done, jobs, kept = asyncio.Event(), asyncio.Event(), asyncio.Queue(), []

@skill_tool
def search(): done.set()

def start(work): kept.append(asyncio.create_task(work))
async def late(): await go.wait(); search()
async def streaming():
    kept.append(asyncio.create_task(go.wait()))
    kept[-1].add_done_callback(jobs.put_nowait)
    await jobs.get(); search()
async def working(): (await jobs.get())()
async def serve():
    async def handle(reader, writer): writer.close(); search()
    kept.append(await asyncio.start_server(handle, "127.0.0.1", 0))
async def ask():
    _, writer = await asyncio.open_connection(*kept[0].sockets[0].getsockname())
    await done.wait(); writer.close(); kept[0].close()

@on_loop
async def test_first(): {first}

@skill("S2")
@on_loop
async def test_second():
    {second}
    await asyncio.wait_for(done.wait(), 9)
"""
SHARED_LOOPS = {
    "asyncio": "on_loop = pytest.mark.asyncio(loop_scope='module')",
    "anyio": """
on_loop = pytest.mark.anyio
@pytest.fixture(scope="module")
def anyio_backend(): return "asyncio"
@pytest.fixture(scope="module", autouse=True)
async def client(anyio_backend): yield
""",
    "": """
runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
on_loop = lambda test: functools.wraps(test)(lambda: runner.run(test()))
def teardown_module(): runner.close()
""",
}


@pytest.mark.parametrize("plugin", SHARED_LOOPS)
@pytest.mark.parametrize(
    ("first", "second", "state"),
    [
        ("start(late())", "go.set()", "unconfirmed"),
        ("start(streaming())", "go.set()", "unconfirmed"),
        ("pass", "start(late()); go.set()", "verified"),
        ("start(working())", "await jobs.put(search)", "verified"),
        ("await serve()", "await ask()", "verified"),
    ],
)
def test_a_task_on_a_shared_loop_works_for_its_own_test(suite, plugin, first, second, state):
    suite.write(ON_ONE_LOOP.format(marking=SHARED_LOOPS[plugin], first=first, second=second))
    done = suite.record(
        "-oasyncio_default_fixture_loop_scope=module", plugins=[plugin or "skillcov"]
    )
    assert (done.ret, suite.states()) == (0, {"S2": state})
    assert (NOTICE in done.stdout.str()) == (state == "unconfirmed")


def test_a_shared_fixture_s_task_serves_the_running_test(suite):
    marking = """
import pytest_asyncio
on_loop = pytest.mark.asyncio(loop_scope="module")
@pytest_asyncio.fixture(scope="module", loop_scope="module", autouse=True)
async def service(): start(late())
"""
    suite.write(ON_ONE_LOOP.format(marking=marking, first="pass", second="go.set()"))
    done = suite.record("-oasyncio_default_fixture_loop_scope=module", plugins=["asyncio"])
    assert (done.ret, suite.states()) == (0, {"S2": "verified"})


def test_a_span_counts_for_the_test_in_which_it_began(suite):
    suite.write("""
        from opentelemetry.sdk.trace import TracerProvider
        tool = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "search"}
        tracer, spans = TracerProvider(shutdown_on_exit=False).get_tracer("agent"), []

        def test_first(): spans.append(tracer.start_span("search", attributes=tool))

        @skill("S2")
        def test_second(): spans[0].end()
    """)
    assert (suite.record().ret, suite.states()) == (0, {"S2": "unconfirmed"})
