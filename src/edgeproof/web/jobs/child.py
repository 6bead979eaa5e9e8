"""The process of one job. Standard input has the task, and each line of standard output is a change to the job."""

import json
import os
import pickle
import sys
import threading
from contextlib import suppress
from typing import Any

from edgeproof.errors import EdgeproofError
from edgeproof.web.jobs.task import Work


def main() -> None:
    if hasattr(os, "nice"):
        os.nice(10)  # pages and the worker come first
    # Whatever a strategy prints goes to the server's log.
    with os.fdopen(os.dup(1), "w") as server:
        os.dup2(2, 1)

        def send(**change: Any) -> None:
            print(json.dumps(change), file=server, flush=True)

        task, workspace, job_id = pickle.load(sys.stdin.buffer)
        threading.Thread(target=_end_with_the_server, daemon=True).start()
        try:
            send(outcome=task.run(Work(workspace, job_id, lambda stage, pct: send(stage=stage, done_pct=pct))))
        except EdgeproofError as error:
            send(refusal=str(error))


def _end_with_the_server() -> None:
    """It keeps our input open for as long as it lives."""
    os.read(0, 1)
    os._exit(1)


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        main()
