"""The worker: it steps every agent as data comes in. Other slow work runs beside it, as background jobs."""

import os
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from edgeproof.agents.agent import Agent
from edgeproof.agents.live.announcements import Announcer
from edgeproof.agents.live.delivery.log import rejoin_log, write_log
from edgeproof.agents.live.delivery.webhook import Webhook
from edgeproof.agents.live.feeds import NO_SOURCE, Feeds, family_of
from edgeproof.agents.live.messages import drop_replayed
from edgeproof.agents.live.models import Models
from edgeproof.agents.live.paper.accounts import PaperAccount, find_account, open_account
from edgeproof.agents.live.paper.timing import max_delay
from edgeproof.agents.live.runner import AgentRunner
from edgeproof.agents.live.time_limit import Abandoned, TimeLimit
from edgeproof.agents.review import proposals
from edgeproof.agents.store import AgentStore, Clock, wall_clock
from edgeproof.agents.workspace import WorkerSettings, Workspace
from edgeproof.errors import InputError
from edgeproof.execution.settings import Settings
from edgeproof.market.clock import HOUR, MINUTE, SECOND, floor_time
from edgeproof.notices import Notice
from edgeproof.storage.locks import LockHeldError, file_lock

_NOT_COSTS = {"cash", "on_error", "fills"}
_RETRY_AFTER = MINUTE
_LOOK_AGAIN_AFTER = 5 * SECOND


