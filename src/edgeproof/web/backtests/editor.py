"""The form that edits rules and backtests them."""

import json
import tomllib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Form, HTTPException, Request, Response
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from edgeproof.agents.agent import Agent
from edgeproof.agents.live.feeds import family_of
from edgeproof.errors import EdgeproofError, InputError, validated
from edgeproof.market.clock import interval_name, iso
from edgeproof.reports.blocks import MOST_ROWS, ReportTable, table
from edgeproof.reports.rules_files import rules_text
from edgeproof.storage.home import with_home
from edgeproof.strategies.base import Definition, Strategy
from edgeproof.strategies.loading import from_rules
from edgeproof.web.api import wants_job
from edgeproof.web.backtests.request import DATA_KINDS, BacktestRequest, missing_data, strategy_for
from edgeproof.web.backtests.running import start_backtest
from edgeproof.web.backtests.strategy_files import EXAMPLE, strategies_folder, strategy_names
from edgeproof.web.data.catalogue import SOURCES, Catalogue, DataSet, catalogue
from edgeproof.web.jobs.routes import answer
from edgeproof.web.rendering import page
from edgeproof.web.runs.saved import DRAFT, read_note, run_folder
from edgeproof.web.site import Site, ThisSite
from edgeproof.web.verdicts.trials import seal_state

_FIRST_TOKEN_RULES = {"rank_by": "volume_1h_usd", "position_pct": 10, "filters": {"age_minutes": {"min": 10}}}
_BOUNDS = {"exclusiveMinimum": "above", "minimum": "from", "maximum": "up to", "exclusiveMaximum": "below"}

router = APIRouter(include_in_schema=False)


class Draft(BaseModel):
    """What is in the form. It starts from an agent, a strategy file, or else a kind's defaults."""

    format_version: Literal[1] = 1
    agent: str = ""
    strategy: str = ""
    kind: str = "token_filter"
    text: str = ""
    name: str = ""
    candles: str = ""  # "MARKET INTERVAL SYMBOL", with no symbol for all. Empty for the agent's own
    start: str = ""
    end: str = ""
    days: str = ""
    cash: str = ""


@router.get("/backtest")
def blank(
    site: ThisSite, agent: str = "", strategy: str = "", kind: str = "", candles: str = "", run: str = ""
) -> Response:
    if run and not (saved := read_note(run_folder(site.workspace, run), DRAFT, Draft)):
        raise HTTPException(404, "That run was not made with this form.")
    draft = saved if run and saved else Draft(agent=agent, strategy=strategy, kind=kind, candles=candles)
    if not (draft.agent or draft.strategy or draft.kind):
        draft = _first_draft(site, candles)
    try:
        origin = _origin(site, draft)
    except EdgeproofError as error:
        if not draft.strategy:
            raise
        return _form(site, draft, None, str(error), 422)
    if not run:
        draft.kind, draft.text = origin.kind, _text_of(origin)
        draft.cash = f"{owner.cash:.12g}" if (owner := _agent(site, draft)) else ""
    return _form(site, draft, origin)


@router.post("/backtest")
def submit(site: ThisSite, request: Request, draft: Annotated[Draft, Form()]) -> Response:
    origin = _origin(site, draft)
    try:
        asked = _request(draft, origin)
        # Rules that were edited into another kind are no longer the agent's.
        is_own = asked.rules is None or asked.rules.get("kind") == origin.kind
        return answer(request, start_backtest(site, asked, (is_own and draft.agent) or None, draft))
    except (EdgeproofError, HTTPException) as error:
        if wants_job(request):
            raise
        refused = error if isinstance(error, HTTPException) else HTTPException(422, str(error))
        response = _form(site, draft, origin, refused.detail, refused.status_code)
        response.headers.update(refused.headers or {})
        return response


def _first_draft(site: Site, candles: str) -> Draft:
    """One that the workspace has data for."""
    stored = catalogue(site.workspace)
    if not (candles or missing_data(stored, "token_filter")):
        return Draft(kind="token_filter")
    return Draft(strategy=EXAMPLE, candles=candles)


def _agent(site: Site, draft: Draft) -> Agent | None:
    with site.store() as store:
        return store.agent(draft.agent) if draft.agent else None


def _origin(site: Site, draft: Draft) -> Strategy:
    if draft.agent or draft.strategy:
        with site.store() as store:
            named = BacktestRequest(agent=draft.agent or None, strategy=draft.strategy or None)
            return strategy_for(site.workspace, store, named)
    if draft.kind not in DATA_KINDS:
        raise InputError(f"Choose one of these kinds: {', '.join(DATA_KINDS)}.")
    first = _FIRST_TOKEN_RULES if draft.kind == "token_filter" else {}
    return from_rules(Path(draft.kind), {"kind": draft.kind, **first})


