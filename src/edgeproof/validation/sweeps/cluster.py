"""Runs a sweep on an existing Dask cluster. Importing this needs the `cluster` extra."""

import pickle
import threading
import uuid
from collections import deque
from collections.abc import Generator, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from pathlib import Path
from typing import Any

import distributed

from edgeproof.errors import EdgeproofError, InputError, ServiceError
from edgeproof.validation.sweeps.payload import WorkerPayload
from edgeproof.validation.sweeps.trials import Batch, Outcomes, Runner

CONNECT_SECONDS = 10.0
WORKER_SECONDS = 60.0
_RESUME = "What has finished is kept: run the sweep again to resume."

dask: Any = distributed  # its functions are only partly typed


class _Delivery(distributed.WorkerPlugin):
    """The scheduler hands a plugin to each worker once, and also to those that join or restart later."""

    def __init__(self, packed: bytes) -> None:
        self._packed = packed

    def setup(self, worker: Any) -> None:
        self._lock = threading.Lock()
        self._runner: Runner | None = None
        self._folder = Path(worker.local_directory, f"edgeproof-{uuid.uuid4().hex}")

    def runner(self) -> Runner:
        # Not in `setup`, where a slow import would hold up the worker's heartbeat.
        with self._lock:
            if self._runner is None:
                payload: WorkerPayload = pickle.loads(self._packed)
                self._folder.mkdir(exist_ok=True)
                for name, text in payload.definition.files.items():
                    (self._folder / name).write_bytes(text.encode())
                self._runner, self._packed = payload.runner(self._folder), b""
            return self._runner


def _run(name: str, batch: Batch) -> Outcomes:
    delivery: _Delivery = dask.get_worker().plugins[name]
    return delivery.runner().run(batch)


def on_cluster(address: str, payload: WorkerPayload, batches: Sequence[Batch]) -> Generator[Outcomes, None, None]:
    """Each batch's outcomes, as they finish. The scheduler gives a lost worker's batches to another."""
    name = f"edgeproof-sweep-{uuid.uuid4().hex}"
    with _connect(address) as client:
        try:
            client.register_plugin(_Delivery(payload.pack()), name=name)
            yield from _outcomes(client, name, deque(batches))
        except EdgeproofError:
            raise
        except (OSError, CancelledError) as error:
            raise ServiceError(f"The scheduler at {address} went away, or cancelled the work. {_RESUME}") from error
        except Exception as error:
            raise ServiceError(
                f"The cluster at {address} failed: {error!r}. Its scheduler and workers need the same edgeproof "
                f"as this machine. {_RESUME}"
            ) from error
        finally:
            with suppress(Exception):
                client.unregister_worker_plugin(name)


def _connect(address: str) -> Any:
    if not address.strip():
        raise InputError("scheduler: the address is empty. Write it like tcp://HOST:8786.")
    try:
        return dask.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (ValueError, TypeError) as error:
        raise InputError(f"scheduler: cannot use {address!r} ({error}). Write it like tcp://HOST:8786.") from None
    except (OSError, RuntimeError) as error:
        raise ServiceError(
            f"No Dask scheduler answers at {address}. Check the address and that `dask scheduler` is running there, "
            "or leave out --scheduler to use this machine."
        ) from error


def _outcomes(client: Any, name: str, waiting: deque[Batch]) -> Generator[Outcomes, None, None]:
    running: dict[Any, Batch] = {}
    while waiting or running:
        try:
            client.wait_for_workers(1, timeout=WORKER_SECONDS)
        except TimeoutError:
            raise ServiceError(f"The scheduler has no workers. Start some with `dask worker`. {_RESUME}") from None
        # A few at a time and in order, so that batches that share signals follow each other.
        room = 2 * sum(client.nthreads().values())
        while waiting and len(running) < room:
            batch = waiting.popleft()
            running[client.submit(_run, name, batch, pure=False)] = batch
        with suppress(TimeoutError), client.as_current():
            dask.wait(list(running), timeout=5, return_when="FIRST_COMPLETED")
        for future in [future for future in running if future.done()]:
            batch = running.pop(future)
            try:
                yield future.result()
            except distributed.KilledWorker:
                yield dict.fromkeys(batch, "Every worker that tried it died, perhaps for lack of memory.")
