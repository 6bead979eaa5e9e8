"""`edgeproof sweep`"""

import datetime
import re
import tomllib
from collections.abc import Callable
from contextlib import suppress
from fractions import Fraction
from functools import partial
from typing import Annotated, Any

import typer

from edgeproof.cli import model_options, options
from edgeproof.cli.backtesting import ai
from edgeproof.cli.backtesting.confirm import confirm_flags
from edgeproof.cli.file_options import FILE_FLAGS, FUNDING_FLAGS, data_for, funding_of
from edgeproof.cli.freqtrade_options import FREQTRADE_FLAGS, config_of
from edgeproof.cli.output import show, show_json, working
from edgeproof.errors import InputError
from edgeproof.reports.documents.sweep import sweep_document
from edgeproof.reports.rules_files import winner_path
from edgeproof.reports.saving import save
from edgeproof.reports.views.sweep import sweep_report
from edgeproof.strategies.base import Strategy
from edgeproof.strategies.loading import load_strategy
from edgeproof.validation import sweeps
from edgeproof.validation.sweeps.grid import MOST_COMBINATIONS

_NUMBER = r"\s*([-+]?(?:\d{1,20}\.?\d{0,20}|\.\d{1,20})(?:[eE][-+]?\d{1,2})?)\s*"
_RANGE = re.compile(":".join([_NUMBER] * 3), re.ASCII)
_MEANT_AS_RANGE = re.compile(r":|[-+.\d][^:]*:")

Accepts = Callable[[str, Any], bool]

_flag = options.panel("Sweep")


@options.with_flags(options.TRADING_FLAGS, FREQTRADE_FLAGS, FUNDING_FLAGS, model_options.MODEL_FLAGS, FILE_FLAGS)
@model_options.needs_an_answer
def sweep(
    context: typer.Context,
    strategy: options.StrategyFile,
    grid: Annotated[
        list[str] | None,
        _flag("--grid", "Values to try, or FIRST:LAST:STEP. May be repeated.", "NAME=A,B,C", "freqtrade's ranges"),
    ] = None,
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
    """Try many parameter values, and see whether the best really beats the current ones."""
    if windows is not None and not walk_forward:
        raise InputError("--windows describes a walk forward. Add --walk-forward.")
    fixed = options.parse_assignments(assignments)
    settings: dict[str, Any] = options.settings_of(context) | ({} if windows is None else {"windows": windows})
    with working("Sweeping") as on_progress:
        rules = load_strategy(strategy, config_of(context))
        result = sweeps.sweep(
            rules,
            data_for(context, rules.kind),
            parse_grid(grid or [], partial(_accepts, rules)),
            params=fixed,
            sample=sample,
            seed=seed,
            walk_forward=walk_forward,
            workers=workers,
            scheduler=scheduler,
            home=home,
            ai_export_dir=ai.export_dir(context) if export else None,
            on_progress=on_progress,
            symbol=symbol,
            funding=funding_of(context),
            start=start,
            end=end,
            days=days,
            model=model_options.model_of(context),
            **settings,
        )
    result = result.with_confirm_command(strategy, fixed, confirm_flags(context))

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
        for name in result.winner.bot_files()[0]:
            typer.echo(f"For freqtrade, put this beside your strategy: {path.with_name(name)}", err=as_json)
    elif not as_json:
        typer.echo("\nAdd --out DIR for the report and the winner's rules. Finished combinations will not run again.")


def _accepts(strategy: Strategy, name: str, value: Any) -> bool:
    with suppress(InputError):
        strategy.with_params({name: value})
        return True
    return False


def parse_grid(entries: list[str], accepts: Accepts = lambda name, value: False) -> dict[str, list[Any]]:
    """Values are ranges, or are read as `--set` reads them. In a TOML list or table, a comma does not part them.

    `accepts` says whether a parameter can take a value, which tells text such as 9:30:15 from a range.
    """
    grid: dict[str, list[Any]] = {}
    for entry in entries:
        name, _, text = (part.strip() for part in entry.partition("="))
        if not (name and all(part.strip() for part in text.split(","))):
            raise InputError(f"--grid {entry}: write it as NAME=A,B,C, as in --grid fast=10,20,30.")
        if name in grid:
            raise InputError(f"--grid {name} is given twice. Put all its values in one.")
        grid[name] = _as_toml(text) or [
            value for part in text.split(",") for value in _values(name, part.strip(), accepts)
        ]
    return grid


def _as_toml(text: str) -> list[Any] | None:
    try:
        values: list[Any] = tomllib.loads(f"values = [{text}]")["values"]
    except (tomllib.TOMLDecodeError, RecursionError):
        return None
    # To TOML, the range 10:50:10 is a time of day.
    return None if any(isinstance(value, datetime.time) for value in values) else values


def _values(name: str, part: str, accepts: Accepts) -> list[Any]:
    if not _MEANT_AS_RANGE.match(part):
        return [options.parse_assignments([f"{name}={part}"])[name]]
    try:
        values = _range(name, part)
    except InputError:
        if accepts(name, part):
            return [part]
        raise
    # A parameter with no type takes text, but also anything else.
    return [part] if accepts(name, part) and not accepts(name, values) else values


def _range(name: str, text: str) -> list[Any]:
    where = f"--grid {name}={text:.100}"
    if not (match := _RANGE.fullmatch(text)):
        raise InputError(f"{where}: write a range as FIRST:LAST:STEP, as in --grid fast=10:50:5.")
    # Fractions, so that 0.1 and two steps of 0.1 are exactly 0.3.
    first, last, step = map(Fraction, match.groups())
    if not step or (last - first) / step < 0:
        raise InputError(f"{where}: its step never gets from {match[1]} to {match[2]}. The order is FIRST:LAST:STEP.")
    if (count := (last - first) // step + 1) > MOST_COMBINATIONS:
        raise InputError(f"{where} has over {MOST_COMBINATIONS:,} values. Take larger steps.")
    kind = float if set(text) & set(".eE") else int
    return [kind(first + at * step) for at in range(count)]
