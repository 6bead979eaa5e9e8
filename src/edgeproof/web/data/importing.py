"""The jobs that read uploads. They work in the uploads' folder, so that a message names a file as its sender does."""

import shutil
from collections.abc import Sequence
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from edgeproof.agents.workspace import Workspace
from edgeproof.errors import InputError
from edgeproof.execution.settings import Settings
from edgeproof.interop.results.reading import Contents, ResultReader
from edgeproof.market.candles.files import UNNAMED
from edgeproof.market.importing import facts_by_kind, import_data
from edgeproof.market.inventory import Inventory
from edgeproof.notices import Notice
from edgeproof.reports.documents.encoding import json_safe, with_codes
from edgeproof.reports.documents.run import FORMAT_VERSION
from edgeproof.reports.saving import save
from edgeproof.results.builder import with_warnings
from edgeproof.results.run import Run
from edgeproof.storage.atomic import writing
from edgeproof.web.data.catalogue import as_data, catalogue
from edgeproof.web.data.uploads import DataOptions, ResultOptions
from edgeproof.web.jobs.task import JobOutcome, Work, saved_run
from edgeproof.web.runs.saved import UPLOAD, UPLOADED_FILES, keep_note, runs_folder

_NO_SYMBOL = Notice(
    "candles_unused",
    "The file does not name its symbol, so the workspace's candles were not used. Upload it again with --symbol.",
)


@dataclass(frozen=True)
class DataImport:
    folder: Path
    names: Sequence[str]
    options: DataOptions

    def run(self, work: Work) -> JobOutcome:
        work.report("Reading and checking", None)
        with chdir(self.folder):
            inventory = Inventory.read([self.options.file(name) for name in self.names], self.options.symbol)
            if any(columns.symbol == UNNAMED for columns in inventory.series):
                raise InputError("Neither the file nor its name says which symbol these candles are of. Give --symbol.")
            # Candles on a wrong clock are hard to take out again from a browser.
            if clock := [note for columns in inventory.series for note in columns.notes if note.code == "broker_clock"]:
                raise InputError(f"{clock[0]} If it is UTC, give that. Nothing was stored.")
            work.report("Storing", None)
            stores = {name: getattr(work.workspace, name) for name in ("candles", "history", "snapshots")}
            parts = list(import_data(inventory, **stores, replace=self.options.replace))
            warnings = [*inventory.warnings(), *(warning for part in parts for warning in part.warnings)]
        document = with_codes({"format_version": FORMAT_VERSION, **facts_by_kind(parts), "warnings": warnings})
        return JobOutcome(f"/data?job={work.id}", json_safe(document))


class UploadedResult(BaseModel):
    """It is kept with its run, so that a comparison can read it again with candles that came later."""

    format_version: Literal[1] = 1
    file: str
    equity: str | None
    options: ResultOptions

    def read(self, workspace: Workspace, folder: Path) -> Run:
        """Every result in the file becomes a trial."""
        terms = self.options.model_dump(include={"symbol", "cash", "strategy", "start", "end"})
        terms["checked_prices"] = workspace.settings(Settings).get("checked_prices", ())
        with chdir(folder):
            statement = self._contents(ResultReader(**terms)).chosen
            if statement.cash is None and statement.trades is not None:
                raise InputError(f"{self.file} does not state its starting cash, so it has no return. Give --cash.")
            stored, times = catalogue(workspace), statement.fills["time"]
            traded = statement.fills["symbol"].unique().to_list()
            # A broker's name for a market may be unlike ours, and the user's then says which it is.
            named = filter(None, (*traded, self.options.symbol))
            candles = stored.covering(named, times[0], times[-1] + 1) if len(times) else []
            reader = ResultReader(data=as_data(candles) or None, **terms)
            run = reader.run(self._contents(reader), workspace.folder)
        return with_warnings(run, _NO_SYMBOL) if None in traded and stored.groups() else run

    def _contents(self, reader: ResultReader) -> Contents:
        return reader.contents(self.options.file(self.file), self.equity and self.options.file(self.equity))


@dataclass(frozen=True)
class ResultImport:
    folder: Path
    results: Sequence[UploadedResult]

    def run(self, work: Work) -> JobOutcome:
        ids = [work.id] if len(self.results) == 1 else [f"{work.id}-{at + 1}" for at in range(len(self.results))]
        runs = []
        for at, each in enumerate(self.results):
            work.report(f"Reading {each.file}", 100 * at / len(ids) or None)
            runs.append(each.read(work.workspace, self.folder))
        work.report("Writing the report", None)
        for run_id, each, run in zip(ids, self.results, runs, strict=True):
            out = runs_folder(work.workspace) / run_id
            with writing(kept := out / UPLOADED_FILES):
                kept.mkdir(parents=True)
                for name in filter(None, (each.file, each.equity)):
                    shutil.copyfile(self.folder / name, kept / name)
            keep_note(out, UPLOAD, each)
            save(run, out)
        if len(ids) == 1:
            return saved_run(work.id)
        return JobOutcome(f"/compare?baseline={ids[0]}&candidate={ids[1]}" if len(ids) == 2 else "/runs", {"runs": ids})
