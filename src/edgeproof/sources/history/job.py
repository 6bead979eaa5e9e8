"""What the download of each part of the history is given, and what it reports."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from edgeproof.errors import EdgeproofError, ServiceError
from edgeproof.market.candles.series import CandleColumns
from edgeproof.market.clock import DAY, HOUR
from edgeproof.notices import Notice
from edgeproof.sources.feeds import Feed, Progress, download
from edgeproof.sources.history import folder
from edgeproof.sources.refusals import HttpError, PauseError, RegionalBlockError
from edgeproof.sources.settings import DownloadSettings

_FAILURES_IN_A_ROW = 5


@dataclass
class Job:
    root: Path
    settings: DownloadSettings
    now: int
    clock: Callable[[], int]  # `now`, moved on by the time that has passed since
    aliases: Mapping[str, str]
    thorough: bool  # Once a day, gaps and faded pools are asked for again.
    on_progress: Progress
    added: int = 0
    warnings: list[Notice] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    @property
    def start(self) -> int:
        return self.now - round(self.settings.history_days * DAY)

    def each(self, names: Collection[str], work: Callable[[str], None], *, one_service: bool = True) -> None:
        """One market's failure does not stop the others, unless the service that they share seems to be down."""
        in_a_row = 0
        for done, name in enumerate(names, 1):
            try:
                work(name)
                in_a_row = 0
            except EdgeproofError as error:
                if one_service and isinstance(error, RegionalBlockError | PauseError):
                    raise
                self.failures.append(f"{name}: {error}")
                in_a_row += isinstance(error, HttpError) and error.status not in (400, 404)
            if one_service and in_a_row == _FAILURES_IN_A_ROW and done < len(names):
                raise ServiceError(f"Stopped after {in_a_row} failures in a row, with {len(names) - done:,} to go.")
            self.on_progress(100 * done / len(names))

    def candles(self, path: Path, feed: Feed, start: int, *, fill_gaps: bool) -> None:
        held = folder.held_times(path)
        if len(held):
            next_hour = int(held[-1]) + HOUR
            start = min(start, next_hour) if fill_gaps else next_hour

        def save(columns: CandleColumns) -> None:
            self.added += folder.add_candles(path, columns)

        self.warnings += download(feed, path.stem, HOUR, held, save, start=start, end=self.now).warnings
        if not path.exists():
            self.warnings.append(
                Notice("too_few_candles", f"{path.stem}: the source has too few candles, so it is not in the history.")
            )
