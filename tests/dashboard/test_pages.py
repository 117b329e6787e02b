import json
import re
from types import SimpleNamespace

import pytest

from coverage_core import Project
from coverage_core.api import Destination, Upload
from coverage_core.api.display import render_report
from coverage_core.coverage.figures import FIGURES, figure_text
from coverage_core.language import catalogue
from coverage_core.settings import bundled
from dashboard import address
from dashboard.widgets import column_matching, uploading

BROKEN_TEST = "tests/test_hotels.py::test_under_a_price"
MAP = """
skills:
  - {id: a, name: Alpha, priority: P0, owner: red, tools: [alpha], scenarios: [usual, odd]}
  - {id: b, name: Beta, priority: P1, owner: blue, depends_on: [c], tools: [beta]}
  - {id: c, name: Gamma, priority: P2, owner: blue, tools: [gamma], scenarios: [usual]}
"""
HEADER = "test_id,trial,outcome,skills,trace_id,tool,args\n"
ROWS = "t_a,1,passed,a/usual,1,alpha,{}\nt_b,1,passed,b,2,beta,{}\nt_c,1,failed,c,3,gamma,{}\n"


@pytest.fixture
def store_run(tmp_path, draw):
    """Stores rows of the plain table as a run, under a small map unless one is there."""

    def store(name="one", rows=ROWS, skill_map=None, **options):
        if skill_map or not (tmp_path / "skills.yaml").exists():
            (tmp_path / "skills.yaml").write_text(skill_map or MAP, encoding="utf-8")
        (tmp_path / "rows.csv").write_text(HEADER + rows, encoding="utf-8")
        Project().ingest("rows.csv", run=name, **options)

    return store


def test_the_overview_shows_the_figures_of_the_report(demo, draw):
    report, page = demo.report(), draw()
    assert [m.value for m in page.app.metric] == [
        figure_text(report.coverage, figure, report.map)
        for figure in (*FIGURES, "tested", "guarded")
    ]
    assert all(metric.delta.startswith("-") for metric in page.app.metric[:3])
    assert "Verified by: tag and calls" in page.text
    assert "Gate failed" in page.text
    assert f"{BROKEN_TEST} broke." in page.text


def test_an_unguarded_skill_leads_to_the_trial_that_noticed_nothing(demo, draw):
    matrix = draw("./matrix?state=unguarded")
    assert "unguarded" in matrix.text and "Book a hotel" not in matrix.text
    page = draw(matrix.link("Plan a day"))
    assert "1 test still passes when find_sights does nothing." in page.text
    assert "[not run, result invented]" in page.text


def test_a_figure_that_misses_the_gate_is_not_rounded_up_to_it(store_run, draw):
    store_run(skill_map="gate: {basic: 66.7, p0: 0}" + MAP)
    assert draw().app.metric[0].value == "66.67%"


def test_a_passing_gate_owns_up_to_a_loss(store_run, draw):
    store_run("one", ROWS.replace("failed", "passed"), "gate: {basic: 50}" + MAP)
    assert "would fail" not in draw().text
    store_run("two")
    assert "Gate passed With one as its baseline, it would fail. c " in draw().text


def test_the_stricter_gate_follows_the_run_to_compare_with(store_run, draw):
    store_run("good", ROWS.replace("failed", "passed"), "gate: {basic: 50}" + MAP)
    store_run("bad")
    store_run("same")
    assert "would fail" not in draw("?run=same").text
    assert "With good as its baseline, it would fail." in draw("?run=same&since=good").text


def test_a_branch_s_run_does_not_pass_for_the_week_s_news(store_run, draw):
    passing = ROWS.replace("failed", "passed")
    store_run("friday", passing, at="2026-03-06", labels={"branch": "develop"})
    store_run("monday", at="2026-03-09", labels={"branch": "develop"})
    store_run("request", passing, at="2026-03-10", labels={"branch": "fix"})
    news = "basic coverage in monday: 100.0% → 66.7% (-33.3) since friday."
    page = draw()
    assert news in page.text and news in render_report(Project().meeting(), "html").decode()
    main_line = draw(page.link("Open the main line"))
    assert main_line.app.metric[0].delta == "-33.3" and "another branch" not in main_line.text


