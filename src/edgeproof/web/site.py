"""What the pages and the API share: the workspace, the changes that they can make, and the status of a refusal."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from fastapi import Depends, HTTPException, Request
from pydantic import BaseModel, Field

from edgeproof.agents.documents import agent_summary
from edgeproof.agents.review import proposals
from edgeproof.agents.store import AgentStore, Clock
from edgeproof.agents.workspace import Workspace
from edgeproof.errors import InputError
from edgeproof.reports.wording import plain
from edgeproof.web.settings import WebSettings

Decision = Literal["approve", "reject", "trial"]
Switch = Literal["pause", "resume"]


@dataclass(frozen=True)
class Site:
    workspace: Workspace
    settings: WebSettings
    clock: Clock
    token: str | None
    is_demo: bool
    backtest_slots: threading.Semaphore

    def store(self) -> AgentStore:
        """Open it inside the handler: a dependency may run on another thread, and a store is for one."""
        return AgentStore(self.workspace.folder, self.clock)


async def _site(request: Request) -> Site:
    site: Site = request.app.state.site
    return site


ThisSite = Annotated[Site, Depends(_site)]


@contextmanager
def refused_as(status: int) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise HTTPException(status, str(error)) from error


class Signature(BaseModel, extra="forbid"):
    by: str = Field(default="", max_length=80, description="Who, for the audit trail. By default, web.")
    reason: str = Field(default="", max_length=1000, description="Why a proposal is approved or rejected.")

    @property
    def person(self) -> str:
        return plain(self.by) or "web"


def decide_proposal(site: Site, number: int, decision: Decision, signature: Signature) -> dict[str, Any]:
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
