"""`edgeproof prompt`"""

from typing import Annotated

import typer

from edgeproof.cli import model_options, options
from edgeproof.cli.file_options import FILE_FLAGS, data_for
from edgeproof.cli.output import show_json, working
from edgeproof.llm.settings import ModelSettings
from edgeproof.reports.wording import plain_lines
from edgeproof.strategies.signals.models.preview import preview_prompt


@options.with_flags(FILE_FLAGS)
def prompt(
    context: typer.Context,
    strategy: options.StrategyFile,
    time: Annotated[str, typer.Option("--time", metavar="TIME", help="A moment at which the strategy is asked.")],
    data: options.Data = None,
    symbol: options.Symbol = None,
    assignments: options.Assignments = None,
    blind: model_options.Blind = False,
    as_json: options.Json = False,
    home: options.Home = options.DEFAULT_HOME,
) -> None:
    """Print the exact prompt that a model-driven strategy sends at one moment. It calls nothing."""
    blind = options.settings_of(context, ModelSettings).get("blind", False)
    params = options.parse_assignments(assignments)
    with working("Reading"):
        messages, answer_type = preview_prompt(
            strategy, data_for(context, "signal"), time, params=params, symbol=symbol, blind=blind, home=home
        )
    if as_json:
        show_json({"messages": [dict(message) for message in messages], "answer": answer_type.model_json_schema()})
    else:
        typer.echo(plain_lines("\n\n".join(f"[{message['role']}]\n{message['content']}" for message in messages)))
