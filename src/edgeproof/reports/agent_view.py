"""Agents as blocks, from their documents."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from edgeproof.reports.blocks import Figure, Grid, Section, figure
from edgeproof.reports.documents.encoding import Document
from edgeproof.reports.gate_view import strength
from edgeproof.reports.parts import audit_grid, cell, changes_text, table, value_text, when
from edgeproof.reports.shadow_view import shadow_section
from edgeproof.reports.wording import counted, label, plain, shown
from edgeproof.strategies.base import flattened

_SOURCES = {None: "no history yet", "backtest": "from a backtest", "file": "from your file", "worker": "paper trades"}
_PAPER = {"final_equity": "on paper", "return_pct": "open trades included", "max_drawdown_pct": ""}
_MOST_EVENTS = 20
_RESULT = ("pnl", "return_pct")


@dataclass(frozen=True)
class VersionView:
    title: str
    facts: dict[str, str]


@dataclass(frozen=True)
class AgentView:
    title: str
    context: tuple[str, ...]
    figures: tuple[Figure, ...]
    rules: Grid
    how_it_improves: tuple[VersionView, ...]
    shadows: tuple[Section, ...]
    audit: Grid


def agent_view(agent: Document) -> AgentView:
    waiting = agent["waiting_proposal"]
    rules = [(name, value_text(value)) for name, value in flattened(agent["rules"]).items()]
    return AgentView(
        title=plain(agent["name"]),
        context=(
            label(agent["kind"]),
            f"version {agent['version']}",
            f"{agent['policy']} policy",
            *(["paused"] if agent["paused"] else []),
            *([plain(f"locked: {', '.join(agent['locked'])}")] if agent["locked"] else []),
        ),
        figures=(
            figure("cash", agent["cash"]),
            *(figure(key, agent[key], note) for key, note in _PAPER.items() if key in agent),
            figure("closed_trades", agent["closed_trades"], _source(agent)),
            figure("pnl", agent["pnl"], "of those trades"),
            figure("reviews", len(agent["reviews"])),
            figure("fixes_tried", agent["fixes_tried"], "each one raises the bar for evidence"),
            Figure("Waiting proposal", str(waiting or "none")),
        ),
        rules=table("Rules", ("Field", "Value"), rules),
        how_it_improves=tuple(map(_version, agent["how_it_improves"])),
        shadows=tuple(map(shadow_section, agent["shadows"])),
        audit=_latest(agent["audit"]),
    )


def agents_grid(agents: Sequence[Document]) -> Grid:
    rows = [
        (
            agent["name"] + " (paused)" * agent["paused"],
            label(agent["kind"]),
            agent["history_from"] or "none",
            *(cell(key, agent[key]) for key in ("version", "closed_trades", "pnl")),
            str(agent["waiting_proposal"] or ""),
        )
        for agent in agents
    ]
    return table("Agents", ("Name", "Kind", "History", "Version", "Trades", "PnL", "Proposal"), rows, numbers=4)


def trades_grid(agent: Document, most_rows: int) -> Grid:
    """The history of an agent that has no paper record."""
    trades = agent["trades"]
    rows = [
        (each["symbol"], when(each["exit_time"]), each["reason"] or "", *(cell(key, each[key]) for key in _RESULT))
        for each in trades[-most_rows:]
    ]
    note = f"These are {_source(agent)}." if trades else ""
    grid = table("Trades", ("Symbol", "Closed (UTC)", "Reason", *map(label, _RESULT)), rows, note, numbers=2)
    return replace(grid, cut=f"These are the last {most_rows:,} of {len(trades):,}." * (len(trades) > most_rows))


def history_sentence(agent: Document) -> str:
    return f"{agent['name']} has {counted(agent['closed_trades'], 'closed trade')} ({_source(agent)})."


def _source(agent: Document) -> str:
    return _SOURCES.get(agent["history_from"], "")


def _version(version: Document) -> VersionView:
    since, proposal = version["since"], version["proposal"]
    real = f"{shown('pnl', since['pnl'])} in {counted(since['closed_trades'], 'closed trade')}"
    if since["replayed"]:
        real += f", {since['replayed']:,} of them on replayed data, which is a backtest"
    facts = {
        "Why": plain(version["reason"]),
        "Change": changes_text(version["changes"]),
        "Promised": _promise(version["promised"]) if version["promised"] else "",
        "Since": real if since["closed_trades"] else "no closed trade yet, backtests aside",
    }
    title = f"Version {version['version']}, {when(version['time'])} UTC, by {version['author']}"
    source = f", from proposal {proposal}" if proposal else ""
    return VersionView(plain(title + source), {name: text for name, text in facts.items() if text})


def _promise(promised: Document) -> str:
    now, before = (shown("return_pct", promised[key]) for key in ("return_pct", "previous_return_pct"))
    return f"{now} against {before} in a {promised['days']:g}-day backtest. The evidence was {strength(promised)}."


def _latest(events: Sequence[Document]) -> Grid:
    cut = f"These are the last {_MOST_EVENTS} of {len(events):,} events. --json has them all."
    return replace(audit_grid(events[-_MOST_EVENTS:]), cut=cut if len(events) > _MOST_EVENTS else "")
