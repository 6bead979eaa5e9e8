"""Proposals and reviews as blocks, from their documents."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from edgeproof.reports.blocks import Figure, Grid, Section
from edgeproof.reports.documents.encoding import Document
from edgeproof.reports.gate_view import GateView, gate_view, strength
from edgeproof.reports.parts import audit_grid, changes_text, paragraphs, table, when
from edgeproof.reports.wording import plain, shown


@dataclass(frozen=True)
class ProposalView:
    title: str
    standing: str  # its status, with the time left or who decided
    trial: Section | None
    trial_held_up: bool
    analysis: tuple[str, ...]
    gate: GateView  # of this fix alone
    audit: Grid


@dataclass(frozen=True)
class ReviewView:
    title: str
    context: tuple[str, ...]
    outcome: str
    analysis: tuple[str, ...]
    rounds: dict[str, GateView]  # by title, the last first, since it decided


def proposal_view(proposal: Document) -> ProposalView:
    return ProposalView(
        title=plain(f"Proposal {proposal['id']} for {proposal['agent']}"),
        standing=standing(proposal),
        trial=trial_section(proposal),
        trial_held_up=(proposal["trial"] or {}).get("verdict") == "better",
        analysis=(*paragraphs(proposal["analysis"]), plain(f"The fix: {proposal['summary']}")),
        gate=gate_view(proposal["gate"]),
        audit=audit_grid(proposal["audit"]),
    )


def review_view(review: Document) -> ReviewView:
    rounds = [(f"Round {number}", gate_view(gate)) for number, gate in enumerate(review["rounds"], 1)]
    losses = f"{review['losses']:,} new loss{'es' * (review['losses'] != 1)}"
    return ReviewView(
        title=plain(f"Review of {review['agent']}"),
        context=(losses, plain(f"by {review['reviewer']}")) if review["losses"] else (),
        outcome=_outcome(review),
        analysis=paragraphs(review["diagnosis"]),
        rounds=dict(reversed(rounds)),
    )


def standing(proposal: Document) -> str:
    if proposal["status"] == "pending":
        left = shown("left_minutes", proposal["left_minutes"])
        tried = f"Its forward trial was {trial['verdict']}. " if (trial := proposal["trial"]) else ""
        return f"{tried}It waits for your decision, with {left} left, until {when(proposal['expires_at'])} UTC."
    if proposal["status"] == "trial":
        return "It waits for a forward trial, and cannot be approved before that."
    note = f": {proposal['note'].rstrip('.')}" if proposal["note"] else ""
    return plain(
        f"{proposal['status'].capitalize()} ({proposal['decided_by']}, {when(proposal['decided_at'])} UTC){note}."
    )


def trial_section(proposal: Document) -> Section | None:
    """None until the worker has begun its trial."""
    if not (trial := proposal["trial"]):
        return None
    figures = [Figure("From", when(trial["start"]), "UTC"), Figure("To", when(trial["end"]), "UTC")]
    if "verdict" not in trial:
        running = "Both sets of rules trade on paper until the end, which was fixed at the start."
        return Section("Forward trial", tuple(figures), running if proposal["status"] == "trial" else "Cut short.")
    if (gain := trial.get("gain_pct")) is not None:
        figures.append(Figure("Gain", shown("difference", gain), "percentage points"))
    if None not in (ends := (trial.get("interval_low_pct"), trial.get("interval_high_pct"))):
        figures.append(Figure("Interval", " to ".join(shown("difference", end) for end in ends), "points"))
    verdict = f"On data that came after the fix, the result is: {trial['verdict']}. {trial['reason']}"
    return Section("Forward trial", tuple(figures), plain(verdict))


def proposals_grid(proposals: Sequence[Document]) -> Grid:
    rows = [
        (
            str(each["id"]),
            each["agent"],
            strength(each["evidence"]) + ", in-sample" * each["evidence"]["in_sample"],
            each["status"] + (f", {shown('left_minutes', left)} left" if (left := each["left_minutes"]) else ""),
            changes_text(each["changes"]) + " (on simulated data)" * each["gate"]["simulated"],
        )
        for each in proposals
    ]
    return table("Proposals", ("ID", "Agent", "Evidence", "Status", "Change"), rows)


def _outcome(review: Document) -> str:
    if not review["losses"]:
        return "There are no new losses, so there was nothing to review."
    if proposal := review["proposal"]:
        return f"The best fix is now proposal {proposal['id']}. {standing(proposal)}"
    return f"{'No fix passed' if review['rounds'] else 'The reviewer had no fix'}, so nothing is proposed."
