"""`edgeproof gate` and `edgeproof gate-calibrate`, and the flags that `review` shares with them."""

from dataclasses import asdict
from typing import Annotated, Any

import typer

from edgeproof.cli import model_options, options
from edgeproof.cli.backtesting.confirm import confirm_flags
from edgeproof.cli.file_options import FILE_FLAGS, FUNDING_FLAGS, data_for, funding_of
from edgeproof.cli.freqtrade_options import FREQTRADE_FLAGS, config_of
from edgeproof.cli.output import show, show_json, show_saved, warn, working
from edgeproof.errors import InputError
from edgeproof.reports.documents.gate import gate_document
from edgeproof.reports.saving import save
from edgeproof.reports.views.gate import calibration_report, gate_report, gate_warnings
from edgeproof.strategies.loading import load_strategy
from edgeproof.validation.gate.calibration import calibrate
from edgeproof.validation.gate.judging import gate as run_gate
from edgeproof.validation.gate.runner import GateSettings, Policy
from edgeproof.validation.verdict.commands import confirm_command

NOT_PASSED = 1


def _flag(text: str, default: str | bool = False, **more: Any) -> Any:
    return typer.Option(help=text, show_default=default, rich_help_panel="The gate", **more)


WINDOW_FLAGS: dict[str, Any] = {
    "window_days": Annotated[float | None, _flag("The length of each of the four windows.", "1 for tokens, else 30")],
    "margin_pct": Annotated[float | None, _flag("The points that a fix must gain.", "0.5 for engines, else 1")],
}
PolicyFlag = Annotated[Policy | None, _flag("strict also needs a gain that luck cannot explain.", "standard")]
Locks = Annotated[
    list[str] | None,
    typer.Option("--lock", metavar="FIELD", help="No fix may change it. May be repeated.", rich_help_panel="The gate"),
]
Rules = Annotated[str, typer.Argument(metavar="RULES", help="A TOML rules file, or a Python file.")]


def gate_options(context: typer.Context) -> dict[str, Any]:
    """The model, the funding and the settings of the gate's runs, which start with `gate_cash` whatever `cash` is."""
    trading = {name: value for name, value in options.settings_of(context).items() if name != "cash"}
    return {
        **trading,
        **options.settings_of(context, GateSettings),
        "model": model_options.model_of(context),
        "funding": funding_of(context),
    }


@options.with_flags(
    WINDOW_FLAGS, options.TRADING_FLAGS, FREQTRADE_FLAGS, FUNDING_FLAGS, model_options.MODEL_FLAGS, FILE_FLAGS
)
@model_options.needs_an_answer
def gate(
    context: typer.Context,
    current: Annotated[str, typer.Argument(metavar="CURRENT", help="The rules in use: a TOML or Python file.")],
    fixes: Annotated[list[str] | None, typer.Argument(metavar="FIX...", help="Changed copies, or use --set.")] = None,
    data: options.Data = None,
    symbol: options.Symbol = None,
    start: options.Start = None,
    end: options.End = None,
    assignments: options.FixAssignments = None,
    out: options.Out = None,
    as_json: options.Json = False,
    home: options.Home = options.DEFAULT_HOME,
    policy: PolicyFlag = None,
    locked: Locks = None,
    prior_trials: Annotated[int, _flag("How many other fixes you have tried on this data.", metavar="N", min=0)] = 0,
) -> None:
    """Judge fixes against the current rules. Exits with 0 if any passes, 1 if none, and 3 for too little data."""
    fixes, params = fixes or [], options.parse_assignments(assignments)
    if not (fixes or params):
        raise InputError("There is no fix to judge. Name a changed copy of the rules, or give --set NAME=VALUE.")
    with working("Judging"):
        settings, rules = gate_options(context), load_strategy(current, config_of(context))
        result = run_gate(
            rules,
            fixes,
            data_for(context, rules.kind),
            config=config_of(context),
            locked=locked or (),
            prior_trials=prior_trials,
            params=params,
            home=home,
            start=start,
            end=end,
            symbol=symbol,
            **settings,
        )
    flags = confirm_flags(context)
    result = result.with_confirm_commands(
        [confirm_command(current, fix, params=params, **flags) for fix in fixes or [""]]
    )
    document = gate_document(result)
    if as_json:
        show_json(document)
        warn(gate_warnings(document))
    else:
        show(gate_report(document))
    if out:
        show_saved(save(result, out), as_json)
    if result.best is None:
        raise typer.Exit(NOT_PASSED)


@options.with_flags(
    WINDOW_FLAGS, options.TRADING_FLAGS, FREQTRADE_FLAGS, FUNDING_FLAGS, model_options.MODEL_FLAGS, FILE_FLAGS
)
def gate_calibrate(
    context: typer.Context,
    rules: Rules,
    data: options.Data = None,
    symbol: options.Symbol = None,
    trials: Annotated[int, typer.Option(metavar="N", help="How many reviews to imitate.")] = 20,
    fixes: Annotated[int, typer.Option(metavar="N", help="Placebos in each.")] = 6,
    seed: Annotated[int, typer.Option(metavar="N", help="Seeds the placebos.")] = 0,
    as_json: options.Json = False,
    home: options.Home = options.DEFAULT_HOME,
) -> None:
    """Say how often the gate passes a placebo fix, on your own rules and data."""
    with working("Trying placebos") as on_progress:
        settings, strategy = gate_options(context), load_strategy(rules, config_of(context))
        result = calibrate(
            strategy,
            data_for(context, strategy.kind),
            trials=trials,
            fixes=fixes,
            seed=seed,
            symbol=symbol,
            home=home,
            on_progress=on_progress,
            **settings,
        )
    if as_json:
        show_json(asdict(result))
    else:
        show(calibration_report(asdict(result)))
