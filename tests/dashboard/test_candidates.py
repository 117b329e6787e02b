import pytest
from playwright.sync_api import expect

from coverage_core import Project
from coverage_core.coverage.figures import percent_text


def begin_to_accept(page, url, settle):
    main = page.locator(".stMain")
    page.goto(f"{url}/candidates?model=offline")
    expect(main.locator(".scatterlayer .point").first).to_be_visible()
    settle(page)
    main.get_by_role("button", name="Accept").click()


def test_an_accepted_candidate_is_an_untested_skill(demo, tmp_path, serve, page, settle):
    before, text_before = demo.report(), demo.map_path.read_text(encoding="utf-8")
    main = page.locator(".stMain")
    with serve(tmp_path) as (url, _):
        begin_to_accept(page, url, settle)
        page.get_by_role("textbox", name="Id").fill("newcomer")
        page.get_by_role("textbox", name="Name").fill("A new skill")
        page.get_by_role("button", name="Add to the map").click()
        expect(main.get_by_text("Added the skill “newcomer”")).to_be_visible()
        settle(page)

        after = Project(demo.map_path, demo.store).report()
        verified = sum(skill.verified for skill in before.skills)
        assert after.coverage.basic * (len(before.skills) + 1) == 100 * verified
        page.get_by_test_id("stPageLink-NavLink").filter(has_text="Overview").click()
        expect(main.get_by_text(percent_text(after.coverage.basic)).first).to_be_visible()
        page.get_by_test_id("stPageLink-NavLink").filter(has_text="Matrix").click()
        expect(main.get_by_role("row").filter(has_text="A new skill")).to_contain_text("ntested")
    lines = iter(demo.map_path.read_text(encoding="utf-8").splitlines())
    assert all(line in lines for line in text_before.splitlines())


def test_an_accept_after_a_colleague_s_decision_is_answered(demo, tmp_path, serve, page, settle):
    main, before = page.locator(".stMain"), demo.map_path.read_bytes()
    with serve(tmp_path) as (url, _):
        begin_to_accept(page, url, settle)
        page.get_by_role("textbox", name="Name").fill("My own words")
        demo.dismiss_candidate(demo.discover(model="offline").candidates[0])
        page.get_by_role("button", name="Add to the map").click()
        expect(main.locator(".notice")).to_contain_text("no longer a candidate")
        expect(main.locator(".notice")).to_contain_text("My own words")
    assert demo.map_path.read_bytes() == before


def test_demand_before_any_run_downloads_its_period(skillcov, write, tmp_path, serve, page, settle):
    write(
        "skills.yaml", "skills: [{id: hours, examples: [Opening hours]}, {id: pay, tools: [pay]}]"
    )
    rows = "1,2026-03-03,Opening hours,\n2,2026-03-10,Opening hours,\n3,2026-03-10,Pay now,pay\n"
    skillcov("ingest", write("live.csv", "trace_id,timestamp,query,tool\n" + rows), "--production")
    main = page.locator(".stMain")
    with serve(tmp_path) as (url, _):
        page.goto(f"{url}/demand?week=2026-03-09")
        expect(
            main.get_by_text("50.0% of the requests got a skill by their wording")
        ).to_be_visible()
        expect(main.get_by_role("row").filter(has_text="hours")).to_contain_text("no data")
        settle(page)
        main.get_by_role("button", name="Download").click()
        with page.expect_download() as started:
            page.get_by_role("button", name="Demand (CSV)").click()
        assert started.value.suggested_filename == "demand-week-of-2026-03-09.csv"
        assert "hours,hours,untested,1,50" in started.value.path().read_text("utf-8-sig")


def press(draw, drawn, label):
    next(button for button in drawn.app.button if button.label == label).click()
    return draw(drawn.app)


def test_it_opens_without_a_download(demo, draw, monkeypatch):
    pytest.importorskip("onnxruntime", reason="without it, there is no model to offer")
    monkeypatch.setattr("coverage_core.discovery.models._downloaded", lambda model, file: None)
    monkeypatch.setattr("coverage_core.discovery.models.load_encoder", None)
    drawn = draw("candidates")
    assert "offline mode" in drawn.text and "Key phrases" in drawn.text

    def unreachable(*_, **__):
        raise OSError("no network")

    monkeypatch.setattr("huggingface_hub.hf_hub_download", unreachable)
    drawn = press(draw, drawn, "Use the sentence model")
    assert "could not be downloaded" in drawn.text and "Key phrases" in drawn.text
    assert "Check the network." in drawn.text and "--model" not in drawn.text


def test_the_model_is_used_once_it_is_downloaded(draw, write, skillcov, monkeypatch):
    pytest.importorskip("onnxruntime", reason="without it, there is no model to offer")
    skillcov("ingest", write("live.csv", "query\n" + "Lost bag\n" * 5), "--production")
    with monkeypatch.context() as absent:
        absent.setattr("coverage_core.discovery.models._downloaded", lambda model, file: None)
        drawn = draw("candidates")
    assert "all-MiniLM-L6-v2" in press(draw, drawn, "Use the sentence model").text


def test_dismiss_restore_and_merge(demo, draw):
    digest = demo.skill_map.digest
    drawn = press(draw, draw("candidates?model=offline"), "Dismiss")
    assert "Dismissed “" in drawn.text and ", 0 dismissed" not in drawn.text
    drawn = press(draw, drawn, "Restore")
    assert ", 0 dismissed" in drawn.text
    assert "Merged into" in press(draw, drawn, "Merge into this skill").text
    assert Project(demo.map_path).skill_map.digest != digest


def test_accept_offers_the_tools_seen(draw, write, skillcov, tmp_path):
    write("skills.yaml", "fallback: [hand_over]\nskills: [{id: S1}]")
    calls = [(n, tool) for n in range(5) for tool in ("find[bag]", "hand_over")]
    write("log.jsonl", [{"trace_id": str(n), "query": "Lost bag", "tool": t} for n, t in calls])
    skillcov("ingest", "log.jsonl", "--production")
    drawn = draw("candidates?model=offline")
    (tools,) = drawn.app.multiselect
    assert (tools.options, tools.value) == (["find[bag]"], [])
    tools.select("find[bag]")
    assert "Added the skill" in press(draw, drawn, "Add to the map").text
    (rule,) = Project(tmp_path / "skills.yaml").skill_map.skills[-1].tools
    assert rule.names("find[bag]") and not rule.names("findb")


def test_read_only_offers_no_decisions(demo, draw, monkeypatch):
    monkeypatch.setenv("SKILLCOV_READ_ONLY", "1")
    drawn = draw("candidates?model=offline")
    assert "Key phrases" in drawn.text and not drawn.app.main.button


def test_queries_stay_text(draw, write, skillcov):
    query = "<img src=x onerror=alert(1)> ![refund](x) now"
    write("log.jsonl", [{"trace_id": str(n), "query": query} for n in range(9)])
    assert skillcov("ingest", "log.jsonl", "--production").code == 0
    drawn = draw("candidates?model=offline")
    assert query in drawn.text and "<img" not in drawn.html
    assert not drawn.app.main.markdown
