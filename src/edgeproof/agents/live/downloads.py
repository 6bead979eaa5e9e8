"""The background jobs that keep a live worker's data fresh."""

from dataclasses import dataclass, field

from edgeproof.agents.agent import Agent
from edgeproof.agents.live.recording import recorder_for
from edgeproof.agents.live.worker import Worker
from edgeproof.agents.store import AgentStore
from edgeproof.errors import ServiceError
from edgeproof.market.candles.store import CandleStore
from edgeproof.market.clock import DAY, HOUR, SECOND, floor_time, parse_interval
from edgeproof.sources.candles import fetch_candles
from edgeproof.sources.history.refresh import refresh_history
from edgeproof.sources.settings import DownloadSettings


@dataclass
class Downloads:
    worker: Worker
    warm_up_days: float
    _next_candle_at: dict[tuple[str, str], int] = field(default_factory=dict)  # by interval and symbol
    _history_hour: int | None = None  # the latest whose refresh succeeded

    def candles(self, agent: Agent, symbol: str, store: AgentStore) -> None:
        workspace, now, interval = self.worker.workspace, store.now(), agent.live.interval
        candles, key = CandleStore(workspace.candles), (interval, symbol)
        latest = floor_time(now, length := parse_interval(interval))
        if now < self._next_candle_at.get(key, 0):
            return
        settings = DownloadSettings(**workspace.settings(DownloadSettings))
        source = self.worker.feeds.candle_source(agent)
        is_new = not candles.path(symbol, length).exists()
        start = now - round(self.warm_up_days * DAY) if is_new else None
        fetched = fetch_candles(source, symbol, interval, candles, start=start, settings=settings, now=now)
        # An exchange may need a moment to publish a candle, and a quiet market may have none.
        if (fetched.last or 0) + length >= latest:
            self._next_candle_at[key] = latest + length
        elif now - latest > 30 * SECOND:
            self._next_candle_at[key] = min(now + 30 * SECOND, latest + length)

    def history(self, store: AgentStore) -> None:
        workspace, now = self.worker.workspace, store.now()
        if self._history_hour == floor_time(now, HOUR) or now % HOUR < 10 * SECOND:
            return
        aliases = self.worker.settings.get("coin_aliases")
        with self.worker.refreshing:
            self.worker.refreshed_hour = floor_time(now, HOUR)
            settings = DownloadSettings(**workspace.settings(DownloadSettings))
            done = refresh_history(
                workspace.history, settings=settings, now=now, max_age=now % HOUR, coin_aliases=aliases
            )
        if done.failures:
            raise ServiceError(" ".join(done.failures))
        self._history_hour = floor_time(now, HOUR)

    def snapshots(self, sources: list[str], store: AgentStore) -> None:
        with recorder_for(self.worker.workspace, sources, store.now) as recorder:
            for poll in recorder.run():
                for source, problem in poll.failures.items():
                    self.worker.announcer(store).problem(None, f"recorder, {source}: {problem}")
