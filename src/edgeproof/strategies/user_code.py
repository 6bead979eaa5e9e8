"""Importing, inspecting and calling the functions that users write."""

import ast
import asyncio
import hashlib
import importlib.util
import inspect
import sys
import threading
from collections.abc import Callable, Coroutine, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import ModuleType
from typing import Any

from pydantic import BaseModel, ConfigDict, PydanticUserError, create_model
from pydantic.fields import FieldInfo

from edgeproof.errors import EdgeproofError, InputError, StrictModel, exit_as_error, strategy_error
from edgeproof.market.clock import LONGEST_WAIT_SECONDS

LARGEST_TEXT_BYTES = 1_000_000


def read_text(path: Path) -> str:
    """A file of rules, settings or a prompt."""
    try:
        if path.stat().st_size > LARGEST_TEXT_BYTES:
            raise InputError(f"{path}: at over {LARGEST_TEXT_BYTES:,} bytes, this is too large. Check the path.")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path}: this is not UTF-8 text. Save it again as UTF-8.") from None
    except OSError as error:
        raise InputError(f"{path}: cannot read it ({error.strerror}). Check the path.") from None


@exit_as_error()
def import_file(path: Path) -> ModuleType:
    """Runs a Python file afresh. Like a script, it can import the files beside it."""
    name = f"edgeproof_user_{hashlib.sha256(bytes(path.resolve())).hexdigest()[:12]}"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    folder, loaded = path.resolve().parent, set(sys.modules)
    sys.path.insert(0, str(folder))
    try:
        # Compiled here because cached bytecode can miss an edit made within the same second.
        exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
    except EdgeproofError as error:
        raise InputError(f"{path}: {error}") from error
    except Exception as error:
        raise strategy_error(f"{path} could not be loaded", error) from error
    finally:
        sys.path.remove(str(folder))
        if str(folder) not in sys.path:
            sys.path.append(str(folder))
        # Another version of the strategy must get its own helpers, not these.
        for helper in set(sys.modules) - loaded:
            file = getattr(sys.modules[helper], "__file__", None)
            if file and Path(file) in _files_named(folder, helper.partition(".")[0]):
                del sys.modules[helper]
    return module


def source_hash(function: Callable[..., Any]) -> str | None:
    """A hash of the file that defines `function` and of the files beside it that it imports, if it has a file."""
    code = getattr(inspect.unwrap(function), "__code__", None)
    if not code or not Path(code.co_filename).is_file():
        return None
    try:
        return hashlib.sha256(b"".join(sources_of(Path(code.co_filename)).values())).hexdigest()
    except SyntaxError:  # not a Python file, such as a notebook
        return None


def sources_of(path: Path) -> dict[Path, bytes]:
    """A Python file, and the files and packages beside it that it imports."""
    files, sources = [path], {}
    for file in files:
        sources[file] = file.read_bytes()
        for name in _imported(ast.parse(sources[file])):
            files += [other for other in _files_named(path.parent, name) if other not in files]
    return sources


def storable_sources(path: Path) -> dict[str, str]:
    """The same, by relative path, for a copy that must run as it is whatever happens to the originals."""
    sources = sources_of(path)
    for file, source in sources.items():
        functions = (
            node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
        )
        for name in (name for function in functions for name in _imported(function)):
            if _files_named(path.parent, name):
                raise InputError(f"{file}: it imports {name} inside a function. To store it, move that to the top.")
    return {file.relative_to(path.parent).as_posix(): source.decode() for file, source in sources.items()}


def _imported(tree: ast.AST) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module.partition(".")[0]


def _files_named(folder: Path, name: str) -> list[Path]:
    if name != "edgeproof" and (folder / name / "__init__.py").is_file():
        return sorted((folder / name).rglob("*.py"))
    return [file] if (file := folder / f"{name}.py").is_file() else []


def parameters_of(function: Callable[..., Any], given: int) -> dict[str, Any]:
    """A function's arguments after the first `given`, as pydantic field definitions."""
    name = getattr(function, "__name__", repr(function))
    arguments = list(inspect.signature(function).parameters.values())
    if len(arguments) < given:
        raise InputError(f"{name} must take {given} argument{'s' if given > 1 else ''} before its parameters.")
    fields = {}
    for argument in arguments[given:]:
        if argument.kind in (argument.VAR_POSITIONAL, argument.VAR_KEYWORD):
            continue
        annotation = argument.annotation
        default = ... if argument.default is argument.empty else argument.default
        if annotation is argument.empty:
            # An unannotated `level=2` should still take 2.5.
            plain: dict[type, Any] = {bool: bool, int: int | float, float: float, str: str}
            annotation = plain.get(type(plain_default(default)), Any)
        elif isinstance(annotation, str):
            try:
                annotation = eval(annotation, inspect.unwrap(function).__globals__)
            except NameError as error:
                raise InputError(f"{name}: the type of {argument.name!r} is unknown: {error}.") from None
        fields[argument.name] = (annotation, default)
    return fields


def plain_default(default: Any) -> Any:
    return default.default if isinstance(default, FieldInfo) else default


def parameter_model(name: str, fields: Mapping[str, Any]) -> type[BaseModel]:
    freedoms = ConfigDict(arbitrary_types_allowed=True, coerce_numbers_to_str=True, protected_namespaces=())
    config = StrictModel.model_config | ConfigDict(validate_default=True) | freedoms
    try:
        model: type[BaseModel] = create_model(name, __config__=config, **fields)
    except (NameError, PydanticUserError) as error:
        raise InputError(f"{name}: its parameters cannot be used: {error}") from None
    return model


def storable(state: dict[str, Any]) -> dict[str, Any]:
    """A user's `state`, checked to be what it will still be after a restart."""

    def check(value: Any) -> None:
        if isinstance(value, dict) and all(isinstance(key, str) for key in value):
            value = list(value.values())
        if isinstance(value, list | tuple):
            for item in value:
                check(item)
        elif not isinstance(value, str | int | float | None):
            raise InputError(f"state holds {value!r:.60}. To run forward, keep only what JSON can hold in it.")

    check(state)
    return state


class Awaiter:
    """Finishes a user's coroutines, all on one event loop.

    The loop has its own thread, because a notebook's thread is already running one.
    """

    def __init__(self) -> None:
        self._thread: ThreadPoolExecutor | None = None
        self._runner = asyncio.Runner()

    def finish(self, coroutine: Coroutine[Any, Any, Any]) -> Any:
        if threading.current_thread() is not threading.main_thread():
            try:
                asyncio.get_running_loop()
            except RuntimeError:  # Here, so that the worker's time limit can end it.
                return self._runner.run(coroutine)
        self._thread = self._thread or ThreadPoolExecutor(1)
        return self._thread.submit(self._runner.run, coroutine).result(LONGEST_WAIT_SECONDS)

    def close(self) -> None:
        if self._thread:
            self._thread.submit(self._runner.close)
            self._thread.shutdown()
        else:
            self._runner.close()
