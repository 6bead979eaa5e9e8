"""Judges a proposal on dates that its review did not see."""

import json
from typing import Any

from edgeproof.agents.history import with_own_terms
from edgeproof.agents.review.proposals import proposal_row
from edgeproof.agents.store import AgentStore, definition_of, to_text
from edgeproof.errors import InputError
from edgeproof.market.clock import iso, parse_time
from edgeproof.reports.documents.comparison import verdict_document
from edgeproof.trials.ledger import seal_of
from edgeproof.validation.confirming import confirm


def confirm_proposal(store: AgentStore, number: int, data: Any, *, by: str, **options: Any) -> None:
    """Keeps the verdict with the proposal, which still waits for a person. The options are those of `confirm`."""
    row = proposal_row(store, number)
    agent, seen = store.agent(row["agent"]), parse_time(json.loads(row["gate"])["window_edges"][-1], "window")
    if (seal := seal_of(store.folder)) is not None and seal < seen:
        raise InputError(
            f"Proposal {number} was chosen on data up to {iso(seen)}, and the seal is at {iso(seal)}, so the sealed "
            f"dates are not new to it. Try it forward instead: edgeproof proposals trial {number}"
        )
    definitions = store.version(agent.name, row["base_version"]), definition_of(row)
    current, fix = (store.strategy(agent.name, each) for each in definitions)
    terms = {**with_own_terms(agent, options), "cash": agent.cash}
    result = confirm(current, fix, data, home=store.folder, **terms)
    with store.db.transaction():
        store.db.run("UPDATE proposals SET confirmation = ? WHERE id = ?", to_text(verdict_document(result)), number)
        store.audit(agent.name, by, "judged on unseen data", result.answer, number)
