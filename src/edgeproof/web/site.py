"""What the pages and the API share: the workspace, and the status of a refusal."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, HTTPException, Request

from edgeproof.agents.store import AgentStore, Clock
from edgeproof.agents.workspace import Workspace
from edgeproof.errors import InputError
from edgeproof.web.jobs.running import Jobs
from edgeproof.web.settings import WebSettings


@dataclass(frozen=True)
class Site:
    workspace: Workspace
    settings: WebSettings
    clock: Clock
    token: str | None
    is_demo: bool
    jobs: Jobs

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
