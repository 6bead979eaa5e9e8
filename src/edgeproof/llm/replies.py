"""Finds the JSON objects in a reply, among the prose, the fences and the thinking that models put around them."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

MOST_OBJECTS = 100

_THOUGHT = r"(?:think|thinking|thought|reasoning)"
_OPENS = rf"[<\[◁]{_THOUGHT}[>\]▷]|<\|channel\|?>(?:analysis|thought)"
_CLOSES = rf"[<\[◁]/{_THOUGHT}[>\]▷]|<\|channel\|>final|<channel\|>"
_MARK = re.compile(rf"""(?P<opens>{_OPENS})|(?P<closes>{_CLOSES})|\{{(?=\s*(?:["']|//|/\*|\w+\s*:))""", re.I)
_END_OF_THOUGHT = re.compile(_CLOSES, re.I)
_TOKEN = re.compile(
    r"""(?P<blank>\s+|//[^\n]*|/\*.*?\*/)|"(?:[^"\\]|\\.)*+"|'(?P<quoted>(?:[^'\\]|\\.)*+)'"""
    r"|(?P<word>[A-Za-z_]\w*)|-?\d[\w.+-]*|[-{}\[\],:]",
    re.S,
)
_PYTHON = {"True": "true", "False": "false", "None": "null"}


class UnclearReplyError(Exception):
    """Any answer taken from the reply would be a guess."""


class Found(NamedTuple):
    objects: list[dict[str, Any]]
    has_prose: bool


def objects_in(text: str) -> Found:
    """The outermost objects, leaving out any in the model's thinking."""
    text = _unwrapped(text)
    objects: list[dict[str, Any]] = []
    prose, at, tried = "", 0, 0
    while mark := _MARK.search(text, at):
        prose += text[at : mark.start()]
        if mark["opens"]:
            end = _END_OF_THOUGHT.search(text, mark.end())
            at = end.end() if end else len(text)
        elif mark["closes"]:
            # Some servers put the opening tag in the prompt, so all until here was thinking.
            objects, prose, at = [], "", mark.end()
        else:
            if (tried := tried + 1) > MOST_OBJECTS:
                raise UnclearReplyError(f"the reply holds over {MOST_OBJECTS} JSON objects")
            source, at = _as_json(text, mark.start())
            if isinstance(value := _parsed(source), dict):
                objects.append(value)
    return Found(objects, bool(re.search(r"\w", re.sub(r"```\w*", "", prose + text[at:]))))


def nested(value: Any) -> Iterator[dict[str, Any]]:
    """The outermost objects in a list, or the value itself if it is one."""
    if isinstance(value, dict):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from nested(item)


def _unwrapped(text: str) -> str:
    """Content that came as a list of parts is recorded as JSON, and some models give their answer as a JSON string."""
    match _parsed(text):
        case str(inner):
            return inner
        case [{"type": "text" | "output_text" | "thinking" | "reasoning"}, *_] as parts:
            said = (part for part in nested(parts) if part.get("type") in ("text", "output_text"))
            return "".join(str(part.get("text", "")) for part in said)
    return text


def _as_json(text: str, at: int) -> tuple[str, int]:
    """The object that starts here, and where it ends. Python's and JavaScript's spellings become JSON's."""
    tokens: list[str] = []
    depth, word = 0, None
    while token := _TOKEN.match(text, at):
        at = token.end()
        if token["blank"]:
            continue
        piece = token[0]
        if piece == ":" and word:
            tokens[-1] = f'"{word}"'
        elif piece in ("}", "]") and tokens[-1] == ",":
            tokens.pop()
        elif token["quoted"] is not None:
            inner = re.sub(r"""\\.|\"""", lambda each: {"\\'": "'", '"': '\\"'}.get(each[0], each[0]), token["quoted"])
            piece = f'"{inner}"'
        word = token["word"]
        tokens.append(_PYTHON.get(piece, piece))
        depth += (piece == "{") - (piece == "}")
        if not depth:
            break
    return " ".join(tokens), at


def _parsed(source: str) -> Any:
    try:
        return json.loads(source, strict=False, object_pairs_hook=without_conflicts)
    except ValueError:
        return None


def without_conflicts(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for name, value in pairs:
        if name in fields and fields[name] != value:
            raise UnclearReplyError(f"the reply gives two values for {name[:40]!r}")
        fields[name] = value
    return fields
