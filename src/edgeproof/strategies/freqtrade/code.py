"""What a strategy's methods mention, read from its source."""

import ast
from collections import defaultdict
from collections.abc import Collection, Iterable

STARTING = ("__init__", "bot_start")
POPULATING = ("populate_entry_trend", "populate_exit_trend", "populate_buy_trend", "populate_sell_trend")
CALLBACKS = (
    *("custom_exit", "custom_sell", "custom_stoploss", "confirm_trade_entry", "confirm_trade_exit"),
    *("custom_stake_amount", "adjust_trade_position", "leverage", "bot_loop_start", "order_filled"),
)


class Mentions:
    """It goes by name alone, so it may find too much. It misses only names that are put together as the code runs."""

    def __init__(self, sources: Iterable[bytes]) -> None:
        self._words: dict[str, set[str]] = defaultdict(set)
        for node in (node for source in sources for node in _definitions(ast.parse(source))):
            words = {word for part in ast.walk(node) if (word := _word(part))}
            if isinstance(node, ast.FunctionDef):
                self._words[node.name] |= words
            elif isinstance(node, ast.Assign | ast.AnnAssign):
                for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                    self._words[_word(target)] |= words

    def reached_from(self, methods: Iterable[str]) -> set[str]:
        """The names and texts in these methods, and in the functions and constants that those name."""
        found, waiting = set[str](), list(methods)
        while waiting:
            new = self._words.get(waiting.pop(), set()) - found
            found |= new
            waiting += new
        return found


def is_mentioned(column: str, words: Collection[str]) -> bool:
    """By its name, or by the start or the end of one such as f"ema_{length}"."""
    starts = (column[: at + 1] for at, letter in enumerate(column) if letter == "_")
    ends = (column[at:] for at, letter in enumerate(column) if letter == "_")
    return any(part in words for part in (column, column.rstrip("0123456789"), *starts, *ends) if part != "_")


def _definitions(node: ast.AST) -> Iterable[ast.AST]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.FunctionDef | ast.Assign | ast.AnnAssign):
            yield child
        else:
            yield from _definitions(child)


def _word(node: ast.AST) -> str:
    match node:
        case ast.Name(id=word) | ast.Attribute(attr=word) | ast.Constant(value=str(word)):
            return word
    return ""
