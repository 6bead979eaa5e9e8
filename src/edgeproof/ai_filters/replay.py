"""Puts a dataset's rows before one filter."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial

from edgeproof.ai_filters.dataset import DatasetRow, OldPrompt, cases_of
from edgeproof.ai_filters.judge import Answer, Judge, Ruling, ruling_of
from edgeproof.errors import InputError, StrategyError, exit_as_error
from edgeproof.llm.calls import Call
from edgeproof.market.clock import LONGEST_WAIT_SECONDS


@dataclass
class Replayed:
    """For each row, a ruling for each sample."""

    rulings: list[list[Ruling]] = field(default_factory=list)
    calls: list[list[Call]] = field(default_factory=list)
    withheld: set[str] = field(default_factory=set)


def refuse_old_rows(judge: Judge, rows: Sequence[DatasetRow]) -> None:
    """Comes before any call, so that nothing is paid for a replay that cannot finish."""
    blind = bool(judge.model and judge.model.blind)
    if (judge.function or blind) and (old := next((row for row in rows if not row.has_payload), None)):
        cannot = "be blinded" if blind else "go to an adapter" if judge.model else "be scored by a gate"
        raise InputError(
            f"{old.place}: this old row holds a finished prompt and no payload, so it cannot {cannot}. "
            "Export the dataset again, or ask a model without --blind or --adapter."
        )


def replay(
    judge: Judge, rows: Sequence[DatasetRow], repeat: int, parallel: int, on_row: Callable[[float], None]
) -> Replayed:
    """`on_row` is told of progress, in rows."""
    replayed, model = Replayed(), judge.model
    if model is None:
        for row, case in zip(rows, cases_of(rows), strict=True):
            assert not isinstance(case, OldPrompt)
            with _at(row):
                replayed.rulings.append([judge.score(case)])
            on_row(1)
        return replayed

    def requests() -> Iterator[Callable[[], Call]]:
        # Built on this thread, so a user's adapter need not be thread-safe.
        for row, case in zip(rows, cases_of(rows), strict=True):
            with _at(row):
                messages = judge.messages(case, replayed.withheld)
            yield from (partial(model.call, messages, Answer, sample=sample) for sample in range(repeat))

    calls = _concurrently(requests(), parallel, partial(on_row, 1 / repeat))
    replayed.calls = [calls[first : first + repeat] for first in range(0, len(calls), repeat)]
    replayed.rulings = [list(map(ruling_of, samples)) for samples in replayed.calls]
    return replayed


def _concurrently(jobs: Iterable[Callable[[], Call]], parallel: int, on_done: Callable[[], None]) -> list[Call]:
    """Nothing is queued. So after an error or Ctrl-C no call starts, and those under way finish and are recorded."""
    futures: list[Future[Call]] = []
    running: set[Future[Call]] = set()

    def wait_until(most: int) -> None:
        while len(running) > most:
            for future in wait(running, LONGEST_WAIT_SECONDS, return_when=FIRST_COMPLETED).done:
                running.remove(future)
                future.result()
                on_done()

    with ThreadPoolExecutor(parallel) as pool:
        for job in jobs:
            wait_until(parallel - 1)
            futures.append(pool.submit(job))
            running.add(futures[-1])
        wait_until(0)
    return [future.result() for future in futures]


@contextmanager
def _at(row: DatasetRow) -> Iterator[None]:
    try:
        with exit_as_error():
            yield
    except (InputError, StrategyError) as error:
        raise type(error)(f"{row.place}: {error}") from error.__cause__
    except RecursionError:
        raise InputError(f"{row.place}: the payload is nested too deeply. Mend or delete the line.") from None
