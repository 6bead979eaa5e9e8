"""`edgeproof init`"""

from __future__ import annotations

import io
import shlex
from pathlib import Path
from typing import Annotated

import typer

from edgeproof.cli import options
from edgeproof.cli.output import show_json
from edgeproof.errors import InputError
from edgeproof.market.simulated_candles import simulate_candles
from edgeproof.market.tables import SIMULATED_KEY
from edgeproof.reports.files import write_together

STARTERS = Path(__file__).parent / "starters"


def init(
    folder: Annotated[Path, typer.Argument(help="Where to write them.")] = Path(),
    as_json: options.Json = False,
) -> None:
    """Write a starter strategy, and simulated data to try it on."""
    strategy, data = "strategy.py", "simulated.parquet"
    for name in (strategy, data):
        if (folder / name).exists():
            raise InputError(f"{folder / name} already exists. Move it, or name another folder: edgeproof init DIR")
    candles = io.BytesIO()
    simulate_candles(60, interval="5m").to_frame().write_parquet(candles, metadata={SIMULATED_KEY: "true"})
    write_together(folder, {strategy: (STARTERS / strategy).read_bytes(), data: candles.getvalue()})

    command = shlex.join(["edgeproof", "backtest", str(folder / strategy), "--data", str(folder / data)])
    if as_json:
        show_json({"strategy": str(folder / strategy), "data": str(folder / data), "command": command})
    else:
        typer.echo(f"Wrote {folder / strategy}, and simulated data in {folder / data}. Try:\n\n  {command} --out run")
