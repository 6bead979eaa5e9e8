"""The reports of agents and their shadows, from their documents."""

from collections.abc import Sequence
from dataclasses import replace

from edgeproof.reports import blocks as b
from edgeproof.reports.documents.encoding import Document
from edgeproof.reports.views.edge import edge_section
from edgeproof.reports.views.forward_trial import trial_summary
from edgeproof.reports.views.gate import strength
from edgeproof.reports.wording import banners, changes_text, counted, label, plain, shown, value_text, when
from edgeproof.strategies.base import flattened

PAPER = "Paper account, with no real money"
_SOURCES = {None: "no history yet", "backtest": "from a backtest", "file": "from your file", "worker": "paper trades"}
_PAPER = {"return_pct": "open trades included", "final_equity": "", "max_drawdown_pct": "", "closed_trades": ""}
_TRADES = {"file": "real trade", "worker": "paper trade"}
_MOST_EVENTS = 20
_RESULT = ("pnl", "return_pct")
_NOT_FIGURES = ("agent", "name", "type", "uses", "since", "error", "vetoed", "comparison")
_OF_A_COMPARISON = ("baseline_return_pct", "gain_pct", "interval_low_pct", "interval_high_pct", "p_value")


def agent_report(agent: Document) -> b.Report:
    blocks: b.Blocks = [
        paper_section(agent),
        open_trades(agent),
        history_section(agent),
        edge_section(agent["edge"]),
        b.Row([rules_table(agent), terms_table(agent)]),
        b.Section("How it improves", [review_figures(agent), versions(agent)]),
        latest_events(agent),
    ]
    return b.Report(agent_heading(agent), blocks, banners(agent.get("simulated", False)))


def agent_heading(agent: Document) -> b.Heading:
    context = [label(agent["kind"]), f"version {agent['version']}", f"{agent['policy']} policy"]
    if agent["paused"]:
        context.append("paused")
    if agent["locked"]:
        context.append(plain(f"locked: {', '.join(agent['locked'])}"))
    return b.Heading(plain(agent["name"]), context)


def paper_section(agent: Document) -> b.Section | None:
    if "final_equity" not in agent:
        return None
    figures = [b.figure("cash", agent["cash"]), *(b.figure(key, agent[key], note) for key, note in _PAPER.items())]
    return b.Section(PAPER, [b.Figures(figures)])


def history_section(agent: Document) -> b.Section | None:
    """The trades that were imported. Those of the worker are in the paper record."""
    if agent["history_from"] not in ("file", "backtest"):
        return None
    trades = _imported(agent)
    figures = [b.figure("pnl", agent["pnl"]), b.figure("closed_trades", len(trades))]
    if trades:
        first = min(each["entry_time"] or each["exit_time"] for each in trades)
        last = max(each["exit_time"] for each in trades)
        figures += [b.Figure("From", when(first), "UTC"), b.Figure("To", when(last), "UTC")]
    apart = "They are no part of the paper account. Reviews learn from them."
    note = b.Note(apart, "aside") if "final_equity" in agent else None
    return b.Section(_history_title(agent), [note, b.Figures(figures)])


def review_figures(agent: Document) -> b.Figures:
    return b.Figures(
        [
            b.figure("reviews", len(agent["reviews"])),
            b.figure("fixes_tried", agent["fixes_tried"], "each one raises the bar for evidence"),
            b.Figure("Waiting proposal", str(agent["waiting_proposal"] or "none")),
        ]
    )


def rules_table(agent: Document) -> b.ReportTable:
    rules = agent["rules"]
    if agent["params"]:
        rules = {**{name: value for name, value in rules.items() if name != "params"}, **agent["params"]}
    return _values_table("Rules", rules)


def terms_table(agent: Document) -> b.ReportTable:
    live, terms = agent["live"], {"cash": agent["cash"]}
    if live["symbols"]:
        terms |= {"symbols": live["symbols"], "interval": live["interval"]}
    terms |= {name: live[name] for name in ("source", "model") if live[name]}
    note = "" if "final_equity" in agent else "The worker takes any other costs from the settings, at its first step."
    return _values_table("Market and costs", terms | agent["costs"], note)


def _values_table(title: str, values: Document, note: str = "") -> b.ReportTable:
    rows = [(name, value_text(value)) for name, value in flattened(values).items()]
    return replace(b.table(title, ("Field", "Value"), rows, note), page_rows=b.MOST_ROWS)


def versions(agent: Document) -> b.Facts:
    noun = _TRADES.get(agent["history_from"], "trade")
    return b.Facts(dict(_version(each, noun) for each in agent["how_it_improves"]))


