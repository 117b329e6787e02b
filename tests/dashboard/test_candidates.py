import pytest
from playwright.sync_api import expect

from coverage_core import Project
from coverage_core.coverage.figures import percent_text


def test_an_accepted_candidate_is_an_untested_skill(demo, tmp_path, serve, page, settle):
    before, text_before = demo.report(), demo.map_path.read_text(encoding="utf-8")
    main = page.locator(".stMain")
    with serve(tmp_path) as (url, _):
        page.goto(f"{url}/candidates?model=offline")
        expect(main.locator(".scatterlayer .point").first).to_be_visible()
        settle(page)
        main.get_by_role("button", name="Accept").click()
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


def press(draw, drawn, label):
    next(button for button in drawn.app.button if button.label == label).click()
    return draw(drawn.app)


def test_it_opens_without_a_download(demo, draw, monkeypatch):
    pytest.importorskip("onnxruntime", reason="without it, there is no model to offer")
    monkeypatch.setattr("coverage_core.discovery.models._downloaded", lambda model, file: None)
    monkeypatch.setattr("coverage_core.discovery.models.load_encoder", None)
    drawn = draw("candidates")
    assert "offline mode" in drawn.text and "Key phrases" in drawn.text
    assert "Use the sentence model" in [button.label for button in drawn.app.button]


def test_dismiss_restore_and_merge(demo, draw):
    digest = demo.skill_map.digest
    drawn = press(draw, draw("candidates?model=offline"), "Dismiss")
    assert "Dismissed “" in drawn.text and ", 0 dismissed" not in drawn.text
    drawn = press(draw, drawn, "Restore")
    assert ", 0 dismissed" in drawn.text
    assert "Merged into" in press(draw, drawn, "Merge into this skill").text
    assert Project(demo.map_path).skill_map.digest != digest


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
