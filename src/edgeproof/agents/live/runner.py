"""Keeps one agent going. While its strategy is down, its positions' own exits go on without it."""

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

from edgeproof.agents.agent import Agent
from edgeproof.agents.live.announcements import Announcer
from edgeproof.agents.live.feeds import Feeds, family_of
from edgeproof.agents.live.models import Models
from edgeproof.agents.live.paper.accounts import PaperAccount
from edgeproof.agents.live.paper.entries import BrokenCheck
from edgeproof.agents.live.paper.stepper import stand_in
from edgeproof.agents.live.paper.timing import Stragglers
from edgeproof.agents.live.paper.trader import PaperTrader
from edgeproof.agents.live.time_limit import OverdueError, TimeLimit
from edgeproof.agents.store import AgentStore
from edgeproof.errors import EdgeproofError, EmptyPeriodError, described
from edgeproof.execution.entry_filter import EntryFilter, failed_check
from edgeproof.market.clock import SECOND
from edgeproof.strategies.base import Strategy

Loaded = TypeVar("Loaded")

_REST = 5  # After a step that ran out of time, the strategy is left alone for this many limits.
_MOST_STUCK = 3
_LOADING_WAIT_SECONDS = 5


@dataclass
class AgentRunner:
    """One thread at a time may use it, with a store of that thread's own."""

    name: str
    feeds: Feeds
    models: Models
    limit: TimeLimit
    loading: threading.Lock  # shared, since two strategies that load at once could get each other's helper files
    account_of: Callable[[AgentStore, Agent], PaperAccount]
    stragglers: Stragglers = field(default_factory=Stragglers)
    failure: BaseException | None = None
    _is_down: bool = False  # its last step was taken without its strategy
    _resting: tuple[int, int] = (0, 0)  # the version that ran out of time, and until when it rests
    _loaded: tuple[int, Strategy] | None = None

    def advance(self, store: AgentStore, announcer: Announcer, data: Any = None) -> None:
        """Takes every step that is due. A failure is announced, and kept in `failure`."""
        try:
            with suppress(EmptyPeriodError):
                # Each round reads the agent afresh, since it may be paused or changed meanwhile.
                while not self._round(store, announcer, data):
                    pass
        except (Exception, SystemExit) as error:
            self._fail(announcer, error)
        else:
            self.failure = self.failure if self._is_down else None
        if self.failure:
            store.db.run("UPDATE books SET error = ? WHERE agent = ? AND name = ''", described(self.failure), self.name)

    def strategy(self, store: AgentStore, agent: Agent) -> Strategy:
        if not self._loaded or self._loaded[0] != agent.version:
            self._loaded = agent.version, self._load(partial(store.strategy, agent.name, agent.definition))
        return self._loaded[1]

    def _round(self, store: AgentStore, announcer: Announcer, data: Any) -> bool:
        agent = store.agent(self.name)
        trader = self._trader(store, announcer, agent)
        data = data or self.feeds.data(agent, partial(announcer.problem, self.name), self._load_source)
        if not self._rests(agent, store.now()):
            try:
                model = self.models.model(agent, "strategy", agent.live.model)
                is_done = trader.advance(self.strategy(store, agent), data, model, self._check(agent, announcer))
            except EmptyPeriodError:
                raise
            except (Exception, SystemExit) as error:
                # A replay can stop and go on later. Rules that have never started must pass their first checks.
                if not (trader.has_started and (announcer.live or isinstance(error, OverdueError))):
                    raise
                self._fail(announcer, error)
                self._is_down = True
            else:
                self._is_down &= not trader.has_stepped
                return is_done
        assert self.failure
        announcer.problem(self.name, described(self.failure))
        trader = self._trader(store, announcer, agent)
        rules = stand_in(agent, lambda: self.strategy(store, agent))
        return trader.advance(rules, data, down=described(self.failure).splitlines()[-1][:200])

    def _rests(self, agent: Agent, now: int) -> bool:
        version, until = self._resting
        return self._is_down and version == agent.version and (now < until or self.limit.stuck >= _MOST_STUCK)

    def _fail(self, announcer: Announcer, error: BaseException) -> None:
        self.failure, store = error, announcer.store
        announcer.problem(self.name, described(error))
        if isinstance(error, OverdueError):
            # The thread that was given up may still be using the loaded code.
            self._loaded = None
            self._resting = store.agent(self.name).version, store.now() + round(_REST * self.limit.seconds * SECOND)

    def _trader(self, store: AgentStore, announcer: Announcer, agent: Agent) -> PaperTrader:
        account = self.account_of(store, agent)
        if announcer.live:
            return PaperTrader(store, agent, account, announcer, self.limit, self.stragglers, ())
        return PaperTrader(store, agent, account, announcer, self.limit, None, self._replayed(agent, account))

    def _replayed(self, agent: Agent, account: PaperAccount) -> Sequence[str]:
        """Parity needs every piece of data. An engine's history is one folder, which has all of its past."""
        earlier = [] if family_of(agent.kind) == "history" else account.replayed or []
        return list(dict.fromkeys([*earlier, *(str(path.resolve()) for path in self.feeds.paths(agent))]))

    def _check(self, agent: Agent, announcer: Announcer) -> EntryFilter | None:
        """Live, one that cannot be set up blocks every entry, and no exit."""
        if not agent.live.check:
            return None
        try:
            return self._load(partial(self.models.filter, agent, "check", agent.live.check, live=announcer.live))
        except EdgeproofError as error:
            if not announcer.live or isinstance(error, OverdueError):
                raise
            announcer.problem(agent.name, failed_check(str(error)))
            return BrokenCheck(str(error))

    def _load_source(self, load: Callable[[], Loaded]) -> Loaded:
        """A source that hangs as it loads must not leave another thread at every retry."""
        if self.failure and not self._is_down and self.limit.stuck >= _MOST_STUCK:
            raise self.failure.with_traceback(None)
        return self.limit.run(load)

    def _load(self, load: Callable[[], Loaded]) -> Loaded:
        has_turn = self.loading.acquire(timeout=_LOADING_WAIT_SECONDS)  # a file that hangs as it loads is passed
        try:
            return self.limit.run(load)
        finally:
            if has_turn:
                self.loading.release()
