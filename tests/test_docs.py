"""The manual's examples run, in order, each page in a folder of its own, and print what the page shows."""

import re
import runpy
import shlex
from pathlib import Path

import pytest
from typer.testing import CliRunner

import edgeproof as ep
from edgeproof.cli import app
from edgeproof.execution.settings import Settings

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|toml|console)\n(.*?)^```", re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=lambda page: page.name)
def test_examples_run(page):
    names = {}
    for language, text in BLOCK.findall(page.read_text()):
        if file := re.match(r"# (\S+\.(?:py|toml))\n", text):
            Path(file[1]).parent.mkdir(parents=True, exist_ok=True)
            Path(file[1]).write_text(text)
        elif language == "python":
            exec(compile(text, page.name, "exec"), names)
        elif language == "console":
            for command, shown in re.findall(r"^\$ edgeproof (.*)\n((?:[^$].*\n)*)", text, re.MULTILINE):
                result = CliRunner().invoke(app, shlex.split(command, comments=True))
                assert result.exit_code == 0, f"{command}\n{result.output}"
                for line in shown.splitlines():
                    assert " ".join(line.split()) in " ".join(result.output.split()), command


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", BLOCK.sub("", page.read_text())):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings], file


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[2:] if f"(docs/{page.name})" not in PAGES[0].read_text()] == []


def test_every_setting_is_documented():
    text = (ROOT / "docs/command-line.md").read_text()
    assert [name for name in Settings.model_fields if f"`{name}`" not in text] == []


def test_the_python_reference_is_current_and_has_every_public_name():
    maker = runpy.run_path(str(ROOT / "docs/make_reference.py"))
    assert sorted(" ".join(maker["GROUPS"].values()).split()) == sorted(ep.__all__)
    assert maker["PAGE"].read_text(encoding="utf-8") == maker["reference"](), "Run: python docs/make_reference.py"
