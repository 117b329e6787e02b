"""The files that people send round, as a real spreadsheet program reads them."""

import shutil
import subprocess
from xml.etree import ElementTree

import pytest

from coverage_core import Project

TABLE, OFFICE = (f"{{urn:oasis:names:tc:opendocument:xmlns:{n}:1.0}}" for n in ("table", "office"))
NAME, NOTE = '=1+1, "退款"', "see https://tracker.example.com/7, ask ops@example.com"


def cells_by_sheet(path):
    """Give each cell's text and its number. Fail if any cell became a formula."""
    root = ElementTree.parse(path).getroot()
    assert not any(cell.get(f"{TABLE}formula") for cell in root.iter(f"{TABLE}table-cell"))
    return {
        sheet.get(f"{TABLE}name"): {
            "".join(cell.itertext()).strip(): cell.get(f"{OFFICE}value")
            for cell in sheet.iter(f"{TABLE}table-cell")
        }
        for sheet in root.iter(f"{TABLE}table")
    }


@pytest.mark.skipif(not shutil.which("soffice"), reason="LibreOffice (soffice) is not on PATH")
def test_libreoffice_opens_the_workbooks_and_the_csv_files(skillcov, write, trial, tmp_path):
    write("skills.yaml", f"skills: [{{id: a}}, {{id: b, name: '{NAME}'}}]")
    skillcov("ingest", write("run.jsonl", trial("t", skills="a")))
    Project().assign("b", "@payments", NOTE)
    files = {
        "book.xlsx": [],
        "book-zh.xlsx": ["--lang", "zh"],
        "skills.csv": [],
        "skills-zh.csv": ["--lang", "zh"],
        "figures.csv": ["--per", "figure"],
    }
    for name, options in files.items():
        assert skillcov("report", "--output", name, *options).code == 0
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    # Without its import dialog, LibreOffice has to be told of commas, quotes and UTF-8.
    for suffix, how in ((".xlsx", []), (".csv", ["--infilter=CSV:44,34,76"])):
        command = ["soffice", profile, "--headless", *how, "--convert-to", "fods"]
        command += [name for name in files if name.endswith(suffix)]
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, timeout=300)
    opened = {path.stem: cells_by_sheet(path) for path in tmp_path.glob("*.fods")}

    assert opened["book"]["Coverage"]["50.0%"] == "0.5"
    assert {"@payments", NOTE} <= opened["book"]["Assignments"].keys()
    assert NAME in opened["book"]["Skills"] and NAME in opened["book-zh"]["技能"]
    for name, heading in (("skills", "assignee"), ("skills-zh", "状态")):
        assert {heading, f"'{NAME}", NOTE} <= opened[name][name].keys()
    assert opened["figures"]["figures"]["50"] == "50"
