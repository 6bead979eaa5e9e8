"""Runs a user's code for a limited time."""

import ctypes
import sys
import threading
import traceback
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, wait
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, TypeVar

from edgeproof.errors import StrategyError
from edgeproof.llm.model import Model

Result = TypeVar("Result")
_Job = tuple[Callable[[], Any], Future[Any]]


class OverdueError(StrategyError):
    """The user's code, or a call that it made, did not finish in time."""


class Abandoned(BaseException):
    """Ends work that nobody waits for any more. A strategy's own `except Exception` lets this by."""


class TimeLimit:
    """All work runs in one thread, since a user's connection may be tied to it. An overdue one is replaced.

    Python cannot kill a thread. So the work must change nothing that is stored, and only return its result.
    """

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self._jobs: SimpleQueue[_Job | None] = SimpleQueue()
        self._thread: threading.Thread | None = None
        self._abandoned: list[threading.Thread] = []
        self._closed: Future[None] = Future()

    @property
    def stuck(self) -> int:
        """How many overdue threads have not ended."""
        self._abandoned = [thread for thread in self._abandoned if thread.is_alive()]
        return len(self._abandoned)

    def run(self, work: Callable[[], Result], times: int = 1) -> Result:
        if self._closed.done():
            raise Abandoned
        if not self._thread:
            self._thread = threading.Thread(target=_serve, args=(self._jobs,), daemon=True)
            self._thread.start()
        result: Future[Any] = Future()
        self._jobs.put((work, result))
        wait([result, self._closed], times * self.seconds, "FIRST_COMPLETED")
        if result.done():
            answer: Result = result.result()
            return answer
        threading.Thread(target=_interrupt, args=(self._thread,), daemon=True).start()
        self._abandoned.append(self._thread)
        self._jobs.put(None)
        self._thread, self._jobs = None, SimpleQueue()
        if self._closed.done():
            raise Abandoned
        raise OverdueError(
            f"A step took more than {times * self.seconds:g} seconds, and was given up. Look for an endless loop or "
            "a slow model, or raise step_timeout_seconds."
        )

    def each(self, items: Generator[Result]) -> Iterator[Result]:
        """Each item has the whole limit. None of them may be None."""
        while (item := self.run(lambda: next(items, None))) is not None:
            try:
                yield item
            except GeneratorExit:
                self.run(items.close)
                raise

    def close(self) -> None:
        """Any thread may call it. Whoever waits in `run` gets `Abandoned`."""
        self._closed.set_result(None)
        self._jobs.put(None)


def _serve(jobs: SimpleQueue[_Job | None]) -> None:
    with suppress(Abandoned):
        while job := jobs.get():
            try:
                job[1].set_result(job[0]())
            except (Exception, SystemExit, KeyboardInterrupt) as error:
                job[1].set_exception(error)
            del job  # or an idle agent would hold on to its last step's data


def _interrupt(thread: threading.Thread) -> None:
    """Ends a busy loop, which would slow every other thread. One that sleeps ends when it wakes."""
    while thread.is_alive() and (frame := sys._current_frames().get(thread.ident or 0)):
        stack = [each.f_code for each, _ in traceback.walk_stack(frame)]
        # A paid call must still be recorded and counted, and half an import would break the library for all.
        if not any(code is Model.call.__code__ or "importlib" in code.co_filename for code in stack):
            ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread.ident or 0), ctypes.py_object(Abandoned))
        del frame
        thread.join(0.5)
