"""The answer that leads every report which judges a change, its evidence, and the report of comparisons."""

from collections.abc import Sequence

from edgeproof.reports import blocks as b
from edgeproof.reports.documents.comparison import comparison_warnings, verdict_document
from edgeproof.reports.documents.encoding import Document
from edgeproof.reports.wording import UNDEFINED, banners, counted, plain, shown, when
from edgeproof.validation.comparison import Comparison
from edgeproof.validation.statistics.significance import LEVEL, share_of_look
from edgeproof.validation.verdict.commands import UNKNOWN_FILES

_STYLES: dict[str, b.NoteStyle] = {"adopt": "gain", "confirm": "verdict", "wait": "doubt", "keep": "loss"}
_PARTS = {
    "size": "Betting more or less on the same thing",
    "costs": "Fees, slippage and funding saved or spent",
    "market": "Leaning with or against the market's move",
    "skill": "Being in at better times, or in better symbols",
}
_NOT_COUNTED = "Trials were not counted, since there was no workspace. Give home=, or declare them as prior_trials."


def comparison_report(results: Sequence[Comparison], *, brief: bool = False) -> b.Report:
    """`brief` leaves out the gain by quarter, symbol and side where there are several candidates."""
    verdicts = [verdict_document(result) for result in results]
    blocks: list[b.Block | None] = [
        b.Section(plain(each["name"]) if len(results) > 1 else "", [*answer_blocks(each)]) for each in verdicts
    ]
    blocks.append(b.warnings(comparison_warnings(results)))
    for each in verdicts:
        shares = [] if brief and len(results) > 1 else share_blocks(each)
        blocks.append(b.Part(plain(f"The evidence on {each['name']}"), [*evidence_blocks(each), *shares]))
    title = f"{'Compared' if results[0].look is None else 'On held-back data, compared'} with {results[0].baseline}"
    return b.Report(
        b.Heading(plain(title), _context(results)), blocks, banners(any(result.simulated for result in results))
    )


def _context(results: Sequence[Comparison]) -> list[str]:
    """Each market that a side ran on, and the dates that the comparisons span."""
    markets = dict.fromkeys(filter(None, (name for each in results for name in (each.market, each.baseline_market))))
    start, end = min(each.start for each in results), max(each.end for each in results)
    return [*map(plain, markets), f"{when(start.isoformat())} to {when(end.isoformat())} UTC"]


def answer_blocks(document: Document) -> b.Blocks:
    """What every report that judges a change leads with, from any document that has the `answer_keys`."""
    if not document.get("answer"):
        return []
    command = document.get("confirm_command")
    files = ", with your own files for the words in capitals" if UNKNOWN_FILES in (command or "") else ""
    return [
        b.Note(plain(document["answer"]), _STYLES[document["next_step"]]),
        b.Note(plain(f"To test it on unseen dates (sealed or newer){files}, run: {command}")) if command else None,
    ]


def evidence_blocks(verdict: Document) -> b.Blocks:
    """The figures behind an answer, from its `verdict_document`."""
    period = f"{when(verdict['start'])} to {when(verdict['end'])} UTC | {counted(verdict['steps'], 'step')}"
    lacks_skill = verdict["verdict"] == "better" and verdict["skill_verdict"] != "better"
    reason = b.Note(plain(verdict["reason"]) + (" But that is not shown to be skill." if lacks_skill else ""))
    tests = b.Section("", [reason, b.Note(period, "aside"), _figures(verdict), _counting(verdict)])
    return [tests, _parts(verdict), _standings(verdict)]


def share_blocks(verdict: Document) -> b.Blocks:
    """Where the gain fell. A table of one row would only repeat the gain."""
    keys = ("baseline_return_pct", "return_pct")
    return [
        b.table(
            f"Gain by {group}",
            [group.title(), "Baseline", "Candidate", "Gain"],
            [[row["name"], *(b.cell(key, row[key]) for key in keys), _cell(row["gain_pct"])] for row in rows],
            numbers=3,
        )
        for group in ("quarter", "symbol", "side")
        if len(rows := (verdict.get("breakdown") or {}).get(f"by_{group}", ())) > 1
    ]


