"""`edgeproof explain`"""

from dataclasses import asdict
from typing import Annotated

import typer

from edgeproof.cli import options
from edgeproof.cli.file_options import FILE_FLAGS, data_for
from edgeproof.cli.output import show_result
from edgeproof.reports.documents.encoding import json_safe
from edgeproof.reports.views.explanation import explanation_report
from edgeproof.strategies.tokens.explain import explain as explain_token


@options.with_flags(
    {name: options.TRADING_FLAGS[name] for name in ("gas_usd", "write_off_hours", "step_cap_bps")}, FILE_FLAGS
)
def explain(
    context: typer.Context,
    rules: Annotated[str, typer.Argument(metavar="RULES", help="A token filter's rules file.")],
    token: Annotated[str, typer.Option(help="Its address, or its ticker if only one token has that.")],
    time: Annotated[str, typer.Option("--time", metavar="TIME", help="The last snapshot at or before this is used.")],
    data: options.Data = None,
    start: options.Start = None,
    end: options.End = None,
    days: options.Days = None,
    cash: options.Cash = None,
    assignments: options.Assignments = None,
    as_json: options.Json = False,
    home: options.Home = options.DEFAULT_HOME,
) -> None:
    """Say why a token filter bought a token, or did not. Give it the same flags as the backtest."""
    settings, params = options.settings_of(context), options.parse_assignments(assignments)
    answer = explain_token(
        rules,
        data_for(context, "token_filter"),
        token,
        time,
        params=params,
        start=start,
        end=end,
        days=days,
        home=home,
        **settings,
    )
    show_result(as_json, json_safe(asdict(answer)), explanation_report(answer))
