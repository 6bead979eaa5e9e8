"""Calls the commands for the tools, on the user's terms."""

import json
import secrets
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from edgeproof.errors import InputError
from edgeproof.mcp.running import run_command
from edgeproof.mcp.terms import RefereeTerms, require_ledger
from edgeproof.reports.documents.encoding import Document
from edgeproof.validation.curves import CASH, HOLD
from edgeproof.validation.verdict.commands import confirm_command, flag_words

_DOCUMENTS = {"backtest": "run.json", "compare": "comparison.json"}
_TOO_LITTLE_DATA = 3


class Referee:
    def __init__(self, terms: RefereeTerms) -> None:
        self.terms = terms
        self._home = terms.home.expanduser().resolve()
        self._runs: dict[str, int | None] = {}  # each backtest, and the seal that it was made under

    async def listing(self, command: str, paths: Sequence[str] = (), **flags: object) -> Document:
        """The JSON of a command that runs no strategy."""
        words = self._words(command, paths, {**flags, "json": True})
        ending = await run_command(words, self.terms.timeout_seconds, printing=True)
        if ending.status:
            raise InputError(ending.error)
        return dict(json.loads(ending.output))

    async def judge(self, command: str, strategies: Sequence[str], **flags: object) -> Document:
        """Runs strategies on the user's data, at the user's costs. A model only replays its recorded answers."""
        for each in strategies:
            if each.lower() not in (HOLD, CASH):
                self.terms.check_strategy(each)
        seal = self.terms.seal
        document = await self._saved(command, strategies, {**flags, **self.terms.flags, "offline": True})
        if command == "backtest":
            self._runs[document["run"]] = seal
        return document

    async def compare(self, runs: Sequence[str], **flags: object) -> Document:
        """Any other run could have had other costs, or have seen the sealed dates."""
        own = [name for name, seal in self._runs.items() if seal == self.terms.seal]
        if unknown := [name for name in runs if name not in (HOLD, CASH, *own)]:
            raise InputError(
                f"{unknown[0]!r} is not a `run` that the backtest tool gave since this server started, or since the "
                "dates were sealed. Backtest it again: a repeat is no new trial."
            )
        return await self._saved("compare", runs, flags, cwd=self._home / "runs")

    async def _saved(
        self, command: str, arguments: Sequence[str], flags: Mapping[str, Any], cwd: Path | None = None
    ) -> Document:
        """The result is read from `--out`, where nothing that a strategy prints can get into it."""
        folder = self._home / "runs" / f"mcp-{command}-{secrets.token_hex(4)}"
        words = self._words(command, arguments, {**flags, "out": folder})
        ending = await run_command(words, self.terms.timeout_seconds, printing=False, cwd=cwd)
        file = folder / _DOCUMENTS.get(command, f"{command}.json")
        # Status 1 is the gate's "no fix passed".
        if ending.status not in (0, 1) or not file.is_file():
            if command == "confirm" and ending.status != _TOO_LITTLE_DATA:
                raise InputError(_withheld(confirm_command(*arguments, **{**flags, "home": self._home})))
            raise InputError(ending.error)
        document = json.loads(file.read_bytes())
        require_ledger(dict(zip(document["warning_codes"], document["warnings"], strict=True)))
        self.terms.check_workspace()
        return {**document, "run": folder.name, "report": str(folder / "report.html")}

    def _words(self, command: str, arguments: Sequence[str], flags: Mapping[str, Any]) -> list[str]:
        # After the two dashes, no argument can pass for a flag.
        return [*command.split(), *flag_words({**flags, "home": self._home}), "--", *arguments]


def _withheld(command: str) -> str:
    return (
        "confirm failed. Its message could hold sealed prices, so it is not shown. Call gate or backtest with the same "
        f"files and params to find the fault. If they work, ask the user to run: {command}"
    )
