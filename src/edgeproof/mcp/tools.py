"""The tools: what each takes, the command that it calls, and the part of the result that it gives.

A class's docstring is what the agent reads. No tool takes data, a cost, a workspace or a model.
"""

from abc import abstractmethod
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from edgeproof.errors import InputError, StrictModel
from edgeproof.market.clock import iso, parse_time
from edgeproof.mcp.referee import Referee
from edgeproof.reports.documents.encoding import Document
from edgeproof.validation.gate.judging import is_locked
from edgeproof.validation.verdict.commands import as_toml, assignments

_BEST_ROWS = 5
_MOST_LISTED = 50
_ANSWER = ("next_step", "answer")
_CONTEXT = ("simulated", "warnings", "warning_codes", "report")
_VERDICT = (
    *("verdict", "reason", "reason_code", "return_pct", "baseline_return_pct", "gain_pct", "interval_low_pct"),
    *("interval_high_pct", "p_value", "skill_verdict", "more_days", "trials", "start", "end"),
)


def _parameter(name: str) -> str:
    if "=" in name or not name.isprintable():  # `--set` would read a value out of it
        raise ValueError("this is not the name of a parameter")
    if is_locked(name, ()):
        raise ValueError("it is a cost, which only the user can change")
    return name


Text = Annotated[str, Field(pattern=r"^[^\x00-\x1f]+$", max_length=1000)]
Name = Annotated[str, AfterValidator(_parameter)]
File = Annotated[Text, Field(description="A Python file (file.py or file.py:name) or a TOML rules file.")]
Params = Annotated[dict[Name, Any], Field(description="Values for the strategy's parameters.")]
FixParams = Annotated[Params, Field(description="Values for the fix's parameters. With no file, they make the fix.")]
Start = Annotated[Text | None, Field(description="The first moment, in UTC, such as 2025-01-31.")]
End = Annotated[Text | None, Field(description="The first moment left out.")]
PriorTrials = Annotated[int, Field(ge=0, description="How many others you tried on this data without these tools.")]


class ToolCall(StrictModel):
    @abstractmethod
    async def answer(self, referee: Referee) -> Document: ...


class BacktestCall(ToolCall):
    """Replay a strategy on the unsealed dates. Each different try is a trial, and raises the bar of later verdicts.
    A return is no verdict: give the `run` to compare."""

    strategy: File
    params: Params = Field(default={})
    start: Start = None
    end: End = None

    async def answer(self, referee: Referee) -> Document:
        run = await referee.judge(
            "backtest", [self.strategy], set=assignments(self.params), start=self.start, end=self.end
        )
        figures = ("return_pct", "max_drawdown_pct", "sharpe", "closed_trades", "win_rate_pct", "costs_usd")
        return {
            **_only(run, "run", "strategy", "start", "end", *figures, "benchmark", "funnel"),
            **_only(run["recipe"], "params"),
            **_only(run, *_CONTEXT),
        }


class SweepCall(ToolCall):
    """Try every combination in a grid, and judge the best against the strategy's current values. Each combination is a
    trial. `edge_over_cash` answers a second question."""

    strategy: File
    grid: dict[Name, list[Any]] = Field(
        default={}, description="The values to try for each parameter. A freqtrade strategy has its own ranges."
    )
    params: Params = Field(default={})
    sample: int | None = Field(default=None, description="Try only this many combinations, at random.")
    walk_forward: bool = Field(default=False, description="Pick on each of six windows, and trade the next.")
    start: Start = None
    end: End = None

    async def answer(self, referee: Referee) -> Document:
        sweep = await referee.judge(
            "sweep",
            [self.strategy],
            grid=[f"{name}={','.join(map(as_toml, values))}" for name, values in self.grid.items()],
            set=assignments(self.params),
            **self.model_dump(include={"sample", "walk_forward", "start", "end"}),
        )
        walk = sweep["walk_forward"]
        return {
            **_only(sweep, *_ANSWER, "winner", "combinations", "trials"),
            "comparison": sweep["comparison"] and _only(sweep["comparison"], *_VERDICT),
            "edge_over_cash": _only(sweep, "verdict", "explanation"),
            "best": sweep["ranking"] and sweep["ranking"]["rows"][:_BEST_ROWS],
            "walk_forward": walk and _only(walk, "return_pct", "max_drawdown_pct", "sharpe", "trades"),
            "first_failure": next(iter(sweep["failures"]), None),
            **_only(sweep, *_CONTEXT),
        }


class CompareCall(ToolCall):
    """Say whether each candidate is really better than the baseline, allowing for every trial in the ledger."""

    baseline: Text = Field(description="A `run` from the backtest tool, or hold, or cash.")
    candidates: list[Text] = Field(min_length=1, max_length=20, description="Each is a `run` from the backtest tool.")
    prior_trials: PriorTrials = 0

    async def answer(self, referee: Referee) -> Document:
        found = await referee.compare([self.baseline, *self.candidates], prior_trials=self.prior_trials)
        candidates = [_only(each, "name", *_ANSWER, *_VERDICT) for each in found["candidates"]]
        return {**_only(found, *_ANSWER), "candidates": candidates, **_only(found, *_CONTEXT)}


