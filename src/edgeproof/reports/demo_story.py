"""The demo's story for the terminal. Every figure and outcome in it is read from the results."""

from __future__ import annotations

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.text import Text

from edgeproof.reports.documents.encoding import Document
from edgeproof.reports.gate_terminal import spaced
from edgeproof.reports.gate_view import evidence_sentence, outcome
from edgeproof.reports.proposal_view import review_view
from edgeproof.reports.wording import counted, plain, shown

PLANTED = "smart_money_pct"


def story(demo: Document) -> RenderableType:
    tokens = demo["runs"][-1]
    review, trial = demo["review"], demo["ai_filter"]
    fixes = [(gate["current"], fix) for gate in review["rounds"] for fix in gate["fixes"]]
    result = f"{shown('return_pct', tokens['return_pct'])} in {counted(tokens['closed_trades'], 'closed trade')}"
    return spaced(
        _step(
            "An AI filter, with the built-in rules in place of a model",
            f"It judged {counted(trial['rows'], 'trade')} of the signal strategy. {plain(trial['verdict'])}",
        ),
        _step(
            f"1. A token filter {'loses' if tokens['return_pct'] < 0 else 'trades'}",
            f"It buys the busiest new token, and made {result}. The simulated launches hide one real edge, in "
            f"{PLANTED}, and the reviewer is not told.",
        ),
        _step("2. The review looks for fixes", plain(review["diagnosis"])),
        # The refused first, so that the story ends on what is proposed.
        _step("3. The gate judges them", spaced(*(_fix(*pair) for pair in sorted(fixes, key=lambda p: p[1]["passed"]))))
        if fixes
        else None,
        _step("4. You decide", f"{review_view(review).outcome} Nothing applies itself."),
    )


def _step(title: str, body: RenderableType) -> RenderableType:
    return Group(
        Text(title, "bold"), Padding(Text(body) if isinstance(body, str) else body, (0, 0, 0, 3), expand=False)
    )


def _fix(current: Document, fix: Document) -> RenderableType:
    lines = [Text(plain(fix["name"])), Text(outcome(fix), "bold green" if fix["passed"] else "bold red")]
    if fix["evidence"]:
        ours, theirs = (shown("return_pct", side["return_pct"]) for side in (fix, current))
        lines.insert(1, Text(f"Replayed over the four windows, it made {ours} against {theirs}."))
    if fix["passed"]:
        found = any(PLANTED in field for field in fix["changes"])
        lines.append(
            Text(f"{'It found' if found else 'It is not'} the planted edge. {evidence_sentence(fix['evidence'])}")
        )
    return Group(*lines)
