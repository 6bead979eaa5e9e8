"""Is the edge still there? From the `edge` of an agent's document."""

from dataclasses import replace

import polars as pl

from edgeproof.market.clock import parse_time, time_column
from edgeproof.reports import blocks as b
from edgeproof.reports import charts
from edgeproof.reports.documents.encoding import Document
from edgeproof.reports.wording import counted, plain, shown
from edgeproof.validation.statistics.drift import FEWEST_ACTIVE_DAYS, FEWEST_DAYS

_NAMES = {"paper": "Paper record", "real": "Real record"}
_NOTES = {
    "paper": "Equity on the days after the backtest. Days on which it could not trade are left out.",
    "real": "Closed trades, scaled to the size of the backtest's account.",
}


def first_fall(edge: Document) -> tuple[str, Document]:
    """Which record fell out first, and where it stood then."""
    fallen = ((kind, each["fell"]) for kind, each in edge["records"].items() if each["fell"])
    return min(fallen, key=lambda each: each[1]["time"])


def edge_answer(name: str, edge: Document) -> str:
    command = f"`edgeproof agent watch {name} --data PATH`"
    said = _finding(edge, command)
    if edge["backtest"] and edge["backtest"]["other_costs"]:
        said += f" The backtest has other costs than the agent now pays, so run it again with {command}."
    if count := edge["trades_without_size"]:
        said += f" It leaves out {counted(count, 'real trade')} with no size. Give a quantity and a price, or a stake."
    if count := edge["trades_resized"]:
        said += (
            f" Your bot sized {counted(count, 'trade')} unlike any in the backtest, and the real record evens that "
            "out. If no deposit explains it, the real result may be far worse: see `edgeproof reconcile`."
        )
    return said


def _finding(edge: Document, command: str) -> str:
    backtest = edge["backtest"]
    match edge["status"]:
        case "no_backtest":
            return f"Version {edge['version']} has no backtest on record to compare with. Run one with {command}."
        case "short_backtest":
            return (
                f"Its backtest is too short to say what is likely: that takes {FEWEST_DAYS} days, {FEWEST_ACTIVE_DAYS} "
                f"of them with a gain or a loss. Run a longer one with {command}."
            )
        case "no_record":
            return f"It has no whole day on record yet after its backtest, which ends on {backtest['end'][:10]}."
        case "below":
            kind, fell = first_fall(edge)
            result, floor = (shown("return_pct", fell[key]) for key in ("return_pct", "floor_pct"))
            return (
                f"On {fell['time'][:10]} the {kind} record fell below the range that its backtest made likely: "
                f"{result} after {counted(fell['days'], 'day')}, against a floor of {floor}. "
                "The edge may be gone, or the backtest flattered it. Consider pausing the agent."
            )
    said = f"The record is {edge['status']} the range that its backtest made likely."
    if edge["status"] == "above":
        said += " Do not count on that lasting."
    if backtest["return_pct"] <= 0:
        return f"{said} That backtest made no money, so there is no edge to keep."
    days = backtest["days_to_notice"]
    wait = f"about {counted(days, 'day')} to fall out" if days else "over ten years to fall out"
    return f"{said} This does not prove an edge: a record that earned nothing would take {wait}."


def edge_section(edge: Document) -> b.Section:
    blocks: list[b.Block | None] = [b.Note(plain(edge["answer"]), "doubt" if edge["status"] == "below" else "")]
    if records := edge["records"]:
        rows = [_row(kind, each) for kind, each in records.items()]
        backtest = edge["backtest"]
        note = (
            f"The backtest made {shown('return_pct', backtest['return_pct'])} from {backtest['start'][:10]} to "
            f"{backtest['end'][:10]}{', on simulated data' if backtest['simulated'] else ''}. "
            "An unchanged edge falls below the floor in at most 1 year of 20."
        )
        if "real" in records:
            note += " The real record has closed trades only, scaled to the backtest's size, so it is an estimate."
        headings = ("Record", "Status", "Days", "Return", "Floor", "Expected", "Ceiling")
        blocks += [
            *(_chart(kind, each) for kind, each in records.items()),
            b.table("", headings, rows, note, numbers=5),
        ]
    return b.Section("Is the edge still there?", blocks)


def _row(kind: str, record: Document) -> list[str | b.Cell]:
    latest = record["latest"]
    bounds = (shown("return_pct", latest[key]) for key in ("floor_pct", "expected_pct", "ceiling_pct"))
    return [_NAMES[kind], record["status"], f"{latest['days']:,}", b.cell("return_pct", latest["return_pct"]), *bounds]


def _chart(kind: str, record: Document) -> charts.Chart:
    days = record["days"]
    times = time_column(
        "time", [parse_time(time, "time") for time in (record["start"], *(day["time"] for day in days))]
    )

    def line(name: str, key: str, colour: charts.Colour) -> charts.Series:
        return charts.line(name, times, pl.Series([0.0, *(day[key] for day in days)]), colour)

    floor = line("Floor", "floor_pct", "loss")
    series = [
        line("Ceiling", "ceiling_pct", "muted"),
        replace(floor, trace=floor.trace | {"fill": "tonexty", "fillcolor": "--muted-wash"}),
        line("Expected", "expected_pct", "ink"),
        line(_NAMES[kind], "return_pct", "accent"),
    ]
    return charts.time_chart(_NAMES[kind], "pct", series, _NOTES[kind])
