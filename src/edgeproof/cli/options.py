"""The arguments and flags that several commands share."""

import functools
import inspect
import os
import tomllib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import typer
from pydantic import BaseModel

from edgeproof.cli.output import warn, with_exit_status
from edgeproof.errors import InputError
from edgeproof.execution.settings import Settings
from edgeproof.storage.home import DEFAULT_HOME as DEFAULT_HOME
from edgeproof.trials.ledger import FILE_NAME, seal_of
from edgeproof.web.settings import open_workspace

StrategyFile = Annotated[
    str, typer.Argument(metavar="STRATEGY", help="A Python file (file.py or file.py:name) or a TOML rules file.")
]
Data = Annotated[
    list[Path] | None,
    typer.Option("--data", metavar="PATH", help="A file or a folder. May be repeated.", show_default="the workspace's"),
]
Symbol = Annotated[str | None, typer.Option(help="Pick this symbol from the data, or name a lone one.")]
Start = Annotated[
    str | None, typer.Option(metavar="TIME", help="The first moment, in UTC. Earlier data serves as warm-up.")
]
End = Annotated[str | None, typer.Option(metavar="TIME", help="The first moment left out.")]
Days = Annotated[float | None, typer.Option(help="This many days from --start, or else up to the end.")]
FixAssignments = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="Set a parameter of the fix. May be repeated."),
]
Cash = Annotated[float | None, typer.Option(help="Starting cash.", show_default="1000")]
Assignments = Annotated[
    list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Set a parameter. May be repeated.")
]
Out = Annotated[Path | None, typer.Option(metavar="DIR", help="Write the results and the reports here.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON document and nothing else.")]


@with_exit_status
def _not_by_accident(context: typer.Context, home: Path) -> Path:
    """After `cd` into a subfolder, the default is a new workspace, which knows no trial and no seal."""
    source = context.get_parameter_source("home")
    if (source and source.name != "DEFAULT") or os.access(home, os.F_OK):
        return home
    homes = (folder / home for folder in Path.cwd().parents)
    if above := next((each for each in homes if os.access(each / FILE_NAME, os.F_OK)), None):
        choice = f"To use that one, give --home {above}"
        if seal_of(above) is not None:
            raise InputError(
                f"There is no workspace in this folder, and a new one would not keep the seal of {above}. "
                f"{choice}. To start a new one, give --home {home}."
            )
        warn([f"A new workspace in this folder does not count the trials of {above}. {choice}."])
    return home


Home = Annotated[
    Path, typer.Option(metavar="DIR", envvar="EDGEPROOF_HOME", help="The workspace folder.", callback=_not_by_accident)
]


def panel(title: str) -> Callable[..., Any]:
    """Makes flags that `--help` lists under `title`."""

    def flag(name: str, text: str, metavar: str | None = None, default: str | bool = False) -> Any:
        return typer.Option(*name.split(), help=text, metavar=metavar, show_default=default, rich_help_panel=title)

    return flag


def _setting(panel: str, text: str, default: str | bool = False) -> Any:
    return typer.Option(help=text, show_default=default, rich_help_panel=panel)


_EXCHANGE, _SIGNALS, _TOKENS, _ENGINES = "Exchange costs", "Signal strategies", "Token filters", "Engines"

# Flags that set a setting of the same name.
TRADING_FLAGS: dict[str, Any] = {
    "fee_bps": Annotated[float | None, _setting(_EXCHANGE, "Fee on each side.", "10")],
    "slippage_bps": Annotated[float | None, _setting(_EXCHANGE, "Lost on fills that are not resting limits.", "5")],
    "maker_fee_bps": Annotated[float | None, _setting(_SIGNALS, "Fee on resting limits.", "--fee-bps")],
    "min_order_usd": Annotated[float | None, _setting(_SIGNALS, "Cancel an entry that is worth less.")],
    "price_step": Annotated[float | None, _setting(_SIGNALS, "Round prices to this.")],
    "quantity_step": Annotated[float | None, _setting(_SIGNALS, "Round quantities down to this.")],
    "order_timeout_minutes": Annotated[float | None, _setting(_SIGNALS, "Cancel a resting order after this.", "120")],
    "on_error": Annotated[Literal["stop", "continue"] | None, _setting(_SIGNALS, "When the strategy raises.", "stop")],
    "gas_usd": Annotated[float | None, _setting(_TOKENS, "Gas for each trade.", "0.002")],
    "write_off_hours": Annotated[float | None, _setting(_TOKENS, "Give up on an unsellable token after this.", "6")],
    "step_cap_bps": Annotated[float | None, _setting(_TOKENS, "Book equity as a vault that caps each step's return.")],
    "bridge_bps": Annotated[float | None, _setting(_ENGINES, "Cost of moving money between chains.", "5")],
    "maintenance_margin_pct": Annotated[float | None, _setting(_EXCHANGE, "A perp is liquidated at this.", "0.5")],
}

Command = Callable[..., None]


def with_flags(*groups: Mapping[str, Any]) -> Callable[[Command], Command]:
    """Gives a command these flags too. It reads them through its context, with `settings_of`."""
    flags = {name: annotation for group in groups for name, annotation in group.items()}

    def add(command: Command) -> Command:
        own = inspect.signature(command, eval_str=True)
        added = [
            inspect.Parameter(
                name,
                inspect.Parameter.KEYWORD_ONLY,
                default=False if get_args(kind)[0] is bool else None,
                annotation=kind,
            )
            for name, kind in flags.items()
        ]

        @functools.wraps(command)
        def run(**values: Any) -> None:
            command(**{name: values[name] for name in own.parameters})

        signature = own.replace(parameters=[*own.parameters.values(), *added])
        run.__signature__ = signature  # type: ignore[attr-defined]
        run.__annotations__ = {name: parameter.annotation for name, parameter in signature.parameters.items()}
        return run

    return add


def settings_of(context: typer.Context, group: type[BaseModel] = Settings) -> dict[str, Any]:
    """The workspace's settings, overridden by the command's flags of the same names."""
    return open_workspace(Path(context.params["home"])).settings(group) | flags_of(context, group)


def flags_of(context: typer.Context, group: type[BaseModel]) -> dict[str, Any]:
    flags = {name: value for name, value in context.params.items() if name in group.model_fields}
    return {name: value for name, value in flags.items() if value is not None and value is not False}


def parse_assignments(assignments: list[str] | None) -> dict[str, Any]:
    """Values are read as TOML, and as plain text where they are not that."""
    values: dict[str, Any] = {}
    for assignment in assignments or []:
        name, equals, text = (part.strip() for part in assignment.partition("="))
        if not (name and equals):
            raise InputError(f"--set {assignment}: write it as NAME=VALUE, as in --set lookback=48.")
        try:
            values[name] = tomllib.loads(f"value = {text}")["value"]
        except (tomllib.TOMLDecodeError, RecursionError):
            values[name] = None if text.lower() in ("none", "null") else text
    return values
