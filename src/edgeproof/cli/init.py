"""`edgeproof init`"""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from edgeproof.cli import options
from edgeproof.cli.output import show_result
from edgeproof.errors import InputError, unknown_name
from edgeproof.market.simulation.candles import simulate_candles
from edgeproof.market.simulation.history import as_files, simulate_history, simulated_parquet
from edgeproof.market.simulation.launches import simulate_launches
from edgeproof.storage.atomic import write_together
from edgeproof.strategies.engines.strategy import ENGINES
from edgeproof.strategies.signals.models.llm_signal import DEFAULT_PROMPT

STARTERS = Path(__file__).parent / "starters"

# For each kind: its starter, and the name of its data.
_KINDS = {
    "signal": ("strategy.py", "simulated.parquet"),
    "llm_signal": ("llm_signal.toml", "minutes.parquet"),
    "token_filter": ("rules.toml", "snapshots.parquet"),
    **{kind: (f"{kind}.toml", "history") for kind in ENGINES},
}


def init(
    folder: Annotated[Path, typer.Argument(help="Where to write them.")] = Path(),
    kind: Annotated[str, typer.Option(help=f"One of: {', '.join(_KINDS)}.")] = "signal",
    as_json: options.Json = False,
) -> None:
    """Write a starter strategy, and simulated data to try it on."""
    if kind not in _KINDS:
        raise InputError(f"--kind: {unknown_name('kind', kind, _KINDS)}")
    starter, data = _KINDS[kind]
    written = {starter: STARTERS / starter, **({"prompt.md": DEFAULT_PROMPT} if kind == "llm_signal" else {})}
    for name in written:
        if (folder / name).exists():
            raise InputError(f"{folder / name} already exists. Move it, or name another folder: edgeproof init DIR")
    has_data = (folder / data).exists()
    contents = {name: source.read_bytes() for name, source in written.items()}
    write_together(folder, contents if has_data else contents | _simulated(kind, data))

    command = shlex.join(["edgeproof", "backtest", str(folder / starter), "--data", str(folder / data)])
    if kind == "llm_signal":
        command += " --model PROVIDER/NAME --estimate"
    about_data = f"and left {folder / data} as it was" if has_data else f"and simulated data in {folder / data}"
    saving = "" if kind == "llm_signal" else " --out run"
    text = f"Wrote {folder / starter}, {about_data}. Try:\n\n  {command}{saving}"
    show_result(as_json, {"strategy": str(folder / starter), "data": str(folder / data), "command": command}, text)


def _simulated(kind: str, name: str) -> dict[str, bytes]:
    if kind in ENGINES:
        return {f"{name}/{file}": content for file, content in as_files(simulate_history()).items()}
    if kind == "token_filter":
        return {name: simulated_parquet(simulate_launches(10, edge=True))}
    # Each step of a model-driven strategy is a call, so it gets little data.
    candles = simulate_candles(60, interval="5m") if kind == "signal" else simulate_candles(1.5)
    return {name: simulated_parquet(candles.to_frame())}
