"""The changes that a request can make, for the pages and the API alike."""

from __future__ import annotations

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from edgeproof.agents.documents import agent_summary
from edgeproof.agents.review import proposals
from edgeproof.reports.wording import plain
from edgeproof.web.site import Site, refused_as

Decision = Literal["approve", "reject", "trial"]
Switch = Literal["pause", "resume"]


class Signature(BaseModel):
    model_config = ConfigDict(extra="forbid")

    by: str = Field(default="", max_length=80, description="Who, for the audit trail. By default, web.")
    reason: str = Field(default="", max_length=1000, description="Why a proposal is approved or rejected.")

    @property
    def person(self) -> str:
        return plain(self.by) or "web"


def decide(site: Site, number: int, decision: Decision, signature: Signature) -> dict[str, Any]:
    with site.store() as store:
        with refused_as(404):
            proposals.proposal(store, number)
        with refused_as(409):
            if decision == "trial":
                proposals.request_forward_trial(store, number, by=signature.person)
                acted = True
            else:
                act = proposals.approve if decision == "approve" else proposals.reject
                acted = act(store, number, by=signature.person, reason=plain(signature.reason))
        return {**proposals.proposal(store, number), "acted": acted}


def set_paused(site: Site, name: str, switch: Switch, signature: Signature) -> dict[str, Any]:
    with site.store() as store:
        with refused_as(404):
            store.agent(name)
        store.pause(name, switch == "pause", by=signature.person)
        return agent_summary(store, name)