def audit_table(events: Sequence[Document]) -> b.ReportTable:
    """The newest first."""
    rows = [(when(event["time"]), event["actor"], event["action"], event["detail"]) for event in reversed(events)]
    return b.table("Audit trail", ("Time (UTC)", "By", "Action", "Detail"), rows)


def latest_events(agent: Document) -> b.ReportTable:
    cut_note = "These are the newest {kept} of {total:,} events. --json has them all."
    return replace(audit_table(agent["audit"]), cut_note=cut_note).shortened(_MOST_EVENTS)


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


def open_trades(agent: Document) -> b.ReportTable | None:
    held = [each for each in agent["trades"] if not each["exit_time"]]
    note = "Each is valued at what closing it would fetch after costs."
    return replace(_trades_table("Open paper trades", held, "entry"), note=note) if held else None


def history_table(agent: Document, most_rows: int) -> b.ReportTable | None:
    """The imported trades, the newest first."""
    trades = _imported(agent)
    latest = sorted(trades, key=lambda each: each["exit_time"], reverse=True)[:most_rows]
    table = _trades_table(_history_title(agent), latest, "exit")
    return replace(table, omitted=len(trades) - len(latest)) if trades else None


def _trades_table(title: str, trades: Sequence[Document], end: str) -> b.ReportTable:
    rows = [
        (
            each.get("ticker") or each["symbol"],
            each["side"] or "",
            when(each[f"{end}_time"]),
            *(b.cell(key, each[key]) for key in (*_RESULT, f"{end}_price")),
        )
        for each in trades
    ]
    time = "Opened (UTC)" if end == "entry" else "Closed (UTC)"
    return b.table(title, ("Symbol", "Side", time, *map(label, (*_RESULT, f"{end}_price"))), rows, numbers=3)


def _imported(agent: Document) -> Sequence[Document]:
    return list(agent["trades" if agent["history_from"] == "backtest" else "real_trades"])


def _history_title(agent: Document) -> str:
    return "Real trades, from your file" if agent["history_from"] == "file" else "Trades from a backtest"


def history_sentence(agent: Document) -> str:
    return f"{agent['name']} has {counted(agent['closed_trades'], 'closed trade')} ({_source(agent)})."


def _source(agent: Document) -> str:
    return _SOURCES.get(agent["history_from"], "")


def _version(version: Document, noun: str) -> tuple[str, dict[str, str]]:
    since, proposal = version["since"], version["proposal"]
    real = f"{shown('pnl', since['pnl'])} in {counted(since['closed_trades'], f'closed {noun}')}"
    if since["replayed"]:
        real += f", {since['replayed']:,} of them on replayed data, which is a backtest"
    facts = {
        "Why": plain(version["reason"]),
        "Change": changes_text(version["changes"]),
        "Promised": _promise(version["promised"]) if version["promised"] else "",
        "Held back": plain(version["confirmation"]["answer"]) if version["confirmation"] else "",
        "Trial": trial_summary(version["trial"]) if version["trial"] else "",
        "Since": real if since["closed_trades"] else "no closed trade yet, backtests aside",
    }
    title = f"Version {version['version']}, {when(version['time'])} UTC, by {version['author']}"
    source = f", from proposal {proposal}" if proposal else ""
    return plain(title + source), {name: text for name, text in facts.items() if text}


def _promise(promised: Document) -> str:
    now, before = (shown("return_pct", promised[key]) for key in ("return_pct", "previous_return_pct"))
    said = f"{now} against {before} in a {promised['days']:g}-day backtest."
    if whole := promised["whole_period"]:
        now, before = (shown("return_pct", whole[key]) for key in ("return_pct", "baseline_return_pct"))
        return f"{said} On all the data, from {when(whole['start'])}: {now} against {before}."
    return f"{said} The evidence was {strength(promised)}."


def shadow_section(score: Document) -> b.Section:
    figures = {key: value for key, value in score.items() if key not in _NOT_FIGURES}
    if comparison := score.get("comparison"):
        figures |= {key: comparison[key] for key in _OF_A_COMPARISON}
    if figures.get("p_value") is not None:
        figures["p_value"] = f"{figures['p_value']:.2g}"  # two decimals would show 0.054 as 0.05
    if score["error"]:
        figures["verdict"] = f"It is failing: {score['error']} {score['verdict']}"
    return b.section(plain(f"{score['agent']} / {score['name']} ({score['uses']})"), figures)
