"""The worker: it steps every agent as data comes in. Whatever could be slow runs beside it, as a background job."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from edgeproof.agents.agent import Agent
from edgeproof.agents.live.feeds import NO_SOURCE, Feeds, family_of
from edgeproof.agents.live.messages import announce, drop_replayed, write_log
from edgeproof.agents.live.models import Models
from edgeproof.agents.live.paper.accounts import PaperAccount, find_account, open_account
from edgeproof.agents.live.paper.timing import Stragglers, is_stale, max_delay
from edgeproof.agents.live.paper.trader import PaperTrader
from edgeproof.agents.review import proposals
from edgeproof.agents.store import AgentStore, Clock, wall_clock
from edgeproof.agents.workspace import Workspace
from edgeproof.errors import EdgeproofError, EmptyPeriodError, InputError
from edgeproof.execution.entry_filter import Entry, EntryFilter
from edgeproof.execution.settings import Settings
from edgeproof.market.clock import HOUR, MINUTE, SECOND, floor_time, iso, parse_interval, parse_time
from edgeproof.market.snapshots.series import USUAL_SPACING
from edgeproof.storage.locks import file_lock
from edgeproof.strategies.base import Strategy

HEARTBEAT = 5 * MINUTE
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

    def warnings(self) -> list[str]:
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
        store = self.store
        signatures: dict[str, object] = {}
        due = [agent for name in store.names() if self._is_due(agent := store.agent(name), signatures)]
        # One that is stuck reads for itself, or all would read again what has come since it stopped.
        tokens = {each.name: each for each in due if each.kind == "token_filter" and each.name not in self.failures}
        snapshots = self._shared_snapshots(list(tokens.values()))
        for agent in due:
            try:
                with suppress(EmptyPeriodError):
                    self._advance(agent.name, snapshots if agent.name in tokens else None)
            except (Exception, SystemExit) as error:
                self.report(agent.name, described(error))
                store.db.run("UPDATE books SET error = ? WHERE agent = ? AND name = ''", described(error), agent.name)
                self.failures[agent.name] = error
            else:
                self.failures.pop(agent.name, None)
            if self.live:
                write_log(store)
        proposals.expire(store)
        self._announce_the_rest()
        write_log(store)

    def report(self, agent: str | None, problem: str, store: AgentStore | None = None) -> None:
        """Announces each problem once an hour. A background job passes its own `store`."""
        store, problem = store or self.store, problem[:4000]
        hour = floor_time(store.now(), HOUR)
        if announce(store, agent, hour, "error", problem, send=bool(self.webhook), message=problem):
            self.on_problem(f"{agent}: {problem}" if agent else problem)

    def strategy(self, agent: Agent) -> Strategy:
        if self._strategies.get(agent.name, (0,))[0] != agent.version:
            self._strategies[agent.name] = agent.version, self.store.strategy(agent.name, agent.definition)
        return self._strategies[agent.name][1]

    def settings_for(self, agent: Agent) -> dict[str, Any]:
        return {**self.settings, **agent.live.settings, "cash": agent.cash}

    def ignored_settings(self) -> list[str]:
        """A warning for each agent whose account has other costs than this worker was given."""
        warnings = []
        for agent in map(self.store.agent, self.store.names()):
            account = find_account(self.store, agent.name)
            used = Settings(**(account.settings if account else self.settings_for(agent))).model_dump(
                exclude=_NOT_COSTS
            )
            if kept := [
                f"{key} = {used[key]}" for key, value in self.settings.items() if used.get(key, value) != value
            ]:
                warnings.append(
                    f"{agent.name} keeps its account's {', '.join(kept)}. For other costs, add a new agent."
                )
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
            data = data or self.feeds.data(agent)
            trader = PaperTrader(self.store, agent, account, self.strategy(agent), self.live, bool(self.webhook))
            if self.live:
                trader.stragglers, trader.on_problem = self._stragglers[name], self.on_problem
            else:
                # Parity needs every piece. An engine's history is one folder, which has all of its past.
                earlier = [] if family_of(agent.kind) == "history" else account.replayed or []
                paths = [str(path.resolve()) for path in self.feeds.paths(agent)]
                trader.replayed = list(dict.fromkeys([*earlier, *paths]))
            if trader.advance(data, self.models.model(agent, "strategy", agent.live.model), self._check(agent)):
                return

    def _check(self, agent: Agent) -> EntryFilter | None:
        """Live, one that cannot be set up blocks every entry, and no exit."""
        try:
            return self.models.filter(agent, "check", agent.live.check, live=self.live)
        except EdgeproofError as error:
            if not self.live:
                raise
            self.report(agent.name, problem := f"the check failed: {error}")
            return _BrokenCheck(problem)

    def _announce_the_rest(self) -> None:
        store, now, send = self.store, self.store.now(), bool(self.webhook)
        for each in proposals.listed(store, waiting_only=True):
            if each["status"] == "pending":
                terms = {key: each[key] for key in ("summary", "changes", "expires_at")}
                made = parse_time(each["created_at"], "created_at")
                key = each["id"], each["expires_at"]  # one that comes back from a trial is announced again
                announce(store, each["agent"], made, "proposal", key, send=send, proposal=each["id"], **terms)
        if not self.live:
            return
        names = store.names()
        announce(
            store,
            None,
            floor_time(now, HEARTBEAT),
            "heartbeat",
            send=send,
            agents=len(names),
            failing=sorted(self.failures),
        )
        for name, time, start, spacing in store.db.all("SELECT agent, time, start, spacing FROM books WHERE name = ''"):
            last, every = time or start or now, spacing or _usual_spacing(store.agent(name))
            if is_stale(now - last, every) and not self._is_finished(name):
                announce(store, name, last, "stale_feed", send=send, last_step=time and iso(time), noticed_at=iso(now))

    def _is_finished(self, name: str) -> bool:
        return bool((account := find_account(self.store, name)) and account.saved.wiped_out)


def _usual_spacing(agent: Agent) -> int:
    spacings = {"candles": parse_interval(agent.live.interval), "snapshots": USUAL_SPACING, "history": HOUR}
    return spacings[family_of(agent.kind)]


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
        except InputError as error:
            if "holds this lock" not in str(error):
                raise
            raise InputError(f"Another worker is already running on {workspace.folder}. Stop it first.") from None
        store, models = stack.enter_context(AgentStore(workspace.folder, clock)), Models(workspace, clock)
        stack.callback(models.close)
        if not replayed:
            drop_replayed(store)
        yield Worker(workspace, store, Feeds(workspace, replayed), models, settings, **options)
