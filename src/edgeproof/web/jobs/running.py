"""The server's jobs. Each has a process: a thread would hold the interpreter's lock, and could not be stopped."""

import json
import logging
import pickle
import secrets
import shutil
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from fastapi import HTTPException

from edgeproof.agents.store import Clock
from edgeproof.agents.workspace import Workspace
from edgeproof.errors import EdgeproofError, InputError
from edgeproof.market.clock import to_datetime
from edgeproof.storage.home import with_home
from edgeproof.web.jobs.task import JobOutcome, Task, Work
from edgeproof.web.runs.saved import runs_folder
from edgeproof.web.settings import WebSettings

_MOST_REMEMBERED = 100
_GLANCE_SECONDS = 0.05

Status = Literal["running", "done", "failed", "cancelled"]


@dataclass
class WebJob:
    id: str
    title: str
    status: Status = "running"
    stage: str = "Starting"
    done_pct: float | None = None
    outcome: JobOutcome | None = None
    error: HTTPException | None = None
    began: float = field(default_factory=time.monotonic)
    cancelled: threading.Event = field(default_factory=threading.Event)
    ended: threading.Event = field(default_factory=threading.Event)

    def report(self, stage: str, done_pct: float | None) -> None:
        self.stage, self.done_pct = stage, done_pct

    def cancel(self) -> None:
        """Returns once it has ended. One that was done already stays so."""
        self.cancelled.set()
        self.ended.wait()

    def wait(self) -> JobOutcome:
        self.ended.wait()
        if self.outcome is None:
            assert self.error
            raise HTTPException(self.error.status_code, self.error.detail)
        return self.outcome

    def document(self) -> dict[str, Any]:
        status = self.status  # first, since it changes last
        running, outcome = status == "running", self.outcome if status == "done" else None
        return {
            "id": self.id,
            "title": self.title,
            "status": status,
            "stage": self.stage if running else None,
            "done_pct": self.done_pct if running else None,
            "seconds": round(time.monotonic() - self.began) if running else None,
            "detail": self.error and self.error.detail,
            "page": outcome and outcome.page,
            "result": outcome and outcome.result,
        }


class Jobs:
    def __init__(self, workspace: Workspace, settings: WebSettings, clock: Clock) -> None:
        self._workspace, self._settings, self._clock = workspace, settings, clock
        self._jobs: dict[str, WebJob] = {}
        self._lock = threading.Lock()

    def all(self) -> list[WebJob]:
        """The newest first."""
        with self._lock:
            return list(reversed(self._jobs.values()))

    def get(self, job_id: str) -> WebJob:
        if not (job := self._jobs.get(job_id)):
            raise HTTPException(404, "There is no such job. The server forgets its jobs when it stops.")
        return job

    def start(self, title: str, task: Task, held: ExitStack | None = None) -> WebJob:
        """Once it has started, the job takes over what is `held`, and lets go of that at its end."""
        job = WebJob(f"{to_datetime(self._clock()):%Y%m%d-%H%M%S}-{secrets.token_hex(3)}", title)
        most, wait = self._settings.web_backtests_at_once, self._settings.web_retry_after_seconds
        with self._lock:
            ended = [each.id for each in self._jobs.values() if each.status != "running"]
            if len(self._jobs) - len(ended) >= most:
                busy = f"The most jobs that may run at once ({most}) are running. The Runs page can cancel them."
                raise HTTPException(429, f"{busy} Try again in {wait} s.", {"Retry-After": str(wait)})
            for old in ended[:-_MOST_REMEMBERED]:
                del self._jobs[old]
            self._jobs[job.id] = job
        taken = (held or ExitStack()).pop_all()
        threading.Thread(target=self._see_through, args=(job, task, taken), daemon=True).start()
        return job

    def _see_through(self, job: WebJob, task: Task, held: ExitStack) -> None:
        # A task may change its working folder.
        work = Work(replace(self._workspace, folder=self._workspace.folder.absolute()), job.id, job.report)
        try:
            with held:
                job.outcome = in_a_process(task, work, job.cancelled, self._settings.web_backtest_timeout_seconds)
        except EdgeproofError as error:
            job.error = HTTPException(422, with_home(str(error), self._workspace.folder))
        except HTTPException as error:
            job.error = error
        except Exception:
            logging.getLogger("edgeproof").exception("The job %s failed.", job.id)
            job.error = _crash()
        if job.error:
            for half_saved in runs_folder(self._workspace).glob(f"{job.id}*"):
                shutil.rmtree(half_saved, ignore_errors=True)
        job.status = "done" if job.outcome else "cancelled" if job.cancelled.is_set() else "failed"
        job.ended.set()


def in_a_process(task: Task, work: Work, cancelled: threading.Event, patience_seconds: float) -> JobOutcome:
    deadline, last = time.monotonic() + patience_seconds, {}
    command = [sys.executable, "-P", "-m", "edgeproof.web.jobs.child"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdin
        assert process.stdout

        def watch() -> None:
            while process.poll() is None:
                if cancelled.wait(_GLANCE_SECONDS) or time.monotonic() > deadline:
                    process.kill()
                    return

        threading.Thread(target=watch, daemon=True).start()
        with suppress(BrokenPipeError):
            pickle.dump((task, work.workspace, work.id), process.stdin)
            process.stdin.flush()
        for line in process.stdout:
            # A kill may cut the last line short.
            if line.endswith(b"\n") and "stage" in (last := json.loads(line)):
                work.report(last["stage"], last["done_pct"])
        with suppress(BrokenPipeError):
            process.stdin.close()
    if "outcome" in last:
        return JobOutcome(*last["outcome"])
    if "refusal" in last:
        raise InputError(last["refusal"])
    if cancelled.is_set():
        raise HTTPException(409, "It was cancelled.")
    if time.monotonic() > deadline:
        raise HTTPException(504, f"It was stopped after {patience_seconds:g} s. Try less data, or the command line.")
    raise _crash()


def _crash() -> HTTPException:
    return HTTPException(500, "It failed. The server's log says why.")
