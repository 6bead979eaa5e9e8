"""The soak's worker. Importing this does all the slow set-up, so that a process forked afterwards starts at once."""

import gc
import os
import threading
from pathlib import Path

import filelock  # noqa: F401
import genai_prices  # noqa: F401
import httpx  # noqa: F401
import openai.resources.chat  # noqa: F401
import standardwebhooks  # noqa: F401

from edgeproof.agents.live.background_jobs import run_live
from edgeproof.agents.live.delivery.webhook import SECRET
from edgeproof.agents.live.worker import open_worker
from edgeproof.agents.workspace import WorkerSettings, Workspace
from edgeproof.execution.kernel.compiling.compiled import compiled_advance

compiled_advance()
gc.freeze()


class Hurried(threading.Event):
    def wait(self, timeout=None):
        return super().wait(0.1)


def work(folder: Path, clock, url: str, secret: str) -> None:
    os.environ[SECRET] = secret
    with open_worker(Workspace(folder), {}, clock=lambda: clock.value, webhook=url) as worker:
        run_live(worker, WorkerSettings(auto_review=False), Hurried())
