"""The report of `edgeproof reconcile`, from its document."""

from dataclasses import replace

import polars as pl

from edgeproof.market.clock import parse_time, time_column
from edgeproof.reports import blocks as b
from edgeproof.reports import charts
from edgeproof.reports.documents.encoding import Document
from edgeproof.reports.wording import banners, label, plain, shown, when

_AGAINST = {"paper": "paper record", "backtest": "backtest"}
_MEANINGS = {
    "slippage": "other prices, delays included",
    "fees": "other fees",
    "funding": "other funding payments",
    "size": "larger or smaller positions",
    "missed_trades": "trades that the real account did not make",
    "extra_trades": "trades that only the real account made",
    "unexplained": "what the file does not show",
}
_LARGEST_IN_BRIEF = 5


def reconciliation_report(document: Document, *, brief: bool = False) -> b.Report:
    against, currency = _AGAINST[document["against"]], document["currency"]
    period = f"{when(document['start'])} to {when(document['end'])} UTC"
    headline = [
        b.figure("pnl", document[key], name=name, currency=currency)
        for key, name in (("real_pnl", "Real"), ("reference_pnl", against.capitalize()), ("gap", "Gap"))
    ]
    counts = b.figures_of({key: document[key] for key in ("paired_trades", "missed_trades", "extra_trades")})
    rows = [
        (label(name), _MEANINGS[name], "unknown" if amount is None else b.cell("pnl", amount, currency))
        for name, amount in document["parts"].items()
        if name != "unexplained" or None in document["parts"].values() or not _is_nothing(amount, currency)
    ]
    trades = _trades_table(document)
    blocks: b.Blocks = [
        b.Section("", [b.verdict(_answer(document)), b.Figures(counts, headline), _chart(document)]),
        b.warnings(document["warnings"]),
        b.table(
            "Where the gap comes from",
            ("Part", "Cause", "Amount"),
            rows,
            "A minus cost the real account money.",
            numbers=1,
        ),
        _costs_table(document),
        _effect(document),
        trades.shortened(_LARGEST_IN_BRIEF if brief else b.MOST_ROWS),
    ]
    heading = b.Heading(
        plain(f"{document['agent']}: real trades against the {against}"), [plain(document["source"]), period]
    )
    return b.Report(heading, blocks, banners(document["simulated"]))


def _answer(document: Document) -> str:
    gap, currency, against = document["gap"], document["currency"], _AGAINST[document["against"]]
    parts = document["parts"]
    name, amount = (min if gap < 0 else max)(parts.items(), key=lambda part: part[1] or 0)
    if _is_nothing(amount, currency):
        said = f"The real account made what the {against} made."
    else:
        both_lost = max(document["real_pnl"], document["reference_pnl"]) < 0
        verb, is_more = ("lost", gap < 0) if both_lost else ("made", gap > 0)
        said = (
            f"The real account {verb} {shown('usd', abs(gap), currency)} {'more' if is_more else 'less'} than the "
            f"{against}. The largest cause is {label(name).lower()}, at {shown('pnl', amount, currency)}."
        )
        if name == "size" and gap > 0 and (rest := gap - amount) < 0 and not _is_nothing(rest, currency):
            said += f" At the same size it did {shown('usd', -rest, currency)} worse."
    if "few_pairs" in document["warning_codes"]:
        said = f"Most of these trades do not match the {against}, so check the file, its clock and the agent. {said}"
    if "open_trades_unvalued" in document["warning_codes"]:
        said += " That leaves out what some open positions have made or lost."
    lacking = [name for name in ("fees", "funding") if f"{name}_left_out" in document["warning_codes"]]
    return said + (f" That is before {' and '.join(lacking)} that the real record does not show." if lacking else "")


def _is_nothing(amount: float | None, currency: str) -> bool:
    """Files round their amounts."""
    return abs(amount or 0) < (0.005 if currency == "USD" else 1e-7)


