"""A token filter's rules, and which rows they let through."""

from bisect import bisect_left
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import AfterValidator, Field, StrictBool, field_validator, model_validator

from edgeproof.errors import ContradictionError
from edgeproof.market.snapshots.series import FieldKind, Indexes, Mask, Tokens
from edgeproof.market.tables.table import column_name
from edgeproof.strategies.rules import Rules

Value = StrictBool | float | str


def _kind_of(value: Value) -> FieldKind:
    return "flag" if isinstance(value, bool) else "text" if isinstance(value, str) else "number"


def _places(values: tuple[Value, ...], labels: list[Any]) -> list[int]:
    """By bisection, since this runs at every step and a column of addresses has very many labels."""
    return [at for value in values if (at := bisect_left(labels, value)) < len(labels) and labels[at] == value]


class Filter(Rules):
    """A condition on one column. Bounds are inclusive, and an unknown value fails."""

    min: float | None = None
    max: float | None = None
    equals: Value | None = None
    one_of: tuple[Value, ...] | None = Field(default=None, min_length=1, max_length=10_000)

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if not (kinds := self._kinds()):
            raise ValueError("give it min, max, equals or one_of")
        if len(kinds) > 1:
            raise ValueError("its values must be all numbers, all text, or all true or false")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ContradictionError(
                f"min {self.min:g} is above max {self.max:g}, so nothing can pass. Swap or change them"
            )
        return self

    def _kinds(self) -> set[FieldKind]:
        return {
            _kind_of(value) for value in (self.min, self.max, self.equals, *(self.one_of or ())) if value is not None
        }

    @property
    def kind(self) -> FieldKind:
        return self._kinds().pop()

    def passes(self, tokens: Tokens, name: str) -> Mask:
        values = tokens.fields[name]
        passed = values >= (-np.inf if self.min is None else self.min)
        if self.max is not None:
            passed &= values <= self.max
        for allowed in (None if self.equals is None else (self.equals,), self.one_of):
            if allowed is not None:
                labels = tokens.labels.get(name)
                passed &= np.isin(values, allowed if labels is None else _places(allowed, labels))
        return passed

    def __str__(self) -> str:
        def written(value: Any) -> str:
            if isinstance(value, bool):
                return str(value).lower()
            return f"{value:,.10g}" if isinstance(value, float) else str(value)

        words = {"at least": self.min, "at most": self.max, "equals": self.equals}
        parts = [f"{word} {written(value)}" for word, value in words.items() if value is not None]
        return " and ".join(parts + ([f"one of {', '.join(map(written, self.one_of))}"] if self.one_of else []))


class TokenRules(Rules):
    rank_by: Annotated[str, Field(min_length=1), AfterValidator(column_name)]
    rank_order: Literal["desc", "asc"] = "desc"
    hold_while_in_top: int = Field(default=3, ge=1, le=100)
    take_profit_pct: float = Field(default=30, gt=0, le=100_000)
    stop_loss_pct: float = Field(default=15, gt=0, le=100)
    position_pct: float = Field(default=25, gt=0, le=100)
    max_round_trip_cost_pct: float = Field(default=12, gt=0, le=100)
    cooldown_minutes: float = Field(default=0, ge=0, le=10_080)
    stale_haircut_pct: float = Field(default=0, ge=0, le=100)
    filters: dict[str, Filter] = Field(default={}, max_length=100)

    @field_validator("filters")
    @classmethod
    def _as_columns(cls, filters: dict[str, Filter]) -> dict[str, Filter]:
        named = {column_name(name): rule for name, rule in filters.items()}
        if len(named) < len(filters):
            raise ValueError("two filters name the same column. Join them into one")
        return named

    @model_validator(mode="after")
    def _ranks_numbers(self) -> Self:
        if self.rank_by in self.filters and self.filters[self.rank_by].kind != "number":
            raise ValueError(f"{self.rank_by!r} is ranked, so its filter must use numbers")
        return self

    @property
    def columns(self) -> dict[str, FieldKind]:
        return {**{name: rule.kind for name, rule in self.filters.items()}, self.rank_by: "number"}

    @property
    def shortlist_length(self) -> int:
        return max(8, 2 * self.hold_while_in_top) + 1

    def passing(self, tokens: Tokens) -> Mask:
        passed = tokens.active.copy()
        for name, rule in self.filters.items():
            passed &= rule.passes(tokens, name)
        return passed

    def ranked(self, tokens: Tokens, most: int) -> Indexes:
        """The first `most` rows that pass, best first. Unknown ranks last, and ties go by token."""
        rows = np.flatnonzero(self.passing(tokens))
        keys = tokens.fields[self.rank_by][rows]
        if self.rank_order == "desc":
            keys = -keys
        if len(rows) > most:
            near = ~(keys > np.partition(keys, most - 1)[most - 1])
            rows, keys = rows[near], keys[near]
        return rows[np.lexsort((tokens.token[rows], keys))[:most]]
