"""What a user's function keeps between calls, so that it can be made to forget the candles that it has seen."""

import sys
import sysconfig
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from operator import is_
from pathlib import Path
from types import CellType, CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import numpy as np

from edgeproof.strategies.functions import Function, FunctionStrategy

_ABSENT = object()
# Anything larger is taken for data, and not for state.
_MOST_ITEMS, _MOST_OBJECTS, _MOST_BYTES = 1_000, 5_000, 100_000
_MOST_REMEMBERED = 256
# Python puts these on a class by itself, when an instance is copied or the class is inspected.
_CACHED_BY_PYTHON = ("__slotnames__", "__annotations__")

Contents = dict[Any, Any]


class _Items(tuple[Any, ...]):
    """What a list or a set held."""


class _Rebinding(NamedTuple):
    holder: Any  # kept, so that nothing else takes its id
    first: Contents
    last: Contents


# What earlier runs in this process changed, by the id of its holder.
_changes: dict[int, _Rebinding] = {}
_locks: WeakValueDictionary[str, threading.RLock] = WeakValueDictionary()
_guard = threading.Lock()


class UserState:
    """The globals, closures, attributes, containers and caches within a function's reach."""

    def __init__(self, function: Function) -> None:
        self._package = _module_of(function).partition(".")[0]
        self._holders: dict[int, Any] = {}
        self._names: dict[int, set[str]] = {}  # of a module's globals, only those that the code names
        self._caches: list[Any] = []
        self._walk(function)
        self._left = self._read_all()
        self._clean = dict(self._left)
        self.is_inherited = self._has_cached()  # an earlier run left something
        self.is_kept = False  # this one or an earlier one did

    def note_changes(self) -> None:
        """Call this once, after the real computation, to learn what that left behind."""
        before, self._left = self._left, self._read_all()
        with _guard:
            for key, holder in self._holders.items():
                _, first, last = _changes.pop(key, _Rebinding(holder, {}, {}))
                watched = [name for name in first if name in self._names.get(key, first)]
                # What the user has set since an earlier run is theirs, and stands.
                for name in _differing(last, before[key], watched):
                    del first[name], last[name]
                self._clean[key] = before[key] | {name: first[name] for name in watched if name in first}
                for name in _differing(before[key], self._left[key]):
                    first.setdefault(name, before[key].get(name, _ABSENT))
                    last[name] = self._left[key].get(name, _ABSENT)
                if first:
                    _changes[key] = _Rebinding(holder, first, last)
                self.is_inherited |= bool(_differing(before[key], self._clean[key]))
                self.is_kept |= bool(_differing(self._left[key], self._clean[key]))
            while len(_changes) > _MOST_REMEMBERED:
                del _changes[next(iter(_changes))]
        self.is_kept |= self._has_cached()

    def _has_cached(self) -> bool:
        return any(each.cache_info().currsize for each in self._caches)

    def forget(self) -> None:
        """Puts everything as it was before any run called the function."""
        self._write_all(self._clean)

    def restore(self) -> None:
        """Puts everything as the real computation left it. Caches can only be emptied."""
        self._write_all(self._left)

    def _read_all(self) -> dict[int, Contents]:
        return {key: self._read(holder) for key, holder in self._holders.items()}

    def _write_all(self, wanted: dict[int, Contents]) -> None:
        for key, holder in self._holders.items():
            for name in _differing(self._read(holder), wanted[key]):
                _write(holder, name, wanted[key].get(name, _ABSENT))
        for each in self._caches:
            each.cache_clear()

    def _read(self, holder: Any) -> Contents:
        if holder is sys.modules:
            return {name: holder[name] for name in self._names[id(holder)] if self._is_own(holder.get(name))}
        if id(holder) in self._names:
            return {name: holder[name] for name in self._names[id(holder)] if name in holder}
        if isinstance(holder, dict):
            return dict(holder)
        if isinstance(holder, type):
            return {name: value for name, value in vars(holder).items() if name not in _CACHED_BY_PYTHON}
        if isinstance(holder, CellType):
            with suppress(ValueError):
                return {"": holder.cell_contents}
            return {}
        return {"": holder.tobytes() if isinstance(holder, np.ndarray) else _Items(holder)}

    def _walk(self, function: Function) -> None:
        queue, seen = deque[Any]([function]), dict[int, Any]()
        while queue and len(seen) < _MOST_OBJECTS:
            value = queue.popleft()
            if id(value) not in seen and not isinstance(value, str | bytes | int | float | None):
                seen[id(value)] = value
                queue.extend(self._visit(value))

    def _visit(self, value: Any) -> Iterable[Any]:
        """Notes `value` if it can hold state, and returns what it leads to."""
        if isinstance(value, FunctionType):
            own = self._is_own(sys.modules.get(value.__module__), value.__code__.co_filename)
            reached = [value.__closure__, value.__defaults__, value.__kwdefaults__, vars(value)]
            if own:
                names = set(_names_in(value.__code__))
                # The second holds the modules that it imports as it runs.
                return [*reached, *self._watch(value.__globals__, names), *self._watch(sys.modules, names)]
            return reached if hasattr(value, "__wrapped__") else ()
        if isinstance(value, ModuleType):
            names = {name for name in vars(value) if not name.startswith("__")} if self._is_own(value) else set()
            return self._watch(vars(value), names) if names else ()
        if isinstance(value, tuple):
            return value[:_MOST_ITEMS]
        if isinstance(value, dict | list | set | deque):
            if len(value) > _MOST_ITEMS and id(value) not in _changes:
                return ()
            self._holders[id(value)] = value
            return list(value.values() if isinstance(value, dict) else value)[:_MOST_ITEMS]
        if isinstance(value, np.ndarray):
            if value.flags.writeable and value.dtype.kind in "biuf" and value.nbytes <= _MOST_BYTES:
                self._holders[id(value)] = value
            return ()
        if isinstance(value, CellType) or (isinstance(value, type) and self._is_own_class(value)):
            self._holders[id(value)] = value
            return [*self._read(value).values(), *getattr(value, "__bases__", ())]
        if isinstance(value, _CACHE):
            if self._is_own(sys.modules.get(value.__module__)) or value.__module__ not in sys.modules:
                self._caches.append(value)
            return [value.__wrapped__]
        for kind, attributes in _WRAPPERS.items():
            if isinstance(value, kind):
                return [getattr(value, name) for name in attributes]
        # A library's objects are left alone, but for models: they may hold connections, locks and budgets.
        if isinstance(value, SimpleNamespace) or self._is_own_class(type(value)) or hasattr(type(value), "fit"):
            return [type(value), getattr(value, "__dict__", None)]
        return ()

    def _watch(self, namespace: dict[str, Any], names: set[str]) -> list[Any]:
        self._holders[id(namespace)] = namespace
        self._names.setdefault(id(namespace), set()).update(names)
        return [namespace[name] for name in sorted(names) if name in namespace]

    def _is_own_class(self, kind: type) -> bool:
        return kind.__module__ not in sys.modules or self._is_own(sys.modules[kind.__module__])

    def _is_own(self, module: ModuleType | None, file: str | None = None) -> bool:
        """Whether this is the user's code, and not a library's."""
        package = getattr(module, "__name__", "").partition(".")[0]
        if package == "edgeproof" or package in sys.stdlib_module_names:
            return False
        file = file or getattr(module, "__file__", None)
        return package in (self._package, "__main__") or bool(file and not _is_installed(file))


