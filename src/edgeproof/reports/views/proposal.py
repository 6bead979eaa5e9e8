"""The reports of proposals and reviews, from their documents."""

from collections.abc import Sequence
from dataclasses import replace

from edgeproof.reports import blocks as b
from edgeproof.reports.documents.encoding import Document
from edgeproof.reports.views import gate as gates
from edgeproof.reports.views.agent import audit_table
from edgeproof.reports.views.comparison import answer_blocks, evidence_blocks
from edgeproof.reports.views.forward_trial import trial_section, trial_summary
from edgeproof.reports.wording import banners, changes_text, plain, shown, when


def proposal_report(proposal: Document) -> b.Report:
    report = evidence_report(proposal)
    return replace(report, blocks=[*report.blocks, b.verdict(standing(proposal)), audit_table(proposal["audit"])])


def evidence_report(proposal: Document) -> b.Report:
    """All that bears on the decision, which the web app follows with its buttons."""
    gate, (fix,) = proposal["gate"], proposal["gate"]["fixes"]
    blocks = [
        trial_section(proposal),
        b.Note("Until the trial ends, this is the advice from the earlier data:", "aside")
        if proposal["progress"]
        else None,
        *answer_blocks(proposal),
        _confirmation(proposal),
        b.Part("On the data that it was chosen on", gates.fix_evidence(fix)),
        _analysis(*proposal["analysis"].splitlines(), f"The fix: {proposal['summary']}"),
        gates.changes_table(fix),
        *gates.gate_backtests(gate),
        gates.checks_table(fix),
    ]
    heading = b.Heading(plain(f"Proposal {proposal['id']} for {proposal['agent']}"), gates.gate_context(gate))
    return b.Report(heading, blocks, banners(gate["simulated"]), gates.FOOTER)


def confirmation_report(proposal: Document) -> b.Report:
    verdict = proposal["confirmation"]
    blocks = [*answer_blocks(verdict), b.warnings(verdict["warnings"]), *evidence_blocks(verdict)]
    heading = b.Heading(plain(f"Proposal {proposal['id']} for {proposal['agent']}, on held-back data"))
    return b.Report(heading, [*blocks, b.verdict(standing(proposal))], banners(verdict["simulated"]))


def advice(proposal: Document) -> str:
    """A proposal that was filed before there were answers has only its evidence."""
    return plain(proposal["answer"]) if proposal["answer"] else gates.evidence_sentence(proposal["evidence"])


def _confirmation(proposal: Document) -> b.Part | None:
    if not (verdict := proposal["confirmation"]):
        return None
    said = [] if verdict["answer"] == proposal["answer"] else answer_blocks(verdict)
    return b.Part("On held-back data", [*said, b.warnings(verdict["warnings"]), *evidence_blocks(verdict)])


def review_report(review: Document, *, outcome_last: bool = False) -> b.Report:
    """The last round comes first, since it decided. A terminal is read from its end, and needs `outcome_last`."""
    rounds, losses = review["rounds"], review["losses"]
    context = (
        [f"{losses:,} new {'loss' if losses == 1 else 'losses'}", plain(f"by {review['reviewer']}")] if losses else []
    )
    if rounds:
        context += gates.gate_context(rounds[-1])
    blocks: list[b.Block | None] = [
        *(answer_blocks(review) if losses else ()),
        None if outcome_last else b.Note(review_outcome(review)),
        None if rounds else b.warnings(review.get("warnings", ())),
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
        tried = f"{trial_summary(trial)} " if (trial := proposal["trial"]) else ""
        return f"{tried}It waits for your decision, with {left} left, until {when(proposal['expires_at'])} UTC."
    if proposal["status"] == "trial":
        return "It waits for a forward trial, and cannot be approved before that."
    note = f": {proposal['note'].rstrip('.')}" if proposal["note"] else ""
    return plain(
        f"{proposal['status'].capitalize()} ({proposal['decided_by']}, {when(proposal['decided_at'])} UTC){note}."
    )


def proposals_table(proposals: Sequence[Document]) -> b.ReportTable:
    rows = [
        (
            str(each["id"]),
            each["agent"],
            each["next_step"] or f"{gates.strength(each['evidence'])} evidence",
            each["status"] + (f", {shown('left_minutes', left)} left" if (left := each["left_minutes"]) else ""),
            changes_text(each["changes"]) + (" (on simulated data)" if each["gate"]["simulated"] else ""),
        )
        for each in proposals
    ]
    return b.table("Proposals", ("ID", "Agent", "Advice", "Status", "Change"), rows)


def review_outcome(review: Document) -> str:
    if not review["losses"]:
        sealed = f" before the seal at {when(review['sealed_from'])}" if review["sealed_from"] else ""
        return f"There are no new losses{sealed}, so there was nothing to review."
    if proposal := review["proposal"]:
        return f"The best fix is now proposal {proposal['id']}. {standing(proposal)}"
    return f"{'No fix passed' if review['rounds'] else 'The reviewer had no fix'}, so nothing is proposed."


def _analysis(*lines: str) -> b.Section | None:
    paragraphs = [text for text in map(plain, lines) if text]
    return b.Section("The reviewer's analysis", [b.Quote(paragraphs)]) if paragraphs else None
