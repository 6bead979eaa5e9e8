"""The reports of agents and their shadows, from their documents."""

from collections.abc import Sequence
from dataclasses import replace

from edgeproof.reports import blocks as b
from edgeproof.reports.documents.encoding import Document
from edgeproof.reports.views.gate import strength
from edgeproof.reports.wording import changes_text, counted, label, plain, shown, value_text, when
from edgeproof.strategies.base import flattened

_SOURCES = {None: "no history yet", "backtest": "from a backtest", "file": "from your file", "worker": "paper trades"}
_PAPER = {"final_equity": "on paper", "return_pct": "open trades included", "max_drawdown_pct": ""}
_MOST_EVENTS = 20
_RESULT = ("pnl", "return_pct")
_NOT_FIGURES = ("agent", "name", "type", "uses", "since", "error", "vetoed", "comparison")
_OF_A_COMPARISON = ("baseline_return_pct", "gain_pct", "interval_low_pct", "interval_high_pct", "p_value")


def agent_report(agent: Document) -> b.Report:
    blocks: b.Blocks = [
        agent_figures(agent),
        rules_table(agent),
        b.Section("How it improves", [versions(agent)]),
        latest_events(agent),
    ]
    return b.Report(agent_heading(agent), blocks)


def agent_heading(agent: Document) -> b.Heading:
    context = [label(agent["kind"]), f"version {agent['version']}", f"{agent['policy']} policy"]
    if agent["paused"]:
        context.append("paused")
    if agent["locked"]:
        context.append(plain(f"locked: {', '.join(agent['locked'])}"))
    return b.Heading(plain(agent["name"]), context)


def agent_figures(agent: Document) -> b.Figures:
    figures = [
        b.figure("cash", agent["cash"]),
        *(b.figure(key, agent[key], note) for key, note in _PAPER.items() if key in agent),
        b.figure("closed_trades", agent["closed_trades"], _source(agent)),
        b.figure("pnl", agent["pnl"], "of those trades"),
        b.figure("reviews", len(agent["reviews"])),
        b.figure("fixes_tried", agent["fixes_tried"], "each one raises the bar for evidence"),
        b.Figure("Waiting proposal", str(agent["waiting_proposal"] or "none")),
    ]
    return b.Figures(figures)


def rules_table(agent: Document) -> b.ReportTable:
    rows = [(name, value_text(value)) for name, value in flattened(agent["rules"]).items()]
    return replace(b.table("Rules", ("Field", "Value"), rows), page_rows=b.MOST_ROWS)


def versions(agent: Document) -> b.Facts:
    return b.Facts(dict(map(_version, agent["how_it_improves"])))


def audit_table(events: Sequence[Document]) -> b.ReportTable:
    rows = [(when(event["time"]), event["actor"], event["action"], event["detail"]) for event in events]
    return b.table("Audit trail", ("Time (UTC)", "By", "Action", "Detail"), rows)


def latest_events(agent: Document) -> b.ReportTable:
    cut_note = "These are the last {kept} of {total:,} events. --json has them all."
    return replace(audit_table(agent["audit"]), keep="last", cut_note=cut_note).shortened(_MOST_EVENTS)


def agents_table(agents: Sequence[Document]) -> b.ReportTable:
    rows = [
        (
            agent["name"] + (" (paused)" if agent["paused"] else ""),
            label(agent["kind"]),
            agent["history_from"] or "none",
            *(b.cell(key, agent[key]) for key in ("version", "closed_trades", "pnl")),
            str(agent["waiting_proposal"] or ""),
        )
        for agent in agents
    ]
    return b.table("Agents", ("Name", "Kind", "History", "Version", "Trades", "PnL", "Proposal"), rows, numbers=4)


def history_table(agent: Document, most_rows: int) -> b.ReportTable:
    """The history of an agent that has no paper record."""
    trades = agent["trades"]
    rows = [
        (each["symbol"], when(each["exit_time"]), each["reason"] or "", *(b.cell(key, each[key]) for key in _RESULT))
        for each in trades[-most_rows:]
    ]
    note = f"These are {_source(agent)}." if trades else ""
    latest = b.table("Trades", ("Symbol", "Closed (UTC)", "Reason", *map(label, _RESULT)), rows, note, numbers=2)
    return replace(latest, keep="last", omitted=len(trades) - len(rows))


def history_sentence(agent: Document) -> str:
    return f"{agent['name']} has {counted(agent['closed_trades'], 'closed trade')} ({_source(agent)})."


def _source(agent: Document) -> str:
    return _SOURCES.get(agent["history_from"], "")


def _version(version: Document) -> tuple[str, dict[str, str]]:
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
    return plain(title + source), {name: text for name, text in facts.items() if text}


def _promise(promised: Document) -> str:
    now, before = (shown("return_pct", promised[key]) for key in ("return_pct", "previous_return_pct"))
    return f"{now} against {before} in a {promised['days']:g}-day backtest. The evidence was {strength(promised)}."


def shadow_section(score: Document) -> b.Section:
    figures = {key: value for key, value in score.items() if key not in _NOT_FIGURES}
    if comparison := score.get("comparison"):
        figures |= {key: comparison[key] for key in _OF_A_COMPARISON}
    if figures.get("p_value") is not None:
        figures["p_value"] = f"{figures['p_value']:.2g}"  # two decimals would show 0.054 as 0.05
    if score["error"]:
        figures["verdict"] = f"It is failing: {score['error']} {score['verdict']}"
    return b.section(plain(f"{score['agent']} / {score['name']} ({score['uses']})"), figures)
