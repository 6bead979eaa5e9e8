"""A run's use of its model: the conversations that it has, and what they add to its record."""

import json
import re
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from hashlib import sha256
from typing import Any, TypeVar, cast

import polars as pl
from pydantic import BaseModel

from edgeproof.llm.bill import bill, bill_warnings, unknown_cutoff_warning
from edgeproof.llm.calls import Call, Message, ModelFailure
from edgeproof.llm.model import Model
from edgeproof.market.clock import iso, times_of, to_datetime
from edgeproof.notices import Notice
from edgeproof.results.builder import with_warnings
from edgeproof.results.run import Run

Answer = TypeVar("Answer", bound=BaseModel)
_OUTPUT = "llm_output.md"
_STOPPED_CLOCK = Notice(
    "blind_clock",
    "The strategy reads market.time, which --blind stops at 1970-01-01 00:00. "
    "If its own rules go by the clock, this is not the strategy that would trade without --blind.",
)


@dataclass(frozen=True)
class Conversation:
    time: int
    symbol: str
    packed: bytes  # the messages, compressed, since a long run has many thousands of these
    count: int
    call: Call

    @property
    def folder(self) -> str:
        """The same whenever this request is made at this moment. No outside text goes into it."""
        digest = sha256(f"{self.symbol}\n{self.call.key}".encode()).hexdigest()[:10]
        return f"conversations/{to_datetime(self.time):%Y%m%dT%H%M%S}-{digest}"

    @property
    def output_path(self) -> str:
        return f"{self.folder}/{self.count:02}_{_OUTPUT}"

    def files(self) -> Iterator[tuple[str, str]]:
        for number, message in enumerate(json.loads(zlib.decompress(self.packed))):
            role = message["role"] if message["role"] in ("system", "assistant") else "user"
            name = "system_prompt" if role == "system" else f"{role}_message"
            yield f"{self.folder}/{number:02}_{name}.md", f"# {role.capitalize()}\n\n{_fenced(message['content'])}"
        names = ("outcome", "detail", "stop_reason", "served_by", "input_tokens", "output_tokens", "latency_ms")
        facts = {"time": iso(self.time), "symbol": self.symbol, **{name: getattr(self.call, name) for name in names}}
        usage = json.dumps({**facts, "cost_usd": self.call.cost_usd}, indent=2)
        yield self.output_path, f"# Output\n\n{_fenced(self.call.text)}\n## Usage\n\n{_fenced(usage)}"


def _fenced(text: str) -> str:
    """In a fence longer than any that the text holds, so that it stays text."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    safe = re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", lambda match: ascii(match[0])[1:-1], text)
    return f"{fence}text\n{safe}\n{fence}\n"


class Advisor:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.read_blind_clock = False
        self._first_call = len(model.calls)
        self._conversations: list[Conversation] = []

    @property
    def calls(self) -> list[Call]:
        """This run's, an entry filter's included."""
        return self.model.calls[self._first_call :]

    def ask(self, time: int, symbol: str, messages: Sequence[Message], answer_type: type[Answer]) -> Answer:
        call = self.model.call(messages, answer_type)
        packed = zlib.compress(json.dumps([dict(message) for message in messages]).encode(), 1)
        self._conversations.append(Conversation(time, symbol, packed, len(messages), call))
        if call.answer is None:
            raise ModelFailure(call)
        return cast("Answer", call.answer)

    def added_to(self, run: Run) -> Run:
        if self.read_blind_clock:
            run = with_warnings(run, _STOPPED_CLOCK)
        if not (calls := self.calls):
            return run
        figures = bill(calls)
        after_bill = None if figures["cost_usd"] is None else run.return_pct - 100 * figures["cost_usd"] / run.cash
        split, memory = self._memory(run)
        trades, conversations = run.trades, list(self._conversations)
        if conversations:
            paths = {(each.symbol, each.time): each.output_path for each in conversations}
            keys = zip(trades["symbol"], times_of(trades["signal_time"]).tolist(), strict=True)
            trades = trades.with_columns(pl.Series("conversation_file", [paths.get(key) for key in keys], pl.String))
        used = {"model": self.model.name, "blind": self.model.blind}
        return replace(
            run,
            trades=trades,
            figures={**run.figures, "return_after_bill_pct": after_bill, "model": {**used, **figures}, **split},
            warnings=(*bill_warnings(calls), *memory, *run.warnings),
            recipe=replace(run.recipe, settings={**run.recipe.settings, **used}),
            attachments=partial(_files, conversations),
        )

    def _memory(self, run: Run) -> tuple[dict[str, Any], list[Notice]]:
        """The result on each side of the model's training cut-off, and what to say of it."""
        blind = " Blind prompts make that less likely, and prove nothing." if self.model.blind else ""
        if (cutoff := self.model.cutoff) is None:
            return {}, [] if run.simulated else [unknown_cutoff_warning("backtest", blind)]
        moment = to_datetime(cutoff)
        earlier = run.equity.filter(pl.col("time") <= moment)["equity"]
        then = float(earlier[-1]) if len(earlier) else run.cash
        before = int((run.trades["signal_time"] < moment).sum())
        split = {
            "date": iso(cutoff),
            "before_return_pct": 100 * (then / run.cash - 1) if run.start < moment else None,
            "before_trades": before,
            "after_return_pct": 100 * (run.final_equity / then - 1) if run.end > moment and then > 0 else None,
            "after_trades": len(run.trades) - before,
        }
        if run.start >= moment:
            return {"model_cutoff": split}, []
        share = "All" if run.end <= moment else "Part"
        text = f"{share} of this run is before the model's cut-off, so the model may remember the prices.{blind}"
        return {"model_cutoff": split}, [Notice("before_model_cutoff", text)]


def _files(conversations: Sequence[Conversation]) -> Iterator[tuple[str, str]]:
    for conversation in conversations:
        yield from conversation.files()
