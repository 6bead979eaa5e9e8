"""The strategies that a user has put in the workspace by hand. A request picks one from their listing."""

import ast
from importlib.resources import files
from pathlib import Path

from edgeproof.agents.workspace import Workspace
from edgeproof.errors import InputError, unknown_name
from edgeproof.strategies.base import Strategy
from edgeproof.strategies.loading import load_strategy

EXAMPLE = "example"  # the starter that `edgeproof init` writes


def strategies_folder(workspace: Workspace) -> Path:
    return workspace.folder / "strategies"


def strategy_names(workspace: Workspace) -> list[str]:
    """Without running any. A file that has several is listed as `file.py:name` for each."""
    names = []
    for path in sorted(strategies_folder(workspace).glob("[!._]*")):
        if path.is_file() and path.suffix in (".py", ".toml"):
            found = _defined_in(path) if path.suffix == ".py" else []
            names += [f"{path.name}:{name}" for name in found] if len(found) > 1 else [path.name]
    return [*names, EXAMPLE]


def strategy_named(workspace: Workspace, name: str) -> Strategy:
    if name not in (names := strategy_names(workspace)):
        raise InputError(unknown_name("strategy", name, names))
    starter = str(files("edgeproof").joinpath("cli/starters/strategy.py"))
    return load_strategy(starter if name == EXAMPLE else strategies_folder(workspace) / name)


def _defined_in(path: Path) -> list[str]:
    try:
        tree = ast.parse(path.read_bytes())
    except (OSError, SyntaxError, ValueError):
        return []  # loading it will say what is wrong
    return [
        node.name
        for node in tree.body
        if isinstance(node, ast.FunctionDef)
        if any(ast.unparse(each).partition("(")[0].endswith(("strategy", "engine")) for each in node.decorator_list)
    ]
