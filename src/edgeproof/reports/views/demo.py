"""The demo's story. Every figure and outcome in it is read from the results."""

from edgeproof.reports import blocks as b
from edgeproof.reports.documents.encoding import Document
from edgeproof.reports.views.gate import evidence_sentence, outcome
from edgeproof.reports.views.proposal import review_outcome
from edgeproof.reports.wording import banners, counted, label, plain, shown

PLANTED = "smart_money_pct"
_FIGURES = ("return_pct", "max_drawdown_pct", "trades", "costs_usd")


def demo_report(demo: Document) -> b.Report:
    runs, review, ai_filter = demo["runs"], demo["review"], demo["ai_filter"]
    tokens = runs[-1]
    result = f"{shown('return_pct', tokens['return_pct'])} in {counted(tokens['closed_trades'], 'closed trade')}"
    # The refused first, so that the story ends on what is proposed.
    fixes = [(gate["current"], fix) for gate in review["rounds"] for fix in gate["fixes"]]
    fixes.sort(key=lambda pair: pair[1]["passed"])
    blocks: b.Blocks = [
        b.table("Backtests", ("Kind", "Return", "Max drawdown", "Trades", "Costs"), map(_row, runs), numbers=4),
        _step(
            "An AI filter, with the built-in rules in place of a model",
            f"It judged {counted(ai_filter['rows'], 'trade')} of the signal strategy. {ai_filter['verdict']}",
        ),
        _step(
            f"1. A token filter {'loses' if tokens['return_pct'] < 0 else 'trades'}",
            f"It buys the busiest new token, and made {result}. The simulated launches hide one real edge, in "
            f"{PLANTED}, and the reviewer is not told.",
        ),
        _step("2. The review looks for fixes", review["diagnosis"]),
        b.Part("3. The gate judges them", [_fix(*pair) for pair in fixes]) if fixes else None,
        _step("4. You decide", f"{review_outcome(review)} Nothing applies itself."),
    ]
    return b.Report(b.Heading(""), blocks, banners(any(run["simulated"] for run in runs)))


def _row(run: Document) -> list[str | b.Cell]:
    figures = {**run, "trades": len(run["trades"])}
    return [label(run["kind"]), *(b.cell(key, figures[key]) for key in _FIGURES)]


def _step(title: str, text: str) -> b.Part:
    return b.Part(title, [b.Note(plain(text))])


def _fix(current: Document, fix: Document) -> b.Section:
    lines = [b.Note(plain(fix["name"])), outcome(fix)]
    if fix["evidence"]:
        ours, theirs = (shown("return_pct", side["return_pct"]) for side in (fix, current))
        lines.insert(1, b.Note(f"Replayed over the four windows, it made {ours} against {theirs}."))
    if fix["passed"]:
        found = "It found" if any(PLANTED in field for field in fix["changes"]) else "It is not"
        lines.append(b.Note(f"{found} the planted edge. {evidence_sentence(fix['evidence'])}"))
    return b.Section("", lines)
