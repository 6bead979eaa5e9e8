"""A workspace with a proposal that waits, and a real server for it on loopback."""

import socket
import threading
from contextlib import contextmanager

import uvicorn

from edgeproof.agents.live.background_jobs import run_replay
from edgeproof.agents.live.worker import open_worker
from edgeproof.agents.workspace import WorkerSettings

MARKUP = "</script></main><img src=x onerror=\"document.title='ran'\">"
TOKEN = "a-long-enough-access-token"


def replay(workspace, clock, **settings):
    with open_worker(workspace, {"gas_usd": 0}, replayed=[workspace.snapshots], clock=clock) as worker:
        run_replay(worker, WorkerSettings(**settings))
        assert not worker.failures


def configure(workspace, text):
    (workspace.folder / "edgeproof.toml").write_text(text)


@contextmanager
def served(app):
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning", ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread.start()
        try:
            yield address
        finally:
            server.should_exit = True
            thread.join()