class GateCall(ToolCall):
    """Judge fixes against the current rules, on all the unsealed dates and on the last four windows of them. Each fix
    is a trial. Act on `next_step`: a fix that has `passed` is not yet proven."""

    current: File
    fixes: list[File] = Field(default=[], max_length=20, description="Changed copies of the current file.")
    params: FixParams = Field(default={})
    window_days: float | None = Field(default=None, description="The length of each window: 30, or 1 for tokens.")
    start: Start = None
    end: End = None
    prior_trials: PriorTrials = 0

    async def answer(self, referee: Referee) -> Document:
        flags = self.model_dump(include={"window_days", "start", "end", "prior_trials"})
        gate = await referee.judge("gate", [self.current, *self.fixes], set=assignments(self.params), **flags)
        fixes = [
            {
                **_only(fix, "name", "passed", *_ANSWER),
                "failed_checks": [name for name, check in fix["checks"].items() if not check["passed"]],
                "whole_period": fix["whole_period"] and _only(fix["whole_period"], *_VERDICT),
            }
            for fix in gate["fixes"]
        ]
        sides = [gate, gate["current"], *gate["fixes"], *(fix["whole_period"] for fix in gate["fixes"])]
        codes = {
            text: code
            for side in filter(None, sides)
            for text, code in zip(side["warnings"], side["warning_codes"], strict=True)
        }
        warnings = {"warnings": list(codes), "warning_codes": list(codes.values())}
        return {**_only(gate, *_ANSWER), "fixes": fixes, **_only(gate, *_CONTEXT), **warnings}


class ConfirmCall(ToolCall):
    """Judge one fix on the sealed dates. Only this can answer `adopt`. Each new question raises the bar for good, so
    spend the first on your best fix, and do not tune on its answer."""

    current: Text = Field(description="The file of the rules in use. Or hold, or cash.")
    fix: File | None = None
    params: FixParams = Field(default={})
    prior_trials: PriorTrials = 0

    async def answer(self, referee: Referee) -> Document:
        # The command would take the dates after the last trial, and the agent chooses where its trials end.
        if referee.terms.seal is None:
            raise InputError("No dates are sealed. Ask the user to run `edgeproof holdout seal` before you search.")
        files = [self.current, *filter(None, [self.fix])]
        found = await referee.judge("confirm", files, set=assignments(self.params), prior_trials=self.prior_trials)
        return _only(found, *_ANSWER, "look", *_VERDICT, *_CONTEXT)


class TrialsCall(ToolCall):
    """Count what has been tried in this workspace, and list the newest trials."""

    limit: int = Field(default=10, ge=0, le=100, description="How many to list.")

    async def answer(self, referee: Referee) -> Document:
        found, seal = await referee.listing("trials", limit=self.limit), referee.terms.seal
        trials = [
            _only(each, "number", "origin", "strategy", "params", "start", "end", "count", "return_pct")
            | ({"return_pct": None} if seal is not None and parse_time(each["end"], "end") > seal else {})
            for each in found["trials"]
        ]
        return {**_only(found, "count", "sealed_from", "totals"), "trials": trials}


class DataCall(ToolCall):
    """List the data that the other tools run on, and say from when it is sealed. It gives no prices."""

    async def answer(self, referee: Referee) -> Document:
        flags = referee.terms.flags
        reading = _only(flags, "symbol", "timezone", "date-format", "skip-bad-rows")
        found = await referee.listing("data check", list(map(str, flags.get("data", ()))), **reading)
        # The rest, and the warnings, describe prices and rates on all the dates.
        spans = ("symbol", "interval", "start", "end", "candles", "snapshots", "rows", "simulated")
        rows = {kind: found[kind] for kind in ("series", "spot", "perp", "snapshots")}
        rows["funding"] = [market for each in found["funding"] for market in each["markets"]]
        data = [{"kind": kind, **_only(each, *spans)} for kind, some in rows.items() for each in some]
        data += [{"kind": "pools", "rows": each["points"]} for each in found["pools"]]
        seal = referee.terms.seal
        return {
            "sealed_from": None if seal is None else iso(seal),
            "data": data[:_MOST_LISTED],
            "left_out": len(data[_MOST_LISTED:]),
        }


TOOLS: dict[str, type[ToolCall]] = {
    "backtest": BacktestCall,
    "sweep": SweepCall,
    "compare": CompareCall,
    "gate": GateCall,
    "confirm": ConfirmCall,
    "trials": TrialsCall,
    "data": DataCall,
}


def _only(document: Document, *keys: str) -> dict[str, Any]:
    return {key: document[key] for key in keys if key in document}
