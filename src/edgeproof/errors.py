"""The errors that edgeproof raises, and the wording that they share."""

import contextlib
import difflib
import traceback
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

Model = TypeVar("Model", bound=BaseModel)


class EdgeproofError(Exception):
    """Base of every error raised on purpose. Its message is written for the user."""


class InputError(EdgeproofError, ValueError):
    """A file, field or value is wrong. The message says where, and what to do."""


class ContradictionError(InputError):
    """Values that are each allowed do not go together."""


class EmptyPeriodError(InputError):
    """There is no data in the period that was asked for."""


class LookAheadError(InputError):
    """A strategy's signals depend on candles that had not closed yet."""


class StrategyError(EdgeproofError):
    """The user's own code raised. The original exception is the `__cause__`."""


class ExitCalledError(StrategyError):
    """The user's own code called `sys.exit()`. Unlike its other errors, this is never counted and passed over."""


class NotEnoughDataError(EdgeproofError):
    """There is too little data to judge."""


class ServiceError(EdgeproofError):
    """A model or another outside service failed, or a budget ran out. What was done so far is kept."""


def described(error: BaseException) -> str:
    return str(error) if isinstance(error, EdgeproofError) else f"{type(error).__name__}: {error}"


def strategy_error(what: str, error: BaseException) -> StrategyError:
    """Says what failed, above the traceback from the user's first frame on."""
    package = Path(__file__).parent
    report = traceback.TracebackException.from_exception(error)
    while report.stack and (
        Path(name := report.stack[0].filename).is_relative_to(package)
        or name.startswith("<frozen")
        or name == contextlib.__file__
    ):
        del report.stack[0]
    return StrategyError(f"{what}:\n{''.join(report.format()).rstrip()}")


@contextlib.contextmanager
def exit_as_error() -> Iterator[None]:
    """Surrounds the user's code. Its `sys.exit()` would end the program in silence, and with status 0."""
    try:
        yield
    except SystemExit as error:
        what = "Your code called sys.exit(), so there is no result. Return from the function, or raise an error"
        raise ExitCalledError(str(strategy_error(what, error))) from error


def unknown_name(what: str, name: str, known: Iterable[str]) -> str:
    """Words the refusal of a misspelt name, with the nearest one that exists."""
    names = {option.lower(): option for option in known}
    if nearest := difflib.get_close_matches(name.lower(), names, n=1):
        return f"unknown {what} {name!r}. Did you mean {names[nearest[0]]!r}?"
    if not names:
        return f"unknown {what} {name!r}. There are none, so leave it out."
    return f"unknown {what} {name!r}. Choose from: {', '.join(names.values())}."


class StrictModel(BaseModel):
    """Settings or rules: fixed once read, with no unknown name and no infinite number."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


def validated(model: type[Model], values: Mapping[str, Any], *, where: str, what: str, complete: bool = True) -> Model:
    """Builds `model` from the user's values, or raises one message on the first that is wrong.

    Unless they must be `complete`, a required one may still be lacking.
    """
    for name in values:
        if name not in model.model_fields:
            raise InputError(f"{where}: {unknown_name(what, str(name), model.model_fields)}")
    try:
        return model.model_validate(values)
    except ValidationError as error:
        problems = [problem for problem in error.errors() if complete or problem["type"] != "missing"]
        if not problems:
            return model.model_construct(**values)
        first = problems[0]
        name = ".".join(map(str, first["loc"]))
        if first["type"] == "missing":
            raise InputError(f"{where}: the {what} {name!r} needs a value.") from None
        problem = first["msg"].removeprefix("Value error, ").replace("Input should", "it should")
        if first["type"] != "value_error":
            problem = f"{first['input']!r} is not allowed: {problem}"
        place = f"{where}: {what} {name!r}" if name else where
        kind = ContradictionError if isinstance(first.get("ctx", {}).get("error"), ContradictionError) else InputError
        raise kind(f"{place}: {problem.rstrip('.?')}{'?' if problem.endswith('?') else '.'}") from None
