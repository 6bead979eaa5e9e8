"""The exact prompt that a model-driven strategy would send at some moment."""

from collections.abc import Mapping, Sequence
from types import SimpleNamespace
from typing import Any

from pydantic import BaseModel

from edgeproof.errors import InputError
from edgeproof.llm.calls import Message
from edgeproof.market.clock import Moment, iso, parse_time
from edgeproof.strategies.base import Setup
from edgeproof.strategies.loading import StrategyLike, load_strategy
from edgeproof.strategies.signals.replay import SignalReplay
from edgeproof.trials.ledger import Folder, seal_of


class _Asked(BaseException):
    def __init__(self, messages: Sequence[Message], answer_type: type[BaseModel]) -> None:
        self.messages, self.answer_type = messages, answer_type


def preview_prompt(
    strategy: StrategyLike,
    data: Any,
    time: Moment,
    *,
    params: Mapping[str, Any] | None = None,
    symbol: str | None = None,
    blind: bool = False,
    home: Folder | None = None,
) -> tuple[Sequence[Message], type[BaseModel]]:
    """The messages and the answer's type, as if there were no position. Nothing is called."""

    def capture(messages: Sequence[Message], answer_type: type[BaseModel]) -> None:
        raise _Asked(messages, answer_type)

    moment = parse_time(time, "time")
    setup = Setup.of(
        data, symbol=symbol, seal=seal_of(home), model=SimpleNamespace(blind=blind, calls=[], call=capture)
    )
    setup.period.require_unsealed(moment, "The time")
    replay = load_strategy(strategy).with_params(params or {}).replay(setup)
    if not isinstance(replay, SignalReplay):
        raise InputError("Only signal strategies have prompts. Name one that asks a model.")
    if not replay.first <= moment <= replay.last:
        raise InputError(
            f"time: {iso(moment)} is outside the data. Choose from {iso(replay.first)} to {iso(replay.last)}."
        )
    try:
        replay.step(moment)
    except _Asked as asked:
        return asked.messages, asked.answer_type
    finally:
        replay.close()
    if setup.logbook.funnel["warming_up"]:
        raise InputError(f"At {iso(moment)} the strategy is still warming up. Choose a later time.")
    if not setup.logbook.funnel["asked"]:
        raise InputError(
            f"The strategy is not asked at {iso(moment)}. The next step is at {iso(replay.next_ask(moment))}."
        )
    raise InputError(f"The strategy asks no model at {iso(moment)}.")
