"""Strategies that are a user's function, whose keyword arguments are the parameters."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from edgeproof.errors import InputError, validated
from edgeproof.strategies.base import Definition, Strategy, bounds_of
from edgeproof.strategies.user_code import storable_sources

Function = Callable[..., Any]


@dataclass(frozen=True, eq=False)
class FunctionStrategy(Strategy):
    function: Function
    parameters: type[BaseModel]
    code_hash: str | None
    chosen: Mapping[str, Any] = field(default_factory=dict)
    source: tuple[Path, str] | None = None  # the file that it was loaded from, and its name there

    @property
    def name(self) -> str:
        return self.parameters.__name__

    @property
    def params(self) -> dict[str, Any]:
        return dict(self._values())

    def _values(self) -> BaseModel:
        return validated(self.parameters, self.chosen, where=self.name, what="parameter")

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        """Calls the plain function, so that one strategy can build on another."""
        return self.function(*arguments, **keywords)

    def with_params(self, changes: Mapping[str, Any]) -> Self:
        chosen = {**self.chosen, **changes}
        if changes:
            validated(self.parameters, chosen, where=self.name, what="parameter", complete=False)
        return replace(self, chosen=chosen)

    def fields(self) -> dict[str, Any]:
        return {**self.params, "code": f"{self.name} {(self.code_hash or str(id(self.function)))[:12]}"}

    def bounds(self) -> dict[str, Mapping[str, Any]]:
        return bounds_of(self.parameters)

    def definition(self) -> Definition:
        if self.source is None:
            raise InputError(f"{self.name} was not loaded from a file, so it cannot be stored. Give its file's name.")
        path, name = self.source
        # Not from `params`, which may leave out a level that was switched off.
        params = {key: value for key, value in self._values() if key in self.chosen}
        rules = {"kind": self.kind, "strategy": f"{path.name}:{name}", "params": to_jsonable_python(params)}
        return Definition(rules, storable_sources(path))


def bound(function: Function, params: Mapping[str, Any]) -> Function:
    """`function` with those of the parameters that it names."""
    names = inspect.signature(function).parameters
    return partial(function, **{name: value for name, value in params.items() if name in names})
