"""The changes that a page or the API can make to an agent or a proposal."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from edgeproof.agents.documents import agent_summary
from edgeproof.agents.review import proposals
from edgeproof.reports.wording import plain
from edgeproof.web.site import Site, refused_as

Decision = Literal["approve", "reject", "trial"]
Switch = Literal["pause", "resume"]


class Signature(BaseModel, extra="forbid"):
    by: str = Field(default="", max_length=80, description="Who, for the audit trail. By default, web.")
    reason: str = Field(default="", max_length=1000, description="Why, for the audit trail.")

    @property
    def person(self) -> str:
        return plain(self.by) or "web"


def decide_proposal(site: Site, number: int, decision: Decision, signature: Signature) -> dict[str, Any]:
    with site.store() as store:
        with refused_as(404):
            proposals.proposal(store, number)
        with refused_as(409):
            if decision == "trial":
                proposals.request_forward_trial(store, number, by=signature.person, reason=plain(signature.reason))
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
