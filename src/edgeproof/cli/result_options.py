"""The flags that say what another tool's result lacks."""

from pathlib import Path
from typing import Annotated, Any

import typer

from edgeproof.cli import options
from edgeproof.execution.settings import Settings
from edgeproof.web.settings import open_workspace

_flag = options.panel("Other tools' results")

STRATEGY_FLAG: dict[str, Any] = {
    "strategy": Annotated[str | None, _flag("--strategy", "Choose one of a file's several results.", "NAME")]
}
RESULT_FLAGS: dict[str, Any] = {
    "data": Annotated[
        list[Path] | None, _flag("--data", "Candles, to value open positions and check fills. May be repeated.", "PATH")
    ],
    "symbol": Annotated[str | None, _flag("--symbol", "What was traded, if the file does not say.", "SYMBOL")],
    "cash": Annotated[float | None, _flag("--cash", "The starting cash, if the file does not say.", "N")],
    "start": Annotated[str | None, _flag("--start", "When the test began, if before the first trade.", "TIME")],
    "end": Annotated[str | None, _flag("--end", "When it ended, if after the last trade.", "TIME")],
    **STRATEGY_FLAG,
}


def result_options(context: typer.Context) -> dict[str, Any]:
    """The `RESULT_FLAGS` that were given, as `read_run` takes them."""
    given = {name: value for name in RESULT_FLAGS if (value := context.params[name]) not in (None, (), [])}
    if "data" in given:
        given["data"] = [Path(path) for path in given["data"]]
        given["checked_prices"] = (
            open_workspace(Path(context.params["home"])).settings(Settings).get("checked_prices", ())
        )
    return given
