"""The manual is run, so that it cannot drift from the product.

A block after `<!-- file: NAME -->` is saved under that name. In a `console` block, each `$` line
is run, and must exit with 0 or as its `# exits N` says. The lines below it, if any, must be what it
prints. A `…` stands for the rest of a line or, on a line of its own, for any number of lines.
"""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from coverage_core.cli import app

ROOT = Path(__file__).parent.parent
INDEX = ROOT / "docs/README.md"
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"(?:<!-- file: (\S+) -->\n+)?^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
# Loading every installed pytest plugin would take longer than the examples do.
PROGRAMS = {"pytest": ["-m", "pytest", "-p", "skillcov"], "python": []}


def text_of(page):
    return page.read_text(encoding="utf-8")


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def links_of(page):
    prose = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", text_of(page)))
    return re.findall(r"\]\((?!https?:)([^)]+)\)", prose)


def fits(shown, printed):
    pattern = "".join(
        r"(?:.*\n)*?" if line == "…" else ".*".join(map(re.escape, line.split("…"))) + r" *\n"
        for line in shown.splitlines()
    )
    return re.fullmatch(pattern, printed.rstrip("\n") + "\n") is not None


@pytest.mark.parametrize(
    ("shown", "expected"),
    [
        ("one\ntwo 2\nthree", True),
        ("…\ntwo …\n…", True),
        ("one\n…\ntwo 2\n…", True),
        ("one\ntwo 2", False),
        ("…\ntwo 3\n…", False),
        ("…\nthree\n…\none\n…", False),
        ("one…\nthree", False),
    ],
)
def test_only_an_ellipsis_leaves_output_out(shown, expected):
    assert fits(shown, "one\ntwo 2\nthree\n") is expected


@pytest.mark.parametrize("page", [p for p in PAGES if "```console" in text_of(p)], ids=name_of)
def test_the_commands_on_a_page_print_what_it_shows(page, skillcov, write, monkeypatch):
    def run(program, *arguments):
        if program == "skillcov":
            return skillcov(*arguments)
        command = [sys.executable, *PROGRAMS[program], *arguments]
        finished = subprocess.run(command, capture_output=True, encoding="utf-8")
        return finished.returncode, finished.stdout, finished.stderr

    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    blocks = BLOCK.findall(text_of(page))
    for folder in ("skill_maps", "data"):
        if any(f"{folder}/" in body for _, _, body in blocks):
            shutil.copytree(ROOT / folder, folder, ignore=shutil.ignore_patterns(".*"))
    for name, kind, body in blocks:
        if name:
            write(Path.cwd() / name, body)
        for line, shown in COMMAND.findall(body.replace("\\\n", "") if kind == "console" else ""):
            program, *arguments = shlex.split(line, comments=True)
            if program == "export":
                for argument in arguments:
                    monkeypatch.setenv(*argument.split("=", 1))
            elif program == "cd":
                monkeypatch.chdir(arguments[0])
            else:
                code, out, err = run(program, *arguments)
                told = f"$ {line}\n{out}{err}"
                assert code == (int(line[-1]) if re.search(r"# exits \d$", line) else 0), told
                assert "Traceback" not in err, told
                assert not shown or fits(shown, out or err), told


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    for target in links_of(page):
        path, _, anchor = target.partition("#")
        linked = page.parent / path if path else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", text_of(linked))
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_the_index_lists_every_page():
    listed = {(INDEX.parent / target).resolve() for target in links_of(INDEX)}
    assert [name_of(p) for p in PAGES[1:] if p != INDEX and p.resolve() not in listed] == []


def test_the_reference_names_every_command_and_option():
    reference = text_of(ROOT / "docs/reference/commands.md")
    common, _, rows = reference.partition("## Commands")
    for name, command in typer.main.get_command(app).commands.items():
        [row] = [
            line for line in rows.splitlines() if line.startswith((f"| `{name} ", f"| `{name}`"))
        ]
        for option in (p.opts[0] for p in command.params if p.opts[0].startswith("--")):
            assert re.search(rf"{option}(?![\w-])", row + common), f"{name} {option}"


def test_ci_runs_the_readme_s_test_command():
    [command] = [line for line in text_of(PAGES[0]).splitlines() if ".venv/bin/pytest" in line]
    assert command in text_of(ROOT / ".ci/run")