def test_see_all_shows_what_the_overview_counted(store_run, draw, tmp_path):
    store_run("one")
    store_run("two")
    (tmp_path / "skills.yaml").write_text(MAP.replace("[beta]", "[other]"))
    page = draw(draw().link("See all: 1 lost"))
    assert "Lost 1 Beta" in page.text and "Map edits" in page.text
    assert page.app.metric[0].value == "33.3%"


def test_a_real_loss_leads_and_its_card_does_not_contradict_itself(store_run, draw):
    def rows(**trials):
        return "".join(
            f"{test},{n},{'passed' if letter == 'P' else 'failed'},{test.replace('_', '/')},,,\n"
            for test, letters in trials.items()
            for n, letter in enumerate(letters)
        )

    skills = "skills: [{id: shaky}, {id: broken, scenarios: [x, y, z]}]"
    store_run("one", rows(shaky="PPP", broken_x="PPP", broken_y="PPP", broken_z="PPP"), skills)
    store_run("two", rows(shaky="PFF", broken_x="FFF", broken_y="FFF", broken_z="FFF"))
    real, noise = draw("compare").text.split("Gained")[0].split("shaky", 1)
    assert "Chance does not explain that." in real and "could be noise" in noise
    assert real.count("unlikely to be noise") == 3
    gained = draw("compare?old=two&run=one").text.split("Gained")[1].split("shaky")[0]
    assert "Chance does not explain that." in gained and "too few trials" not in gained


def test_a_flaky_skill_with_a_perfect_rate_is_explained(store_run, draw):
    store_run(rows="t,1,passed,,1,beta,{}\nt,2,failed,,2,other,{}\n")
    text = draw("matrix?find=beta").text
    assert "1 of 1 trials · other trials of its tests never touched it ≈ flaky 100%*" in text


def test_a_long_name_keeps_its_id_in_the_graph(store_run, draw):
    store_run(skill_map=MAP.replace("Beta", "A name that goes on " * 6))
    assert r"…\n(b)" in draw("graph").app.get("graphviz_chart")[0].proto.spec


def test_what_an_agent_said_instead_of_a_call_is_not_folded_away(draw, write, trial):
    write("skills.yaml", "skills: [{id: a, tools: [pay]}]")
    asked = {"skills": "a", "query": "Pay it"}
    refusal = trial("t", calls=[], reply="I cannot", **asked)
    Project().ingest(write("old.jsonl", trial("t", calls=["pay"], **asked)), run="old")
    Project().ingest(write("new.jsonl", refusal), run="new")
    before, after = draw("compare?test=t").text.split("First difference")
    assert before.count("Pay it") == 2 and "I cannot" in after


def test_a_second_click_cannot_stop_an_upload_between_two_runs(store_run, monkeypatch):
    store_run()
    view = SimpleNamespace(project=Project(), record=lambda *_: None)
    files = {name: Upload(f"{name}.csv", (HEADER + ROWS).encode()) for name in ("mon", "tue")}
    # Streamlit stops a page wherever it is next used, so storing has to do without it.
    for module in (address, uploading):
        monkeypatch.setattr(module, "st", None)
    uploading._store(view, [([file], Destination(name)) for name, file in files.items()], False)
    assert [run.name for run in Project().runs()] == ["one", "mon", "tue"]


def test_the_columns_to_match_have_distinct_names_in_chinese():
    words = catalogue("zh")
    names = [words[name] for name in column_matching._fields().values()]
    assert len(set(names)) == len(names)


def test_the_cause_of_a_loss_leads_to_the_first_difference(demo, draw):
    page = draw(draw().link(f"{BROKEN_TEST} broke."))
    marked = page.text.partition("First difference: the arguments")[2]
    assert re.match(r" \d\. search_hotels .*max_price", marked)


@pytest.mark.parametrize(
    ("query", "names"),
    [
        ("", ["Alpha", "Beta", "Gamma"]),
        ("priority=P0", ["Alpha"]),
        ("owner=blue", ["Beta", "Gamma"]),
        ("owner=blue&state=failing", ["Gamma"]),
        ("state=at-risk", ["Beta"]),
        ("state=gaps", ["Alpha", "Gamma"]),
        ("find=+GAM", ["Gamma"]),
        ("owner=nobody&page=x", ["Alpha", "Beta", "Gamma"]),
        ("state=flaky", []),
    ],
)
def test_the_matrix_is_filtered_by_its_address(store_run, draw, query, names):
    store_run()
    assert re.findall("Alpha|Beta|Gamma", draw(f"matrix?{query}").text) == names


