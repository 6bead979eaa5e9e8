"""The worker: it steps every agent as data comes in. Whatever could be slow runs beside it, as a background job."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from edgeproof.agents.agent import Agent
from edgeproof.agents.live.announcements import Announcer
from edgeproof.agents.live.feeds import NO_SOURCE, Feeds, family_of
from edgeproof.agents.live.messages import drop_replayed, write_log
from edgeproof.agents.live.models import Models
from edgeproof.agents.live.paper.accounts import PaperAccount, find_account, open_account
from edgeproof.agents.live.paper.timing import Stragglers, max_delay
from edgeproof.agents.live.paper.trader import PaperTrader
from edgeproof.agents.review import proposals
from edgeproof.agents.store import AgentStore, Clock, wall_clock
from edgeproof.agents.workspace import Workspace
from edgeproof.errors import EdgeproofError, EmptyPeriodError, InputError
from edgeproof.execution.entry_filter import Entry, EntryFilter
from edgeproof.execution.settings import Settings
from edgeproof.market.clock import HOUR, MINUTE, SECOND, floor_time
from edgeproof.notices import Notice
from edgeproof.storage.locks import LockHeldError, file_lock
from edgeproof.strategies.base import Strategy

_NOT_COSTS = {"cash", "on_error"}
_RETRY_AFTER = MINUTE
_LOOK_AGAIN_AFTER = 5 * SECOND


def described(error: BaseException) -> str:
    return str(error) if isinstance(error, EdgeproofError) else f"{type(error).__name__}: {error}"


@dataclass
class _BrokenCheck:
    problem: str

    def veto(self, entry: Entry) -> str:
        return self.problem

    def warnings(self) -> list[Notice]:
        return []


@dataclass
class Worker:
    workspace: Workspace
    store: AgentStore
    feeds: Feeds
    models: Models
    settings: Mapping[str, Any]  # for accounts that it opens
    webhook: str | None = None
    start: int | None = None  # where a replay starts an agent that has not run yet
    # Engines wait while the history is being refreshed, or they would see some coins' new hour and not others'.
    refreshing: threading.Lock = field(default_factory=threading.Lock)
    # They also wait for each hour's refresh to begin, since daily data would let them step without it.
    refreshed_hour: int | None = None  # None if no background job refreshes it
    on_problem: Callable[[str], object] = lambda problem: None
    failures: dict[str, BaseException] = field(default_factory=dict)
    _strategies: dict[str, tuple[int, Strategy]] = field(default_factory=dict)
    _seen: dict[str, object] = field(default_factory=dict)
    _stragglers: dict[str, Stragglers] = field(default_factory=dict)

    @property
    def live(self) -> bool:
        return not self.feeds.replayed

    def tick(self) -> None:
        """Takes every step that is due. One agent's failure is announced, and does not stop the others."""
        store, announcer = self.store, self.announcer(self.store)
        signatures: dict[str, object] = {}
        due = [agent for name in store.names() if self._is_due(agent := store.agent(name), signatures)]
        if self.live and any(family_of(agent.kind) == "candles" for agent in due):
            # Before any step is timed, and before a new agent's start is fixed.
            from edgeproof.execution.kernel.compiling.compiled import compiled_advance

            compiled_advance()
        # One that is stuck reads for itself, or all would read again what has come since it stopped.
        tokens = {each.name: each for each in due if each.kind == "token_filter" and each.name not in self.failures}
        snapshots = self._shared_snapshots(list(tokens.values()))
        for agent in due:
            try:
                with suppress(EmptyPeriodError):
                    self._advance(agent.name, snapshots if agent.name in tokens else None)
            except (Exception, SystemExit) as error:
                announcer.problem(agent.name, described(error))
                store.db.run("UPDATE books SET error = ? WHERE agent = ? AND name = ''", described(error), agent.name)
                self.failures[agent.name] = error
            else:
                self.failures.pop(agent.name, None)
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

    def strategy(self, agent: Agent) -> Strategy:
        if self._strategies.get(agent.name, (0,))[0] != agent.version:
            self._strategies[agent.name] = agent.version, self.store.strategy(agent.name, agent.definition)
        return self._strategies[agent.name][1]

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
        waiting = self._stragglers.setdefault(agent.name, Stragglers()).waiting
        every = _RETRY_AFTER if agent.name in self.failures else _LOOK_AGAIN_AFTER if waiting else HOUR
        signature = signatures[family], agent.live, floor_time(now, every)
        changed, self._seen[agent.name] = self._seen.get(agent.name) != signature, signature
        return changed

    def _account(self, agent: Agent) -> PaperAccount:
        # A new live agent starts with the latest step, if that is still fresh.
        start = self.store.now() - max_delay(0) if self.live else self.start
        return open_account(self.store, agent, self.settings_for(agent), start)

    def _shared_snapshots(self, agents: Sequence[Agent]) -> Any:
        """None if that fails, and then each agent reads, and fails, for itself."""
        if not agents:
            return None
        try:
            times = [
                account.start if account.saved.time is None else account.saved.time
                for account in map(self._account, agents)
            ]
            since = None if None in times else min(time for time in times if time is not None)
            return self.feeds.shared_snapshots(agents[0], [self.strategy(agent) for agent in agents], since)
        except Exception:
            return None

    def _advance(self, name: str, data: Any) -> None:
        while True:
            # Read afresh: it may have been paused or changed while the agents before it took their steps.
            account = self._account(agent := self.store.agent(name))
            data = data or self.feeds.data(agent, partial(self.announcer(self.store).problem, name))
            trader = PaperTrader(
                self.store,
                agent,
                account,
                self.strategy(agent),
                self.announcer(self.store),
                stragglers=self._stragglers[name] if self.live else None,
                replayed=() if self.live else self._replayed(agent, account),
            )
            if trader.advance(data, self.models.model(agent, "strategy", agent.live.model), self._check(agent)):
                return

    def _replayed(self, agent: Agent, account: PaperAccount) -> list[str]:
        """Parity needs every piece of data. An engine's history is one folder, which has all of its past."""
        earlier = [] if family_of(agent.kind) == "history" else account.replayed or []
        return list(dict.fromkeys([*earlier, *(str(path.resolve()) for path in self.feeds.paths(agent))]))

    def _check(self, agent: Agent) -> EntryFilter | None:
        """Live, one that cannot be set up blocks every entry, and no exit."""
        try:
            return self.models.filter(agent, "check", agent.live.check, live=self.live)
        except EdgeproofError as error:
            if not self.live:
                raise
            self.announcer(self.store).problem(agent.name, problem := f"the check failed: {error}")
            return _BrokenCheck(problem)


@contextmanager
def open_worker(
    workspace: Workspace,
    settings: Mapping[str, Any],
    *,
    replayed: Sequence[Path] = (),
    clock: Clock = wall_clock,
    **options: Any,
) -> Iterator[Worker]:
    with ExitStack() as stack:
        try:
            stack.enter_context(file_lock(workspace.folder / "worker.lock", wait=False))
        except LockHeldError:
            raise InputError(f"Another worker is already running on {workspace.folder}. Stop it first.") from None
        store, models = stack.enter_context(AgentStore(workspace.folder, clock)), Models(workspace, clock)
        stack.callback(models.close)
        if not replayed:
            drop_replayed(store)
        yield Worker(workspace, store, Feeds(workspace, replayed), models, settings, **options)
