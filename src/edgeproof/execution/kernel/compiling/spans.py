"""A span is an array as a pointer and a length, for compiled code.

A Numba array is seven words long, and the kernel hands some twenty of them from function to function. Spans compile
sooner, and are quicker to index.
"""

import operator
from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable


class Span(types.Type):  # type: ignore[misc]
    def __init__(self, element: Any) -> None:
        self.element = element
        super().__init__(f"Span({element})")

    @property
    def mangling_args(self) -> tuple[str, tuple[Any, ...]]:
        return "Span", (self.element,)


@register_model(Span)
class _SpanModel(models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: Any, span: Span) -> None:
        super().__init__(manager, span, [("data", types.CPointer(span.element)), ("length", types.intp)])


@intrinsic
def as_spans(_: Any, bundle: Any) -> Any:
    """The same named tuple, with a span for each of its arrays."""
    members = [Span(member.dtype) if isinstance(member, types.Array) else member for member in bundle]
    result = types.NamedTuple(members, bundle.instance_class)

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        values = cgutils.unpack_tuple(builder, arguments[0])
        for at, member in enumerate(bundle):
            if isinstance(member, types.Array):
                array = context.make_array(member)(context, builder, values[at])
                values[at] = cgutils.make_anonymous_struct(builder, [array.data, array.nitems])
        return context.make_tuple(builder, result, values)

    return result(bundle), generate


@type_callable(len)
def _type_length(_: Any) -> Any:
    return lambda span: types.intp if isinstance(span, Span) else None


@type_callable(operator.getitem)
def _type_get(_: Any) -> Any:
    return lambda span, index: span.element if isinstance(span, Span) else None


@type_callable(operator.setitem)
def _type_set(_: Any) -> Any:
    return lambda span, index, value: types.none if isinstance(span, Span) and value == span.element else None


@lower_builtin(len, Span)
def _length(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.extract_value(arguments[0], 1)


@lower_builtin(operator.getitem, Span, types.Integer)
def _get(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return context.unpack_value(builder, signature.args[0].element, _address(builder, *arguments))


@lower_builtin(operator.setitem, Span, types.Integer, types.Any)
def _set(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    span, index, value = arguments
    context.pack_value(builder, signature.args[0].element, value, _address(builder, span, index))
    return context.get_dummy_value()


def _address(builder: Any, span: Any, index: Any) -> Any:
    return builder.gep(builder.extract_value(span, 0), [index], inbounds=True)
