"""From a pydantic model to a schema that every provider enforces."""

import functools
import math
from typing import Any

from pydantic import BaseModel, PydanticUserError

from edgeproof.errors import InputError

Schema = dict[str, Any]

_LONGEST_ENUM = 21
# Some provider rejects each of these, so the model is told in words and pydantic does the enforcing.
_LIMITS = (
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    *("minLength", "maxLength", "pattern", "format", "minItems", "maxItems", "uniqueItems"),
)


@functools.lru_cache(maxsize=64)
def portable_schema(answer_type: type[BaseModel]) -> Schema:
    """No references, every field required, no extra properties, and enums in place of small ranges."""
    if not (isinstance(answer_type, type) and issubclass(answer_type, BaseModel)):
        raise InputError(f"the answer type must be a subclass of pydantic.BaseModel, not {answer_type!r}.")
    name = answer_type.__name__
    try:
        schema = answer_type.model_json_schema()
    except PydanticUserError as error:
        raise InputError(f"answer type {name} has no JSON schema: {error.message.splitlines()[0]}") from None
    portable = _portable(schema, schema.get("$defs", {}), name, ())
    if "properties" not in portable:
        raise InputError(f"answer type {name} needs named fields.")
    return portable


def _portable(node: Schema, definitions: Schema, place: str, within: tuple[str, ...]) -> Schema:
    if reference := node.get("$ref"):
        if reference in within:
            raise InputError(f"answer type {place} contains itself, which not every provider allows. Flatten it.")
        beside = {word: value for word, value in node.items() if word != "$ref"}
        return _portable(definitions[reference.rpartition("/")[2]] | beside, definitions, place, (*within, reference))

    result: Schema = {word: node[word] for word in ("type", "enum", "description") if word in node}
    limits = {word: node[word] for word in _LIMITS if word in node}
    if options := node.get("anyOf") or node.get("oneOf"):
        result["anyOf"] = [_portable(option, definitions, place, within) for option in options]
    elif "const" in node:
        result["enum"] = [node["const"]]
    elif node.get("properties"):
        fields = {
            name: _portable(field, definitions, f"{place}.{name}", within) for name, field in node["properties"].items()
        }
        result |= {"properties": fields, "required": list(fields), "additionalProperties": False}
    elif node.get("items") and "prefixItems" not in node:
        result["items"] = _portable(node["items"], definitions, place, within)
    elif node.get("type") in ("object", "array", None) and "enum" not in node:
        raise InputError(
            f"answer type {place} has no fixed shape. Use text, numbers, booleans, Literal, typed lists or a model "
            "with fields, in place of dict, tuple or Any."
        )
    elif node.get("type") == "integer" and "enum" not in node and (values := _few_integers(limits)):
        result["enum"], limits = values, {}
    if limits:
        told = ", ".join(f"{word}: {value}" for word, value in limits.items())
        result["description"] = f"{result.get('description', '')} ({told})".strip()
    return result


def _few_integers(limits: Schema) -> list[int]:
    low = max(limits.get("minimum", -math.inf), limits.get("exclusiveMinimum", -math.inf) + 1)
    high = min(limits.get("maximum", math.inf), limits.get("exclusiveMaximum", math.inf) - 1)
    if high - low >= _LONGEST_ENUM or "multipleOf" in limits:
        return []
    return list(range(math.ceil(low), math.floor(high) + 1))
