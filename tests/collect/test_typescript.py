"""A real agent on the Vercel AI SDK, tested with vitest, by the recipe in the manual."""

import shutil
from pathlib import Path

import pytest

AGENT = Path(__file__).with_name("typescript")


def test_the_manual_shows_these_files(repository):
    manual = (repository / "docs/how-to/collect.md").read_text(encoding="utf-8")
    for name in ("tracing.ts", "vitest.config.ts"):
        assert (AGENT / name).read_text(encoding="utf-8") in manual


@pytest.mark.skipif(
    not (AGENT / "node_modules").is_dir(),
    reason="run: npm install --prefix tests/collect/typescript",
)
def test_a_typescript_agent_is_measured(skillcov, stored, tmp_path, monkeypatch):
    monkeypatch.setenv("npm_config_update_notifier", "false")
    shutil.copytree(AGENT, tmp_path, dirs_exist_ok=True, ignore=lambda *_: ["node_modules"])
    (tmp_path / "node_modules").symlink_to(AGENT / "node_modules")
    finished = skillcov(
        "collect", "--run", "nightly", "--results", "junit.xml", "--", "npm", "test"
    )
    assert finished.code == 0, finished.out + finished.err
    report = skillcov("report", "--format", "json").json()
    states = {skill["id"]: skill["state"] for skill in report["skills"]}
    assert states == {"trains": "verified", "hotels": "unconfirmed", "weather": "unconfirmed"}
    assert (report["uncalled_tools"], report["partial"]) == (["get_weather"], False)
    [trains] = [trace for trace in stored()[0] if trace["query"].startswith("Trains")]
    assert "ann@" not in trains["query"]
    assert (trains["reply"], trains["input_tokens"]) == ("Done.", 20)
