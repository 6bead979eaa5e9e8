"""Backtests that a request asks for: what it may ask, and how many may run."""

import json
import secrets
import subprocess
import sys
from pathlib import Path
from typing import Any

from fastapi import HTTPException
from pydantic import BaseModel, Field

from edgeproof.agents.live.feeds import family_of
from edgeproof.agents.store import AgentStore
from edgeproof.agents.workspace import Workspace
from edgeproof.errors import InputError
from edgeproof.market.clock import to_datetime
from edgeproof.strategies.base import Strategy
from edgeproof.strategies.engines.strategy import ENGINES
from edgeproof.strategies.loading import from_rules
from edgeproof.web.runs import runs_folder
from edgeproof.web.settings import WebSettings
from edgeproof.web.site import Site, refused_as

# Every other kind names a file of code or a prompt.
DATA_KINDS = ("token_filter", *ENGINES)
REFUSED = 2

_HOW_TO_GET = {
    "snapshots": "token snapshots yet. Record some with `edgeproof record`",
    "history": "history of coins, perps and pools yet. `edgeproof data --help` shows how to download it",
    "candles": "candles yet. `edgeproof data --help` shows how to download or import some",
}


class BacktestRequest(BaseModel, extra="forbid", allow_inf_nan=False, strict=True):
    rules: dict[str, Any] | None = Field(
        default=None, description=f"What a rules file holds. Its kind is one of: {', '.join(DATA_KINDS)}."
    )
    agent: str | None = Field(
        default=None, min_length=1, description="In place of rules: this agent's rules or code, at its costs."
    )
    params: dict[str, Any] = Field(default={}, description="Values to change, such as filters.age_minutes.min.")
    name: str | None = Field(default=None, min_length=1, max_length=80, description="A title for the run.")
    days: float | None = Field(default=None, gt=0, description="Counted back from the end of the data.")
    cash: float | None = Field(default=None, gt=0, description="Starting cash in dollars.")


def strategy_for(store: AgentStore, request: BacktestRequest) -> Strategy:
    if request.agent is not None and request.rules is None:
        with refused_as(404):
            agent = store.agent(request.agent)
        if agent.kind == "llm_signal":
            raise InputError(f"A backtest of {agent.name} pays for model calls. Run it with `edgeproof backtest`.")
        strategy = store.strategy(agent.name, agent.definition)
    elif request.rules is not None and request.agent is None:
        if request.rules.get("kind") not in DATA_KINDS:
            raise InputError(
                f"rules: set `kind` to one of: {', '.join(DATA_KINDS)}. A request cannot name code or a prompt. "
                "To backtest those, add an agent on the command line, and name that agent."
            )
        strategy = from_rules(Path("rules"), request.rules)
    else:
        raise InputError("Give either `rules` or `agent`.")
    strategy = strategy.with_params(request.params)
    return strategy.named(request.name) if request.name else strategy


def missing_data(workspace: Workspace, kind: str) -> str | None:
    family = family_of(kind)
    folder: Path = getattr(workspace, family)
    return None if any(folder.rglob("*.parquet")) else f"This workspace has no {_HOW_TO_GET[family]}."


def run_backtest(site: Site, request: BacktestRequest, owner: str | None = None) -> str:
    """Waits for the run, and gives the id that it is saved under. Edited rules run on the terms of their `owner`."""
    with site.store() as store:
        kind = strategy_for(store, request).kind
    if kind == "token_filter":
        request = request.model_copy(update={name: _limited(request, name, site.settings) for name in ("days", "cash")})
    if problem := missing_data(site.workspace, kind):
        raise InputError(problem)
    if not site.backtest_slots.acquire(blocking=False):
        wait = site.settings.web_retry_after_seconds
        busy = f"The most backtests that may run at once ({site.settings.web_backtests_at_once}) are running."
        raise HTTPException(429, f"{busy} Try again in {wait} s.", {"Retry-After": str(wait)})
    try:
        run_id = f"{to_datetime(site.clock()):%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"
        _in_a_process(site, request, owner or request.agent, runs_folder(site.workspace) / run_id)
    finally:
        site.backtest_slots.release()
    return run_id


def _limited(request: BacktestRequest, name: str, settings: WebSettings) -> float:
    least, usual, most = (getattr(settings, f"web_{each}_{name}") for each in ("min", "default", "max"))
    value: float = getattr(request, name) or usual
    if not least <= value <= most:
        raise InputError(f"{name}: {value:,.12g} is not allowed. Choose from {least:,.12g} to {most:,.12g}.")
    return value


def _in_a_process(site: Site, request: BacktestRequest, owner: str | None, out: Path) -> None:
    """On a thread, it would hold the interpreter's lock against the pages, and could not be stopped."""
    command = [sys.executable, "-P", "-m", "edgeproof.web.backtest_process", str(site.workspace.folder), str(out)]
    order = json.dumps([dict(request), owner], default=str).encode()
    patience = site.settings.web_backtest_timeout_seconds
    try:
        done = subprocess.run(command, input=order, stdout=subprocess.PIPE, timeout=patience, check=False)
    except subprocess.TimeoutExpired:
        raise HTTPException(
            504, f"The backtest was stopped after {patience:g} s. Try fewer days, or the command line."
        ) from None
    if done.returncode == REFUSED:
        raise InputError(done.stdout.decode(errors="replace"))
    if done.returncode or not (out / "run.json").exists():
        raise HTTPException(500, "The backtest failed. The server's log says why.")
