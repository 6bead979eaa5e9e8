"""What every request needs: the workspace, and the HTTP status of each refusal."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, HTTPException, Request

from edgeproof.agents.store import AgentStore, Clock
from edgeproof.agents.workspace import Workspace
from edgeproof.errors import InputError
from edgeproof.web.settings import WebSettings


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
