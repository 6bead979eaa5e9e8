"""Writes python.md from the docstrings: `python docs/make_reference.py`. A field's note is the comment beside it."""

import ast
import inspect
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import edgeproof as ep

PAGE = Path(__file__).with_name("python.md")
OPENING = """# The Python interface

After `import edgeproof as ep`, these names are public, and keep working in later releases. Other modules are internal.
This page is made from the docstrings by `docs/make_reference.py`."""
GROUPS = {
    "Getting data": "read_candles Candles read_run simulate_candles simulate_launches simulate_history",
    "Backtesting": "backtest Backtest Run save explain",
    "Judging a change": "compare confirm Comparison sweep Sweep gate GateResult",
    "Array strategies": "array_strategy Signals",
    "Callback strategies": "strategy Market long short Signal Position close add move_stop move_target",
    "Risk rules": "min_reward_risk min_take_profit max_daily_loss max_open_positions risk_rule AccountView",
    "Portfolio engines": "engine Markets Portfolio spot perp pool",
    "Language models": "Model ModelFailure AiFilter ai_train live_only",
    "Following a run": "events",
    "Errors": "EdgeproofError InputError LookAheadError NotEnoughDataError StrategyError ServiceError",
}
_MADE_BY_USERS = (ep.Backtest, ep.Model, ep.AiFilter)


def reference() -> str:
    index, parts = ["| For | Names |", "|---|---|"], []
    for title, listed in GROUPS.items():
        names = listed.split()
        index.append(f"| [{title}](#{title.lower().replace(' ', '-')}) | {', '.join(f'`{each}`' for each in names)} |")
        parts += [f"## {title}", *(part for name in names for part in _entry(name, getattr(ep, name)))]
    return "\n\n".join([OPENING, "\n".join(index), *filter(None, parts)]) + "\n"


def _entry(name: str, value: Any) -> Iterator[str]:
    yield f"### `ep.{name}`"
    if inspect.isfunction(value) or value in _MADE_BY_USERS:
        call = textwrap.fill(f"ep.{name}{_signature(value)}", 116, subsequent_indent="    ", break_on_hyphens=False)
        yield f"```text\n{call}\n```"
    yield _prose(value.__doc__)
    if inspect.ismodule(value):
        kinds = [each for each in vars(value).values() if inspect.isclass(each) and "type" in vars(each)]
        rows = [
            (f"`{each.__name__}`", f"`{each.type}`", ", ".join(f"`{field}`" for field in each.__annotations__), note)
            for each in kinds
            for note in [ast.get_docstring(_definition(each)[0]) or ""]
        ]
        yield _table(("Class", "`type`", "Fields beside `time`", "Note"), rows)
    elif inspect.isclass(value):
        yield from _members(value)


def _signature(function: Any) -> str:
    """Without types, whose full names would drown it."""
    signature = inspect.signature(function)
    bare = [
        each.replace(annotation=each.empty, default=_Default(each.default))
        if each.default is not each.empty
        else each.replace(annotation=each.empty)
        for each in signature.parameters.values()
        if each.name != "self"
    ]
    return str(inspect.Signature(bare))


class _Default:
    """Reads the same on every machine."""

    def __init__(self, value: Any) -> None:
        self.value = value.as_posix() if isinstance(value, Path) else value

    def __repr__(self) -> str:
        return "..." if callable(self.value) else repr(self.value)


def _prose(docstring: str) -> str:
    """Each line of `Args:` becomes an item of a list."""
    text = inspect.cleandoc(docstring).replace("Args:\n", "")
    text = re.sub(r"^ {4}([\w, ]+):", lambda found: f"- `{found[1].replace(', ', '`, `')}`:", text, flags=re.MULTILINE)
    return re.sub(r"^ {8}", "  ", text, flags=re.MULTILINE)


def _definition(kind: type) -> tuple[ast.ClassDef, list[str]]:
    source = inspect.getsource(kind)
    [node] = ast.parse(source).body
    assert isinstance(node, ast.ClassDef)
    return node, source.splitlines()


def _members(kind: type) -> Iterator[str]:
    """Those with no note are only named."""
    notes = {}
    for owner in [each for each in kind.__mro__ if each.__module__.startswith("edgeproof")]:
        node, lines = _definition(owner)
        for each in node.body:
            if isinstance(each, ast.AnnAssign) and "InitVar" not in ast.unparse(each.annotation):
                notes[ast.unparse(each.target)] = lines[each.lineno - 1].partition("  # ")[2]
            elif isinstance(each, ast.FunctionDef):
                member = getattr(kind, each.name)
                call = _signature(member) if inspect.isfunction(member) else ""
                notes[each.name + call] = " ".join((ast.get_docstring(each) or "").split())
    public = {f"`{name}`": note for name, note in notes.items() if not name.startswith("_")}
    noted = [(name, f"{note[0].upper()}{note[1:].removesuffix('.')}") for name, note in public.items() if note]
    yield _table(("Member", "Meaning"), noted)
    if plain := [name for name, note in public.items() if not note and name not in (kind.__doc__ or "")]:
        yield textwrap.fill(f"It {'also ' if noted else ''}has {', '.join(plain)}.", 120)


def _table(headings: tuple[str, ...], rows: list[Any]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in (headings, *rows)]
    return "\n".join([lines[0], "|---" * len(headings) + "|", *lines[1:]]) if rows else ""


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
