"""The manual's examples run, in order, each page in a folder of its own."""

import re
import shlex
from pathlib import Path

import pytest
from typer.testing import CliRunner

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
            Path(file[1]).parent.mkdir(exist_ok=True)
            Path(file[1]).write_text(text)
        elif language == "python":
            exec(compile(text, page.name, "exec"), names)
        elif language == "console":
            for command in re.findall(r"^\$ edgeproof (.*)", text, re.MULTILINE):
                result = CliRunner().invoke(app, shlex.split(command, comments=True))
                assert result.exit_code == 0, f"{command}\n{result.output}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_setting_is_documented():
    text = (ROOT / "docs/command-line.md").read_text()
    assert [name for name in Settings.model_fields if f"`{name}`" not in text] == []
