"""Strategies that are data: a set of fields, each with bounds."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Generic, Self, TypeVar

from pydantic import ValidationInfo, field_validator, model_validator

from edgeproof.errors import InputError, StrictModel, unknown_name, validated
from edgeproof.strategies.base import Definition, Strategy, bounds_of, flattened


class Rules(StrictModel, validate_default=True):
    """Nothing is clamped: an unknown field or a value out of bounds is refused."""

    @model_validator(mode="before")
    @classmethod
    def _known_fields(cls, values: Any) -> Any:
        for name in values if isinstance(values, Mapping) else ():
            if name not in cls.model_fields:
                raise ValueError(unknown_name("field", str(name), cls.model_fields))
        return values

    @field_validator("*", mode="before")
    @classmethod
    def _true_is_not_one(cls, value: Any, info: ValidationInfo) -> Any:
        if isinstance(value, bool) and cls.model_fields[info.field_name or ""].annotation in (int, float, float | None):
            raise ValueError(f"it should be a number, not {str(value).lower()}")
        return value


SomeRules = TypeVar("SomeRules", bound=Rules)


@dataclass(frozen=True)
class RulesStrategy(Strategy, Generic[SomeRules]):
    name: str
    rules: SomeRules

    def with_params(self, changes: Mapping[str, Any]) -> Self:
        """A dotted name reaches into a table, as in `filters.age_minutes.max`. None removes an entry."""
        fields = self.rules.model_dump(exclude_none=True)
        for name, value in changes.items():
            *path, last = name.split(".")
            table = fields
            for key in path:
                if not isinstance(table := table.setdefault(key, {}), dict):
                    raise InputError(f"{self.name}: {name!r} cannot be set, because {key!r} is not a table.")
            if value is None and last in table:
                del table[last]
            else:
                table[last] = value
        # A table that has lost its last entry goes too.
        for table in (table for table in fields.values() if isinstance(table, dict)):
            for key in [key for key, entry in table.items() if entry == {}]:
                del table[key]
        return replace(self, rules=validated(type(self.rules), fields, where=self.name, what="field"))

    def named(self, name: str) -> Self:
        return replace(self, name=name)

    def fields(self) -> dict[str, Any]:
        return flattened(self.rules.model_dump(mode="json", exclude_none=True))

    def bounds(self) -> dict[str, Mapping[str, Any]]:
        return bounds_of(type(self.rules))

    def definition(self) -> Definition:
        return Definition({"kind": self.kind, **self.rules.model_dump(mode="json", exclude_none=True)}, {})
