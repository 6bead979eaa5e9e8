"""The worker's slow work. Each job has a thread and a database connection of its own, so none can hold up trading."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from edgeproof.agents.agent import Agent
from edgeproof.agents.live.delivery.log import write_log
from edgeproof.agents.live.delivery.webhook import deliver
from edgeproof.agents.live.downloads import Downloads
from edgeproof.agents.live.feeds import NO_SOURCE, family_of
from edgeproof.agents.live.paper.accounts import find_account
from edgeproof.agents.live.pruning import prune
from edgeproof.agents.live.trials import count_past_seal
from edgeproof.agents.live.worker import Worker
from edgeproof.agents.review.loss_review import NotDueError, require_due, review
from edgeproof.agents.review.losses import new_losses
from edgeproof.agents.shadows.following import catch_up, shadow_rows
from edgeproof.agents.shadows.forward_trials import on_forward_trial, run_forward_trial
from edgeproof.agents.store import AgentStore
from edgeproof.agents.watching.watch import announce_drift
from edgeproof.agents.workspace import WorkerSettings
from edgeproof.errors import EmptyPeriodError, described
from edgeproof.market.clock import HOUR, MINUTE, SECOND
from edgeproof.notices import Notice
from edgeproof.validation.gate.runner import GateSettings

_TICK_SECONDS = 1.0
_HEAD_START_SECONDS = 0.25


@dataclass(frozen=True)
class BackgroundJob:
    name: str
    agent: str | None
    work: Callable[[AgentStore], object]
    every: int = 5 * SECOND
    retry_after: int = MINUTE


@dataclass
class BackgroundJobs:
    worker: Worker
    settings: WorkerSettings
    _threads: dict[str, threading.Thread] = field(default_factory=dict)
    _due_at: dict[str, int] = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)  # the latest of each job that has failed

    def __post_init__(self) -> None:
        self.worker.refreshed_hour = 0
        self._downloads = Downloads(self.worker, self.settings.warm_up_days)

    def start_due(self) -> None:
        """One that is still running, or hangs, is simply not started again."""
        for job in self._jobs():
            thread = self._threads.get(job.name)
            if not (thread and thread.is_alive()) and self.worker.store.now() >= self._due_at.get(job.name, 0):
                self._threads[job.name] = thread = threading.Thread(target=self._do, args=(job,), daemon=True)
                thread.start()

    def wait(self, patience_seconds: float) -> list[str]:
        """Waits while any of them still writes something. Gives the names of those that seem to hang."""
        db, seen, since = self.worker.store.db, None, time.monotonic()
        while running := [name for name, thread in self._threads.items() if thread.is_alive()]:
            if (version := db.all("PRAGMA data_version")[0][0]) != seen:
                seen, since = version, time.monotonic()
            if time.monotonic() - since > patience_seconds:
                break
            self._threads[running[0]].join(0.05)
        return running

    def _do(self, job: BackgroundJob) -> None:
        worker, pause = self.worker, job.every
        with AgentStore(worker.workspace.folder, worker.store.now) as store:
            try:
                job.work(store)
            except (Exception, SystemExit) as error:
                pause = job.retry_after
                self.problems[job.name] = described(error)
                worker.announcer(store).problem(job.agent, f"{job.name}: {described(error)}")
            self._due_at[job.name] = store.now() + pause

    def _jobs(self) -> Iterator[BackgroundJob]:
        worker, store = self.worker, self.worker.store
        for shadow in shadow_rows(store):
            yield BackgroundJob(
                f"shadow {shadow['name']} of {shadow['agent']}", shadow["agent"], partial(self._shadow, shadow["id"])
            )
        for number in on_forward_trial(store):
            yield BackgroundJob(f"trial of proposal {number}", None, partial(self._forward_trial, number))
        if worker.webhook:
            yield BackgroundJob("webhook", None, partial(deliver, webhook=worker.webhook), 0, 5 * SECOND)
        # A review of replayed data would see what comes after the losses, and a replay has no feed to keep fresh.
        if not worker.live:
            return
        yield BackgroundJob("drift watch", None, partial(announce_drift, live=True, send=bool(worker.webhook)), HOUR)
        yield BackgroundJob("pruning", None, partial(prune, days=self.settings.journal_days), HOUR, HOUR)
        agents = [store.agent(name) for name in store.names()]
        for agent in agents if self.settings.auto_review else ():
            yield BackgroundJob(f"review of {agent.name}", agent.name, partial(self._review, agent), MINUTE, HOUR)
        fed = [agent for agent in agents if agent.live.source != NO_SOURCE]
        for agent in fed:
            if family_of(agent.kind) == "candles":
                for symbol in agent.live.symbols:
                    work = partial(self._downloads.candles, agent, symbol)
                    # Agents share a job by its name, and one whose source is refused must not starve the others.
                    name = f"{agent.live.interval} candles of {symbol} from {agent.live.source or 'the usual source'}"
                    yield BackgroundJob(name, agent.name, work, SECOND, 20 * SECOND)
        if any(family_of(agent.kind) == "history" for agent in fed):
            yield BackgroundJob("history", None, self._downloads.history, 10 * SECOND, 5 * MINUTE)
        if sources := {agent.live.source for agent in fed if agent.kind == "token_filter" and agent.live.source}:
            yield BackgroundJob("recorder", None, partial(self._downloads.snapshots, sorted(sources)))

    def _shadow(self, number: int, store: AgentStore) -> None:
        problem = None
        try:
            for shadow in store.db.all("SELECT * FROM shadows WHERE id = ?", number):
                catch_up(store, shadow, self.worker.feeds, self.worker.models, self.worker.step_seconds)
        except (Exception, SystemExit) as error:
            problem = described(error)
            raise
        finally:
            store.db.run("UPDATE shadows SET error = ? WHERE id = ? AND error IS NOT ?", problem, number, problem)

    def _forward_trial(self, number: int, store: AgentStore) -> None:
        worker = self.worker
        run_forward_trial(store, number, worker.feeds, worker.models, self.settings.trial_days, worker.step_seconds)

    def _review(self, agent: Agent, store: AgentStore) -> None:
        worker = self.worker
        with suppress(NotDueError, EmptyPeriodError):
            require_due(store, agent.name)
            by_day = store.strategy(agent.name, agent.definition).gate_terms.loses_by_day
            if agent.history_from in ("worker", "file") and new_losses(store, agent.name, by_day=by_day).losses:
                # A fix is judged on the costs that the agent pays.
                account = find_account(store, agent.name)
                costs = account.settings if account else worker.settings_for(agent)
                options = {**costs, **worker.workspace.settings(GateSettings)}
                options.pop("cash", None)
                data, model = worker.feeds.data(agent), worker.models.reviewer(agent)
                review(store, agent.name, data, model=model, sealed=False, **options)


def run_live(worker: Worker, settings: WorkerSettings, stop: threading.Event) -> None:
    jobs = BackgroundJobs(worker, settings)
    while not stop.is_set():
        worker.tick(_HEAD_START_SECONDS)
        jobs.start_due()
        stop.wait(_TICK_SECONDS)


def run_replay(worker: Worker, settings: WorkerSettings) -> list[Notice]:
    """The agents first, then what follows them. Gives a warning for each job that failed or hung."""
    jobs = BackgroundJobs(worker, settings)
    worker.tick()
    announce_drift(worker.store, live=False, send=bool(worker.webhook))
    jobs.start_due()
    hung = jobs.wait(settings.shadow_patience_seconds)
    write_log(worker.store)
    failed = [Notice("job_failed", f"The {name} failed: {problem}") for name, problem in sorted(jobs.problems.items())]
    given_up = [Notice("job_hung", f"Gave up waiting for the {name}.") for name in hung]
    return [*failed, *given_up, *count_past_seal(worker.store)]
