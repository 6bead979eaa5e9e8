"""A sweep searches on summaries and a light look-ahead check. What it picks gets a closer look."""

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager

from edgeproof.errors import LookAheadError
from edgeproof.notices import Notice
from edgeproof.results.run import Run
from edgeproof.strategies.base import Strategy
from edgeproof.strategies.signals.arrays.strategy import ArrayStrategy, remembering
from edgeproof.validation.doubts import LOOK_AHEAD
from edgeproof.validation.sweeps.grid import Combination
from edgeproof.validation.sweeps.trials import SweepTerms


def in_full(winner: Combination, terms: SweepTerms) -> Run | None:
    """Its whole run, after the full look-ahead check. None if running it again could spend more on a model."""
    if terms.model and not isinstance(winner.strategy, ArrayStrategy):
        return None
    with _checked_in_full(winner) as strategy:
        return terms.run(strategy)


def check_picks(picks: Iterable[Combination], terms: SweepTerms) -> list[Notice]:
    """The full look-ahead check, on the whole period's signals, by which they were picked. Gives its doubts."""
    distinct = {each.strategy.signals_key: each for each in picks if isinstance(each.strategy, ArrayStrategy)}
    doubts: list[Notice] = []
    for pick in distinct.values():
        with _checked_in_full(pick) as strategy:
            assert isinstance(strategy, ArrayStrategy)
            with closing(strategy.replay(terms.setup())) as replay:
                doubts += [warning for warning in replay.warnings if warning.code in LOOK_AHEAD]
    return list(dict.fromkeys(doubts))


@contextmanager
def _checked_in_full(pick: Combination) -> Iterator[Strategy]:
    try:
        yield remembering(pick.strategy, on=False)
    except LookAheadError as error:
        raise LookAheadError(f"The sweep has no result, because it picked {dict(pick.params)}. {error}") from error
