"""Strategies that are a user's function, whose keyword arguments are the parameters."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

from pydantic import BaseModel

from edgeproof.errors import validated
from edgeproof.strategies.base import Strategy

Function = Callable[..., Any]


@dataclass(frozen=True, eq=False)
class FunctionStrategy(Strategy):
    function: Function
    parameters: type[BaseModel]
    code_hash: str | None
    chosen: Mapping[str, Any] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.parameters.__name__

    @property
    def params(self) -> dict[str, Any]:
        return dict(validated(self.parameters, self.chosen, where=self.name, what="parameter"))

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        """Calls the plain function, so that one strategy can build on another."""
        return self.function(*arguments, **keywords)

    def with_params(self, changes: Mapping[str, Any]) -> Self:
        chosen = {**self.chosen, **changes}
        if changes:
            validated(self.parameters, chosen, where=self.name, what="parameter", complete=False)
        return replace(self, chosen=chosen)


def bound(function: Function, params: Mapping[str, Any]) -> Function:
    """`function` with those of the parameters that it names."""
    names = inspect.signature(function).parameters
    return partial(function, **{name: value for name, value in params.items() if name in names})
