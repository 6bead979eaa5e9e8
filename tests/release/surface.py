"""Lists the public names, arguments and flags, and says which of the release's are gone."""

import importlib.util
import inspect
from enum import Enum
from pathlib import PurePath

import typer

import edgeproof as ep
from edgeproof import cli
from tests.model_server import ModelServer
from tests.release.cases import AAA, HISTORY, LAUNCHES, ask

REQUIRED = "<required>"

# Users receive these, and never build them, so the arguments of their constructors are not public.
_RECEIVED = {"Candles", "Market", "Markets", "Portfolio", "Run"}


def python_surface():
    """Each name has its arguments, or None if it is not called."""
    found = dict.fromkeys(f"edgeproof.cli.{name}" for name in ("app", "main") if hasattr(cli, name))
    if importlib.util.find_spec("edgeproof.__main__"):
        found["python -m edgeproof"] = None
    events = {name: each for name, each in vars(ep.events).items() if _is_event(each)}
    exported = {f"ep.{name}": getattr(ep, name) for name in ep.__all__}
    for name, value in (exported | {f"ep.events.{name}": each for name, each in events.items()}).items():
        is_error = inspect.isclass(value) and issubclass(value, Exception)
        is_called = callable(value) and not is_error and name.removeprefix("ep.") not in _RECEIVED
        found[name] = arguments(value) if is_called else None
        if inspect.isclass(value):
            found |= _members(name, value)
        if is_error:
            found |= {f"{name} is an {base}": None for base, each in exported.items() if each in value.__mro__[1:]}
    found |= {f"ep.events.{name}.type is {each.type}": None for name, each in events.items() if hasattr(each, "type")}
    for name, value in _received().items():
        found |= _members(name, value)
        found |= dict.fromkeys(f"{name}[{key}]" for key in getattr(value, "columns", ()))
    return found


def _is_event(value):
    return inspect.isclass(value) and issubclass(value, ep.events.Event)


def _received():
    """The objects that users are handed, each under the expression that gives it."""
    seen = {}

    @ep.engine(needs=["spot", "lending"])
    def watching(markets, portfolio):
        if portfolio.holdings:
            seen["markets.pools()[0]"] = markets.pools("lending")[0]
            seen["portfolio.holdings[symbol]"] = portfolio.holdings["BTC"]
        return [ep.spot("BTC", 50)]

    ep.backtest(watching, HISTORY, days=1)
    run = ep.backtest("rules/signals.py:limits", AAA)
    tokens, engine = ep.backtest("rules/busiest.toml", LAUNCHES), ep.backtest("rules/mixed.py", HISTORY)
    gate = ep.gate("rules/cross.py", ["rules/cross.toml"], AAA, window_days=1)
    sweep = ep.sweep("rules/cross.py", AAA, {"lookback": [3, 6]}, workers=1)
    trial = ep.ai_train("datasets", recent=0)
    trade = tokens.trades.row(0, named=True)
    with ModelServer() as server:
        call = ask("ollama", server, offline=True)
    return seen | {
        "run": run,
        **{f"run.{name}": getattr(run, name) for name in ("statistics", "drawdown", "recipe", "benchmark")},
        **{f"run.{name}": getattr(run, name) for name in ("trades", "equity", "decisions")},
        "run.tables[name]": run.tables["rejections"],
        "token_run.trades": tokens.trades,
        "engine_run.trades": engine.trades,
        "candles.to_frame()": ep.read_candles(AAA).to_frame(),
        "simulate_launches()": ep.simulate_launches(0.05, launches_per_hour=2),
        "compare()[0]": ep.compare("home/runs/signal", ["sweep/equity.parquet"])[0],
        "gate()": gate,
        "gate().fixes[0]": gate.fixes[0],
        "gate().fixes[0].evidence": gate.fixes[0].evidence,
        "gate().fixes[0].checks[name]": gate.fixes[0].checks["drawdown"],
        "sweep()": sweep,
        "sweep().ranking": sweep.ranking,
        "ai_train()": trial,
        "ai_train().score": trial.score,
        "ai_train().variants[0]": trial.variants[0],
        "ai_train().variants[0].answers": trial.variants[0].answers,
        "explain()": ep.explain("rules/busiest.toml", LAUNCHES, trade["symbol"], trade["entry_time"]),
        "model.call()": call,
    }


