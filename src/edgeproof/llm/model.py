"""A language model whose answers are validated, recorded and paid for once."""

import functools
import hashlib
import json
import threading
import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from edgeproof.errors import InputError, ServiceError, validated
from edgeproof.llm.answers import portable_schema
from edgeproof.llm.budget import Budget
from edgeproof.llm.calls import NO_REPLY, Call, Message, Reply
from edgeproof.llm.patience import Patience
from edgeproof.llm.prices import ample_tokens, most_tokens, price
from edgeproof.llm.reading import read_answer
from edgeproof.llm.recordings import Recordings
from edgeproof.llm.settings import ModelSettings
from edgeproof.llm.wire.formats import Json
from edgeproof.llm.wire.providers import split_name, without_keys
from edgeproof.llm.wire.service import ProviderClient
from edgeproof.market.clock import parse_time

_ROLES = ("system", "user", "assistant")
_GUESSED_OUTPUT_TOKENS = 400
_OUTPUT_MARGIN = 1.25


class Model(AbstractContextManager["Model"]):
    """A language model, named as PROVIDER/NAME. Answers are kept in the SQLite file `recordings`, or else in memory."""

    def __init__(self, name: str, *, recordings: str | PathLike[str] | None = None, **settings: Any) -> None:
        self.name = name
        self.settings = validated(ModelSettings, settings | {"model": name}, where="model", what="setting")
        self.blind = self.settings.blind
        cutoff = self.settings.model_cutoff
        self.cutoff = None if cutoff is None else parse_time(cutoff, "model_cutoff")
        self.calls: list[Call] = []

        self._provider, self._short_name = split_name(name)
        self._price = functools.partial(price, self._provider, self._short_name, self.settings)
        self._budget = Budget(self.settings)
        self._patience = Patience(self.settings)
        self._recordings = Recordings(
            None if recordings is None else Path(recordings), read_only=self.settings.offline or self.settings.estimate
        )
        self._services: list[ProviderClient] = []  # One at most
        self._turns = threading.Condition()
        self._in_flight: set[str] = set()
        self._asked: set[str] = set()
        weakref.finalize(self, _release, self._services, self._recordings)

    def call(self, messages: Sequence[Message], answer_type: type[BaseModel], *, sample: int = 0) -> Call:
        """Replays the answer or asks for it. A failed answer is an outcome; what would fail every call is raised."""
        checked, schema = _checked(messages), portable_schema(answer_type)
        body = self._provider.format.body(self._short_name, checked, schema, self.settings)
        # Unsorted, since the order of an answer's fields changes what a model writes.
        request = json.dumps(body, separators=(",", ":"))
        key = hashlib.sha256(f"{self._provider.name}\n{sample}\n{request}".encode()).hexdigest()[:32]
        with self._turn(key):
            reply = self._recorded(key)
            replayed = reply is not None
            if reply is None:
                if self.settings.estimate:
                    reply = self._estimate(request)
                elif self.settings.offline:
                    raise self._missing(key, sample, messages)
                else:
                    reply = self._buy(key, sample, body, request)
        call = Call(key=key, **vars(self._priced(reply)), replayed=replayed)
        if reply.outcome == "ok":
            # Judged anew on every replay, since the type's validators are no part of the request.
            answer, flaw = read_answer(reply.text, answer_type, (each["content"] for each in checked))
            call = replace(call, outcome="invalid", detail=flaw) if answer is None else replace(call, answer=answer)
        self.calls.append(call)
        self._patience.note(call)
        return call

    def require_an_answer(self) -> None:
        """Raises a `ServiceError` if there were calls, and every one failed."""
        self._patience.require_an_answer()

    def close(self) -> None:
        """Waits until the calls in flight are recorded, then releases the connections and the file."""
        with self._turns:
            self._turns.wait_for(lambda: not self._in_flight)
            _release(self._services, self._recordings)

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Model({self.name!r})"

    @contextmanager
    def _turn(self, key: str) -> Iterator[None]:
        """An identical request waits for the one in flight, and then finds it recorded."""
        with self._turns:
            self._turns.wait_for(lambda: key not in self._in_flight)
            self._in_flight.add(key)
        try:
            yield
        finally:
            with self._turns:
                self._in_flight.remove(key)
                self._turns.notify_all()

    def _recorded(self, key: str) -> Reply | None:
        reply = self._recordings.newest(key)
        # Within a run a request has one result, so that a replay offline gives the same run.
        if reply is None or key in self._asked or (self.settings.offline and not self.settings.estimate):
            return reply
        return None if self.settings.fresh or reply.outcome == "provider_error" else reply

    def _buy(self, key: str, sample: int, body: Json, request: str) -> Reply:
        self._patience.check()
        with self._turns:
            if not self._services:
                self._services.append(ProviderClient(self._provider, self.settings))
        held_usd = self._budget.hold(self._price(most_tokens(request), self.settings.max_output_tokens))
        spent_usd = None
        try:
            reply = self._priced(self._services[0].ask(body))
            unaccounted = reply.cost_usd is None or reply.stop_reason == NO_REPLY
            spent_usd = held_usd if unaccounted else reply.cost_usd
            self._recordings.add(key, self.name, sample, without_keys(request), reply)
            self._asked.add(key)
            return reply
        finally:
            self._budget.settle(held_usd, spent_usd)

    def _priced(self, reply: Reply) -> Reply:
        """A cost once known stays as it was paid. An unknown one is looked up again, in case a price has been set."""
        if reply.cost_usd is not None:
            return reply
        if reply.input_tokens or reply.output_tokens:
            return replace(reply, cost_usd=self._price(reply.input_tokens, reply.output_tokens))
        # An error is free. An answer without its usage is not, unless every answer is.
        free = reply.outcome == "provider_error" or not reply.stop_reason or self._price(1000, 1000) == 0
        return replace(reply, cost_usd=0.0 if free else None)

    def _estimate(self, request: str) -> Reply:
        tokens_in, tokens_out = ample_tokens(request), self._usual_output_tokens
        return Reply("estimated", detail="only estimated", input_tokens=tokens_in, output_tokens=tokens_out)

    @functools.cached_property
    def _usual_output_tokens(self) -> int:
        usual = _OUTPUT_MARGIN * (self._recordings.mean_output_tokens(self.name) or 0) or _GUESSED_OUTPUT_TOKENS
        return min(round(usual), self.settings.max_output_tokens)

    def _missing(self, key: str, sample: int, messages: Sequence[Message]) -> ServiceError:
        question = " ".join(without_keys(messages[-1]["content"]).split())
        return ServiceError(
            f"{self.name}: offline, and no answer is recorded for request {key} (sample {sample}, whose last message "
            f"begins {question[:80]!r}). Run it once without --offline."
        )


def _checked(messages: Sequence[Message]) -> list[Message]:
    example = '{"role": "user", "content": "..."}'
    if isinstance(messages, str) or not isinstance(messages, Sequence):
        raise InputError(f"a model takes a list of messages, each like {example}.")
    for number, message in enumerate(messages, 1):
        if not (
            isinstance(message, Mapping) and message.get("role") in _ROLES and isinstance(message.get("content"), str)
        ):
            raise InputError(f"message {number} to the model must be like {example}, from {', '.join(_ROLES)}.")
    if not any(message["role"] == "user" for message in messages):
        raise InputError(f"a model needs at least one message from the user, like {example}.")
    # Token names from outside can hold half of a surrogate pair, which cannot be sent.
    return [{"role": each["role"], "content": each["content"].encode(errors="replace").decode()} for each in messages]


def _release(services: list[ProviderClient], recordings: Recordings) -> None:
    while services:
        services.pop().close()
    recordings.close()