def test_a_filter_goes_into_the_address(store_run, draw):
    store_run()
    app = draw("matrix?page=2").app
    app.selectbox(key="owner-en").set_value("red")
    assert "Beta" not in draw(app).text
    assert app.query_params in ({"owner": "red"}, {"owner": ["red"]})


def test_a_scenario_that_a_skill_lacks_is_not_a_gap(store_run, draw):
    store_run()
    page = draw("matrix")
    assert re.findall("<th[^>]*>([^<]*)</th>", page.html)[2:] == ["usual", "Its own scenarios"]
    assert page.html.count('<td class="cell"></td>') == 1 and "○ odd" in page.text


def test_five_hundred_skills_with_scenarios_of_their_own_stay_readable(store_run, draw):
    skills = "".join(
        f"  - {{id: s{n}, depends_on: [{f's{n // 2}' if n else ''}], scenarios: [usual, own{n}]}}\n"
        for n in range(500)
    )
    store_run(rows="t,1,passed,s499,,,\n", skill_map="skills:\n" + skills)
    last = draw("matrix?page=99")
    assert "401–500 of 500" in last.text and "own499" in last.text  # the verified one comes last
    assert len(re.findall("<th[ >]", last.html)) == 4
    graph = draw("graph?around=s0")
    assert "The nearest 30 of 500 are drawn." in graph.text


def test_the_graph_says_why_a_skill_is_at_risk(store_run, draw):
    store_run()
    page = draw("graph")
    assert "Gamma (c) ✗ failing Beta (b) Fix t_c." in page.text
    assert "at risk" in page.app.get("graphviz_chart")[0].proto.spec


def test_trends_follow_the_label_and_the_map_switch(store_run, draw):
    store_run("old", at="2026-03-02", labels={"branch": "main"})
    store_run("side", at="2026-03-04", labels={"branch": "x"})
    grown = MAP + "  - {id: d}\n"
    store_run("new", at="2026-03-10", labels={"branch": "main"}, skill_map=grown)

    def basic(query):
        spec = draw(f"trends?{query}").app.get("plotly_chart")[0].proto.spec
        hovers = [text.split("<br>") for text in json.loads(spec)["data"][0]["hovertext"]]
        return [(basic[-5:-1], run) for run, basic, *_ in hovers], "map edited" in spec

    assert basic("") == ([("66.7", "old"), ("50.0", "new")], True)
    clicked = draw("trends?at=new").text
    assert "50.0% → 50.0%" in draw("trends?at=new&map=today").text
    assert "from the map" in clicked and "Map edits d was added." in clicked
    assert basic("map=today")[0] == [("50.0", "old"), ("50.0", "new")]
    assert basic("label=branch=x") == ([("66.7", "side")], False)
    assert [run for _, run in basic("label=*&per=run")[0]] == ["old", "side", "new"]
    assert [run for _, run in basic("label=*")[0]] == ["side", "new"]


def test_the_drill_down_opens_on_the_trial_that_failed(store_run, draw):
    store_run(rows='t,1,passed,a,1,alpha,{}\nt,2,failed,a,2,alpha,"{""city"":""Lyon""}"\n')
    page = draw("evidence?tag=a")
    assert "Outcome failed" in page.text and '{"city":"Lyon"}' in page.text
    assert "Lyon" not in draw(f"evidence{page.link('✓ 1')}").text
    assert '@pytest.mark.skill("a")' in page.app.code[0].value


def test_a_trace_becomes_a_task_script(store_run, draw):
    store_run()
    app = draw("evidence?tag=c").app
    next(b for b in app.button if "regression" in b.label).click()
    script = draw(app).app.code[0].value
    assert "draft: true" in script and "gamma" in script


def test_a_metric_leads_to_the_traces_behind_it(demo, draw):
    metrics = draw("metrics")
    assert f"of {demo.report().tests.trials} trials" in metrics.text
    assert "Outcome failed" in draw(metrics.link(BROKEN_TEST)).text
    production = draw("metrics?of=production&metric=call_validity")
    assert "Task success no data of 0 trials" in production.text
    assert "✗ error" in draw(production.link("synthetic-")).text