_CACHE: Any = type(cache(len))
_WRAPPERS: dict[Any, tuple[str, ...]] = {
    partial: ("func", "args", "keywords"),
    MethodType: ("__func__", "__self__"),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
    property: ("fget",),
    FunctionStrategy: ("function",),
}


@contextmanager
def state_of(function: Function) -> Iterator[UserState]:
    """Other threads wait meanwhile with functions of the same module, which may share the state."""
    with _guard:
        lock = _locks.setdefault(_module_of(function), threading.RLock())
    with lock:
        yield UserState(function)


def _module_of(function: Function) -> str:
    while isinstance(function, partial):
        function = function.func
    return getattr(function, "__module__", None) or "__main__"


@cache
def _is_installed(file: str) -> bool:
    path = Path(file)
    return path.is_relative_to(sysconfig.get_path("stdlib")) or bool({"site-packages", "dist-packages"} & {*path.parts})


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def _differing(one: Contents, other: Contents, names: Iterable[Any] | None = None) -> list[Any]:
    names = one | other if names is None else names
    return [name for name in names if not _same(one.get(name, _ABSENT), other.get(name, _ABSENT))]


def _same(one: Any, other: Any) -> bool:
    if isinstance(one, _Items) and isinstance(other, _Items):
        return len(one) == len(other) and all(map(is_, one, other))
    return one is other or (type(one) is type(other) is bytes and one == other)


def _write(holder: Any, name: Any, value: Any) -> None:
    if isinstance(holder, dict):
        if value is _ABSENT:
            del holder[name]
        else:
            holder[name] = value
    elif isinstance(holder, type | CellType):
        if value is _ABSENT:
            delattr(holder, name or "cell_contents")
        else:
            setattr(holder, name or "cell_contents", value)
    elif isinstance(holder, np.ndarray):
        holder[...] = np.frombuffer(value, holder.dtype).reshape(holder.shape)
    else:
        holder.clear()
        (holder.update if isinstance(holder, set) else holder.extend)(value)
