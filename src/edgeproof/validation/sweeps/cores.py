"""Shares a sweep among this machine's cores.

This process is one of the workers, so a small sweep never waits for the others to start. They are plain subprocesses:
a fork can deadlock Polars, and multiprocessing's spawn would run the user's script again in each.
"""

from __future__ import annotations

import gc
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Generator, Sequence
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import IO

from edgeproof.validation.sweeps.payload import WorkerPayload
from edgeproof.validation.sweeps.trials import Batch, Outcomes, Runner

_COMMAND = "from edgeproof.validation.sweeps.cores import serve; serve()"
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"), "1")


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def collect_garbage_seldom() -> None:
    """For processes that are ours alone. A run makes many objects and few cycles, so a tenth of it was collection."""
    gc.freeze()
    gc.set_threshold(20_000)


def on_cores(
    runner: Runner, payload: WorkerPayload, folder: Path, batches: Sequence[Batch], workers: int
) -> Generator[Outcomes, None, None]:
    """Each batch's outcomes, as they finish. `folder` holds the strategy's code."""
    waiting: SimpleQueue[Batch] = SimpleQueue()
    finished: SimpleQueue[Outcomes] = SimpleQueue()
    for batch in batches:
        waiting.put(batch)
    opening = pickle.dumps(folder), payload.pack()
    helpers = [_Helper(opening, waiting, finished) for _ in range(workers - 1)]
    del opening
    try:
        for _ in batches:
            try:
                own = waiting.get_nowait() if finished.empty() else None
            except Empty:
                own = None
            yield finished.get() if own is None else runner.run(own)
    finally:
        for helper in helpers:
            helper.stop()


class _Helper:
    """A worker process, and the thread that feeds it. One that cannot start takes no work."""

    def __init__(self, opening: Sequence[bytes], waiting: SimpleQueue[Batch], finished: SimpleQueue[Outcomes]) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _COMMAND],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=_ONE_THREAD | dict(os.environ) | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            start_new_session=True,  # Ctrl-C is this process's to handle
        )
        self._thread = threading.Thread(target=self._feed, args=(list(opening), waiting, finished), daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._process.kill()
        self._thread.join()

    def _feed(self, opening: list[bytes], waiting: SimpleQueue[Batch], finished: SimpleQueue[Outcomes]) -> None:
        with suppress(OSError, EOFError, Empty), self._process as process:
            assert process.stdin
            assert process.stdout
            while opening:
                process.stdin.write(opening.pop(0))
            process.stdin.flush()
            pickle.load(process.stdout)
            while True:
                batch = waiting.get_nowait()
                try:
                    _send(batch, process.stdin)
                    finished.put(pickle.load(process.stdout))
                except Exception:
                    # Not tried again here, where the same crash would end the whole sweep.
                    finished.put(dict.fromkeys(batch, "Its worker process died, perhaps for lack of memory."))
                    return


def serve() -> None:
    """A worker's life: it loads the payload, says that it is ready, then answers each batch until the pipe closes."""
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # a strategy's own prints must not get among the answers
    with suppress(EOFError, BrokenPipeError):
        folder, payload = pickle.load(requests), pickle.load(requests)
        runner = payload.runner(folder)
        collect_garbage_seldom()
        _send(None, answers)
        while True:
            _send(runner.run(pickle.load(requests)), answers)


def _send(value: object, pipe: IO[bytes]) -> None:
    pipe.write(pickle.dumps(value))
    pipe.flush()
