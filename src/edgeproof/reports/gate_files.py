"""Writes a gate, a review or a proposal to a folder: its document, and a page made from that."""

from __future__ import annotations

from pathlib import Path

from edgeproof.reports.documents.encoding import Document, to_json
from edgeproof.reports.files import write_together
from edgeproof.reports.gate_view import gate_chart, gate_view
from edgeproof.reports.proposal_view import proposal_view, review_view
from edgeproof.reports.templating import render


def save_gate(gate: Document, folder: Path) -> Path:
    return _save("gate", gate, folder, view=gate_view(gate), chart=gate_chart(gate))


def save_review(review: Document, folder: Path) -> Path:
    charts = [gate_chart(gate) for gate in reversed(review["rounds"])]
    return _save("review", review, folder, view=review_view(review), charts=charts)


def save_proposal(proposal: Document, folder: Path) -> Path:
    return _save("proposal", proposal, folder, view=proposal_view(proposal), chart=gate_chart(proposal["gate"]))


def _save(name: str, document: Document, folder: Path, **values: object) -> Path:
    """Gives the path of the page."""
    texts = {f"{name}.json": f"{to_json(document)}\n", "report.html": render(f"{name}.html", **values)}
    folder = folder.expanduser()
    write_together(folder, {file: text.encode() for file, text in texts.items()})
    return (folder / "report.html").resolve()
