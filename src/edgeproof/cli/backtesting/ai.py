"""`edgeproof ai-export` and `edgeproof ai-train`, and the flags that `backtest` shares with them."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from edgeproof.ai_filters import train
from edgeproof.ai_filters.dataset import latest_dataset
from edgeproof.ai_filters.export import EXPORT_DIR, ExportSettings, merge_chunks
from edgeproof.cli import model_options, options
from edgeproof.cli.output import show_json, show_result, show_saved, warn, working
from edgeproof.errors import InputError
from edgeproof.llm.model import Model
from edgeproof.reports.documents.ai_filter import filter_document
from edgeproof.reports.documents.encoding import json_safe, with_codes
from edgeproof.reports.saving import save
from edgeproof.reports.views.ai_filter import filter_report
from edgeproof.reports.wording import counted, plain

_flag = options.panel("AI filters")

_PROMPT = _flag("--prompt", "A file that replaces the system prompt.", metavar="FILE")
_ADAPTER = _flag("--adapter", "Your function from a payload to the model's message.", metavar="FILE.py:NAME")
_GATE = _flag("--gate", "Your function from a payload to a quality, in place of a model.", metavar="FILE.py:NAME")

Ai = Annotated[bool, _flag("--ai", "Export a row for each closed trade. Calls no model.")]
AiFilterFlag = Annotated[bool, _flag("--ai-filter", "Let the filter approve or veto each entry.")]
Prompt = Annotated[Path | None, _PROMPT]
Adapter = Annotated[str | None, _ADAPTER]
Gate = Annotated[str | None, _GATE]
MinQuality = Annotated[int, _flag("--min-quality --minQuality", "Approve from this, of 5.", default=True)]
LocalOnly = Annotated[bool, _flag("--local-only --localOnly", "Score by rules, and call no model.")]
ExportDir = Annotated[
    Path | None, _flag("--export-dir", "The folder of datasets.", metavar="DIR", default=EXPORT_DIR.as_posix())
]

_Strategy = Annotated[str | None, typer.Option("--strategy", "-s", metavar="NAME", help="Only this strategy's files.")]
_Models = Annotated[
    list[str] | None,
    typer.Option("--model", metavar="PROVIDER/NAME", help="The model to ask.", rich_help_panel="Models"),
]


def export_dir(context: typer.Context) -> Path:
    """From the command's `ai_export_dir` flag, or else the workspace."""
    return ExportSettings(**options.settings_of(context, ExportSettings)).ai_export_dir.expanduser()


def ai_export(
    context: typer.Context,
    strategy: _Strategy = None,
    runs: Annotated[
        list[str] | None, typer.Option("--run", metavar="ID", help="This run, not the latest. May be repeated.")
    ] = None,
    all_runs: Annotated[bool, typer.Option("--all-runs", help="Every run of the strategy.")] = False,
    as_json: options.Json = False,
    home: options.Home = options.DEFAULT_HOME,
    ai_export_dir: ExportDir = None,
) -> None:
    """Merge the chunks that `backtest --ai` wrote into one dataset."""
    merged = merge_chunks(export_dir(context), strategy=strategy, runs=runs or (), all_runs=all_runs)
    if as_json:
        show_json(json_safe(with_codes(asdict(merged))))
        return
    warn(merged.warnings)
    dropped = f", without {counted(merged.duplicates, 'duplicate')}" if merged.duplicates else ""
    sources = f"{plain(merged.strategy)} from {counted(merged.chunks, 'chunk')}"
    typer.echo(f"Merged {counted(merged.rows, 'row')} of {sources}{dropped}.\nDataset: {plain(str(merged.path))}")


@options.with_flags({name: flag for name, flag in model_options.MODEL_FLAGS.items() if name != "model"})
@model_options.needs_an_answer
def ai_train(
    context: typer.Context,
    recent: Annotated[int, typer.Option("--recent", "-n", metavar="N", help="The latest N rows, or 0 for all.")] = 50,
    strategy: _Strategy = None,
    file: Annotated[
        Path | None, typer.Option("--file", "-f", metavar="FILE", help="This dataset.", show_default="the latest")
    ] = None,
    since: Annotated[str | None, typer.Option(metavar="TIME", help="The first moment, in UTC.")] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="The first moment left out.")] = None,
    out: options.Out = None,
    as_json: options.Json = False,
    home: options.Home = options.DEFAULT_HOME,
    min_quality: MinQuality = 4,
    local_only: LocalOnly = False,
    prompts: Annotated[list[Path] | None, _PROMPT] = None,
    adapters: Annotated[list[str] | None, _ADAPTER] = None,
    gates: Annotated[list[str] | None, _GATE] = None,
    parallel: Annotated[int, _flag("--parallel", "Calls under way at once.", default=True)] = 4,
    repeat: Annotated[int, _flag("--repeat", "Samples for each row, to show flips.", default=True)] = 1,
    ai_export_dir: ExportDir = None,
    names: _Models = None,
    estimate: model_options.Estimate = False,
) -> None:
    """Judge a filter on past trades. Repeat --model, --prompt, --adapter or --gate to compare several."""
    if file and strategy:
        raise InputError("--file and --strategy both choose the dataset. Give one of them.")
    # A gate alone must not bring in the workspace's model, which may cost money.
    local_only = local_only or bool(gates and not (names or prompts or adapters))
    models = [] if local_only else _models(context, names)
    dataset = file or latest_dataset(export_dir(context), strategy)
    typer.echo(f"Dataset: {plain(str(dataset))}", err=as_json)
    if local_only and names:
        typer.echo("--local-only calls no model, so --model is ignored.", err=True)
    with working("Judging") as on_progress:
        result = train.ai_train(
            dataset,
            model=models,
            prompt=prompts,
            adapter=adapters,
            gate=gates,
            min_quality=min_quality,
            recent=recent,
            since=since,
            until=until,
            parallel=parallel,
            repeat=repeat,
            home=home,
            on_progress=on_progress,
        )
    if estimate or any(model.settings.estimate for model in models):
        model_options.show_estimate((call for model in models for call in model.calls), as_json)
        return
    show_result(as_json, filter_document(result), filter_report(result, brief=True))
    show_saved(save(result, out or home / "ai-train"), as_json)


def _models(context: typer.Context, names: list[str] | None) -> list[Model]:
    models = [model for name in dict.fromkeys(names or [""]) if (model := model_options.model_of(context, name))]
    if not models:
        raise InputError(
            "There is no model to ask. Give --model PROVIDER/NAME, or --local-only for the built-in rules."
        )
    if len(models) > 1:
        typer.echo(f"Each of the {len(models)} models has its own --budget and --max-calls.", err=True)
    return models
