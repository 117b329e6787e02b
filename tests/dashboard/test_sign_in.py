"""Sign-in: the list, the command's refusals, and a real provider driven in a browser."""

import re
import shutil
import socket
import time
from datetime import timedelta

import httpx
import pytest
import streamlit as st

from coverage_core import Project
from coverage_core.errors import SkillcovError
from coverage_core.settings import DEFAULT_DB, DEFAULT_MAP
from dashboard import access
from dashboard.view import View

AUTH = """
[auth]
redirect_uri = "http://localhost:{{port}}/oauth2callback"
cookie_secret = "synthetic-0123456789-0123456789-0123456789"
client_id = "skillcov"
client_secret = "synthetic"
server_metadata_url = "{provider}/.well-known/openid-configuration"
"""
LIST = '[skillcov]\nviewers = ["@Example.com"]\neditors = ["kim@example.com", "qa.example.org"]\n'
UNUSED_AUTH = AUTH.format(provider="http://provider.invalid")


def claims(email, **others):
    usual = {"is_logged_in": True, "email_verified": True, "exp": time.time() + 600}
    return {k: v for k, v in (usual | {"email": email} | others).items() if v is not None}


@pytest.mark.parametrize(
    ("said", "expected"),
    [
        (claims("KIM@example.COM"), "edits"),
        (claims("any@qa.example.org"), "edits"),
        (claims("kim@example.com", email_verified="true"), "edits"),
        (claims("kim@example.com", email_verified=None, xms_edov=True), "edits"),
        (claims("other@example.com"), "views"),
        (claims("\N{KELVIN SIGN}im@example.com"), "views"),
        (claims("kim@sub.example.com"), "not on this dashboard's list"),
        (claims("kim@notexample.com"), "not on this dashboard's list"),
        (claims("example.com"), "no e-mail address"),
        (claims("kim@example.com@other.org"), "no e-mail address"),
        (claims(None), "no e-mail address"),
        (claims("kim@example.com", email_verified=False, xms_edov=True), "is verified"),
        (claims("kim@example.com", email_verified="false"), "is verified"),
        (claims("kim@example.com", email_verified=None), "is verified"),
        (claims("kim@example.com", exp=1), "expired"),
        (claims("kim@example.com", exp=None), "expired"),
        (claims("kim@example.com", is_logged_in=False), "Sign in to see"),
    ],
)
def test_the_list_decides(said, expected, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 2)
    listed = access.AccessList("@Example.com", ["kim@example.com", "qa.example.org"])
    visitor = listed.judge(said)
    assert expected in (visitor.refusal or ("edits" if visitor.may_edit else "views"))
    assert not (visitor.refusal and visitor.may_edit)


def test_assuming_verified_addresses_does_not_overrule_the_provider():
    listed = access.AccessList("example.com", assume_verified_emails=True)
    assert not listed.judge(claims("a@example.com", email_verified=None)).refusal
    assert listed.judge(claims("a@example.com", email_verified=False)).refusal


@pytest.fixture
def secrets(tmp_path, monkeypatch):
    """Gives Streamlit a file of secrets, in this process."""

    def write(text):
        (file := tmp_path / "secrets.toml").write_text(text)
        kind = type(st.secrets)
        monkeypatch.setattr(st, "secrets", kind())
        monkeypatch.setattr(kind, "_parse_file_path", lambda s, _: s._parse_toml_file(str(file)))
        monkeypatch.setattr(kind, "_maybe_install_file_watchers", lambda _: None)

    return write


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (UNUSED_AUTH, "but not who may come in"),
        (LIST, "Sign-in needs [auth]"),
        (UNUSED_AUTH.replace("client_id", "client") + LIST, "Sign-in needs [auth]"),
        (UNUSED_AUTH + "[skillcov]", "names no viewers and no editors"),
        (UNUSED_AUTH + LIST.replace("viewers", "viewer"), "unknown field `viewer`"),
        (UNUSED_AUTH + LIST.replace("@Example.com", "*"), "neither an address nor a domain"),
        (UNUSED_AUTH + LIST.replace("]\ne", "\ne"), "Error parsing secrets file"),
    ],
    ids=["no list", "no auth", "no client", "empty", "misspelt", "star", "broken"],
)
@pytest.mark.parametrize("options", [[], ["--read-only"]])
def test_half_a_set_up_serves_nobody(skillcov, secrets, monkeypatch, text, message, options):
    secrets(text)
    monkeypatch.delattr(socket, "create_server")  # it must refuse before it opens anything
    done = skillcov("dashboard", "--address", "shared.invalid", *options)
    assert done.code == 2 and message in done.err and "synthetic" not in done.err