@dataclass
class Worker:
    workspace: Workspace
    store: AgentStore
    feeds: Feeds
    models: Models
    settings: Mapping[str, Any]  # for accounts that it opens
    webhook: Webhook | None = None
    start: int | None = None  # where a replay starts an agent that has not run yet
    # Engines wait while the history is being refreshed, or they would see some coins' new hour and not others'.
    refreshing: threading.Lock = field(default_factory=threading.Lock)
    # They also wait for each hour's refresh to begin, since daily data would let them step without it.
    refreshed_hour: int | None = None  # None if no background job refreshes it
    on_problem: Callable[[str], object] = lambda problem: None
    step_seconds: float = WorkerSettings().step_timeout_seconds
    _runners: dict[str, AgentRunner] = field(default_factory=dict)
    _threads: dict[str, threading.Thread] = field(default_factory=dict)
    _loading: threading.Lock = field(default_factory=threading.Lock)
    _seen: dict[str, object] = field(default_factory=dict)

    @property
    def live(self) -> bool:
        return not self.feeds.replayed

    @property
    def failures(self) -> dict[str, BaseException]:
        return {name: failure for name, runner in self._runners.items() if (failure := runner.failure)}

    def tick(self, head_start_seconds: float | None = None) -> None:
        """Takes every step that is due, one agent after another.

        With a head start, an agent that needs longer goes on in a thread of its own, beside the next ones.
        """
        store, announcer = self.store, self.announcer(self.store)
        signatures: dict[str, object] = {}
        self._threads = {name: thread for name, thread in self._threads.items() if thread.is_alive()}
        idle = [store.agent(name) for name in store.names() if name not in self._threads]
        due = [agent for agent in idle if self._is_due(agent, signatures)]
        if any(family_of(agent.kind) == "candles" for agent in due):
            # Before any step is timed, and before a new agent's start is fixed.
            from edgeproof.execution.kernel.compiling.compiled import compiled_advance

            compiled_advance()
        # One that is stuck reads for itself, or all would read again what has come since it stopped.
        tokens = {each.name: each for each in due if each.kind == "token_filter" and each.name not in self.failures}
        snapshots = self._shared_snapshots(list(tokens.values()))
        for agent in due:
            runner, data = self._runner(agent.name), snapshots if agent.name in tokens else None
            if head_start_seconds is None:
                runner.advance(store, announcer, data)
            else:
                thread = self._threads[agent.name] = threading.Thread(
                    target=self._aside, args=(runner, data), daemon=True
                )
                thread.start()
                thread.join(head_start_seconds)
            if self.live:
                write_log(store)
        proposals.expire(store)
        announcer.pending_proposals()
        if self.live:
            announcer.health(self.failures)
        write_log(store)

    def announcer(self, store: AgentStore) -> Announcer:
        """A background job passes its own `store`."""
        return Announcer(store, self.live, bool(self.webhook), self.on_problem)

    def close(self) -> None:
        """A step that is under way is given up, and is taken again at the next start."""
        for runner in self._runners.values():
            runner.limit.close()
        for thread in self._threads.values():
            thread.join()

    def settings_for(self, agent: Agent) -> dict[str, Any]:
        return {**self.settings, **agent.live.settings, "cash": agent.cash}

    def ignored_settings(self) -> list[Notice]:
        """A warning for each agent whose account has other costs than this worker was given."""
        warnings, given = [], Settings(**self.settings).model_dump(include=set(self.settings) - _NOT_COSTS)
        for agent in map(self.store.agent, self.store.names()):
            account = find_account(self.store, agent.name)
            used = Settings(**(account.settings if account else self.settings_for(agent))).model_dump()
            if kept := [f"{key} = {used[key]}" for key, value in given.items() if used[key] != value]:
                text = f"{agent.name} keeps its account's {', '.join(kept)}. For other costs, add a new agent."
                warnings.append(Notice("account_keeps_costs", text))
        return warnings

    def _is_due(self, agent: Agent, signatures: dict[str, object]) -> bool:
        if not self.live:
            return bool(self.feeds.paths(agent))
        family, now = family_of(agent.kind), self.store.now()
        if family == "history":
            is_old = self.refreshed_hour is not None and self.refreshed_hour < floor_time(now, HOUR)
            if self.refreshing.locked() or (is_old and agent.live.source != NO_SOURCE):
                return False
        if family not in signatures:
            signatures[family] = self.feeds.signature(agent)
        # The clock is part of it for engines, whose daily data serves many steps, and for retries.
        waiting = self._runner(agent.name).stragglers.waiting
        every = _RETRY_AFTER if agent.name in self.failures else _LOOK_AGAIN_AFTER if waiting else HOUR
        signature = signatures[family], agent.live, floor_time(now, every)
        changed, self._seen[agent.name] = self._seen.get(agent.name) != signature, signature
        return changed

    def _account(self, store: AgentStore, agent: Agent) -> PaperAccount:
        # A new live agent starts with the latest step, if that is still fresh.
        start = self.store.now() - max_delay(0) if self.live else self.start
        return open_account(store, agent, self.settings_for(agent), start)

    def _shared_snapshots(self, agents: Sequence[Agent]) -> Any:
        """None if that fails, and then each agent reads, and fails, for itself."""
        if not agents:
            return None
        try:
            times = [
                account.start if account.saved.time is None else account.saved.time
                for account in map(partial(self._account, self.store), agents)
            ]
            since = None if None in times else min(time for time in times if time is not None)
            strategies = [self._runner(agent.name).strategy(self.store, agent) for agent in agents]
            return self.feeds.shared_snapshots(agents[0], strategies, since)
        except Exception:
            return None

    def _runner(self, name: str) -> AgentRunner:
        if name not in self._runners:
            limit = TimeLimit(self.step_seconds)
            self._runners[name] = AgentRunner(name, self.feeds, self.models, limit, self._loading, self._account)
        return self._runners[name]

    def _aside(self, runner: AgentRunner, data: Any) -> None:
        with suppress(Abandoned), AgentStore(self.workspace.folder, self.store.now) as store:
            runner.advance(store, self.announcer(store), data)


@contextmanager
def open_worker(
    workspace: Workspace,
    settings: Mapping[str, Any],
    *,
    replayed: Sequence[Path] = (),
    clock: Clock = wall_clock,
    webhook: str | None = None,
    **options: Any,
) -> Iterator[Worker]:
    own = WorkerSettings(**workspace.settings(WorkerSettings))
    hook = Webhook.of(webhook, own, workspace.folder, os.environ) if webhook else None
    with ExitStack() as stack:
        try:
            stack.enter_context(file_lock(workspace.worker_lock, wait=False))
        except LockHeldError:
            raise InputError(f"Another worker is already running on {workspace.folder}. Stop it first.") from None
        store, models = stack.enter_context(AgentStore(workspace.folder, clock)), Models(workspace, clock)
        stack.callback(models.close)
        if not replayed:
            drop_replayed(store)
        options.setdefault("step_seconds", own.step_timeout_seconds)
        worker = Worker(workspace, store, Feeds(workspace, replayed), models, settings, hook, **options)
        stack.callback(worker.close)
        if notice := rejoin_log(store, send=bool(hook)):
            worker.on_problem(notice)
        yield worker