def _text_of(strategy: Strategy) -> str:
    if strategy.kind in DATA_KINDS:
        values = strategy.definition().rules
    else:
        # TOML has no word for none, and a parameter that is left out keeps its value.
        fields = strategy.fields()
        values = {name: fields[name] for name in strategy.bounds() if fields.get(name) is not None}
    return rules_text(Definition(to_jsonable_python(values, fallback=str), {}), "toml")


def _request(draft: Draft, origin: Strategy) -> BacktestRequest:
    try:
        values = tomllib.loads(draft.text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"The rules cannot be read as TOML: {error}.") from None
    texts = {"name": draft.name.strip() or draft.agent, "start": draft.start.strip(), "end": draft.end.strip()}
    if origin.kind in DATA_KINDS:
        fields: dict[str, Any] = {"rules": values}
        texts["name"] = texts["name"] or (origin.name if draft.strategy else str(values.get("kind", "")))
    else:
        fields = {"params": values}
        texts |= {"agent": draft.agent, "strategy": draft.strategy}
    if draft.candles:
        texts["market"], texts["interval"], symbol, *_ = *draft.candles.split(" ", 2), "", ""
        fields["symbols"] = [symbol] if symbol else []
    for name, text in (("days", draft.days), ("cash", draft.cash)):
        try:
            fields[name] = float(text) if text.strip() else None
        except ValueError:
            raise InputError(f"{name}: {text!r} is not a number.") from None
    fields |= {name: text for name, text in texts.items() if text}
    return validated(BacktestRequest, fields, where="backtest", what="field")


def _form(site: Site, draft: Draft, origin: Strategy | None, problem: str = "", status: int = 200) -> Response:
    """Without an `origin`, it only offers others."""
    with site.store() as store:
        agents = [name for name in store.names() if store.agent(name).kind != "llm_signal"]
    stored, agent = catalogue(site.workspace), _agent(site, draft)
    missing, choices = origin and missing_data(stored, origin.kind), {}
    if origin and not missing and family_of(origin.kind) == "candles":
        choices = _candle_choices(stored, whole_groups=not agent)
        try:
            if agent:
                own = stored.candles(agent.live.symbols, agent.live.interval, None)
                choices = {"The agent's": {"": ", ".join(each.name for each in own)}} | choices
        except InputError as error:
            missing = f"{error} Choose from those below, or upload the agent's own."
    return page(
        site,
        "editor.html",
        status=status,
        draft=draft,
        agents=agents,
        files=strategy_names(site.workspace),
        folder=strategies_folder(site.workspace).absolute(),
        kinds=DATA_KINDS,
        problem=problem,
        missing=missing and with_home(missing, site.workspace.folder),
        choices=choices,
        seal=seal_state(site),
        bounds=origin and _bounds(origin),
    )


def _candle_choices(stored: Catalogue, *, whole_groups: bool) -> dict[str, dict[str, str]]:
    """Under a heading for each group, what to show for each value of `Draft.candles`."""

    def dated(each: DataSet) -> str:
        return f"{each.name}, {iso(each.start)[:10]} to {iso(each.end)[:10]}"

    choices = {}
    for group in stored.groups():
        sample = next(iter(group.values()))
        interval = interval_name(sample.interval)
        shown = {f"{sample.source} {interval} {symbol}": dated(each) for symbol, each in group.items()}
        if whole_groups and len(group) > 1:
            shown[f"{sample.source} {interval}"] = f"All {len(group)} symbols at {interval}, together"
        choices[f"{SOURCES[sample.source].capitalize()}, {interval}"] = shown
    return choices


def _bounds(strategy: Strategy) -> ReportTable:
    rows = [(name, _allowed(schema)) for name, schema in strategy.all_bounds().items()]
    return replace(table("What each field allows", ("Field", "Values"), rows), page_rows=MOST_ROWS)


def _allowed(schema: Mapping[str, Any]) -> str:
    if "anyOf" in schema:
        return ", or ".join(_allowed(each) for each in schema["anyOf"] if each.get("type") != "null")
    if schema.get("additionalProperties") == {"type": "number"}:
        return 'a table of numbers, such as { "1.5" = 0.5 }'
    if "enum" in schema:
        return " or ".join(map(json.dumps, schema["enum"]))
    words = {"string": "text", "boolean": "true or false", "array": "a list", "object": "a table"}
    limits = [f"{word} {schema[key]:,.12g}" for key, word in _BOUNDS.items() if key in schema]
    return " ".join(limits) or words.get(kind := str(schema.get("type", "any")), kind)
