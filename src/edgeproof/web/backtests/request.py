"""What a request for a backtest may ask."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from edgeproof.agents.agent import Agent
from edgeproof.agents.live.feeds import family_of
from edgeproof.agents.store import AgentStore
from edgeproof.agents.workspace import Workspace
from edgeproof.errors import InputError
from edgeproof.market.clock import interval_name
from edgeproof.strategies.base import Strategy
from edgeproof.strategies.engines.strategy import ENGINES
from edgeproof.strategies.loading import from_rules
from edgeproof.web.backtests.strategy_files import strategy_named
from edgeproof.web.data.catalogue import Catalogue, Market, catalogue
from edgeproof.web.settings import WebSettings
from edgeproof.web.site import Site, refused_as

# Every other kind names a file of code or a prompt.
DATA_KINDS = ("token_filter", *ENGINES)

_HOW_TO_GET = {
    "snapshots": "token snapshots yet. Upload some on the Data page, or record them with `edgeproof record`",
    "history": "history of coins, perps and pools yet. Upload a history folder on the Data page, or download one with "
    "`edgeproof data history`",
    "candles": "candles yet. Upload some on the Data page, or download them with `edgeproof data fetch`",
}
_SERVES = {"snapshots": {"snapshots"}, "history": {"spot", "perp", "pools"}, "candles": {"candles", "spot", "perp"}}


class BacktestRequest(BaseModel, extra="forbid", allow_inf_nan=False, strict=True):
    rules: dict[str, Any] | None = Field(
        default=None, description=f"What a rules file holds. Its kind is one of: {', '.join(DATA_KINDS)}."
    )
    agent: str | None = Field(
        default=None, min_length=1, description="In place of rules: this agent's rules or code, at its costs."
    )
    strategy: str | None = Field(default=None, min_length=1, description="Or a name that /api/strategies lists.")
    params: dict[str, Any] = Field(default={}, description="Values to change, such as filters.age_minutes.min.")
    name: str | None = Field(default=None, min_length=1, max_length=80, description="A title for the run.")
    symbols: list[str] = Field(default=[], description="For a candle strategy. By default the agent's, or else all.")
    interval: str | None = Field(default=None, description="Of the stored candles, such as 1h.")
    market: Market | None = Field(default=None, description="Which candles: those imported, or the history's.")
    start: str | None = Field(default=None, description="The first moment, in UTC.")
    end: str | None = Field(default=None, description="The first moment left out.")
    days: float | None = Field(default=None, gt=0, description="From the start, or else back from the end of the data.")
    cash: float | None = Field(default=None, gt=0, description="Starting cash in dollars.")


def strategy_for(workspace: Workspace, store: AgentStore, request: BacktestRequest) -> Strategy:
    if sum(each is not None for each in (request.rules, request.agent, request.strategy)) != 1:
        raise InputError("Give either `rules`, `agent` or `strategy`.")
    if request.agent is not None:
        with refused_as(404):
            agent = store.agent(request.agent)
        strategy = store.strategy(agent.name, agent.definition)
    elif request.strategy is not None:
        strategy = strategy_named(workspace, request.strategy)
    elif request.rules and request.rules.get("kind") in DATA_KINDS:
        strategy = from_rules(Path("rules"), request.rules)
    else:
        raise InputError(
            f"rules: set `kind` to one of: {', '.join(DATA_KINDS)}. A request cannot name code or a prompt. "
            "To backtest code, copy its file to the workspace's `strategies` folder, or name an agent."
        )
    if strategy.kind == "llm_signal":
        raise InputError(f"A backtest of {strategy.name} pays for model calls. Run it with `edgeproof backtest`.")
    strategy = strategy.with_params(request.params)
    return strategy.named(request.name) if request.name else strategy


def missing_data(stored: Catalogue, kind: str) -> str | None:
    family = family_of(kind)
    if any(each.source in _SERVES[family] for each in stored.sets):
        return None
    problems = (text for text, source in stored.problems.items() if source in _SERVES[family])
    return next(problems, f"This workspace has no {_HOW_TO_GET[family]}.")


def completed(site: Site, request: BacktestRequest, owner: str | None) -> BacktestRequest:
    """The request with its defaults filled in, so that it means the same later. One that cannot run is refused."""
    with site.store() as store:
        kind, agent = strategy_for(site.workspace, store, request).kind, store.agent(owner) if owner else None
    filled = _token_terms(request, agent, site.settings) if kind == "token_filter" else {}
    if problem := missing_data(stored := catalogue(site.workspace), kind):
        raise InputError(problem)
    if family_of(kind) == "candles":
        symbols, interval = request.symbols, request.interval
        if agent and not symbols:
            symbols, interval = list(agent.live.symbols), interval or agent.live.interval
        first, *_ = sets = stored.candles(symbols, interval, request.market)
        filled = {"symbols": [each.symbol for each in sets], "interval": interval_name(first.interval)}
        filled["market"] = first.source
    elif request.symbols or request.interval or request.market:
        raise InputError(f"symbols, interval and market are for candle strategies. A {kind} chooses by its rules.")
    return request.model_copy(update=filled)


def _token_terms(request: BacktestRequest, agent: Agent | None, settings: WebSettings) -> dict[str, Any]:
    if request.start and request.end:
        raise InputError("A token backtest's length is set by days. Give start or end, and not both.")
    is_own_cash = agent is not None and request.cash == agent.cash
    return {name: _limited(request, name, settings) for name in (("days",) if is_own_cash else ("days", "cash"))}


def _limited(request: BacktestRequest, name: str, settings: WebSettings) -> float:
    least, usual, most = (getattr(settings, f"web_{each}_{name}") for each in ("min", "default", "max"))
    value: float = getattr(request, name) or usual
    if not least <= value <= most:
        raise InputError(f"{name}: {value:,.12g} is not allowed. Choose from {least:,.12g} to {most:,.12g}.")
    return value
