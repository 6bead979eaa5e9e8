"""`edgeproof backtest`"""

from typing import Annotated

import typer

from edgeproof.ai_filters.check import AiFilter
from edgeproof.ai_filters.export import EntryLog, write_chunk
from edgeproof.cli import model_options, options
from edgeproof.cli.backtesting import ai
from edgeproof.cli.file_options import FILE_FLAGS, FUNDING_FLAGS, data_for, funding_of
from edgeproof.cli.freqtrade_options import FREQTRADE_FLAGS, config_of
from edgeproof.cli.output import show, show_json, show_saved, working
from edgeproof.errors import InputError, ServiceError
from edgeproof.llm.model import Model
from edgeproof.notices import Notice
from edgeproof.reports.documents.run import run_document
from edgeproof.reports.saving import save
from edgeproof.reports.views.run import run_report
from edgeproof.strategies.backtest import Backtest
from edgeproof.strategies.loading import load_strategy

_ESTIMATE_NOTE = Notice(
    "estimate_may_differ", "A real run may differ: this one takes every unrecorded answer as a wait, or as an approval."
)


@options.with_flags(options.TRADING_FLAGS, FREQTRADE_FLAGS, FUNDING_FLAGS, model_options.MODEL_FLAGS, FILE_FLAGS)
@model_options.needs_an_answer
def backtest(
    context: typer.Context,
    strategy: options.StrategyFile,
    data: options.Data = None,
    symbol: options.Symbol = None,
    start: options.Start = None,
    end: options.End = None,
    days: options.Days = None,
    cash: options.Cash = None,
    assignments: options.Assignments = None,
    out: options.Out = None,
    as_json: options.Json = False,
    home: options.Home = options.DEFAULT_HOME,
    estimate: model_options.Estimate = False,
    export: ai.Ai = False,
    ai_export_dir: ai.ExportDir = None,
    ai_filter: ai.AiFilterFlag = False,
    local_only: ai.LocalOnly = False,
    min_quality: ai.MinQuality = 4,
    prompt: ai.Prompt = None,
    adapter: ai.Adapter = None,
    gate: ai.Gate = None,
    unchecked: Annotated[
        bool, typer.Option("--no-look-ahead-check", help="Skip an array strategy's check. The run then has a warning.")
    ] = False,
) -> None:
    """Replay a strategy on past data."""
    settings, params = options.settings_of(context), options.parse_assignments(assignments)
    if unchecked:
        settings["check_look_ahead"] = False
    model = model_options.model_of(context)
    if (prompt or adapter or gate or local_only) and not ai_filter:
        raise InputError("--prompt, --adapter, --gate and --local-only describe a filter. Add --ai-filter.")
    if estimate and not model:
        raise InputError("--estimate counts a model's calls. Give --model PROVIDER/NAME.")

    with working("Backtesting") as on_progress:
        rules = load_strategy(strategy, config_of(context))
        if (export or ai_filter) and not rules.has_entries:
            raise InputError("AI filters judge the entries of signal strategies and token filters. An engine has none.")
        check = None
        if ai_filter:
            judge = _judge(model, local=local_only or bool(gate))
            check = AiFilter(judge, prompt=prompt, adapter=adapter, gate=gate, min_quality=min_quality)
        log = EntryLog(check) if export else None
        job = Backtest(
            rules,
            data_for(context, rules.kind),
            params=params,
            symbol=symbol,
            funding=funding_of(context),
            model=model,
            entry_gate=log or check,
            start=start,
            end=end,
            days=days,
            home=home,
            **settings,
        )
        try:
            run = job.run(on_progress)
        except ServiceError:
            # With no call made there is nothing worth the loss of an earlier result.
            if out and model and model.calls:
                typer.echo(f"The unfinished run: {save(job.so_far(), out).resolve()}", err=True)
            raise
    if model and model.settings.estimate:
        model_options.show_estimate(model.calls, as_json, _ESTIMATE_NOTE)
        return

    if as_json:
        show_json(run_document(run))
    else:
        show(run_report(run, brief=True))
    if log:
        typer.echo(f"\nChunk: {write_chunk(run, log, ai.export_dir(context))}", err=as_json)
    if out:
        show_saved(save(run, out), as_json)


def _judge(model: Model | None, *, local: bool) -> Model | None:
    if not (model or local):
        raise InputError("--ai-filter needs --model PROVIDER/NAME, or --local-only to score by rules.")
    return None if local else model
