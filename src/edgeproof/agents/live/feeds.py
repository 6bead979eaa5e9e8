"""Where each agent's data comes from: the workspace's stores, or files that are being replayed."""

import re
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from operator import call
from pathlib import Path
from typing import Any, Literal

from edgeproof.agents.agent import Agent, LiveTerms
from edgeproof.agents.workspace import Workspace
from edgeproof.ai_filters.judge import Judge
from edgeproof.errors import EmptyPeriodError, InputError, unknown_name
from edgeproof.llm.model import Model
from edgeproof.market.candles.files import read_markets
from edgeproof.market.candles.freqtrade import freqtrade_files
from edgeproof.market.candles.funding import with_funding
from edgeproof.market.candles.series import CandleColumns, Candles
from edgeproof.market.candles.store import CandleStore
from edgeproof.market.clock import HOUR, Period, parse_interval, to_datetime
from edgeproof.market.snapshots.series import USUAL_SPACING
from edgeproof.market.tables.opening import open_tables
from edgeproof.sources.candles import CandleSource, origin_of
from edgeproof.sources.settings import DownloadSettings
from edgeproof.strategies.base import Setup, Strategy
from edgeproof.strategies.freqtrade.library import CandleLibrary
from edgeproof.strategies.loading import load_source

Family = Literal["candles", "snapshots", "history"]
_FAMILIES: dict[str, Family] = {"signal": "candles", "llm_signal": "candles", "token_filter": "snapshots"}
Load = Callable[[Callable[[], CandleSource]], CandleSource]

NO_SOURCE = "none"
_HOURLY = re.compile(r"\d{4}-\d\d-\d\dT\d\d")
_SOURCES = {"snapshots": ("chain", "gecko", NO_SOURCE), "history": (NO_SOURCE,)}


def family_of(kind: str) -> Family:
    return _FAMILIES.get(kind, "history")


def usual_spacing(agent: Agent) -> int:
    spacings = {"candles": parse_interval(agent.live.interval), "snapshots": USUAL_SPACING, "history": HOUR}
    return spacings[family_of(agent.kind)]


def checked_terms(kind: str, terms: LiveTerms) -> LiveTerms:
    """Refuses now what would otherwise fail only in the worker."""
    family = family_of(kind)
    parse_interval(terms.interval)
    if family != "candles" and terms.symbols:
        raise InputError(f"--symbol is for signal strategies. A {kind} agent chooses by its rules.")
    if family != "candles" and terms.funding:
        raise InputError(f"--funding is for signal strategies, and this is a {kind} agent. Leave it out.")
    if family != "candles" and terms.source not in (None, *(known := _SOURCES[family])):
        raise InputError(f"--source: {unknown_name('source', str(terms.source), known)}")
    if family == "history" and terms.check:
        raise InputError("AI filters judge the entries of signal strategies and token filters. An engine has none.")
    if check := terms.check:
        with Model(check.model) if check.model else nullcontext() as model:
            Judge.of(model, check.prompt, check.adapter, check.gate)
    if terms.model:
        Model(terms.model, base_url=terms.base_url).close()
    return terms


def family_in(path: Path) -> Family:
    if path.is_dir() and any(file.stem in ("spot", "perp", "pools") for file in path.iterdir()):
        return "history"
    if freqtrade_files(path):
        return "candles"
    return "snapshots" if "token" in next(open_tables(path, lambda name: name == "token")).columns else "candles"


@dataclass
class Feeds:
    workspace: Workspace
    replayed: Sequence[Path] = ()
    _families: dict[Path, Family] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._families = {path: family_in(path) for path in self.replayed}

    def paths(self, agent: Agent) -> list[Path]:
        """Empty if a replay has nothing for this kind of agent."""
        family = family_of(agent.kind)
        if self.replayed:
            return [path for path in self.replayed if self._families[path] == family]
        return [getattr(self.workspace, family)]

    def signature(self, agent: Agent) -> object:
        """Changes whenever the agent's data may have."""
        found = []
        for folder in self.paths(agent):
            for file in folder.rglob("*.parquet"):
                with suppress(FileNotFoundError):
                    found.append((file, file.stat().st_mtime_ns))
        return sorted(found)

    def data(self, agent: Agent, on_problem: Callable[[str], object] = lambda problem: None, load: Load = call) -> Any:
        """Raises `EmptyPeriodError` while there is none. `load` runs whatever loads a user's own source."""
        if family_of(agent.kind) != "candles":
            return self._present(agent)
        markets, table = self.candles(agent, load), agent.live.funding
        beside = self.paths(agent) if self.replayed else self.workspace.history / "perp"
        try:
            markets = with_funding(markets, beside, table.source() if table else None)
        except InputError as error:
            if self.replayed:
                raise
            # Live, the exits must not wait for the table. What is owed meanwhile is charged once it can be read.
            on_problem(f"its funding cannot be read: {error}")
            markets = {symbol: replace(columns, always_funded=True) for symbol, columns in markets.items()}
        return {symbol: Candles(columns) for symbol, columns in markets.items()}

    def _present(self, agent: Agent) -> list[Path]:
        paths = self.paths(agent)
        if not self.replayed and not self.signature(agent):
            raise EmptyPeriodError(f"There is no data in {paths[0]} yet.")
        return paths

    def candles(self, agent: Agent, load: Load = call) -> dict[str, CandleColumns]:
        """Without their funding."""
        paths, symbols = self._present(agent), agent.live.symbols
        if self.replayed and (config := agent.definition.rules.get("config")):
            return CandleLibrary.of(Setup.of(paths)).select(config, symbols, parse_interval(agent.live.interval))
        if self.replayed:
            if len(symbols) < 2:
                return read_markets(paths, next(iter(symbols), None))
            return {symbol: read_markets(paths, symbol)[symbol] for symbol in symbols}
        if not symbols:
            raise InputError(
                f"{agent.name} has no symbol. Give it one: edgeproof agent set {agent.name} --symbol BTC/USDT"
            )
        store, interval = CandleStore(paths[0]), parse_interval(agent.live.interval)
        if agent.live.source != NO_SOURCE:
            source = load(partial(self.candle_source, agent))
            for symbol in symbols:
                store.require_source(symbol, interval, origin_of(source, symbol))
        markets = {symbol: columns for symbol in symbols if (columns := store.get(symbol, interval))}
        if len(markets) < len(symbols):
            raise EmptyPeriodError(f"There are no {agent.live.interval} candles of {', '.join(symbols)} yet.")
        return markets

    def candle_source(self, agent: Agent) -> CandleSource:
        default = DownloadSettings(**self.workspace.settings(DownloadSettings)).candle_source
        return load_source(agent.live.source or default)

    def shared_snapshots(self, agent: Agent, strategies: Sequence[Strategy], since: int | None) -> Any:
        """One reading of the new snapshots, for all token agents."""
        recent = everything = self.data(agent)
        if since is not None and not self.replayed:
            # The store names each file after its hour, and opening the earlier ones would take most of the time.
            hour, files = f"{to_datetime(since):%Y-%m-%dT%H}", sorted(everything[0].rglob("[!.]*.parquet"))
            recent = [file for file in files if file.stem >= hour or not _HOURLY.fullmatch(file.stem)]
        frozen = strategies[0].freeze(Setup.of(recent).over(Period(since)), strategies)[0]
        # An agent whose column these hours lack reads from the source.
        return replace(frozen, source=everything)
