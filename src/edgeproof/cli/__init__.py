"""The command line: it parses, calls and shows."""

import sys
from collections.abc import Iterable
from functools import cache
from importlib import import_module
from importlib.metadata import version
from keyword import iskeyword
from typing import Annotated

import typer

from edgeproof.cli.output import with_exit_status
from edgeproof.cli.streams import checked_streams
from edgeproof.validation.sweeps.cores import collect_garbage_seldom

# Each command's module, which has a function of its name, or an `app` of sub-commands.
_COMMANDS = {
    "demo": "demo",
    "init": "init",
    "backtest": "backtesting.backtest",
    "sweep": "backtesting.sweep",
    "import": "backtesting.importing",
    "compare": "backtesting.compare",
    "trials": "backtesting.trials",
    "holdout": "backtesting.holdout",
    "confirm": "backtesting.confirm",
    "gate": "backtesting.gate",
    "gate-calibrate": "backtesting.gate",
    "review": "agents.review",
    "worker": "agents.worker",
    "parity": "agents.worker",
    "reconcile": "agents.reconcile",
    "serve": "serve",
    "mcp": "mcp",
    "explain": "backtesting.explain",
    "prompt": "backtesting.prompt",
    "ai-export": "backtesting.ai",
    "ai-train": "backtesting.ai",
    "record": "data.record",
    "agent": "agents.agent",
    "proposals": "agents.proposals",
    "shadow": "agents.shadow",
    "data": "data.files",
}


def _app_of(names: Iterable[str]) -> typer.Typer:
    app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False)
    app.callback()(_root)
    for name in names:
        module = import_module(f"{__name__}.{_COMMANDS[name]}")
        if group := getattr(module, "app", None):
            app.add_typer(group, name=name)
            for command in group.registered_commands:
                command.callback = with_exit_status(command.callback)
        else:
            function = getattr(module, f"{name}_" if iskeyword(name) else name.replace("-", "_"))
            app.command(name)(with_exit_status(function))
    return app


@cache
def __getattr__(name: str) -> typer.Typer:
    """`app` has every command, and is built when it is first asked for."""
    if name != "app":
        raise AttributeError(name)
    return _app_of(_COMMANDS)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"edgeproof {version('edgeproof')}")
        raise typer.Exit


def _root(
    _version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Is this change to my trading strategy really better?"""


def main() -> None:
    collect_garbage_seldom()
    # Importing only the command that was named starts it a third of a second sooner.
    app = _app_of([name for name in sys.argv[1:2] if name in _COMMANDS] or _COMMANDS)
    with checked_streams():
        app(prog_name="edgeproof")
