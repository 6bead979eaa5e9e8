"""The reports of proposals and reviews, from their documents."""

from collections.abc import Sequence
from dataclasses import replace

from edgeproof.reports import blocks as b
from edgeproof.reports.documents.encoding import Document
from edgeproof.reports.views import gate as gates
from edgeproof.reports.views.agent import audit_table
from edgeproof.reports.wording import banners, changes_text, plain, shown, when


def proposal_report(proposal: Document) -> b.Report:
    report = evidence_report(proposal)
    return replace(report, blocks=[*report.blocks, b.verdict(standing(proposal)), audit_table(proposal["audit"])])


def evidence_report(proposal: Document) -> b.Report:
    """All that bears on the decision, which the web app follows with its buttons."""
    gate, (fix,) = proposal["gate"], proposal["gate"]["fixes"]
    blocks = [
        forward_trial_section(proposal),
        gates.gate_verdict(gate),
        gates.evidence_section(fix["evidence"]),
        _analysis(*proposal["analysis"].splitlines(), f"The fix: {proposal['summary']}"),
        gates.changes_table(fix),
        *gates.gate_backtests(gate),
        gates.checks_table(fix),
    ]
    heading = b.Heading(plain(f"Proposal {proposal['id']} for {proposal['agent']}"), gates.gate_context(gate))
    return b.Report(heading, blocks, banners(gate["simulated"]), gates.FOOTER)


def review_report(review: Document, *, outcome_last: bool = False) -> b.Report:
    """The last round comes first, since it decided. A terminal is read from its end, and needs `outcome_last`."""
    rounds, losses = review["rounds"], review["losses"]
    context = (
        [f"{losses:,} new {'loss' if losses == 1 else 'losses'}", plain(f"by {review['reviewer']}")] if losses else []
    )
    if rounds:
        context += gates.gate_context(rounds[-1])
    blocks: list[b.Block | None] = [
        gates.gate_verdict(rounds[-1]) if rounds else None,
        None if outcome_last else b.Note(review_outcome(review)),
        _analysis(*review["diagnosis"].splitlines()),
    ]
    for number, gate in reversed(list(enumerate(rounds, 1))):
        blocks += [b.Heading(f"Round {number}") if len(rounds) > 1 else None, *gates.gate_details(gate)]
    if outcome_last:
        blocks.append(b.verdict(review_outcome(review)))
    simulated = any(gate["simulated"] for gate in rounds)
    return b.Report(b.Heading(plain(f"Review of {review['agent']}"), context), blocks, banners(simulated), gates.FOOTER)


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


def forward_trial_section(proposal: Document) -> b.Section | None:
    """None until the worker has begun its forward trial."""
    if not (trial := proposal["trial"]):
        return None
    figures = [b.Figure("From", when(trial["start"]), "UTC"), b.Figure("To", when(trial["end"]), "UTC")]
    if (gain := trial.get("gain_pct")) is not None:
        figures.append(b.Figure("Gain", shown("difference", gain), "percentage points"))
    if None not in (ends := (trial.get("interval_low_pct"), trial.get("interval_high_pct"))):
        figures.append(b.Figure("Interval", " to ".join(shown("difference", end) for end in ends), "points"))
    said = b.verdict(forward_trial_sentence(proposal), convincing=trial.get("verdict") == "better")
    return b.Section("Forward trial", [said, b.Figures(figures, compact=True)])


def forward_trial_sentence(proposal: Document) -> str:
    if "verdict" in (trial := proposal["trial"]):
        return plain(f"On data that came after the fix, the result is: {trial['verdict']}. {trial['reason']}")
    running = "Both sets of rules trade on paper until the end, which was fixed at the start."
    return running if proposal["status"] == "trial" else "Cut short."


def proposals_table(proposals: Sequence[Document]) -> b.ReportTable:
    rows = [
        (
            str(each["id"]),
            each["agent"],
            gates.strength(each["evidence"]) + (", in-sample" if each["evidence"]["in_sample"] else ""),
            each["status"] + (f", {shown('left_minutes', left)} left" if (left := each["left_minutes"]) else ""),
            changes_text(each["changes"]) + (" (on simulated data)" if each["gate"]["simulated"] else ""),
        )
        for each in proposals
    ]
    return b.table("Proposals", ("ID", "Agent", "Evidence", "Status", "Change"), rows)


def review_outcome(review: Document) -> str:
    if not review["losses"]:
        return "There are no new losses, so there was nothing to review."
    if proposal := review["proposal"]:
        return f"The best fix is now proposal {proposal['id']}. {standing(proposal)}"
    return f"{'No fix passed' if review['rounds'] else 'The reviewer had no fix'}, so nothing is proposed."


def _analysis(*lines: str) -> b.Section | None:
    paragraphs = [text for text in map(plain, lines) if text]
    return b.Section("The reviewer's analysis", [b.Quote(paragraphs)]) if paragraphs else None
