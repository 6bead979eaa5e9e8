"""Polls the sources on each 5-minute boundary, and stores what they knew."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from edgeproof.errors import EdgeproofError, InputError
from edgeproof.market.clock import DAY, HOUR, NEVER, SECOND, iso
from edgeproof.market.snapshots.series import USUAL_SPACING
from edgeproof.market.snapshots.store import SnapshotStore
from edgeproof.notices import Notice
from edgeproof.sources.tokens.lines import LinesSource
from edgeproof.sources.tokens.merging import KINDS, conformed, merged
from edgeproof.sources.tokens.panel import Answers, Indexer, Panel
from edgeproof.sources.tokens.settings import RecordSettings
from edgeproof.sources.tokens.source import GRACE, TokenSource, next_boundary

_BACKFILL_PASSES = 3  # each fills the time that the one before it took


@dataclass(frozen=True, eq=False)
class Poll:
    time: int
    rows: pl.DataFrame  # what is stored for `time`; none in a gap
    written: bool  # false in a gap, and if `time` had been stored before
    failures: Mapping[str, str] = field(default_factory=dict)  # by source
    notes: tuple[Notice, ...] = ()


class Recorder:
    """Where `sources` overlap, the earlier one's figures are kept. `protected` gives the spans never to prune."""

    def __init__(
        self,
        store: SnapshotStore,
        sources: Sequence[TokenSource],
        settings: RecordSettings,
        clock: Callable[[], int],
        sleep: Callable[[float], object],
        protected: Callable[[], Iterable[tuple[int, int]]] = tuple,
    ) -> None:
        self.store, self.settings = store, settings
        self._sources, self._clock, self._sleep, self._protected = sources, clock, sleep, protected
        self._panel = Panel(sources, settings.poll_allowance_seconds, clock)
        self._lines = next((source for source in sources if isinstance(source, LinesSource)), None)
        self._kinds = store.fields() | KINDS

    @property
    def bad_lines(self) -> int:
        return self._lines.bad_lines if self._lines else 0

    def take_notes(self) -> list[Notice]:
        """Those that no poll has carried yet."""
        return self._panel.take_notes()

    def poll(self, time: int) -> Poll:
        """Takes the snapshot for the boundary `time`. One that is stored already is given back as it is."""
        if time != next_boundary(time):
            raise InputError(f"{iso(time)} is not on a 5-minute boundary.")
        notes = [note for earlier in self._piped(time) for note in earlier.notes]
        if len(stored := self.store.read(time, time + 1)):
            notes.append(Notice("snapshot_already_stored", "This snapshot had been stored before."))
            return Poll(time, stored, False, notes=tuple(notes))
        followed = self._followed(time)
        answers = self._panel.ask(time, followed)
        answers.notes += notes
        try:
            if answers.rows:  # before the write, since it may free the space that the snapshot needs
                self.store.prune(time - round(self.settings.keep_days * DAY), self._protected())
        except EdgeproofError as error:
            answers.notes.append(Notice("pruning_failed", f"Old snapshots were not pruned. {error}"))
        return self._write(time, answers, followed)

    def run(self, *, once: bool = False) -> Iterator[Poll]:
        """Polls until it is stopped, or until standard input ends if that is the only source."""
        time = 0
        while True:
            time = max(self._due(), time + USUAL_SPACING)
            if self._lines or not once:
                yield from self._wait(NEVER if once else time)
            if self._is_spent():
                yield from self._piped(NEVER)
                return
            time = self._due() if once else time
            yield from self._piped(time)
            yield self.poll(time)
            if once:
                return

    def backfill(self, days: float) -> Iterator[Poll]:
        """Fills the snapshots that the last `days` lack, from the chain."""
        if not 0 < days <= self.settings.keep_days:
            raise InputError(
                f"--backfill-days {days:g}: give more than 0, and at most keep_days ({self.settings.keep_days:g}), "
                "or the rest would be pruned at once."
            )
        if not (indexer := next((source for source in self._sources if isinstance(source, Indexer)), None)):
            raise InputError("Only the chain has a past to fill from. Add --source chain.")
        end, stored = next_boundary(self._due() - round(days * DAY)), set(self.store.times())
        for _ in range(_BACKFILL_PASSES):
            start, end = end, self._due()
            if lacking := set(range(start, end, USUAL_SPACING)) - stored:
                for time, rows in indexer.backfill(min(lacking), max(lacking) + USUAL_SPACING):
                    if time in lacking:
                        yield self._write(time, Answers({indexer.name: rows}), self._followed(time))

    def _due(self) -> int:
        return next_boundary(self._clock() - GRACE)

    def _is_spent(self) -> bool:
        return bool(self._lines and self._lines.ended and len(self._sources) == 1)

    def _wait(self, until: int) -> Iterator[Poll]:
        """Meanwhile it stores what would hold up standard input. With no `until`, it waits for the end of that."""
        lines = self._lines
        while (left := until - self._clock()) > 0:
            nap = min(left / SECOND, 1.0)  # short, since the machine may sleep, or its clock be set
            if lines and not lines.ended:
                if lines.wait(nap) and not lines.ended:
                    yield from (polls := list(self._piped(until)))
                    self._sleep(0 if polls else nap)
            elif until == NEVER or self._is_spent():
                return
            else:
                self._sleep(nap)

    def _piped(self, before: int) -> Iterator[Poll]:
        """Stores the rows from standard input that no poll will take, such as a file of the past."""
        for time, rows in self._lines.overdue(before) if self._lines else ():
            answers = Answers({LinesSource.name: rows})
            if len(stored := self.store.read(time, time + 1)):
                note = Notice(
                    "late_rows", f"stdin: Rows that were left out, since their snapshot had been stored: {len(rows):,}."
                )
                yield Poll(time, stored, False, notes=(note,))
                continue
            if time < self._clock() - self.settings.keep_days * DAY:
                answers.notes.append(
                    Notice("rows_too_old", "Some rows are older than keep_days, so the next live poll will prune them.")
                )
            yield self._write(time, answers, self._followed(time))

    def _followed(self, time: int) -> dict[str, str | None]:
        """Read from the store, so that a restart changes nothing. Each token has the source that last priced it."""
        if (last := self.store.latest_time(time)) is None:
            return {}
        # Counted from the last snapshot, so that even after a long outage each token gets one more price.
        since = last - round(self.settings.follow_hours * HOUR) + 1
        names = ("token", "active", "priced_by")
        empty = pl.DataFrame(schema={name: KINDS[name] for name in names})
        rows = pl.concat([empty, self.store.read(since, time, names)], how="diagonal")
        tokens = rows.group_by("token").agg(pl.col("active").any(), pl.col("priced_by").drop_nulls().last())
        return dict(tokens.filter("active").select("token", "priced_by").iter_rows())

    def _write(self, time: int, answers: Answers, followed: Mapping[str, str | None]) -> Poll:
        frames, notes = {}, [*answers.notes, *self.take_notes()]
        for name, answer in answers.rows.items():
            frames[name], clashing = conformed(answer, self._kinds)
            notes += [
                Notice("column_type_clash", f"{name}: {each} was left out, since it is stored with another type.")
                for each in clashing
            ]
        rows = merged(frames, followed, self.settings.min_trades_1h)
        # Rows that only say "missed" would count as coverage, where there is none.
        if rows["missed"].all() or not self.store.add(time, rows):
            return Poll(time, rows.clear(), False, answers.failures, tuple(notes))
        if vanished := len(followed.keys() - set(rows["token"])):
            notes.append(Notice("tokens_vanished", f"Followed tokens that their source no longer lists: {vanished:,}."))
        return Poll(time, self.store.read(time, time + 1), True, answers.failures, tuple(notes))