def test_a_whole_set_up_needs_no_read_only(skillcov, secrets, monkeypatch):
    def refuse(address):
        raise OSError(0, "only a test")

    secrets(UNUSED_AUTH + LIST)
    monkeypatch.setattr(socket, "create_server", refuse)
    assert (
        "Cannot listen on shared.invalid"
        in skillcov("dashboard", "--address", "shared.invalid").err
    )


def test_no_page_is_drawn_where_downloads_are_unguarded_or_the_list_is_gone(
    demo, draw, secrets, monkeypatch
):
    monkeypatch.setattr(st, "user", claims("kim@example.com"))
    secrets(UNUSED_AUTH + LIST)
    assert draw().text.startswith("skillcov Sign-in is not ready.")
    monkeypatch.setenv(access.GUARDED, "1")
    assert "Travel assistant" in draw().text
    secrets("")
    assert draw().text.startswith("skillcov Sign-in is not ready.")


def test_a_viewer_is_refused_below_the_pages(demo, draw, secrets, monkeypatch):
    secrets(UNUSED_AUTH + LIST)
    monkeypatch.setenv(access.GUARDED, "1")
    monkeypatch.setattr(st, "user", claims("other@example.com"))
    project = View().project
    for change in (
        lambda: project.assign("a", "b"),
        lambda: project.delete_run(project.run().name),
        lambda: project.record_decision("a", "map", "b"),
        project.pull,
    ):
        with pytest.raises(SkillcovError, match="Read-only"):
            change()
    monkeypatch.setattr(st, "user", claims("kim@example.com", exp=1))
    with pytest.raises(SkillcovError, match="expired"):
        _ = View().project


def test_decisions_on_candidates_say_who_made_them(demo, draw, secrets, monkeypatch):
    secrets(UNUSED_AUTH + LIST)
    monkeypatch.setenv(access.GUARDED, "1")
    monkeypatch.setattr(st, "user", claims("kim@example.com"))
    app = draw("candidates?model=offline").app
    for label in ("Dismiss", "Restore"):
        next(button for button in app.button if button.label == label).click()
        draw(app)
    assert [decision.kind for decision in demo.decisions()] == ["restore", "dismiss"]
    assert "kim@example.com Dismissed a candidate" in draw("data").text


def test_an_editor_cannot_make_the_server_read_other_files(demo):
    from coverage_core.api import Upload

    text = demo.map_path.read_text(encoding="utf-8")
    same = demo.check_map(Upload("skills.yaml", text.encode()))
    demo.require_same_sources(same)
    for line in ("sources: .streamlit/secrets.toml", "history: /elsewhere"):
        other = demo.check_map(Upload("skills.yaml", f"{text}\n{line}\n".encode()))
        with pytest.raises(SkillcovError, match="on the server"):
            demo.require_same_sources(other)


