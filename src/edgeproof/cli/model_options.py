"""The flags of every command that can ask a model."""

import functools
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

from edgeproof.cli import options
from edgeproof.cli.output import show_result
from edgeproof.errors import NotEnoughDataError
from edgeproof.llm import model as llm
from edgeproof.llm.bill import bill_warnings, estimate
from edgeproof.llm.calls import Call
from edgeproof.llm.settings import ModelSettings
from edgeproof.notices import Notice
from edgeproof.reports.blocks import Note
from edgeproof.reports.documents.encoding import with_codes
from edgeproof.web.settings import open_workspace

_MODELS = "edgeproof.models"
_flag = options.panel("Models")

Model = Annotated[str | None, _flag("--model", "From anthropic, openai, openrouter or ollama.", "PROVIDER/NAME")]
BaseUrl = Annotated[str | None, _flag("--base-url", "Another server that speaks the provider's format.", "URL")]
Offline = Annotated[bool, _flag("--offline", "Replay recorded answers and make no call.")]
Fresh = Annotated[bool, _flag("--fresh", "Ask again, even where an answer is recorded.")]
Estimate = Annotated[bool, _flag("--estimate", "Give calls, tokens and cost without calling.")]
Budget = Annotated[float | None, _flag("--budget", "Stop before new calls could cost more than this.", "USD", "1")]
MaxCalls = Annotated[int | None, _flag("--max-calls", "Stop after this many new calls.", "N")]
ModelCutoff = Annotated[str | None, _flag("--model-cutoff", "Split results where its training data ends.", "DATE")]
Blind = Annotated[bool, _flag("--blind", "Hide the symbol, dates and price levels from the model.")]


MODEL_FLAGS: dict[str, Any] = {
    "model": Model,
    "base_url": BaseUrl,
    "offline": Offline,
    "fresh": Fresh,
    "budget_usd": Budget,
    "max_calls": MaxCalls,
    "model_cutoff": ModelCutoff,
    "blind": Blind,
}


def model_of(context: typer.Context, name: str | None = None) -> llm.Model | None:
    """The model called `name`, else the one that the flags or the workspace name. It closes with the command."""
    workspace = open_workspace(Path(context.params["home"]))
    if not (name := name or options.settings_of(context, ModelSettings).get("model")):
        return None
    settings = workspace.model_settings(name) | options.flags_of(context, ModelSettings)
    model = context.with_resource(llm.Model(name, recordings=workspace.recordings, **settings))
    context.meta.setdefault(_MODELS, []).append(model)
    return model


def needs_an_answer(command: options.Command) -> options.Command:
    """Gives status 4 if one of the command's models never answered, after any result has been shown and saved."""

    @functools.wraps(command)
    def run(context: typer.Context, **flags: Any) -> None:
        outcome: Exception | None = None
        try:
            command(context, **flags)
        except (NotEnoughDataError, typer.Exit) as error:
            outcome = error
        for model in context.meta.get(_MODELS, ()):
            model.require_an_answer()
        if outcome:
            raise outcome

    return run


def show_estimate(calls: Iterable[Call], as_json: bool, *notes: Notice) -> None:
    calls = list(calls)
    figures = estimate(calls)
    warnings = [*bill_warnings(call for call in calls if call.outcome == "estimated"), *notes]
    cost = "unknown" if figures["cost_usd"] is None else f"about ${figures['cost_usd']:,.4f}"
    lines = [
        "Estimate: no model was called.",
        f"  Calls to make     {figures['calls']:,}",
        f"  Already recorded  {figures['recorded']:,}",
        f"  Tokens            about {figures['input_tokens']:,} in and {figures['output_tokens']:,} out",
        f"  Cost              {cost}",
        "These figures err high, unless the model thinks at length. A few real calls first show how much it writes.",
    ]
    show_result(as_json, with_codes(figures | {"warnings": warnings}), Note("\n".join([*lines, *warnings])))
