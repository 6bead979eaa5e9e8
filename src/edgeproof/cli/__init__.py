"""The command line: it parses, calls and shows."""

from importlib.metadata import version
from typing import Annotated

import typer

from edgeproof.cli.agents import agent, proposals, shadow, worker
from edgeproof.cli.agents.review import review
from edgeproof.cli.backtesting import gate
from edgeproof.cli.backtesting.ai import ai_export, ai_train
from edgeproof.cli.backtesting.backtest import backtest
from edgeproof.cli.backtesting.compare import compare
from edgeproof.cli.backtesting.explain import explain
from edgeproof.cli.backtesting.prompt import prompt
from edgeproof.cli.backtesting.sweep import sweep
from edgeproof.cli.data import files as data
from edgeproof.cli.data.record import record
from edgeproof.cli.demo import demo
from edgeproof.cli.init import init
from edgeproof.cli.output import with_exit_status
from edgeproof.cli.serve import serve
from edgeproof.validation.sweeps.cores import collect_garbage_seldom

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False)

for command in (
    demo,
    init,
    backtest,
    sweep,
    compare,
    gate.gate,
    gate.gate_calibrate,
    review,
    worker.worker,
    worker.parity,
    serve,
    explain,
    prompt,
    ai_export,
    ai_train,
    record,
):
    app.command()(command)
_GROUPS = {"agent": agent.app, "proposals": proposals.app, "shadow": shadow.app, "data": data.app}
for name, group in _GROUPS.items():
    app.add_typer(group, name=name)
for group in (app, *_GROUPS.values()):
    for registered in group.registered_commands:
        registered.callback = registered.callback and with_exit_status(registered.callback)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"edgeproof {version('edgeproof')}")
        raise typer.Exit


@app.callback()
def _root(
    _version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Is this change to my trading strategy really better?"""


def main() -> None:
    collect_garbage_seldom()
    app(prog_name="edgeproof")