def test_a_skill_proved_only_by_unit_tests_comes_first_by_layer(demo, draw):
    listed = draw("metrics?of=layers").text.partition("the layers that prove them")[2]
    assert "proved by unit tests only" in listed.partition("Find a connection")[0]


def test_a_contract_breach_leads_to_its_trace(store_run, draw):
    store_run(skill_map="contracts: {beta: {args: {required: [city]}}}" + MAP)
    page = draw("metrics?of=contracts")
    assert "city" in page.text
    assert "1. beta" in draw(page.link("2")).text


def test_demand_puts_what_is_used_but_not_verified_on_top(demo, draw):
    demand = demo.meeting().demand
    most_used_gap = next(skill for skill in demand.skills if skill.state != "verified")
    page = draw(f"demand?skill={most_used_gap.id}")
    assert f"Much used, not verified {most_used_gap.name}" in page.text
    assert "Error rate" in page.app.get("plotly_chart")[0].proto.spec
    assert "of traffic" in draw("?by=demand").text


def test_an_assignment_is_still_there_next_week(store_run, draw):
    store_run()
    app = draw("evidence?tag=c").app
    app.text_input[0].set_value("search team")
    app.text_input[1].set_value("ask ops@example.com")
    next(button for button in app.button if button.label == "Save").click()
    draw(app)
    store_run("two")
    text = draw().text
    assert "search team · ask ops@example.com" in text


def test_a_new_run_and_a_map_edit_show_without_a_restart(store_run, draw, tmp_path):
    store_run()
    assert draw().app.metric[0].value == "66.7%"
    store_run("two", ROWS.replace("failed", "passed"))
    assert draw().app.metric[0].value == "100.0%"
    (tmp_path / "skills.yaml").write_text(MAP + "  - {id: d}\n")
    page = draw()
    assert page.app.metric[0].value == "75.0%" and "under today's map" in page.text


def test_each_viewer_has_their_own_language(store_run, draw, monkeypatch):
    words = {"{test} was fixed.": "{test} 已修复。", "Gate passed": "门禁通过"}
    monkeypatch.setattr("coverage_core.language.catalogue", lambda c: words if c == "zh" else {})
    store_run()
    store_run("two", ROWS.replace("failed", "passed"))
    chinese = draw("?lang=zh")
    assert "t_c 已修复。" in chinese.text and "lang=zh" in chinese.link("Gamma")
    assert "t_c was fixed." in draw().text
    monkeypatch.setenv("SKILLCOV_LANG", "zh")
    assert "门禁通过" in draw().text and "Gate passed" in draw("?lang=en").text


RUN_PAGES = ["overview", "matrix", "graph", "trends", "evidence", "compare", "metrics", "demand"]


@pytest.mark.parametrize("name", RUN_PAGES)
def test_an_empty_folder_says_what_to_do_and_stays_empty(draw, tmp_path, name):
    page = draw(name)
    missing = "No production traces are" if name == "demand" else "No run is"
    assert f"{missing} stored yet" in page.text
    assert any("skillcov ingest" in code.value for code in page.app.code)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", [*RUN_PAGES, "data"])
def test_odd_runs_and_broken_files_give_a_sentence(store_run, draw, tmp_path, name):
    store_run(rows=",,,,1,alpha,{}\n")
    if name == "demand":  # without traffic, it looks at no run and no map
        (traffic := tmp_path / "traffic.csv").write_text("query,tool\nHello,alpha\n")
        Project().ingest(traffic, production=True)
    assert "Open the Data page" not in draw(name).text
    (tmp_path / "skills.yaml").write_text("skills: [{id: a, status: planned}]")
    assert "Open the Data page" not in draw(name).text
    assert "There is no run named “gone”" in draw(f"{name}?run=gone").text
    (tmp_path / "skills.yaml").write_text("skills:\n  - {id: a, priorty: P0}\n")
    assert re.search("skills.yaml.*2.*Did you mean “priority”", draw(name).text)
    (tmp_path / "skills.yaml").unlink()
    assert "there is no skill map here" in draw(name).text
    (tmp_path / ".skillcov/coverage.duckdb").write_text("not a database")
    assert "Restore a copy" in draw(name).text


