"""The `llm_signal` kind: a model reads candles on several time frames, and gives a signal."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import AfterValidator, BaseModel, Field, model_validator

from edgeproof.errors import InputError, validated
from edgeproof.execution.signal import Signal
from edgeproof.llm.calls import Message
from edgeproof.market.clock import MINUTE, interval_name, parse_interval
from edgeproof.strategies.base import Definition, Setup, Strategy
from edgeproof.strategies.rules import Rules, RulesStrategy
from edgeproof.strategies.signals.data import freeze_candles, load_run_data, signal_recipe
from edgeproof.strategies.signals.market import Market
from edgeproof.strategies.signals.replay import SIGNAL_GATE_TERMS, SignalReplay
from edgeproof.strategies.signals.risk import min_reward_risk, min_take_profit
from edgeproof.strategies.signals.trader import BoundStrategy
from edgeproof.strategies.user_code import read_text

DEFAULT_PROMPT = Path(__file__).with_name("default_prompt.md")

Interval = Annotated[str, AfterValidator(lambda text: interval_name(parse_interval(text)))]


class LlmSignalRules(Rules):
    system_prompt: str | None = None  # a file, beside the rules
    every: Interval = "5m"
    timeframes: dict[Interval, Annotated[int, Field(ge=1, le=1000)]] = Field(
        default={"1h": 24, "15m": 24, "5m": 24, "1m": 30}, min_length=1, max_length=8
    )
    max_minutes: int = Field(default=360, ge=1, le=525_600)
    min_take_profit_pct: float = Field(default=1, ge=0, le=100)
    min_reward_risk: float = Field(default=2, ge=0, le=100)


class SignalAnswer(BaseModel):
    position: Literal["wait", "long", "short"]
    note: str
    priceOpen: float  # noqa: N815 - the names that the model is asked for
    priceTakeProfit: float  # noqa: N815
    priceStopLoss: float  # noqa: N815
    minuteEstimatedTime: float  # noqa: N815

    @model_validator(mode="before")
    @classmethod
    def _a_wait_needs_no_prices(cls, given: Any) -> Any:
        if isinstance(given, dict) and given.get("position") == "wait":
            return dict.fromkeys(cls.model_fields, 0) | {"position": "wait", "note": str(given.get("note") or "")}
        return given


@dataclass(frozen=True)
class LlmSignal(RulesStrategy[LlmSignalRules]):
    folder: Path

    kind = "llm_signal"
    gate_terms = SIGNAL_GATE_TERMS

    @classmethod
    def of(cls, path: Path, fields: Mapping[str, Any]) -> Self:
        return cls(path.stem, validated(LlmSignalRules, fields, where=str(path), what="field"), path.parent)

    @cached_property
    def prompt(self) -> str:
        file = self.rules.system_prompt
        if not (prompt := read_text(self.folder / file if file else DEFAULT_PROMPT).strip()):
            raise InputError(f"{self.name}: the system prompt is empty. Write it, or leave system_prompt out.")
        return prompt

    def fields(self) -> dict[str, Any]:
        # The prompt counts by what it says, wherever its file is.
        fields = {name: value for name, value in super().fields().items() if name != "system_prompt"}
        return {**fields, "code": f"prompt {hashlib.sha256(self.prompt.encode()).hexdigest()[:12]}"}

    def bounds(self) -> dict[str, Mapping[str, Any]]:
        return {name: bounds for name, bounds in super().bounds().items() if name != "system_prompt"}

    def definition(self) -> Definition:
        return Definition({**super().definition().rules, "system_prompt": "prompt.md"}, {"prompt.md": self.prompt})

    def freeze(self, setup: Setup, peers: Sequence[Strategy] | None) -> tuple[Any, int]:
        return freeze_candles(setup)

    def replay(self, setup: Setup) -> SignalReplay:
        rules, prompt = self.rules, self.prompt
        risk = [min_take_profit(rules.min_take_profit_pct)] if rules.min_take_profit_pct else []
        risk += [min_reward_risk(rules.min_reward_risk)] if rules.min_reward_risk else []
        every = parse_interval(rules.every)
        strategy = BoundStrategy(
            self.name, every, lambda market: _decide(market, rules, prompt), None, risk, "llm_signal"
        )
        data = load_run_data(setup, every)
        recipe = signal_recipe(rules.model_dump(), hashlib.sha256(prompt.encode()).hexdigest(), data, setup)
        return SignalReplay(strategy, data, setup, recipe)


def _decide(market: Market, rules: LlmSignalRules, prompt: str) -> Signal | None:
    answer = market.ask(_conversation(market, rules, prompt), SignalAnswer)
    if answer.position == "wait":
        return None
    # The model saw the price rounded, so that figure means "now". Its target and stop keep their distances from it,
    # or the rounding alone would reject a signal that just meets the risk rules.
    at_once = _price(answer.priceOpen) == _price(market.price)
    scale = market.price / answer.priceOpen if at_once else 1.0
    return Signal(
        answer.position,
        entry=None if at_once else answer.priceOpen,
        take_profit=answer.priceTakeProfit * scale,
        stop_loss=answer.priceStopLoss * scale,
        minutes=min(answer.minuteEstimatedTime, rules.max_minutes),
        note=answer.note,
    )


def _conversation(market: Market, rules: LlmSignalRules, prompt: str) -> list[Message]:
    messages: list[Message] = [{"role": "system", "content": prompt}]
    for interval in sorted(rules.timeframes, key=parse_interval, reverse=True):
        table = _table(market, interval, rules.timeframes[interval])
        messages += [
            {"role": "user", "content": table},
            {"role": "assistant", "content": f"I have read the {interval} candles."},
        ]
    now = "" if market.blind else f"It is {market.time:%Y-%m-%d %H:%M} UTC. "
    demands = []
    if rules.min_take_profit_pct:
        demands.append(f"The target must be at least {rules.min_take_profit_pct:g}% from the entry.")
    if rules.min_reward_risk:
        demands.append(f"The reward must be at least {rules.min_reward_risk:g} times the risk.")
    question = [
        f"{now}{market.symbol} last closed at {_price(market.price)}.",
        'Give a signal, or "wait" if the picture is unclear. Answer in JSON with these fields:',
        '- position: "long", "short" or "wait"',
        "- note: your reason, in one or two sentences",
        "- priceOpen: the last close to enter now, or another price to wait for",
        "- priceTakeProfit, priceStopLoss: the target and the stop",
        f"- minuteEstimatedTime: minutes after which the trade is closed, at most {rules.max_minutes}",
        " ".join([*demands, "For a wait, set the numbers to 0."]),
    ]
    return [*messages, {"role": "user", "content": "\n".join(question)}]


def _table(market: Market, interval: str, count: int) -> str:
    candles = market.candles(interval, count)
    if market.blind:
        heading, times = "minutes_ago", [f"{-time / MINUTE:g}" for time in candles.time.view(np.int64).tolist()]
    else:
        unit: Any = "m" if parse_interval(interval) % MINUTE == 0 else "s"
        heading, times = "open_time_utc", [text.replace("T", " ") for text in np.datetime_as_string(candles.time, unit)]
    prices = zip(candles.open, candles.high, candles.low, candles.close, strict=True)
    rows = (
        ",".join([time, *map(_price, row), _digits(volume, 4)])
        for time, row, volume in zip(times, prices, candles.volume, strict=True)
    )
    title = f"The last {count} closed {interval} candles of {market.symbol}, oldest first:"
    return "\n".join([title, f"{heading},open,high,low,close,volume", *rows])


def _price(value: float) -> str:
    return _digits(value, 6)


def _digits(value: float, count: int) -> str:
    return np.format_float_positional(value, precision=count, unique=False, fractional=False, trim="-")
