"""`edgeproof sweep`"""

import tomllib
from typing import Annotated, Any

import typer

from edgeproof.cli import model_options, options
from edgeproof.cli.backtesting import ai
from edgeproof.cli.file_options import FILE_FLAGS, data_for
from edgeproof.cli.output import show, show_json, working
from edgeproof.errors import InputError
from edgeproof.reports.documents.sweep import sweep_document
from edgeproof.reports.rules_files import winner_path
from edgeproof.reports.saving import save
from edgeproof.reports.views.sweep import sweep_report
from edgeproof.strategies.loading import load_strategy
from edgeproof.validation import sweeps

_flag = options.panel("Sweep")


@options.with_flags(options.TRADING_FLAGS, model_options.MODEL_FLAGS, FILE_FLAGS)
def sweep(
    context: typer.Context,
    strategy: options.StrategyFile,
    grid: Annotated[list[str], _flag("--grid", "A parameter and its values. May be repeated.", "NAME=A,B,C")],
    data: options.Data = None,
    sample: Annotated[int | None, _flag("--sample", "Try only this many combinations, at random.", "N")] = None,
    seed: Annotated[int, _flag("--seed", "Draws another sample.", "N", True)] = 0,
    walk_forward: Annotated[bool, _flag("--walk-forward", "Pick on each window, and trade the next.")] = False,
    windows: Annotated[int | None, _flag("--windows", "Walk forward over this many.", "N", "6")] = None,
    workers: Annotated[int | None, _flag("--workers", "Processes on this machine.", "N", "all cores")] = None,
    scheduler: Annotated[str | None, _flag("--scheduler", "Work on this Dask cluster.", "ADDRESS")] = None,
    symbol: options.Symbol = None,
    start: options.Start = None,
    end: options.End = None,
    days: options.Days = None,
    cash: options.Cash = None,
    assignments: options.Assignments = None,
    out: options.Out = None,
    as_json: options.Json = False,
    home: options.Home = options.DEFAULT_HOME,
    export: ai.Ai = False,
    ai_export_dir: ai.ExportDir = None,
) -> None:
    """Try many parameter values, and see how much of the best result is luck."""
    if windows is not None and not walk_forward:
        raise InputError("--windows describes a walk forward. Add --walk-forward.")
    settings = options.settings_of(context) | ({} if windows is None else {"windows": windows})
    with working("Sweeping") as on_progress:
        rules = load_strategy(strategy)
        result = sweeps.sweep(
            rules,
            data_for(context, rules.kind),
            parse_grid(grid),
            params=options.parse_assignments(assignments),
            sample=sample,
            seed=seed,
            walk_forward=walk_forward,
            workers=workers,
            scheduler=scheduler,
            folder=home / "sweeps",
            ai_export_dir=ai.export_dir(context) if export else None,
            on_progress=on_progress,
            symbol=symbol,
            start=start,
            end=end,
            days=days,
            model=model_options.model_of(context),
            **settings,
        )

    if as_json:
        show_json(sweep_document(result))
    else:
        show(sweep_report(result, brief=True))
    if export and result.ranking:
        typer.echo(f"\nThe winner's chunk: {result.ranking.chunk}", err=as_json)
    if out:
        report = save(result, out).resolve()
        path = report.parent / winner_path(result)
        written = path if path.is_file() else "not written, since TOML cannot set a value to none. Use --set."
        typer.echo(f"\nWinner's rules: {written}\nReport: {report}", err=as_json)
    elif not as_json:
        typer.echo("\nAdd --out DIR for the report and the winner's rules. Finished combinations will not run again.")


def parse_grid(entries: list[str]) -> dict[str, list[Any]]:
    """Values are read as `--set` reads them. In a TOML list or table, a comma does not part them."""
    grid: dict[str, list[Any]] = {}
    for entry in entries:
        name, _, text = (part.strip() for part in entry.partition("="))
        if not (name and all(part.strip() for part in text.split(","))):
            raise InputError(f"--grid {entry}: write it as NAME=A,B,C, as in --grid fast=10,20,30.")
        if name in grid:
            raise InputError(f"--grid {name} is given twice. Put all its values in one.")
        try:
            grid[name] = tomllib.loads(f"values = [{text}]")["values"]
        except (tomllib.TOMLDecodeError, RecursionError):
            grid[name] = [options.parse_assignments([f"{name}={part}"])[name] for part in text.split(",")]
    return grid
