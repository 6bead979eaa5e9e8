"""Agents, and every version of their rules."""

import hashlib
import json
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from edgeproof.agents.agent import Agent, LiveTerms, check_name
from edgeproof.errors import InputError, unknown_name, validated
from edgeproof.execution.settings import Settings
from edgeproof.reports.documents.encoding import json_safe
from edgeproof.storage.atomic import write_together
from edgeproof.storage.database import Database
from edgeproof.strategies.base import Definition, Strategy
from edgeproof.strategies.loading import from_rules
from edgeproof.trials.ledger import TrialLedger
from edgeproof.validation.gate.judging import changes_between, check_locks
from edgeproof.validation.gate.runner import Policy

Clock = Callable[[], int]
SYSTEM = "edgeproof"
MIGRATIONS = sorted(Path(__file__).with_name("migrations").glob("*.sql"))
_FAILURE = "{error}. Check the folder and its free space, or choose another --home."


def wall_clock() -> int:
    return time.time_ns() // 10**6


def to_text(value: Any) -> str:
    return json.dumps(json_safe(value))


class AgentStore(AbstractContextManager["AgentStore"]):
    def __init__(self, folder: Path, clock: Clock = wall_clock) -> None:
        self.folder, self.now = folder, clock
        scripts = [migration.read_text(encoding="utf-8") for migration in MIGRATIONS]
        self.db = Database(folder / "edgeproof.sqlite", scripts, _FAILURE)

    def __exit__(self, *_: object) -> None:
        self.db.close()

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Several queries that see one moment, while the worker goes on writing."""
        self.db.run("SAVEPOINT reading")
        try:
            yield
        finally:
            self.db.run("RELEASE reading")

    def names(self) -> list[str]:
        return [row["name"] for row in self.db.all("SELECT name FROM agents ORDER BY name")]

    def agent(self, name: str) -> Agent:
        row = self.db.one(
            "SELECT * FROM agents JOIN versions ON agent = name WHERE name = ? ORDER BY number DESC LIMIT 1", name
        )
        if row is None:
            if not (names := self.names()):
                raise InputError(f"There are no agents in {self.folder}. Add one: edgeproof agent add NAME RULES")
            raise InputError(unknown_name("agent", name, names))
        locked = tuple(json.loads(row["locked"]))
        facts = row["name"], row["kind"], row["cash"], row["policy"], locked, row["history_from"], row["number"]
        return Agent(*facts, definition_of(row), bool(row["paused"]), LiveTerms.model_validate_json(row["live"]))

    def add(
        self,
        name: str,
        strategy: Strategy,
        *,
        by: str,
        cash: float = 1000.0,
        policy: Policy = "standard",
        locked: Collection[str] = (),
        live: LiveTerms | None = None,
    ) -> Agent:
        check_name(name, "an agent")
        validated(Settings, {"cash": cash}, where=name, what="setting")
        check_locks(strategy, locked)
        definition = strategy.definition()
        self.strategy(name, definition).fields()  # what is stored must load again
        with self.db.transaction():
            if self.db.one("SELECT 1 FROM agents WHERE name = ?", name):
                raise InputError(
                    f"There is already an agent called {name}. To change its rules: edgeproof agent update"
                )
            terms = {"kind": strategy.kind, "cash": cash, "policy": policy, "locked": to_text(sorted(locked))}
            self.db.insert(
                "agents", name=name, created_at=self.now(), live=(live or LiveTerms()).model_dump_json(), **terms
            )
            self._insert_version(name, 1, definition, {}, by, "added", None)
        return self.agent(name)

    def change_rules(
        self, name: str, definition: Definition, *, by: str, reason: str, proposal: int | None = None
    ) -> Agent:
        """Adds a version. Any other proposal that waits was tested against the old one, so it becomes void."""
        with self.db.transaction():
            agent, new = self.agent(name), self.strategy(name, definition)
            if new.kind != agent.kind:
                raise InputError(
                    f"{name} is of the kind {agent.kind}, and these rules are {new.kind}. Add a new agent."
                )
            if not (changes := changes_between(self.strategy(name, agent.definition), new)):
                raise InputError(f"These are the rules that {name} already has, so nothing was changed.")
            self._insert_version(agent.name, agent.version + 1, definition, changes, by, reason, proposal)
            sql = "SELECT id FROM proposals WHERE agent = ? AND status IN ('pending', 'trial') AND id IS NOT ?"
            for (waiting,) in self.db.all(sql, agent.name, proposal):
                self.close_proposal(waiting, agent.name, "void", SYSTEM, "the rules changed after it was tested")
        return self.agent(name)

    def rollback(self, name: str, to: int | None, *, by: str, reason: str = "") -> Agent:
        """Makes an earlier version's rules, by default the previous one's, the newest version."""
        with self.db.transaction():
            agent = self.agent(name)
            to = agent.version - 1 if to is None else to
            if not 1 <= to < agent.version:
                choice = f"Choose one from 1 to {agent.version - 1}." if agent.version > 1 else "It has only one."
                raise InputError(f"{agent.name} has no earlier version {to}. {choice}")
            because = f"rolled back to version {to}" + (f": {reason}" if reason else "")
            return self.change_rules(agent.name, self.version(agent.name, to), by=by, reason=because)

    def pause(self, name: str, paused: bool, *, by: str) -> None:
        """A paused agent opens nothing, and its exits keep working."""
        with self.db.transaction():
            if (agent := self.agent(name)).paused != paused:
                self.db.run("UPDATE agents SET paused = ? WHERE name = ?", paused, agent.name)
                self.audit(agent.name, by, "paused" if paused else "resumed")

    def set_live(self, name: str, live: LiveTerms, *, by: str) -> None:
        with self.db.transaction():
            agent = self.agent(name)
            self.db.run("UPDATE agents SET live = ? WHERE name = ?", live.model_dump_json(), agent.name)
            self.audit(agent.name, by, "live terms changed", live.model_dump_json(exclude_defaults=True))

    def version(self, name: str, number: int) -> Definition:
        row = self.db.one("SELECT rules, files FROM versions WHERE agent = ? AND number = ?", name, min(number, 2**62))
        if row is None:
            raise InputError(f"{name} has no version {number}. `edgeproof agent show {name}` lists them.")
        return definition_of(row)

    def strategy(self, name: str, definition: Definition) -> Strategy:
        """Its code and prompt come from the database, whatever has since happened to the user's files."""
        folder = self.folder / "code" / hashlib.sha256(to_text(definition.files).encode()).hexdigest()[:16]
        contents = {file: text.encode() for file, text in definition.files.items()}
        if any(
            not (folder / file).is_file() or (folder / file).read_bytes() != text for file, text in contents.items()
        ):
            write_together(folder, contents)
        return from_rules(folder / f"{name}.toml", definition.rules).named(name)

    def close_proposal(self, number: int, agent: str, status: str, by: str, note: str, at: int | None = None) -> None:
        sql = "UPDATE proposals SET status = ?, decided_at = ?, decided_by = ?, note = ? WHERE id = ?"
        self.db.run(sql, status, self.now() if at is None else at, by, note, number)
        self.audit(agent, by, status, note, number)

    def audit(self, agent: str, actor: str, action: str, detail: str = "", proposal: int | None = None) -> None:
        self.db.insert(
            "audit", time=self.now(), agent=agent, actor=actor, action=action, proposal=proposal, detail=detail
        )

    def fixes_tried(self, agent: str) -> int:
        """By its reviews. Nothing lowers it."""
        with TrialLedger(self.folder) as ledger:
            return ledger.count_from("review", agent)

    def _insert_version(
        self, name: str, number: int, definition: Definition, changes: Any, by: str, reason: str, proposal: int | None
    ) -> None:
        documents = {"rules": to_text(definition.rules), "files": to_text(definition.files)}
        described = to_text({field: {"from": old, "to": new} for field, (old, new) in changes.items()})
        facts = {"created_at": self.now(), "author": by, "reason": reason, "proposal": proposal}
        self.db.insert("versions", agent=name, number=number, changes=described, **documents, **facts)
        self.audit(name, by, f"version {number}", reason, proposal)


def definition_of(row: Any) -> Definition:
    return Definition(json.loads(row["rules"]), json.loads(row["files"]))