@pytest.mark.parametrize(
    ("target", "sentence"),
    [
        ("evidence?tag=a/usul", "Did you mean “a/usual”?"),
        ("evidence?test=gone", "The run one has no test gone."),
        ("evidence?test=t_a&trial=9", "t_a has no trial 9 in this run."),
        ("evidence?trace=gone&production=1", "The trace gone is not stored."),
        ("compare?old=gone", "There is no run named “gone”"),
        ("compare?test=gone", "This run does not have the test."),
        ("compare", "Choose two different runs"),
    ],
)
def test_a_stale_link_gives_a_sentence(store_run, draw, target, sentence):
    store_run()
    assert sentence in draw(target).text


def test_a_deleted_run_to_compare_with_leaves_a_way_on(store_run, draw):
    store_run()
    assert draw(draw("?since=gone").link("Go to the latest run")).app.metric


def test_a_partial_run_is_shown_only_by_name(store_run, draw):
    store_run("cut", ROWS + "t_d,1,unheard-of,,,,\n", skip_bad=True, at="2026-03-09")
    assert "Every stored run is partial. Choose one" in draw().text
    assert "The gate cannot judge this run." in draw("?run=cut").text
    assert "partial run" in draw("matrix?run=cut").text
    store_run("whole", at="2026-03-02")
    assert "Using whole, because the newer run cut is partial." in draw().text


def test_an_older_pass_is_not_shown_as_today_s(store_run, draw, write):
    write("skills.yaml", "skills: [{id: S1}]\ngate: {basic: 0, p0: 0}")
    rows = "t_a,1,passed,S1,,,\n"
    store_run("whole", rows, at="2026-03-02")
    store_run("cut", f"{rows}t_b,1,unheard-of,,,,\n", skip_bad=True, at="2026-03-09")
    assert "Gate passed" in draw("?run=whole").text
    assert "Gate passed" not in draw().text


def test_a_read_only_dashboard_offers_no_way_to_write(store_run, draw, monkeypatch):
    store_run()
    assert draw().app.text_input and draw("data").app.get("file_uploader")
    monkeypatch.setenv("SKILLCOV_READ_ONLY", "1")
    assert not draw().app.text_input and not draw("data").app.get("file_uploader")
    assert not draw("evidence?tag=c").app.text_input


def test_the_real_airline_runs(real_data, draw, tmp_path):
    (tmp_path / "skills.yaml").write_bytes(
        (bundled("skill_maps") / "tau-airline.yaml").read_bytes()
    )
    Project().ingest(real_data / "logs/tau-bench/gpt-4o-airline.json", run="gpt-4o")
    assert draw().app.metric[0].value == "18.2%"
    assert "42.0% of 200 trials" in draw("metrics").text
    assert "First difference" in draw("compare?test=task-1").text


def test_a_trace_shows_the_errors_that_the_map_defines(draw, write, trial):
    rule = "{name: '*', result: {code: 7}}"
    write("skills.yaml", f"error_when: [{rule}]\nskills: [{{id: a, tools: [pay]}}]")
    Project().ingest(write("run.jsonl", trial("t", skills="a", calls=["pay"], result={"code": 7})))
    text = draw("evidence?tag=a").text
    assert "The call of pay errored or was never answered." in text
    assert "✗ error" in text


def test_a_moved_test_is_compared_with_its_former_self(draw, write, trial):
    write("skills.yaml", "skills: [{id: a, tools: [pay]}]")
    for run, tool in (("old", "pay"), ("new", "guess")):
        rows = trial(f"{run}.py::test_pay", skills="a", calls=[tool], trace_id=f"trace-{run}")
        Project().ingest(write("run.jsonl", rows), run=run)
    assert "trace-old" in draw("compare?old=old&run=new&test=new.py::test_pay").text


def test_a_test_that_changed_in_two_ways_counts_once(store_run, draw):
    store_run("one", "t,1,passed,a,1,alpha,{}\n")
    store_run("two", "t,1,failed,a,1,beta,{}\n")
    assert (
        "Tests that changed 1 Test Change Detail t regressed, changed path" in draw("compare").text
    )
