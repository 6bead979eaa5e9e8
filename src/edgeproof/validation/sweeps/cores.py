"""Shares a sweep among this machine's cores.

This process is one of the workers, and a short sweep ends before any other is started. They are loky's: a fork can
deadlock Polars, and multiprocessing's spawn would run the user's script again in each.
"""

import atexit
import gc
import os
import pickle
import signal
import sys
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack, suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from edgeproof.errors import ExitCalledError
from edgeproof.market.clock import LONGEST_WAIT_SECONDS
from edgeproof.validation.sweeps.grid import Params
from edgeproof.validation.sweeps.payload import WorkerPayload
from edgeproof.validation.sweeps.trials import Batch, Outcomes, Runner

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"), "1")
# How long this process works alone.
_ALONE_SECONDS = 0.5
# A worker idles between tasks, so it is given about this much work in each.
_TASK_SECONDS = 0.1

_runner: Runner | None = None  # in a worker process


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def collect_garbage_seldom() -> None:
    """For processes that are ours alone. A run makes many objects and few cycles, so a tenth of it was collection."""
    gc.freeze()
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)  # Python would search every imported module as it ends: a second, with freqtrade.


def on_cores(
    runner: Runner, payload: WorkerPayload, folder: Path, batches: Sequence[Batch], workers: int
) -> Generator[Outcomes, None, None]:
    """Each batch's outcomes, as they finish. `folder` holds the strategy's code."""
    waiting: SimpleQueue[Batch] = SimpleQueue()
    finished: SimpleQueue[Outcomes | ExitCalledError] = SimpleQueue()
    for batch in batches:
        waiting.put(batch)

    def start_workers() -> None:
        with suppress(OSError, NotImplementedError):  # On a system with no semaphores, this process does it all.
            for pool in _pools(stack, payload, folder, min(workers - 1, waiting.qsize())):
                threading.Thread(target=_feed, name="Feeder", args=(pool, waiting, finished), daemon=True).start()

    unfinished = {key for batch in batches for key in batch}
    with ExitStack() as stack:
        stack.callback(_join_feeders, set(threading.enumerate()))
        starter = threading.Timer(_ALONE_SECONDS, start_workers)
        starter.start()
        try:
            while unfinished:
                own = _take(waiting, 1) if finished.empty() else {}
                outcomes = runner.run(own) if own else finished.get(timeout=LONGEST_WAIT_SECONDS)
                if isinstance(outcomes, ExitCalledError):
                    raise outcomes
                unfinished.difference_update(outcomes)
                yield outcomes
        finally:
            starter.cancel()
            starter.join()


def _join_feeders(earlier: set[threading.Thread]) -> None:
    """Ours and loky's. If Python ended while one frees its pool's semaphores, loky would warn of a leak."""
    for thread in set(threading.enumerate()) - earlier:
        if "Feeder" in thread.name:
            thread.join(1)


def _pools(stack: ExitStack, payload: WorkerPayload, folder: Path, count: int) -> Iterator[Executor]:
    """A pool for each worker, since a crash fails all that its pool holds. `stack` ends them."""
    from multiprocessing import Pipe

    from loky import ProcessPoolExecutor

    _start_resource_trackers()
    env = _ONE_THREAD | dict(os.environ) | {"PYTHONSAFEPATH": "1", "PYTHONPATH": os.pathsep.join(map(str, sys.path))}
    lifeline, _ = map(stack.enter_context, Pipe(duplex=False))
    start = _worker_start(lifeline, payload.pack(), folder)
    for _ in range(count):
        pool = ProcessPoolExecutor(1, initializer=start, env=env)
        stack.callback(pool.shutdown, kill_workers=True)
        yield pool


def _take(waiting: SimpleQueue[Batch], count: int) -> Batch:
    """Up to `count` batches, as one."""
    taken: dict[str, Params] = {}
    with suppress(Empty):
        for _ in range(count):
            taken.update(waiting.get_nowait())
    return taken


def _feed(pool: Executor, waiting: SimpleQueue[Batch], finished: SimpleQueue[Outcomes | ExitCalledError]) -> None:
    """Keeps one worker busy, until no batch is waiting. One that cannot start takes none."""
    with suppress(Exception):
        pool.submit(os.getpid).result()
        count = 1
        while batch := _take(waiting, count):
            began = time.monotonic()
            try:
                finished.put(pool.submit(_run, batch).result())
            except ExitCalledError as error:
                finished.put(error)
                return
            except BaseException:
                # Not tried again here, where the same crash would end the whole sweep.
                finished.put(dict.fromkeys(batch, "Its worker process died, perhaps for lack of memory."))
                return
            count = 2 * count if time.monotonic() - began < _TASK_SECONDS else max(count // 2, 1)


def _start_resource_trackers() -> None:
    """Left to loky, they would import a user's `signal.py` from the current folder in place of Python's own."""
    from multiprocessing import resource_tracker as pythons

    from loky.backend import resource_tracker as lokys

    added = "PYTHONSAFEPATH" not in os.environ
    os.environ.setdefault("PYTHONSAFEPATH", "1")
    try:
        pythons.ensure_running()
        lokys.ensure_running()
    finally:
        if added:
            del os.environ["PYTHONSAFEPATH"]


def _worker_start(lifeline: Any, packed: bytes, folder: Path) -> Callable[[], None]:
    """A nested function is sent whole, so a worker runs it before the slow import of edgeproof."""

    def end_with_parent() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv()  # Nothing is ever sent.
        os._exit(1)

    def start() -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
        threading.Thread(target=end_with_parent, daemon=True).start()
        os.dup2(2, 1)  # What a strategy prints must not get into the parent's output.
        from edgeproof.validation.sweeps import cores

        cores._runner = pickle.loads(packed).runner(folder)
        cores.collect_garbage_seldom()

    return start


def _run(batch: Batch) -> Outcomes:
    assert _runner
    return _runner.run(batch)