def _figures(verdict: Document) -> b.Figures:
    low, high, trades = verdict["interval_low_pct"], verdict["interval_high_pct"], verdict["differing_trades"]
    interval = UNDEFINED if low is None else f"{_points(low)} to {_points(high)}"
    skill = verdict["gain_parts_pct"]["skill"] or 0
    figures = [
        b.Figure("Gain", _points(verdict["gain_pct"]), "percentage points"),
        b.Figure("Interval", interval, "the true gain is likely in this range"),
        b.Figure("Whole gain", verdict["verdict"], _p_value(verdict["p_value"], verdict["gain_pct"])),
        b.Figure("Skill alone", verdict["skill_verdict"] or UNDEFINED, _p_value(verdict["skill_p_value"], skill)),
        b.figure("differing_trades", trades, "a bare curve has none to count" if trades is None else ""),
    ]
    if (without := (verdict.get("breakdown") or {}).get("gain_without_best_trades_pct")) is not None:
        figures.append(b.Figure("Without its best five trades", _points(without)))
    if verdict["more_days"] is not None:
        more = counted(round(verdict["more_days"]), "day")
        figures.append(b.Figure("More data", f"about {more}", "if the gap is real"))
    return b.Figures(figures)


def _p_value(p_value: float | None, gain: float) -> str:
    """It is that of "no better", so it says nothing of a loss. Rounding must not take it across the bar."""
    if p_value is None or p_value >= 1 or gain <= 0:
        return ""
    return f"p = {min(p_value, 0.049) if p_value < LEVEL else max(p_value, 0.051):.2g}"


def _counting(verdict: Document) -> b.Note:
    trials, look = verdict["trials"], verdict["look"]
    share = share_of_look(look) if look else 1
    said = f"The tests allow for {counted(trials, 'trial')} on these dates"
    if (effective := round(verdict["effective_trials"] * share)) < trials:
        said += f", which are so alike that they cost as much as {effective:,} separate ones"
    if look:
        said += (
            f". This is look {look} at them, and each look must pass a higher bar than the last. If you used these "
            "dates anywhere else to choose the fix, they are not unseen, and this result flatters it"
        )
    return b.Note(f"{said}." if look or verdict["trials_counted"] else f"{said}. {_NOT_COUNTED}", "aside")


def _parts(verdict: Document) -> b.ReportTable:
    parts = verdict["gain_parts_pct"]
    note = "These are estimated from the curves. A part that they cannot show is counted in skill."
    if verdict.get("exposure_pct") is not None:
        new, old = (f"{verdict[key]:,.1f}%" for key in ("exposure_pct", "baseline_exposure_pct"))
        note = f"On average, the candidate's positions were {new} of its equity, and the baseline's {old}."
    rows: list[list[str | b.Cell]] = [[name.title(), meaning, _cell(parts[name])] for name, meaning in _PARTS.items()]
    return b.table("Where the gain came from", ["Part", "Meaning", "Points"], rows, note, numbers=1)


def _standings(verdict: Document) -> b.ReportTable | None:
    if not (breakdown := verdict.get("breakdown")):
        return None
    names = {"candidate": "Candidate", "baseline": "Baseline", "cash": "Cash"}
    if breakdown["hold"]:
        names["hold"] = breakdown["hold"]["name"]
    keys = ("return_pct", "max_drawdown_pct", "sharpe")
    trades = {"candidate": verdict.get("trades"), "baseline": verdict.get("baseline_trades"), "cash": 0}
    rows: list[list[str | b.Cell]] = [
        [name, *(b.cell(key, breakdown[side][key]) for key in keys), b.cell("trades", trades.get(side))]
        for side, name in names.items()
    ]
    return b.table("Side by side", ["Curve", "Return", "Max drawdown", "Sharpe", "Trades"], rows, numbers=4)


def _cell(points: float | None) -> b.Cell:
    return b.cell("difference", points if points is None else round(points, 4) + 0.0)


def _points(value: float | None) -> str:
    return shown("difference", value)