def test_a_team_in_a_browser(demo_folder, tmp_path, serve, browser, settle, monkeypatch):
    mock = pytest.importorskip("oidc_provider_mock")
    from playwright.sync_api import expect

    monkeypatch.setenv("AUTHLIB_INSECURE_TRANSPORT", "1")  # the provider has no HTTPS
    people = {
        name: mock.User(sub=name, claims={"email": email, "email_verified": name != "unverified"})
        for name, email in {
            "editor": "kim@example.com",
            "viewer": "other@example.com",
            "stranger": "kim@example.net",
            "unverified": "kim@example.com",
        }.items()
    }
    shutil.copytree(demo_folder, tmp_path, dirs_exist_ok=True)
    project = Project(tmp_path / DEFAULT_MAP, tmp_path / DEFAULT_DB)
    (file := tmp_path / ".streamlit/secrets.toml").parent.mkdir()

    def sign_in(name, button="Sign in"):
        context = browser.new_context(viewport={"width": 1366, "height": 768})
        context.set_default_timeout(120_000)
        context.route(re.compile(r"^https?://(?!localhost:)"), lambda route: route.abort())
        page = context.new_page()
        page.goto(url)
        expect(page.get_by_text("Sign in to see this dashboard.")).to_be_visible()
        page.get_by_role("button", name=button, exact=True).click()
        page.get_by_placeholder("sub").fill(name)
        page.get_by_role("button", name="Authorize", exact=True).click()
        return page

    def status(page, address, method="GET"):
        cookies = {cookie["name"]: cookie["value"] for cookie in page.context.cookies()}
        headers = {"X-Xsrftoken": cookies.get("_streamlit_xsrf", "")}
        return page.request.fetch(address, method=method, headers=headers).status

    def download(page):
        page.get_by_role("button", name="Download").click()
        with page.expect_download() as started:
            page.get_by_role("button", name="Skills (CSV)").click()
        return started.value.url

    def provider(lasts):
        return mock.run_server_in_thread(user_claims=[*people.values()], access_token_max_age=lasts)

    with provider(timedelta(hours=1)) as usual, provider(timedelta(seconds=1)) as brief:
        auth = AUTH.format(provider=f"http://localhost:{usual.server_port}")
        keys = AUTH[AUTH.index("client_id") :].format(
            provider=f"http://localhost:{brief.server_port}"
        )
        file.write_text(f"{auth}[auth.brief]\n{keys}{LIST}")
        with serve(tmp_path) as (url, _):
            editor = sign_in("editor")
            editor.get_by_role("button", name="Assign").first.click()
            editor.get_by_label("Assignee").fill("QA")
            editor.get_by_role("button", name="Save").click()
            expect(editor.get_by_text("assigned by kim@example.com").first).to_be_visible()
            assert [each.by for each in project.assignments().values()] == ["kim@example.com"]
            assert [(d.by, d.kind) for d in project.decisions()] == [("kim@example.com", "assign")]
            settle(editor)
            link, upload = download(editor), f"{url}/_stcore/upload_file/session/file"
            assert (status(editor, link), status(editor, upload, "PUT")) == (200, 400)
            assert httpx.get(link, trust_env=False).status_code == 403

            viewer = sign_in("viewer")
            expect(viewer.get_by_text("assigned by kim@example.com").first).to_be_visible()
            settle(viewer)
            expect(viewer.get_by_role("button", name="Assign")).to_have_count(0)
            assert (status(viewer, download(viewer)), status(viewer, upload, "PUT")) == (200, 403)
            viewer.context.close()

            for name, button, message in (
                ("stranger", "Sign in", "is not on this dashboard's list"),
                ("unverified", "Sign in", "is verified"),
                ("editor", "Sign in with brief", "Your sign-in has expired"),
            ):
                page = sign_in(name, button)
                expect(
                    page.get_by_text(message).or_(page.get_by_text("Sign out")).first
                ).to_be_visible()
                time.sleep(1)
                page.goto(f"{url}/data")
                expect(page.get_by_text(message)).to_be_visible()
                assert "run-" not in page.inner_text("body") and status(page, link) == 403
                if name == "editor":  # a new sign-in takes the place of the expired one
                    page.get_by_role("button", name="Sign in", exact=True).click()
                    page.get_by_role("button", name="editor", exact=True).first.click()
                    expect(page.get_by_role("button", name="Download")).to_be_visible()
                page.context.close()

            # An editor who becomes a viewer while a form is open cannot save it.
            editor.keyboard.press("Escape")
            editor.get_by_role("button", name="Reassign").first.click()
            editor.get_by_label("Assignee").fill("someone else")
            file.write_text(file.read_text().replace('"kim@example.com", ', ""))
            for _ in range(600):
                if status(editor, upload, "PUT") == 403:
                    break
                time.sleep(0.1)
            editor.get_by_role("button", name="Save").click()
            expect(editor.get_by_text("You wrote:")).to_be_visible()
            assert [each.assignee for each in project.assignments().values()] == ["QA"]
            editor.context.close()
