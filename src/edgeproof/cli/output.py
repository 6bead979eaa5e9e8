"""Standard output holds the result alone. Everything else goes to standard error."""

import functools
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

import typer

from edgeproof.errors import EdgeproofError, NotEnoughDataError, ServiceError, exit_as_error
from edgeproof.reports.blocks import Block, Report
from edgeproof.reports.documents.encoding import to_json
from edgeproof.reports.wording import plain, plain_lines

_STATUSES = {NotEnoughDataError: 3, ServiceError: 4}
_QUIET_SECONDS = 0.5


def with_exit_status(command: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(command)
    def run(**flags: Any) -> Any:
        try:
            with exit_as_error():
                return command(**flags)
        except KeyboardInterrupt:
            typer.echo("Stopped. Recorded answers and finished work are kept for the next run.", err=True)
            raise typer.Exit(130) from None
        except EdgeproofError as error:
            typer.echo(f"Error: {plain_lines(str(error))}", err=True)
            status = next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 2)
            raise typer.Exit(status) from None

    return run


def show(result: Report | Block) -> None:
    from rich.console import Console

    from edgeproof.reports.render.terminal import terminal

    Console(highlight=False, markup=False, emoji=False).print(terminal(result))


def show_json(document: Mapping[str, Any]) -> None:
    typer.echo(to_json(document))
    warn(document.get("warnings", ()))


def show_result(as_json: bool, document: Mapping[str, Any], shown: Report | Block | str) -> None:
    """The document for a program, or else the report or the sentence for a person."""
    if as_json:
        show_json(document)
    elif isinstance(shown, str):
        typer.echo(shown)
    else:
        show(shown)


def show_saved(page: Path, as_json: bool) -> None:
    """Save after showing the result, so that a folder that cannot be written loses nothing."""
    typer.echo(f"\nReport: {page.resolve()}", err=as_json)


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        typer.echo(f"Warning: {plain(warning)}", err=True)


@contextmanager
def working(title: str) -> Iterator[Callable[[float], None] | None]:
    """Gives a function to tell the percentage done, and keeps a strategy's own prints out of the result."""
    with redirect_stdout(sys.stderr):
        if not sys.stderr.isatty():
            yield None
            return
        from rich.console import Console
        from rich.progress import Progress

        bar = Progress(console=Console(stderr=True), transient=True)
        task, began = bar.add_task(title), time.monotonic()

        def advance(done_pct: float) -> None:
            bar.update(task, completed=done_pct)
            if time.monotonic() - began > _QUIET_SECONDS:
                bar.start()

        try:
            yield advance
        finally:
            bar.stop()
