"""What a JSON-RPC node's refusal means. Nodes share no code for these, and send them under any HTTP status."""

import json
import re
from typing import Any

from edgeproof.errors import ServiceError

_TOO_MUCH = re.compile(r"exceed|are allowed|range|too (many|large|big)|more than|limited to|timed? ?out", re.I)
_TOO_OFTEN = re.compile(r"\brate|too many requests|quota|capacity|per second|request limit", re.I)
_OF_BLOCKS = re.compile(r"range|blocks", re.I)
_OF_LOGS = re.compile(r"results|logs matched|response size|timed? ?out", re.I)
_MOST_BLOCKS = re.compile(r"(?:only|over|max(?:imum)?(?: block range)?|limited to(?: a)?):? ([1-9][\d,]*)\b", re.I)


class TooMuchError(ServiceError):
    """A smaller question might be answered."""

    def __init__(self, message: str, words: str) -> None:
        super().__init__(message)
        self.is_too_wide = bool(_OF_BLOCKS.search(words) and not _OF_LOGS.search(words))  # whatever the blocks hold
        named = _MOST_BLOCKS.search(words)
        self.most_blocks = int(named[1].replace(",", "")) if named else None


def is_too_much(words: str) -> bool:
    return bool(_TOO_MUCH.search(words) and not _TOO_OFTEN.search(words))


def status_of(status: int, content: bytes) -> int:
    """The HTTP status that a reply amounts to."""
    return 429 if any(map(_is_too_often, _errors(content))) else status


def status_of_logs(status: int, content: bytes) -> int:
    """The same for a request of logs, which is no use repeating if it asks for too much."""
    status = status_of(status, content)
    too_much = any(is_too_much(str(error.get("message"))) for error in _errors(content))
    return 413 if too_much and status not in (200, 429) else status


def _is_too_often(error: dict[str, Any]) -> bool:
    return error.get("code") == 429 or bool(_TOO_OFTEN.search(str(error.get("message"))))


def _errors(content: bytes) -> list[dict[str, Any]]:
    try:
        reply = json.loads(content) if b'"error"' in content else []
    except ValueError:
        return []
    replies = (each for each in (reply if isinstance(reply, list) else [reply]) if isinstance(each, dict))
    return [each["error"] for each in replies if isinstance(each.get("error"), dict)]
