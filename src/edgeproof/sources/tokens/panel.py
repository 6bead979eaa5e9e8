"""Asks all sources at once, so that one that is slow or broken holds up no other."""

import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Protocol, runtime_checkable

import polars as pl

from edgeproof.errors import EdgeproofError
from edgeproof.market.clock import NEVER, SECOND
from edgeproof.notices import Notice
from edgeproof.sources.tokens.source import TokenSource


@runtime_checkable
class Indexer(TokenSource, Protocol):
    """A source that answers as of a time, however much later it is asked."""

    def backfill(self, start: int, end: int) -> Iterator[tuple[int, pl.DataFrame]]: ...

    def gas_usd(self) -> float: ...


@runtime_checkable
class Noting(TokenSource, Protocol):
    def take_notes(self) -> list[Notice]:
        """What went wrong, short of failure, since this was last called."""


@dataclass
class Answers:
    rows: dict[str, pl.DataFrame] = field(default_factory=dict)  # by source, as are the failures
    failures: dict[str, str] = field(default_factory=dict)
    notes: list[Notice] = field(default_factory=list)


class _Question(threading.Thread):
    def __init__(self, source: TokenSource, time: int, followed: Collection[str], clock: Callable[[], int]) -> None:
        super().__init__(daemon=True)
        self._source, self._time, self._followed, self._clock = source, time, followed, clock
        self.rows, self.failure, self.answered = pl.DataFrame(), "", NEVER
        self.gas: tuple[int, float] | None = None
        self.start()

    def run(self) -> None:
        try:
            self.rows = self._source.snapshot(self._time, self._followed)
            self.answered = self._clock()
            if isinstance(self._source, Indexer):
                gas_usd = self._source.gas_usd()
                self.gas = self._clock(), gas_usd
        except EdgeproofError as error:
            self.failure = str(error)
        except Exception as error:  # Not its message, which may quote an address that holds a key.
            self.failure = f"It failed unexpectedly ({type(error).__name__})."


class Panel:
    def __init__(self, sources: Sequence[TokenSource], allowance_seconds: float, clock: Callable[[], int]) -> None:
        self._sources, self._allowance_seconds, self._clock = sources, allowance_seconds, clock
        self._questions: dict[str, _Question] = {}

    def ask(self, time: int, followed: Collection[str]) -> Answers:
        """An answer after the allowance is a failure, since `time` would then claim knowledge too early."""
        deadline, now = time + round(self._allowance_seconds * SECOND), self._clock()
        patient = all(isinstance(source, Indexer) for source in self._sources)
        late = f"It gave no answer within {self._allowance_seconds:g} seconds of the snapshot's time."
        answers, asked = Answers(), {}
        for source in self._sources:
            if source.name in self._questions and self._questions[source.name].is_alive():
                answers.failures[source.name] = "It is still busy with an earlier snapshot."
            elif now > deadline and not patient:
                answers.failures[source.name] = late
            else:
                asked[source.name] = _Question(source, min(time, now), frozenset(followed), self._clock)
        self._questions |= asked

        for name, question in asked.items():
            question.join(None if patient else max(deadline - self._clock(), 0) / SECOND)
            if question.answered > (NEVER - 1 if patient else deadline):
                answers.failures[name] = question.failure or late
                continue
            answers.rows[name] = question.rows
            if question.failure:
                answers.notes.append(
                    Notice("gas_price_unknown", f"{name}: The gas price is unknown. {question.failure}")
                )
            elif question.gas and question.gas[0] <= deadline and len(question.rows):
                answers.rows[name] = question.rows.with_columns(gas_usd=question.gas[1])
        return answers

    def take_notes(self) -> list[Notice]:
        noting = (source for source in self._sources if isinstance(source, Noting))
        return [note.about(source.name) for source in noting for note in source.take_notes()]
