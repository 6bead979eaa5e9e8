"""From a reply to the one valid answer that it holds. A spelling is mended, but a decision is never guessed."""

import json
import math
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from pydantic import BaseModel, ValidationError

from edgeproof.llm.answers import Schema, portable_schema
from edgeproof.llm.replies import UnclearReplyError, nested, objects_in, without_conflicts


def read_answer(text: str, answer_type: type[BaseModel], prompt: Iterable[str] = ()) -> tuple[BaseModel | None, str]:
    """The answer, or else what is wrong with it. `prompt` is the text of the messages that were sent."""
    try:
        found = objects_in(text)
        readings = list(_readings(found.objects, answer_type))
    except UnclearReplyError as error:
        return None, str(error)
    except RecursionError:
        return None, "the reply is nested too deeply"
    answers = [each for each in readings if isinstance(each, BaseModel)]
    if not answers:
        return None, str(readings[-1]) if readings else "the reply holds no JSON answer, outside any thinking"
    if any(each != answers[0] for each in answers):
        return None, "the reply holds two different answers"
    # Alone it is the model's choice, even if the prompt spelt it out. Among other words it may be just a quotation.
    if found.has_prose and any(_holds(message, answers[0]) for message in prompt):
        return None, "the reply's only answer is quoted from the prompt"
    return answers[0], ""


def _holds(message: str, answer: BaseModel) -> bool:
    with suppress(UnclearReplyError, RecursionError):
        return answer in _readings(objects_in(message).objects, type(answer))
    return False


def _readings(objects: Iterable[dict[str, Any]], answer_type: type[BaseModel]) -> Iterator[BaseModel | str]:
    """An answer or a flaw for each object. One with none of the answer's fields may be a wrapper around it."""
    schema = portable_schema(answer_type)
    for each in objects:
        mended = _respelt(each, schema)
        if not mended and (inner := list(nested(list(each.values())))):
            yield from _readings(inner, answer_type)
            continue
        # The type's own validators may want what the model wrote.
        reading = _validated(each, answer_type)
        yield _validated(mended, answer_type) if isinstance(reading, str) else reading


def _validated(fields: dict[str, Any], answer_type: type[BaseModel]) -> BaseModel | str:
    try:
        answer = answer_type.model_validate_json(json.dumps(fields))
    except ValidationError as error:
        first = error.errors()[0]
        place, problem = ".".join(map(str, first["loc"])), first["msg"].removeprefix("Value error, ")
        return f"{place}: {problem}" if place else problem
    return next(_flaws(answer, ""), answer)


def _respelt(value: Any, schema: Schema) -> Any:
    """The value in the schema's own spelling of names and choices, without the fields that nobody asked for."""
    if options := schema.get("anyOf"):
        kinds = [option for option in options if option.get("type") != "null"]
        return _respelt(value, kinds[0]) if len(kinds) == 1 and value is not None else value
    if isinstance(value, dict) and (fields := schema.get("properties")):
        named = ((_meant(name, fields), item) for name, item in value.items())
        return without_conflicts([(name, _respelt(item, fields[name])) for name, item in named if name in fields])
    if isinstance(value, list) and "items" in schema:
        return [_respelt(item, schema["items"]) for item in value]
    if "enum" in schema:
        return _meant(value, schema["enum"])
    if schema.get("type") == "string" and type(value) in (int, float):
        return json.dumps(value)
    return value


def _meant(given: Any, choices: Iterable[Any]) -> Any:
    """The only choice that is the same but for case, spacing or quotes, or else what was given."""
    alike = [choice for choice in choices if _plain(choice) == _plain(given)]
    return alike[0] if len(alike) == 1 else given


def _plain(value: Any) -> str | float:
    try:
        return float(str(value))
    except ValueError:
        return re.sub(r"[\s_]|(?<=\w)-", "", str(value)).casefold()


def _flaws(value: object, name: str) -> Iterator[str]:
    """What pydantic lets through. A default must not stand in for a decision that the model never gave."""
    if isinstance(value, BaseModel):
        for field in type(value).model_fields:
            if field not in value.model_fields_set:
                yield f"{field}: Field required"
            yield from _flaws(getattr(value, field), field)
    elif isinstance(value, list | tuple | set | frozenset):
        for item in value:
            yield from _flaws(item, name)
    elif isinstance(value, float) and not math.isfinite(value):
        yield f"{name}: Input should be a finite number"
