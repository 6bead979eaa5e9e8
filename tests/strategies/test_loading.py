"""Strategies named by a Python file or a TOML rules file."""

import sys
from pathlib import Path

import pytest

import edgeproof as ep
from tests.strategies.signals.helpers import table

DATA = table("100")
ONE = """
from __future__ import annotations
from typing import Annotated
from pydantic import Field
import edgeproof as ep

@ep.strategy
def trend(market: ep.Market, lookback: Annotated[int, Field(ge=1)] = 24, level: float = 1):
    return None
"""
TWO = ONE + "\n@ep.strategy\ndef other(market):\n    return None\n"
RULES = 'kind = "signal"\nstrategy = "one.py"\n'


@pytest.fixture(autouse=True)
def _files(monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    Path("mine").mkdir()
    for name, text in {"one.py": ONE, "two.py": TWO, "none.py": "x = 1", "notes.txt": ""}.items():
        write(name, text)


def write(name, text):
    path = Path("mine", name)
    path.write_text(text, encoding="utf-8")
    return path


@pytest.mark.parametrize(
    ("reference", "name"),
    [("mine/one.py", "trend"), (Path("mine/one.py"), "trend"), ("mine/two.py:other", "other")],
)
def test_a_python_file_names_a_strategy(reference, name):
    assert ep.backtest(reference, DATA).strategy == name


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        ("mine/lost.py", "lost.py: no such"),
        ("mine/none.py", "none.py: no strategy"),
        ("mine/two.py", "several strategies: trend, other"),
        ("mine/two.py:trnd", "Did you mean 'trend'"),
        ("mine/notes.txt", r"\.py.*\.toml"),
    ],
)
def test_a_wrong_reference_is_refused(reference, message):
    with pytest.raises(ep.InputError, match=message):
        ep.backtest(reference, DATA)


@pytest.mark.parametrize(("line", "error"), [("def (", "SyntaxError"), ("1 / 0", "ZeroDivisionError")])
def test_a_file_that_cannot_be_run_shows_its_line(line, error):
    with pytest.raises(ep.StrategyError, match=rf"(?s)broken\.py.*line 2.*{error}"):
        ep.backtest(write("broken.py", f"x = 1\n{line}\n"), DATA)


def test_a_strategy_can_import_the_files_beside_it():
    write("neighbouring_levels.py", "LEVEL = 7")
    source = ONE.replace("import edgeproof", "from neighbouring_levels import LEVEL\nimport edgeproof")
    run = ep.backtest(write("user.py", source.replace("float = 1", "float = LEVEL")), DATA)
    assert run.recipe.params["level"] == 7


def test_an_edit_takes_effect_at_once_and_changes_the_hash():
    before = ep.backtest("mine/one.py", DATA).recipe
    after = ep.backtest(write("one.py", ONE.replace("24", "48")), DATA).recipe
    assert (before.params["lookback"], after.params["lookback"]) == (24, 48)
    assert before.code_hash != after.code_hash


def test_a_rules_file_names_a_strategy_beside_it_and_given_parameters_override_it():
    rules = write("rules.toml", RULES + "[params]\nlookback = 12\nlevel = 2.5")
    assert ep.backtest(rules, DATA).recipe.params == {"lookback": 12, "level": 2.5}
    assert ep.backtest(rules, DATA, params={"level": 3}).recipe.params == {"lookback": 12, "level": 3}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("kind = ", "cannot be read as TOML"),
        ('strategy = "one.py"', "`kind` is missing"),
        ('kind = "signals"', "Did you mean 'signal'"),
        ('kind = "signal"', "'strategy' needs a value"),
        (RULES.replace("one.py", "rules.toml"), "must name a Python file"),
        (RULES.replace("one.py", "lost.py"), "lost.py: no such"),
        (RULES + "[param]\nlookback = 2", "Did you mean 'params'"),
        (RULES + "[params]\nlookbak = 2", "Did you mean 'lookback'"),
        (RULES + "[params]\nlookback = 0", "'lookback': 0 is not allowed"),
    ],
)
def test_a_wrong_rules_file_is_refused_naming_the_file_and_the_fault(text, message):
    with pytest.raises(ep.InputError, match=rf"rules\.toml.*{message}"):
        ep.backtest(write("rules.toml", text), DATA)
