"""A line for each saved result, and the search among them."""

import json
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from textwrap import shorten
from typing import Any

from fastapi import HTTPException

from edgeproof.agents.workspace import Workspace
from edgeproof.market.clock import iso
from edgeproof.market.symbols import matching_symbols
from edgeproof.notices import abridged
from edgeproof.reports.wording import value_text
from edgeproof.results.run import Recipe
from edgeproof.strategies.base import flattened
from edgeproof.web.runs.saved import DOCUMENTS, document_in, saved_folders

Summary = dict[str, Any]

_OF_A_RUN = ("strategy", "kind", "complete", "start", "end", "return_pct", "max_drawdown_pct", "closed_trades")


def run_summaries(workspace: Workspace, search: str = "") -> list[Summary]:
    """Those that have every word of `search`, the newest first. One that cannot be read is left out."""
    found = []
    for run_id, folder in saved_folders(workspace).items():
        with suppress(HTTPException):
            document = _document(folder)
            found.append((document.stat().st_mtime_ns, run_id, {"id": run_id, **_summary_of(document)}))
    runs = _with_varied_params_first([run for *_, run in sorted(found, reverse=True)])
    return [run for run in runs if _matches(run, search)]


def run_summary(folder: Path) -> Summary:
    return _summary_of(_document(folder))


def params_text(params: Mapping[str, Any], width: int = 10_000) -> str:
    values = (f"{name}={value_text(value)}" for name, value in params.items() if value is not None)
    return shorten(", ".join(values), width, placeholder=" …")


def names_apart(runs: Sequence[Summary]) -> list[str]:
    """Their titles. Where those are the same, with what the runs differ in."""
    titles = [run["strategy"] for run in runs]
    if len(set(titles)) == len(titles):
        return titles
    varied = _varied(runs)
    for marks in (
        [params_text({name: run["params"].get(name) for name in varied}, 60) for run in runs],
        [run["market"] for run in runs],
        [f"saved {run['saved_at']}" for run in runs],
    ):
        if len(set(marks)) == len(marks):
            return [f"{title} ({mark})" if mark else title for title, mark in zip(titles, marks, strict=True)]
    return titles


def _matches(run: Summary, search: str) -> bool:
    """BTC/USDT finds BTCUSDT and BTC. A parameter's value must match whole."""
    fields = (run.get(key) or "" for key in ("id", "strategy", "type", "kind", "market", "start", "end", "next_step"))
    text = " ".join([*fields, *run["symbols"], params_text(run["params"])]).casefold().replace("/", "")

    def finds(word: str) -> bool:
        bare = word.casefold().replace("/", "")
        if "=" in word and not word.endswith("="):
            return bool(re.search(rf"{re.escape(bare)}(\.0)?(?![\w.])", text))
        return bare in text or bool(matching_symbols(word, run["symbols"]))

    return all(map(finds, search.split()))


def _varied(runs: Sequence[Summary]) -> list[str]:
    names = dict.fromkeys(name for run in runs for name in run["params"])
    return [name for name in names if any(run["params"].get(name) != runs[0]["params"].get(name) for run in runs)]


def _with_varied_params_first(runs: Sequence[Summary]) -> list[Summary]:
    """A line has room for few, and those that tell a run from its like matter most."""
    alike = defaultdict(list)
    for run in runs:
        alike[frozenset(run["params"])].append(run)
    varied = {names: _varied(group) for names, group in alike.items()}
    return [run | {"params": dict.fromkeys(varied[frozenset(run["params"])]) | run["params"]} for run in runs]


def _document(folder: Path) -> Path:
    return document_in(folder) or folder / "run.json"


def _summary_of(file: Path) -> Summary:
    try:
        return _summary(file, file.stat().st_mtime_ns)
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        raise HTTPException(404, f"This run's {file.name} cannot be read. Save the run again.") from None


@lru_cache(maxsize=4096)
def _summary(file: Path, changed_ns: int) -> Summary:
    document, kind = json.loads(file.read_bytes()), DOCUMENTS[file.name]
    read = {"run": _of_run, "gate": _of_gate, "sweep": _of_sweep}.get(kind, _of_comparison)
    # The first release saved no codes, no market and no next step.
    common = {key: document[key] for key in ("warning_codes", "market", "next_step") if document.get(key) is not None}
    summary = {"type": kind, "kind": document.get("kind"), "symbols": [], "params": {}, "market": "", "complete": True}
    summary |= {key: document[key] for key in ("simulated", "warnings")} | read(document) | common
    return summary | {"saved_at": iso(changed_ns // 10**9 * 1000)}


def _of_run(run: Mapping[str, Any]) -> Summary:
    names = list(Recipe(**run["recipe"]).symbols)
    if run["kind"] == "imported":
        names = sorted({trade["symbol"] for trade in run["trades"] or () if trade["symbol"]})
    summary = {key: run[key] for key in _OF_A_RUN}
    return summary | {"symbols": names, "market": abridged(names, 3), "params": flattened(run["recipe"]["params"])}


def _of_gate(gate: Mapping[str, Any]) -> Summary:
    tried = defaultdict(list)
    for fix in gate["fixes"]:
        for name, change in fix["changes"].items():
            tried[name].append(change["to"])
    start, *_, end = gate["window_edges"]
    params = {name: values if len(values) > 1 else values[0] for name, values in tried.items()}
    return {"strategy": gate["current"]["name"], "start": start, "end": end, "params": params}


def _of_sweep(sweep: Mapping[str, Any]) -> Summary:
    return {key: sweep[key] for key in ("strategy", "start", "end")} | {"params": dict(sweep["winner"])}


def _of_comparison(document: Mapping[str, Any]) -> Summary:
    first, *_ = verdicts = document.get("candidates") or [document]
    title = f"{abridged([each['name'] for each in verdicts], 3)} against {document['baseline']}"
    return {"strategy": title, "start": first["start"], "end": first["end"], "market": first.get("market") or ""}
