"""`edgeproof confirm`"""

import inspect
from dataclasses import replace
from typing import Annotated, Any

import typer

from edgeproof.cli import model_options, options
from edgeproof.cli.file_options import FILE_FLAGS, FUNDING_FLAGS, data_for, funding_of
from edgeproof.cli.freqtrade_options import FREQTRADE_FLAGS, config_of
from edgeproof.cli.output import show_result, show_saved, working
from edgeproof.reports.documents.comparison import confirmation_document
from edgeproof.reports.saving import save
from edgeproof.reports.views.comparison import comparison_report
from edgeproof.storage.home import is_usual_home
from edgeproof.validation.confirming import confirm as confirm_fix
from edgeproof.validation.confirming import sides_of


@options.with_flags(options.TRADING_FLAGS, FREQTRADE_FLAGS, FUNDING_FLAGS, model_options.MODEL_FLAGS, FILE_FLAGS)
@model_options.needs_an_answer
def confirm(
    context: typer.Context,
    current: Annotated[
        str, typer.Argument(metavar="CURRENT", help="The rules in use: a TOML or Python file. Or `hold`, or `cash`.")
    ],
    fix: Annotated[
        str | None, typer.Argument(metavar="[FIX]", help="A changed copy. Leave it out to change CURRENT with --set.")
    ] = None,
    data: options.Data = None,
    symbol: options.Symbol = None,
    cash: options.Cash = None,
    assignments: options.FixAssignments = None,
    new_symbols: Annotated[
        bool, typer.Option("--new-symbols", help="Use the symbols that no trial touched, in place of later dates.")
    ] = False,
    prior_trials: Annotated[
        int,
        typer.Option(metavar="N", help="How many others you have tried on the unseen data, outside this workspace."),
    ] = 0,
    out: options.Out = None,
    as_json: options.Json = False,
    home: options.Home = options.DEFAULT_HOME,
) -> None:
    """Judge one fix on the sealed dates, or on those after the last trial. Each new question raises the bar."""
    with working("Confirming"):
        params = options.parse_assignments(assignments)
        kind = sides_of(current, fix, params, config_of(context))[0].kind
        result = confirm_fix(
            current,
            fix,
            data_for(context, kind),
            home=home,
            params=params,
            config=config_of(context),
            symbol=symbol,
            funding=funding_of(context),
            model=model_options.model_of(context),
            new_symbols=new_symbols,
            prior_trials=prior_trials,
            **options.settings_of(context),
        )
    changes = f" with {', '.join(assignments)}" if assignments else ""
    result = replace(result, name=f"{fix or current}{changes}", baseline=current)
    show_result(as_json, confirmation_document(result), comparison_report([result]))
    if out:
        show_saved(save(result, out), as_json)


def confirm_flags(context: typer.Context) -> dict[str, Any]:
    """Those of another command's flags that `confirm` needs too, to use the same data, costs and workspace."""
    shared = inspect.signature(confirm).parameters.keys() - {"assignments", "prior_trials", "out", "as_json"}
    flags = {
        each.opts[0].removeprefix("--"): value
        for each in context.command.params
        if each.name in shared and each.opts[0].startswith("--") and (value := context.params[each.name]) is not None
    }
    return flags | {"home": None} if is_usual_home(flags["home"]) else flags
