"""The form that edits rules and backtests them."""

import json
import tomllib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Form, HTTPException, Response
from fastapi.responses import RedirectResponse
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from edgeproof.errors import EdgeproofError, InputError, validated
from edgeproof.reports.blocks import MOST_ROWS, ReportTable, table
from edgeproof.reports.rules_files import rules_text
from edgeproof.strategies.base import Definition, Strategy
from edgeproof.strategies.loading import from_rules
from edgeproof.web.backtests import DATA_KINDS, BacktestRequest, missing_data, run_backtest, strategy_for
from edgeproof.web.rendering import page
from edgeproof.web.runs import DRAFT, run_folder
from edgeproof.web.site import Site, ThisSite

_FIRST_TOKEN_RULES = {"rank_by": "volume_1h_usd", "position_pct": 10, "filters": {"age_minutes": {"min": 10}}}
_BOUNDS = {"exclusiveMinimum": "above", "minimum": "from", "maximum": "up to", "exclusiveMaximum": "below"}

router = APIRouter(include_in_schema=False)


class Draft(BaseModel):
    """What is in the form. It starts from an agent, or else from a kind's defaults."""

    format_version: Literal[1] = 1
    agent: str = ""
    kind: str = "token_filter"
    text: str = ""
    name: str = ""
    days: str = ""
    cash: str = ""


@router.get("/backtest")
def blank(site: ThisSite, agent: str = "", kind: str = "token_filter", run: str = "") -> Response:
    if run:
        draft = _saved_draft(site, run)
        return _form(site, draft, _origin(site, draft))
    strategy = _origin(site, Draft(agent=agent, kind=kind))
    if strategy.kind in DATA_KINDS:
        values = strategy.definition().rules
    else:
        # TOML has no word for none, and a parameter that is left out keeps its value.
        fields = strategy.fields()
        values = {name: fields[name] for name in strategy.bounds() if fields.get(name) is not None}
    text = rules_text(Definition(to_jsonable_python(values, fallback=str), {}), "toml")
    draft = Draft(agent=agent, kind=strategy.kind, text=text)
    if agent:
        with site.store() as store:
            draft.cash = f"{store.agent(agent).cash:.12g}"
    return _form(site, draft, strategy)


@router.post("/backtest")
def submit(site: ThisSite, draft: Annotated[Draft, Form()]) -> Response:
    strategy = _origin(site, draft)
    try:
        request = _request(draft, strategy)
        # Rules that were edited into another kind are no longer the agent's.
        is_own = request.rules is None or request.rules.get("kind") == strategy.kind
        run_id = run_backtest(site, request, draft.agent if is_own else None)
    except EdgeproofError as error:
        return _form(site, draft, strategy, str(error), 422)
    except HTTPException as error:
        response = _form(site, draft, strategy, error.detail, error.status_code)
        response.headers.update(error.headers or {})
        return response
    (run_folder(site.workspace, run_id) / DRAFT).write_text(draft.model_dump_json(), encoding="utf-8")
    return RedirectResponse(f"/runs/{run_id}", 303)


def _saved_draft(site: Site, run_id: str) -> Draft:
    try:
        return Draft.model_validate_json((run_folder(site.workspace, run_id) / DRAFT).read_bytes())
    except (OSError, ValueError):
        raise HTTPException(404, "That run was not made with this form.") from None


def _origin(site: Site, draft: Draft) -> Strategy:
    if draft.agent:
        with site.store() as store:
            return strategy_for(store, BacktestRequest(agent=draft.agent))
    if draft.kind not in DATA_KINDS:
        raise InputError(f"Choose one of these kinds: {', '.join(DATA_KINDS)}.")
    first = _FIRST_TOKEN_RULES if draft.kind == "token_filter" else {}
    return from_rules(Path(draft.kind), {"kind": draft.kind, **first})


def _request(draft: Draft, origin: Strategy) -> BacktestRequest:
    try:
        values = tomllib.loads(draft.text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"The rules cannot be read as TOML: {error}.") from None
    fields: dict[str, Any] = {"name": draft.name.strip() or draft.agent or str(values.get("kind", "")) or None}
    fields |= {"rules": values} if origin.kind in DATA_KINDS else {"agent": draft.agent, "params": values}
    for name, text in (("days", draft.days), ("cash", draft.cash)):
        try:
            fields[name] = float(text) if text.strip() else None
        except ValueError:
            raise InputError(f"{name}: {text!r} is not a number.") from None
    return validated(BacktestRequest, fields, where="backtest", what="field")


def _form(site: Site, draft: Draft, origin: Strategy, problem: str = "", status: int = 200) -> Response:
    with site.store() as store:
        agents = [name for name in store.names() if store.agent(name).kind != "llm_signal"]
    return page(
        site,
        "editor.html",
        status=status,
        draft=draft,
        agents=agents,
        kinds=DATA_KINDS,
        problem=problem,
        missing=missing_data(site.workspace, origin.kind),
        bounds=_bounds(origin),
    )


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
