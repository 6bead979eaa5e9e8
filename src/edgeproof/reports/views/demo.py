"""The demo's story. Every figure and outcome in it is read from the results."""

from edgeproof.reports import blocks as b
from edgeproof.reports.documents.encoding import Document
from edgeproof.reports.views.comparison import answer_blocks
from edgeproof.reports.views.proposal import review_outcome
from edgeproof.reports.wording import banners, changes_text, counted, label, plain, shown, when

PLANTED = "smart_money_pct"
_FIGURES = ("return_pct", "max_drawdown_pct", "trades", "costs_usd")


def demo_report(demo: Document) -> b.Report:
    runs, review, ai_filter = demo["runs"], demo["review"], demo["ai_filter"]
    tokens = runs[-1]
    result = f"{shown('return_pct', tokens['return_pct'])} in {counted(tokens['closed_trades'], 'closed trade')}"
    blocks: b.Blocks = [
        b.table("Backtests", ("Kind", "Return", "Max drawdown", "Trades", "Costs"), map(_row, runs), numbers=4),
        _step(
            "An AI filter, with the built-in rules in place of a model",
            f"It judged {counted(ai_filter['rows'], 'trade')} of the signal strategy. {ai_filter['verdict']}",
        ),
        _step(
            f"1. A token filter {'loses' if tokens['return_pct'] < 0 else 'trades'}",
            f"It buys the busiest new token, and made {result}. The days from {when(demo['sealed_from'])} on are "
            "sealed, so no search can see them. We try three fixes.",
        ),
        _tempting(demo["tempting"]),
        _step(
            "3. A fix that only bets less",
            f"It changes {changes_text(demo['smaller']['fixes'][0]['changes'])}.",
            demo["smaller"],
        ),
        *_reviewed(review),
        _step("6. You decide", f"{review_outcome(review)} Nothing applies itself."),
    ]
    return b.Report(b.Heading(""), blocks, banners(any(run["simulated"] for run in runs)))


def _row(run: Document) -> list[str | b.Cell]:
    figures = {**run, "trades": len(run["trades"])}
    return [label(run["kind"]), *(b.cell(key, figures[key]) for key in _FIGURES)]


def _step(title: str, text: str, judged: Document | None = None, *after: b.Block) -> b.Part:
    """The demo runs `confirm` itself, so it prints no command for that."""
    answer = answer_blocks({**judged, "confirm_command": None}) if judged else []
    return b.Part(title, [b.Note(plain(text)), *answer, *after])


def _tempting(sweep: Document) -> b.Part:
    values = " and ".join(f"{name} = {value}" for name, value in sweep["winner"].items())
    ours, theirs = (shown("return_pct", sweep[key]) for key in ("sealed_return_pct", "sealed_baseline_return_pct"))
    return _step(
        "2. A tempting fix",
        f"Of {counted(sweep['combinations'], 'combination')} of its filters, the best has {values}.",
        sweep,
        b.Note(f"When the seal was opened at the end, it had made {ours} on those days, against {theirs}."),
    )


def _reviewed(review: Document) -> b.Blocks:
    said = f"The simulated launches hide one real edge, in {PLANTED}, and the reviewer is not told."
    if not (proposal := review["proposal"]):
        return [_step("4. A review looks for a fix", f"{said} {review['diagnosis']}", review)]
    found = "It found" if any(PLANTED in field for field in proposal["changes"]) else "It did not find"
    return [
        _step(
            "4. A review looks for a fix", f"{said} {found} the planted edge. {proposal['summary']}", proposal["gate"]
        ),
        _step(
            "5. The sealed days judge it", "No trial has seen them, so luck gets one chance.", proposal["confirmation"]
        ),
    ]
