import json
import re
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from coverage_core import Project
from coverage_core.language import catalogue

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect

BROKEN_TEST = "tests/test_hotels.py::test_under_a_price"


@pytest.fixture(scope="module")
def shared(tmp_path_factory, serve):
    """One server for all the tests that need no options, since starting one is slow."""
    folder = tmp_path_factory.mktemp("served")
    with serve(folder) as (address, _):
        yield folder, address


@pytest.fixture
def tmp_path(shared):
    """The shared server's folder, emptied for each test."""
    for path in shared[0].iterdir():
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    return shared[0]


@pytest.fixture
def url(shared, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return shared[1]


@pytest.fixture
def see(page, settle):
    """`see("text")` waits until the page shows it and has finished drawing."""

    def wait(text):
        expect(main(page).get_by_text(text).first).to_be_visible()
        settle(page)

    return wait


def store(run, day, failing="", branch=None, skills="abc"):
    """Store a run with one test for each skill."""
    rows = [f"test_{s},{'failed' if s in failing else 'passed'},{s}\n" for s in skills]
    Path("run.csv").write_text("test_id,outcome,skills\n" + "".join(rows))
    Project().ingest(
        "run.csv", run=run, at=f"2026-{day}", labels={"branch": branch} if branch else {}
    )


def drop(page, box, **contents):
    """Drop files into an upload box. `week_1_csv=` is named week_1.csv."""
    files = [
        {"name": ".".join(name.rsplit("_", 1)), "mimeType": "text/plain", "buffer": text.encode()}
        for name, text in contents.items()
    ]
    page.locator("input[type=file]").nth(box).set_input_files(files)


def press(page, label):
    page.get_by_role("button", name=label, exact=True).click()


def go(page, title):
    page.get_by_test_id("stPageLink-NavLink").filter(has_text=title).click()


def main(page):
    return page.locator(".stMain")


def choose(page, label, option):
    """A list closes when its page scrolls or is redrawn, so it may have to be opened again."""
    for _ in range(20):
        main(page).get_by_role("combobox", name=label).click()
        with suppress(playwright.TimeoutError):
            return page.get_by_role("option", name=option).click(timeout=3_000)
    return pytest.fail(f"{label} never offered {option}")


def point_at(page, point, text):
    """Plotly forgets the pointer when it redraws, which a busy machine may do late."""
    for _ in range(240):
        page.mouse.move(0, 0)
        point.hover(force=True)
        page.wait_for_timeout(250)
        if text in page.locator(".hoverlayer").first.text_content():
            return
    pytest.fail(f"No tooltip holds {text}")


def test_a_whole_meeting(demo, url, page, see, skillcov):
    page.goto(url)
    page.evaluate("window.neverReloaded = true")
    see("Gate failed")
    see("unlikely to be noise")

    # Why was it lost? One click, and the way back works.
    main(page).get_by_role("link", name=f"{BROKEN_TEST} broke.").click()
    see("First difference: the arguments")
    shared = page.url
    page.go_back()
    see("Next tests")

    # Who closes the top gap?
    main(page).get_by_role("button", name="Assign").first.click()
    page.get_by_role("textbox", name="Assignee").fill("stays team")
    page.get_by_role("textbox", name="Note").fill("pass the limit on")
    page.get_by_role("button", name="Save").click()
    see("stays team · pass the limit on")
    expect(page.get_by_role("button", name="Save")).to_be_hidden()

    go(page, "Matrix")
    see("Find a skill")
    choose(page, "State", "flaky")
    expect(main(page).get_by_text("Suggest hotels")).to_have_count(0)
    expect(page).to_have_url(re.compile("matrix.*state=flaky"))
    main(page).get_by_role("link", name=re.compile("weather.standard.*: flaky")).click()
    see("Outcome failed")
    main(page).get_by_role("button", name="Make a regression test").click()
    see("Download the task script")

    go(page, "Skill graph")
    see("What is at risk, and why")
    page.locator(".stGraphVizChart a", has_text="at risk").click()
    see("at risk: needs budget")

    go(page, "Trends")
    see("map edited")
    last_point = page.locator(".scatterlayer .trace").first.locator(".point").last
    point_at(page, last_point, "week-12")
    last_point.click(force=True)
    see("week-11 → week-12")
    main(page).get_by_role("link", name="Compare them in full").click()
    see("Tests that changed")

    go(page, "Metrics")
    see("Trials that did not pass")
    main(page).get_by_role("link", name="Fallback rate").click()
    see("Traces that fell back")
    go(page, "Demand")
    see("Much used, not verified")
    go(page, "Data")
    see("Unmapped tools")

    # The file for those who missed it is the one that the command writes.
    go(page, "Overview")
    see("Next tests")
    assert page.evaluate("window.neverReloaded")
    main(page).get_by_role("button", name="Download").click()
    for label, options in {
        "Review pack (HTML)": ["--format", "html"],
        "Scenarios (CSV)": ["--format", "csv", "--per", "scenario"],
    }.items():
        with page.expect_download() as download:
            page.get_by_role("button", name=label).click()
        assert skillcov("report", *options, "--output", "expected").code == 0
        assert download.value.path().read_bytes() == Path("expected").read_bytes()

    # Next week's run lands while the page is open, and the pasted link still shows the same.
    Path("next.csv").write_text("test_id,outcome,skills\nt,failed,budget\n")
    assert skillcov("ingest", "next.csv", "--run", "week-13").code == 0
    page.reload()
    see("week-13 ·")
    see("stays team · pass the limit on")
    page.goto(shared)
    see("First difference: the arguments")


def test_a_newcomer_uploads_a_map_and_a_run(tmp_path, serve, page, settle):
    def upload(box, name, content):
        settle(page)
        file = {"name": name, "mimeType": "text/plain", "buffer": content.encode()}
        page.locator("input[type=file]").nth(box).set_input_files(file)

    with serve(tmp_path, with_streamlit=True) as (url, server):
        page.goto(url)
        listening = [c for c in psutil.Process(server.pid).net_connections() if not c.raddr]
        assert {connection.laddr.ip for connection in listening} <= {"127.0.0.1", "::1"}
        page.get_by_role("link", name="upload them").click()
        expect(main(page)).to_contain_text("Upload a skill map")
        upload(1, "map.yaml", "skills:\n  - {id: a, tols: [search]}\n")
        expect(main(page)).to_contain_text("Did you mean “tools”?")
        upload(0, "cut.jsonl", '{"trace_id": "1", "tool": "search"}\n{"trace_id": "2", "to\n{}\n')
        expect(main(page)).to_contain_text("cut.jsonl, line 2")
        expect(main(page)).to_contain_text("Nothing is stored until every file can be read.")
        assert "--skip-bad" not in main(page).inner_text()
        assert not list(tmp_path.iterdir())

        page.reload()
        expect(main(page)).to_contain_text("Upload a skill map")
        upload(1, "map.yaml", "skills:\n  - {id: a, tools: [search]}\n  - {id: b}\n")
        page.get_by_role("button", name="Use this map").click()
        expect(main(page)).to_contain_text("Wrote skills.yaml")
        upload(0, "run.csv", "test_id,outcome,tool\nt,passed,search\n")
        page.get_by_role("button", name="Store").click()
        page.get_by_role("link", name="Have a look").click()
        expect(page.get_by_test_id("stMetricValue").first).to_have_text("50.0%")


ODD = '![p](http://x.invalid) **b** :red[r] $m$ <img src=x><a href="x">a<b> &amp; \\N \\'


def test_users_text_stays_text_on_every_page(tmp_path, serve, page, settle, monkeypatch):
    odd_id = re.sub("[/;]", "", ODD)
    skills = [
        {"id": odd_id, "name": ODD, "owner": ODD, "tools": ["t"], "scenarios": [{"id": odd_id}]},
        {"id": "b", "name": '<i>"\\N&lt;', "depends_on": [odd_id]},
    ]
    monkeypatch.chdir(tmp_path)
    Path("skills.yaml").write_text(json.dumps({"name": ODD, "skills": skills}))
    call = {"trace_id": ODD, "tool": ODD, "args": ODD, "query": ODD, "status": "error"}
    for day, outcome in ((1, "passed"), (9, "failed")):
        trial = {"test_id": ODD, "outcome": outcome, "skills": [odd_id, "<u>"]}
        rows = [call | trial, call | trial | {"tool": "t", "status": "ok"}]
        rows.append({"test_id": "b", "outcome": "passed", "skills": "b"})
        Path("log.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        Project().ingest("log.jsonl", run=f"{day} {ODD}", at=f"2026-03-0{day}", labels={ODD: ODD})
    Project().ingest("log.jsonl", production=True)
    titles = ["Matrix", "Skill graph", "Trends", "Drill-down", "Compare", "Metrics", "Demand"]
    with serve(tmp_path, "--read-only") as (url, _):
        page.goto(url)
        for title, heading in [(t, t) for t in [*titles, "Data"]] + [("Overview", ODD)]:
            go(page, title)
            expect(main(page).locator("h1")).to_have_text(heading)
            settle(page)
            expect(main(page)).to_contain_text(ODD)
            assert not main(page).locator('img, a[href="x"], u, strong, .katex').count()
            assert not main(page).get_by_text("Open the Data page").count()
            if title == "Skill graph":
                expect(page.locator(".stGraphVizChart")).to_contain_text('<i>"\\N&lt;')
            if title == "Trends":
                point_at(page, page.locator(".scatterlayer .point").first, ODD)
        assert not main(page).get_by_role("button", name="Assign").count()


def test_the_language_holds_across_pages_and_in_downloads(demo, url, page, settle, skillcov):
    def chinese(text):
        return catalogue("zh").get(text, text)

    page.goto(f"{url}/?run=week-11")
    page.get_by_text("简体中文").click()
    expect(page).to_have_url(re.compile("lang=zh"))
    link = page.get_by_test_id("stPageLink-NavLink").nth(1)
    expect(link).to_have_attribute("href", re.compile("lang=zh"))
    link.click()
    expect(main(page).locator("h1")).to_have_text(chinese("Matrix"))
    expect(main(page)).to_contain_text("week-11 ·")
    settle(page)
    main(page).get_by_role("button", name=chinese("Download")).click()
    with page.expect_download() as download:
        page.get_by_role("button", name=chinese("Skills (CSV)")).click()
    skillcov("report", "--run", "week-11", "--lang", "zh", "--output", "expected.csv")
    assert download.value.path().read_bytes() == Path("expected.csv").read_bytes()


def test_eight_writers_beside_an_open_dashboard(url, page, settle, write, trial):
    write("skills.yaml", "skills: [" + ", ".join(f"{{id: S{n}}}" for n in range(8)) + "]")
    files = [write(f"{n}.jsonl", trial(f"test_{n}", skills=f"S{n}")) for n in range(8)]
    page.goto(url)
    settle(page)
    ingest = [sys.executable, "-m", "coverage_core", "ingest", "--run", "shared"]
    writers = [subprocess.Popen([*ingest, file]) for file in files]
    while any(writer.poll() is None for writer in writers):
        page.reload()
        settle(page)
        expect(main(page).get_by_text(re.compile("No run is stored|of 8 skills"))).to_be_visible()
    assert [writer.returncode for writer in writers] == [0] * 8
    page.reload()
    expect(main(page).get_by_text("8 of 8 skills verified")).to_be_visible()


def test_the_command_welcomes_a_newcomer_who_has_no_map(url, page):
    page.goto(url)
    expect(main(page)).to_contain_text("skillcov init FILES", timeout=30_000)


def test_what_changed_since_last_week(url, page, see):
    letters = "abcdefghij"
    Path("skills.yaml").write_text(json.dumps({"skills": [{"id": s} for s in letters]}))
    store("early", "02-02", letters, skills=letters)
    store("friday", "03-06", "", "develop", letters)
    Path("skills.yaml").write_text(json.dumps({"skills": [{"id": s} for s in f"{letters}k"]}))
    store("monday", "03-09", letters[:8], "develop", letters)
    store("request", "03-10", "", "fix", letters)
    store("tuesday", "03-11", letters[:8], "develop", letters)
    page.goto(url)
    see("since friday")
    see("Not shown: 4 more lost")
    see("are passed over: request (fix)")
    choose(page, "Compare with", "since monday")
    see("No skill or scenario was gained or lost.")
    go(page, "Metrics")
    see("Changes are since monday.")
    expect(page).to_have_url(re.compile("(?=.*since=monday)(?=.*run=tuesday)"))

    page.goto(f"{url}/trends?map=today&at=tuesday")
    see("Basic coverage 90.9% → 18.2%")
    main(page).get_by_role("link", name="Compare them in full").click()
    see("was 90.9%")
    page.goto(f"{url}/?run=friday")
    see("Both runs are judged under today's map.")
    expect(main(page)).not_to_contain_text("k was added")


def episode(trial, cabin, thought=None):
    def calling(tool, args):
        call = {"id": tool, "function": {"name": tool, "arguments": json.dumps(args)}}
        answer = {"role": "tool", "tool_call_id": tool, "content": "done"}
        return [{"role": "assistant", "tool_calls": [call]}, answer]

    said = [("user", "A flight, please"), ("assistant", "Which cabin?"), ("user", "The best")]
    traj = [{"role": role, "content": text} for role, text in said]
    traj += calling("think", {"thought": thought}) if thought else []
    traj += [*calling("book", {"cabin": cabin}), {"role": "assistant", "content": "Booked"}]
    task = {"actions": [{"name": "book", "kwargs": {"cabin": "first"}}]}
    return {"task_id": 1, "trial": trial, "reward": 0, "traj": traj, "info": {"task": task}}


def test_why_it_fails(url, page, see):
    Path("skills.yaml").write_text("""
        ignore_tools: [think]
        skills:
          - {id: book, scenarios: [{id: business, tools: [{name: book, args: {cabin: business}}]}]}
          - {id: seat, depends_on: [book]}
          - {id: meal, name: Order a meal, depends_on: [seat]}
    """)
    trials = [episode(0, "economy"), episode(1, "business"), episode(2, "economy", "hm")]
    Path("tau.json").write_text(json.dumps(trials))
    Path("meal.csv").write_text("test_id,outcome,skills\nt,passed,meal\n")
    Project().ingest(["tau.json", "meal.csv"], run="one")
    page.goto(f"{url}/evidence?tag=book/business")
    see('cabin is "business", expected "first"')
    expect(main(page).locator(".chip.touched")).to_have_text(["✗ 1 ●"])
    expect(main(page).locator(".said, .call")).to_contain_text(
        ["A flight", "Which cabin?", "The best", "fits the rule of book/business", "Booked"]
    )
    main(page).get_by_role("link", name="1. book").first.click()
    expect(main(page).locator(".call.marked")).to_be_in_viewport()
    main(page).get_by_role("button", name="Make a regression test").click()
    see('skills: ["book/business"]')
    see("pytest --skillcov regression-task-1-1")
    main(page).get_by_role("link", name="✗ 0").click()
    see('This trace did not touch book/business. book was called with cabin="economy"')
    see("came nearest to the rule")

    page.goto(f"{url}/compare?test=task-1&old_trial=0&trial=2")
    see("They differ only in tools that the map ignores: think.")
    go(page, "Skill graph")
    see("Also verify: seat")
    expect(main(page).locator("tbody tr").first).to_contain_text(re.compile(r"^book.*\(meal\)"))
    expect(page.locator(".stGraphVizChart")).to_contain_text("Order a meal (meal)")


def test_a_colleague_assigns_first_and_the_files_go_round(url, page, see):
    Path("skills.yaml").write_text("skills: [{id: a}, {id: b}, {id: c}]")
    store("week 1", "03-02", "c")
    page.goto(url)
    see("Next tests")
    main(page).get_by_role("button", name="Assign").click()
    note = f"https://tracker.example.com/{'x' * 200}"
    page.get_by_role("textbox", name="Assignee").fill("search team")
    page.get_by_role("textbox", name="Note").fill(note)
    Project().assign("c", "payments team")
    press(page, "Save")
    see("someone else changed the assignment of c first")
    see(f"search team · {note}")
    assert Project().assignments()["c"].assignee == "payments team"
    press(page, "Save mine instead")
    expect(main(page)).not_to_contain_text("payments team")
    go(page, "Matrix")
    see("Find a skill")
    see(f"search team · {note}")

    main(page).get_by_role("button", name="Download").click()
    for label, name, text in (
        ("Headline figures (CSV)", "figures-week-1.csv", "66.66"),
        ("Skills (CSV)", "skills-week-1.csv", note),
        ("Review pack (HTML)", "review-week-1.html", note),
    ):
        with page.expect_download() as download:
            press(page, label)
        content = download.value.path().read_text(encoding="utf-8")
        assert download.value.suggested_filename == name and text in content
    page.goto("about:blank")
    page.set_content(content)
    assert not page.evaluate(SPILLS, "html, .scroll")


SPILLS = "s => [...document.querySelectorAll(s)].some(e => e.scrollWidth > e.clientWidth + 1)"


def test_the_matrix_on_a_projector_and_on_a_phone(url, page, see):
    names = [f"s{n}" for n in range(60)]
    skills = [
        {"id": name, "owner": f"team {n % 3}", "scenarios": ["usual", f"own{n // 2}"]}
        for n, name in enumerate(names)
    ]
    Path("skills.yaml").write_text(json.dumps({"skills": skills}))
    store("one", "03-02", ["s0/usual"], skills=[f"{name}/usual" for name in names])
    page.goto(f"{url}/matrix")
    see("Find a skill")
    main(page).get_by_text("By owner").click()
    see("19 of 20 verified")
    expect(main(page).locator("th")).to_have_text(["Skill", "State", "usual", "Its own scenarios"])
    shared_cell = main(page).locator("td.cell a").nth(1)
    expect(shared_cell).to_have_text(re.compile(r"^✗\s*0%$"), use_inner_text=True)
    page.set_viewport_size({"width": 1280, "height": 720})
    main(page).locator("tbody tr").last.locator("td").first.scroll_into_view_if_needed()
    expect(main(page).locator("th").first).to_be_in_viewport()
    assert not page.evaluate(SPILLS, ".stMain")
    page.set_viewport_size({"width": 390, "height": 720})
    expect(shared_cell).to_have_text(re.compile(r"^✗ usual\s*0%$"), use_inner_text=True)
    assert not page.evaluate(SPILLS, ".stMain, .scroll")
    page.goto(url)
    see("gaps first")
    assert not page.evaluate(SPILLS, ".stMain, .scroll")


def test_uploads_say_what_they_will_do_and_can_be_undone(url, page, see):
    def runs():
        project = Project()
        return {run.name: project.run_sizes()[run.run_id][0] for run in project.runs()}

    Path("skills.yaml").write_text("skills: [{id: a}]")
    header = "test_id,outcome,skills\n"
    page.goto(f"{url}/data")
    see("Upload a skill map")
    drop(page, 1, map_yaml="skills: [{id: a}, {id: b}]")
    see("The map is valid.")
    drop(page, 0, mon_csv=f"{header}t,passed,a\n", tue_csv=f"{header}t,failed,a\n")
    see("tue.csv (table): 0 traces, 0 tool calls, 1 trials")
    see("These files look like different runs")
    page.get_by_role("button", name="Store").dblclick(delay=60)
    see("Added to run tue")
    assert runs() == {"mon": 1, "tue": 1}
    expect(main(page)).not_to_contain_text("Nothing new")

    drop(page, 0, live_csv="query\nWhere is my card?\n")
    see("These files hold no test results")
    main(page).get_by_text("This is production traffic").click()
    expect(main(page)).not_to_contain_text("These files hold no test results")
    press(page, "Store")
    see("Added to production")

    drop(page, 0, odd_csv="Szenario;Urteil\nt;passed\nu;failed\n")
    see("odd.csv: ")
    assert "--column" not in main(page).inner_text()
    press(page, "Use this map")  # It has waited through the other box's upload.
    see("Wrote skills.yaml")
    choose(page, re.compile("Test$"), "Szenario")
    expect(page.get_by_role("option")).to_have_count(0)
    choose(page, "Outcome", "Urteil")
    see("odd.csv (table): 0 traces, 0 tool calls, 2 trials")
    page.get_by_role("textbox", name="Run name").fill("tue")
    press(page, "Store")
    see("The run tue exists already.")
    assert runs() == {"mon": 1, "tue": 1}
    main(page).get_by_text("Replace it").click()
    press(page, "Store")
    see("Added to run tue")
    assert runs() == {"mon": 1, "tue": 2}

    main(page).get_by_text("Rename or delete a run").click()
    choose(page, "Run", "tue")
    page.get_by_role("textbox", name="New name").fill("mon")
    press(page, "Rename")
    see("a name that no other run has")
    page.get_by_role("textbox", name="New name").fill("wed")
    press(page, "Rename")
    see("The run tue is now named wed.")
    choose(page, "Run", "mon")
    main(page).get_by_role("button", name=re.compile("^Delete")).click()
    press(page, "Delete for good")
    see("The run mon was deleted.")
    assert runs() == {"wed": 2}


def test_metrics_work_before_any_test_run(url, page, see):
    Path("skills.yaml").write_text("skills: [{id: a, tools: [pay]}]")
    Path("live.csv").write_text("trace_id,query,tool,status\np1,Pay it,pay,error\np2,Pay,pay,ok\n")
    Project().ingest("live.csv", production=True)
    page.goto(url)
    see("Production traffic is stored.")
    go(page, "Metrics")
    see("50.0%")
    main(page).get_by_role("link", name="p1").click()
    see("✗ error")
