"""The flags of every command that loads a freqtrade strategy."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from edgeproof.agents.agent import Agent
from edgeproof.cli import options
from edgeproof.strategies.base import Strategy
from edgeproof.strategies.loading import load_strategy, strategy_path

_flag = options.panel("freqtrade strategies")

CONFIG_FLAG: dict[str, Any] = {
    "config": Annotated[list[Path] | None, _flag("--config", "The bot's config. May be repeated.", "PATH")]
}
FREQTRADE_FLAGS: dict[str, Any] = CONFIG_FLAG | {
    "fills": Annotated[
        Literal["strict", "freqtrade"] | None, _flag("--fills", "Whose assumptions fill the orders.", default="strict")
    ]
}


def config_of(context: typer.Context) -> list[Path] | None:
    return [Path(path) for path in context.params["config"] or ()] or None


def version_of(context: typer.Context, agent: Agent, reference: str) -> Strategy:
    """Other rules for an agent. Its config serves a Python file that is given none."""
    is_code = strategy_path(reference)[0].suffix.lower() == ".py"
    return load_strategy(reference, config_of(context) or (is_code and agent.definition.rules.get("config")) or None)
