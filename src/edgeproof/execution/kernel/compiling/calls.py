"""Lets compiled code call a C function by its address. Numba could not cache code that held the function itself."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, type_callable

from edgeproof.execution.kernel.freqtrade.asking import call


@type_callable(call)
def _type_call(_: Any) -> Any:
    return lambda address: types.none


@lower_builtin(call, types.Integer)
def _call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    builder.call(builder.inttoptr(arguments[0], ir.FunctionType(ir.VoidType(), []).as_pointer()), [])
    return context.get_dummy_value()
