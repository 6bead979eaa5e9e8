"""From lists of values to the combinations that will be tried."""

import json
import math
import random
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from edgeproof.errors import ContradictionError, InputError
from edgeproof.strategies.base import COST_RULES, Strategy
from edgeproof.trials.record import digest

MOST_COMBINATIONS = 5000

Params = Mapping[str, Any]
Axes = Mapping[str, Sequence[Any]]


@dataclass(frozen=True)
class Combination:
    params: Params
    place: tuple[int, ...]  # of each value, along its axis
    key: str
    strategy: Strategy


@dataclass(frozen=True)
class Failure:
    params: Params
    error: str


def key_of(strategy: Strategy) -> str:
    return digest([strategy.kind, strategy.fields()])


def is_ordered(values: Sequence[Any]) -> bool:
    return all(isinstance(value, int | float) for value in values)


def axes_of(grid: Mapping[str, Iterable[Any]]) -> Axes:
    """Each name's distinct values. Numbers are put in order, so that neighbours lie side by side."""
    if not grid:
        raise InputError("The grid is empty. Name a parameter and its values, as in --grid fast=10,20,30.")
    axes = {}
    for name, given in grid.items():
        if name in COST_RULES:
            raise InputError(f"grid: {name} says what trading costs, so the lowest would always win. Leave it out.")
        if isinstance(given, str | Mapping) or not isinstance(given, Iterable):
            raise InputError(f"grid: {name} needs a list of values, not {given!r}.")
        values = [value.item() if isinstance(value, np.generic) else value for value in given]
        try:
            json.dumps(values, allow_nan=False)
        except (TypeError, ValueError):
            raise InputError(f"grid: the values of {name} must be finite numbers, text, lists or tables.") from None
        if not (values := list({digest(value): value for value in values}.values())):
            raise InputError(f"grid: {name} has no values. Give it some, as in --grid {name}=1,2,3.")
        axes[name] = sorted(values) if is_ordered(values) else values
    return axes


def size_of(axes: Axes) -> int:
    return math.prod(map(len, axes.values()))


def combine(base: Strategy, axes: Axes, sample: int | None, seed: int) -> tuple[list[Combination], list[Failure]]:
    """The combinations, and those whose values contradict each other. A value that is wrong in itself is refused."""
    combinations, failures = [], []
    for place in _places(axes, sample, seed):
        params = {name: values[at] for (name, values), at in zip(axes.items(), place, strict=True)}
        try:
            strategy = base.with_params(params)
            combinations.append(Combination(params, place, key_of(strategy), strategy))
        except InputError as error:
            failures.append(Failure(params, str(error)))
    for axis, (name, values) in enumerate(axes.items()):
        for at in sorted(set(range(len(values))) - {each.place[axis] for each in combinations}):
            with suppress(ContradictionError):
                base.with_params({name: values[at]})
    if not combinations:
        raise InputError(failures[0].error)
    return combinations, failures


def _places(axes: Axes, sample: int | None, seed: int) -> list[tuple[int, ...]]:
    size = size_of(axes)
    if sample is not None and not 2 <= sample <= MOST_COMBINATIONS:
        raise InputError(f"sample: {sample} is not allowed. Give a number from 2 to {MOST_COMBINATIONS:,}.")
    if sample is None and size > MOST_COMBINATIONS:
        raise InputError(
            f"The grid has {size:,} combinations, and the most is {MOST_COMBINATIONS:,}. "
            "Try a random part of it, as with --sample 500, or give fewer values."
        )
    lengths = [len(values) for values in axes.values()]
    if sample is None or sample >= size:
        return list(np.ndindex(*lengths))
    # Drawn one by one, so that a larger sample holds the smaller one and resumes from it.
    draw = random.Random(seed)
    places: set[tuple[int, ...]] = set()
    while len(places) < sample:
        places.add(tuple(map(draw.randrange, lengths)))
    return sorted(places)