def _members(name, value):
    """Those that edgeproof defines, without what comes from `tuple`, `Exception` or a library."""
    kind = value if inspect.isclass(value) else type(value)
    own = [base for base in kind.__mro__ if base.__module__.startswith("edgeproof")]
    names = {member for base in own for member in (*vars(base), *inspect.get_annotations(base))}
    if own and value is not kind:
        names |= set(getattr(value, "__dict__", ()))
    found = {}
    for member in sorted(each for each in names if not each.startswith("_") and each != "model_config"):
        method = inspect.getattr_static(kind, member, None)
        found[f"{name}.{member}"] = arguments(method)[1:] if inspect.isfunction(method) else None
    return found


def arguments(function):
    """As `name kind default`. What `**keywords` takes is pinned by the tests that pass those keywords."""
    kinds = {"POSITIONAL_ONLY": "position", "POSITIONAL_OR_KEYWORD": "either", "KEYWORD_ONLY": "keyword"}
    return [
        f"{each.name} {kinds[each.kind.name]} {REQUIRED if each.default is each.empty else _default(each.default)}"
        for each in inspect.signature(function).parameters.values()
        if each.kind.name in kinds
    ]


def _default(value):
    value = value.value if isinstance(value, Enum) else value
    value = value.as_posix() if isinstance(value, PurePath) else value
    return repr(int(value) if isinstance(value, float) and value.is_integer() else value)


def command_surface(command=None, name="edgeproof"):
    """Arguments and flags by command. A flag that takes a value ends in `=`, and one that repeats in `...`."""
    command = command or typer.main.get_command(cli.app)
    found = {name: []}
    for each in command.params:
        default = REQUIRED if each.required else _default(each.default)
        repeats = "..." if each.multiple or each.nargs == -1 else ""
        if each.param_type_name == "argument":
            found[name].append(f"{each.name}{repeats} position {default}")
        else:
            value = "" if each.is_flag else "="
            found[name] += [f"{flag}{value}{repeats} keyword {default}" for flag in (*each.opts, *each.secondary_opts)]
    for inner, each in getattr(command, "commands", {}).items():
        found |= command_surface(each, f"{name} {inner}")
    return found


def broken(then, now):
    """A line for each use of the release that would no longer work, or would mean something else."""
    found = []
    for name, old in then.items():
        if name not in now:
            found.append(f"{name} is gone")
        elif old is not None and now[name] is None:
            found.append(f"{name} can no longer be called")
        elif old is not None:
            found += [f"{name}: {problem}" for problem in _broken_arguments(old, now[name])]
    return found


def _broken_arguments(then, now):
    old, new = ([each.split(" ", 2) for each in listed] for listed in (then, now))
    old_places, new_places = ([each for each in listed if each[1] != "keyword"] for listed in (old, new))
    named = {each[0].removesuffix("..."): each for each in new if each[1] != "position"}
    matched = []
    for each in old:
        name, kind, default = each
        place = None if kind == "keyword" else old_places.index(each)
        in_place = new_places[place] if place is not None and place < len(new_places) else None
        match = in_place if kind == "position" else named.get(name.removesuffix("..."))
        matched.append(match)
        if match is None:
            yield f"{name} is gone"
        elif kind == "either" and match != in_place:
            yield f"{name} is no longer argument {place + 1}"
        elif name.endswith("...") and not match[0].endswith("..."):
            yield f"{name} can no longer be repeated"
        elif default not in (REQUIRED, match[2]):
            yield f"the default of {name} was {default}, and is {match[2]}"
    yield from (f"{each[0]} is new, and required" for each in new if each not in matched and each[2] == REQUIRED)


def broken_answers(then, now):
    """The same for the statuses and keys of commands and routes."""
    found = []
    for name, old in then.items():
        if old["status"] != now[name]["status"]:
            found.append(f"{name}: the status was {old['status']}, and is {now[name]['status']}")
        else:
            found += [f"{name}: the key {key} is gone" for key in sorted({*old["keys"]} - {*now[name]["keys"]})]
    return found
