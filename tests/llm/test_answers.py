from enum import StrEnum
from typing import Any, Literal

import pytest
from pydantic import BaseModel, Field, create_model

from edgeproof.errors import InputError
from edgeproof.llm.answers import portable_schema
from edgeproof.llm.reading import read_answer


class Side(StrEnum):
    WAIT = "wait"
    LONG = "long"


class Level(BaseModel):
    price: float = Field(gt=0, description="In dollars.")


class Plan(BaseModel):
    side: Side = Side.WAIT
    quality: int = Field(gt=0, le=3)
    title: Literal["plan"]
    levels: list[Level]
    stop_price: float | None = Field(default=None, alias="stopPrice")


class Tree(BaseModel):
    children: list["Tree"]


def strict(**fields):
    return {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}


def test_the_schema_has_no_references_defaults_or_bounds():
    level = strict(price={"type": "number", "description": "In dollars. (exclusiveMinimum: 0)"})
    assert portable_schema(Plan) == strict(
        side={"type": "string", "enum": ["wait", "long"]},
        quality={"type": "integer", "enum": [1, 2, 3]},
        title={"type": "string", "enum": ["plan"]},
        levels={"type": "array", "items": level},
        stopPrice={"anyOf": [{"type": "number"}, {"type": "null"}]},
    )


@pytest.mark.parametrize("kind", [dict[str, float], Any, tuple[int, str], list, Tree])
def test_a_field_without_a_portable_form_is_named(kind):
    with pytest.raises(InputError, match=r"Answer\.odd"):
        portable_schema(create_model("Answer", odd=kind))


@pytest.mark.parametrize(
    ("more", "flaw"),
    [
        ('"side": "long", "stopPrice": null', ""),
        ('"stopPrice": 1', "side: Field required"),
        ('"side": "long", "stopPrice": NaN', "finite"),
        ('"side": "long", "stopPrice": 1e999', "finite"),
    ],
)
def test_a_default_or_a_nan_is_no_answer(more, flaw):
    answer, detail = read_answer(f'{{"quality": 1, "title": "plan", "levels": [], {more}}}', Plan)
    assert (answer is None) == bool(flaw)
    assert flaw in detail
