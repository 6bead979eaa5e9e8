"""What the gecko source remembers between polls and across restarts. No price is among it."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from edgeproof.errors import InputError
from edgeproof.market.clock import HOUR, MINUTE
from edgeproof.sources.tokens.fields import Row
from edgeproof.storage.atomic import write_bytes

FORMAT_VERSION = 1


@dataclass
class Watched:
    pool: str
    found: int
    created: float | None = None  # of its earliest pool, so that graduating does not make it young again
    seen: int = 0
    trading: bool = False
    untaxed_contract: bool = False  # a launchpad charges its tax, so the contract's zero is not the whole of it
    asked: int = 0  # when GoPlus last was
    answered: int = 0
    security: Row = field(default_factory=dict)

    def security_at(self, time: int) -> Row:
        """GoPlus's last answer, with its age. Good news lapses after an hour, and bad news does not."""
        facts = dict(self.security)
        if time - self.answered > HOUR:
            facts = {"sellable": False} if facts.get("sellable") is False else {}
            facts |= {"tax_bps": tax} if (tax := self.security.get("tax_bps")) else {}
        if self.untaxed_contract:
            facts = {name: value for name, value in facts.items() if value or not name.endswith("tax_bps")}
        return facts and {**facts, "security_age_minutes": (time - self.answered) / MINUTE}

    def learn(self, time: int, security: Row) -> None:
        if security:
            # An answer that is silent on a trap does not clear it.
            trap = {"sellable": False} if self.security.get("sellable") is False else {}
            self.answered, self.security = time, trap | security


def load_watchlist(path: Path) -> dict[str, Watched]:
    try:
        saved = json.loads(path.read_bytes())
        if saved["format_version"] == FORMAT_VERSION:
            return {token: Watched(**facts) for token, facts in saved["tokens"].items()}
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        pass
    raise InputError(f"{path}: this release cannot read it. Upgrade edgeproof, or delete the file.")


def save_watchlist(tokens: dict[str, Watched], path: Path) -> None:
    saved = {"format_version": FORMAT_VERSION, "tokens": {token: asdict(facts) for token, facts in tokens.items()}}
    write_bytes(json.dumps(saved).encode(), path)
