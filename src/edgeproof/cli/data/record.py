"""`edgeproof record`"""

from collections import Counter, deque
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any

import typer

from edgeproof.cli import options
from edgeproof.cli.output import show, warn
from edgeproof.errors import InputError, ServiceError
from edgeproof.market.clock import iso
from edgeproof.notices import Notice
from edgeproof.reports.blocks import Note
from edgeproof.reports.documents.encoding import to_json, with_codes
from edgeproof.reports.wording import plain
from edgeproof.sources.tokens.settings import RecordSettings
from edgeproof.web.settings import open_workspace

if TYPE_CHECKING:
    from edgeproof.sources.tokens.recorder import Poll

_WARNINGS_KEPT = 50


def record(
    context: typer.Context,
    sources: Annotated[
        list[str], typer.Option("--source", metavar="NAME", help="chain, gecko or stdin. May be repeated.")
    ],
    once: Annotated[bool, typer.Option("--once", help="Take one snapshot now, and stop.")] = False,
    backfill_days: Annotated[float | None, typer.Option(help="First fill this many past days from the chain.")] = None,
    gecko_chains: Annotated[
        str | None, typer.Option(metavar="A,B", help="The chains of the gecko source.", show_default="robinhood")
    ] = None,
    keep_days: Annotated[float | None, typer.Option(help="Prune older snapshots.", show_default="5")] = None,
    as_json: options.Json = False,
    home: options.Home = options.DEFAULT_HOME,
) -> None:
    """Record a snapshot of the tokens that are trading, every 5 minutes, for token filters to be tested on."""
    from edgeproof.agents.live.recording import recorder_for

    workspace, tally = open_workspace(home), _Tally()
    with recorder_for(workspace, sources, overrides=options.settings_of(context, RecordSettings)) as recorder:
        with suppress(KeyboardInterrupt):
            if backfill_days is not None:
                tally.follow(recorder.backfill(backfill_days))
            if not once:
                typer.echo(plain(f"Recording into {workspace.snapshots}. Stop with Ctrl-C."), err=True)
            tally.follow(recorder.run(once=once))
        tally.warn(recorder.take_notes())
        summary = tally.summary() | {"bad_lines": recorder.bad_lines, "folder": str(workspace.snapshots)}
    if as_json:
        typer.echo(to_json(with_codes(summary)))
    else:
        counts = "Snapshots: {snapshots:,}. Rows: {rows:,}. Gaps: {gaps:,}. Bad lines: {bad_lines:,}. Folder: {folder}"
        show(Note(plain(counts.format(**summary))))
    if not tally.counts["snapshots"]:
        if tally.failures:
            raise ServiceError(f"Nothing was recorded, since {' and '.join(tally.failures)} failed.")
        if recorder.bad_lines:
            raise InputError("Nothing was recorded. Mend the lines that are named above.")


class _Tally:
    """Tells of each poll as it happens, and keeps no more than totals, since it may run for months."""

    def __init__(self) -> None:
        self.counts = Counter(snapshots=0, rows=0, gaps=0)
        self.failures: Counter[str] = Counter()
        self._span: list[int] = []
        self._warnings: deque[Notice] = deque(maxlen=_WARNINGS_KEPT)
        self._last_notes: tuple[Notice, ...] = ()

    def follow(self, polls: Iterable["Poll"]) -> None:
        for poll in polls:
            if poll.written:
                self.counts.update(snapshots=1, rows=len(poll.rows))
                self._span = [min([*self._span, poll.time]), max([*self._span, poll.time])]
                active, missed = int(poll.rows["active"].sum()), int(poll.rows["missed"].sum())
                line = f"{active:,} active, {len(poll.rows) - active - missed:,} quiet, {missed:,} missed"
            elif len(poll.rows):
                line = "stored before"
            else:
                self.counts.update(gaps=1)
                line = "a gap" if poll.failures else "a gap, since no token qualified"
            typer.echo(f"{iso(poll.time)}  {line}", err=True)
            self.failures.update(poll.failures.keys())
            self.warn(Notice("source_failed", f"{name} failed: {why}") for name, why in poll.failures.items())
            self.warn(note for note in poll.notes if note not in self._last_notes)
            self._last_notes = poll.notes

    def warn(self, warnings: Iterable[Notice]) -> None:
        for warning in warnings:
            self._warnings.append(warning)
            warn([warning])

    def summary(self) -> dict[str, Any]:
        first, last = map(iso, self._span) if self._span else (None, None)
        times = {"first_time": first, "last_time": last}
        return {**self.counts, **times, "failures": dict(self.failures), "warnings": list(self._warnings)}