def _chart(document: Document) -> charts.Chart:
    def line(side: str, name: str, colour: charts.Colour) -> charts.Series:
        trades = [each[side] for each in document["trades"] if each[side]]
        ends = sorted((parse_time(each["exit_time"] or document["end"], "time"), each["pnl"]) for each in trades)
        times, profits = [time for time, _ in ends], pl.Series([pnl for _, pnl in ends], dtype=pl.Float64)
        return charts.line(name, time_column("time", times), profits.cum_sum(), colour)

    series = [line("reference", _AGAINST[document["against"]].capitalize(), "muted"), line("real", "Real", "accent")]
    return charts.time_chart(
        "Profit of the compared trades", "usd" if document["currency"] == "USD" else "price", series
    )


def _costs_table(document: Document) -> b.ReportTable | None:
    rows = []
    for each in document["costs"]:
        for name in ("fee", "slippage"):
            cost, adopts = each[name], each["symbol"] in document["costs_to_adopt"]
            interval = (
                "too few fills" if cost["low_bps"] is None else f"{cost['low_bps']:.1f} to {cost['high_bps']:.1f}"
            )
            measured = "unknown" if cost["measured_bps"] is None else f"{cost['measured_bps']:.1f}"
            adopt = f"{cost['adopt_bps']:g}" if adopts and cost["adopt_bps"] is not None else ""
            rows.append(
                (each["symbol"], name, f"{cost['trades']:,}", f"{cost['assumed_bps']:g}", measured, interval, adopt)
            )
    headings = (
        "Symbol",
        "Cost",
        "Trades",
        "Assumed",
        "Measured",
        "95% interval",
        "Adopted" if document["adopted"] else "To adopt",
    )
    return b.table("Costs on each side, in basis points", headings, rows, numbers=5) if rows else None


def _effect(document: Document) -> b.Block | None:
    title = "What these costs do to the backtest"
    if not (effect := document["effect"]):
        advice = (
            f"To see that, give --data, or record a backtest: edgeproof agent watch {document['agent']} --data PATH"
        )
        return b.Section(title, [b.Note(advice)]) if document["costs_to_adopt"] else None
    names = {"return_pct": "Return", "cost_bps": "Cost on each side", "breakeven_cost_bps": "Break-even cost"}
    before, after = effect["before"], effect["after"]
    rows = [(b.Cell(name), b.cell(key, before[key]), b.cell(key, after[key])) for key, name in names.items()]
    paid, limit = after["cost_bps"], after["breakeven_cost_bps"]
    if limit is None or paid is None:
        room = "These trades make no money even for free."
    elif paid < limit:
        room = f"Costs can rise by {limit - paid:.1f} bps before the profit is gone."
    else:
        room = f"Costs are {paid - limit:.1f} bps above what these trades can afford."
    how = "It was run again" if effect["method"] == "rerun" else "The trades of the backtest on record were repriced"
    note = f"{room} {how}, from {effect['start'][:10]} to {effect['end'][:10]}."
    return b.table(title, ("", "Assumed costs", "Measured costs"), rows, note, numbers=2)


def _trades_table(document: Document) -> b.ReportTable:
    currency, rows = document["currency"], []
    for each in sorted(document["trades"], key=lambda each: -abs(each["gap"])):
        either = each["reference"] or each["real"]
        amounts = [b.cell("pnl", each[side]["pnl"], currency) if each[side] else "" for side in ("reference", "real")]
        opened = when(either["entry_time"]) if either["entry_time"] else "unknown"
        rows.append((each["symbol"], opened, each["status"], *amounts, b.cell("pnl", each["gap"], currency)))
    headings = ("Symbol", "Opened (UTC)", "Status", document["against"].capitalize(), "Real", "Gap")
    cut_note = "These are the largest {kept:,} of {total:,}. --json has them all, with their parts."
    return replace(b.table("Trades, by their gap", headings, rows, numbers=3), cut_note=cut_note)
