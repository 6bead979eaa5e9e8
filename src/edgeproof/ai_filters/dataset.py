"""Finds and reads datasets of past trades: JSON Lines, in TradeJS's row format."""

import json
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Annotated, Any, BinaryIO, Literal

from pydantic import BaseModel, BeforeValidator, Field, ValidationError
from pydantic.alias_generators import to_camel

from edgeproof.ai_filters.payload import Payload, from_json
from edgeproof.errors import InputError, unknown_name
from edgeproof.notices import Notice

FORMAT_VERSION = 1

_LAST_TIME = 253_402_300_799_999  # the end of the year 9999
_PART = re.compile(r"(.+)-part(\d{1,9})\.jsonl")


@dataclass(frozen=True)
class OldPrompt:
    """What an old row holds in place of a payload."""

    system: str
    human: str


@dataclass(frozen=True, slots=True)
class DatasetRow:
    """A trade's outcome and where its line is. Payloads stay on disk, since together they can outgrow memory."""

    id: str
    strategy: str
    symbol: str
    direction: str
    time: int
    exit_time: int | None
    kind: str
    profit: float
    stake: float | None
    run: str
    config: str
    simulated: bool
    filtered: bool
    has_payload: bool
    path: Path
    line: int
    offset: int

    @property
    def place(self) -> str:
        return f"{self.path}, line {self.line}"

    def order(self) -> tuple[int, str, str]:
        """Ties are never left in the file's order, which is that of the exits and so tells of the outcome."""
        return self.time, self.symbol, self.id


class _Line(BaseModel, alias_generator=to_camel, allow_inf_nan=False, coerce_numbers_to_str=True):
    format_version: int = FORMAT_VERSION
    signal_id: str
    strategy_name: str
    symbol: str
    direction: Annotated[Literal["LONG", "SHORT"], BeforeValidator(lambda text: str(text).upper())]
    timestamp: int = Field(ge=0, le=_LAST_TIME)
    profit: float = Field(strict=True, ge=-1e15, le=1e15)
    payload: dict[str, Any] | None = None
    system_prompt: str | None = None
    human_prompt: str | None = None
    trade_result: dict[str, Any] | None = None
    backtest_run_id: str | None = None
    test_suite_id: str | None = None
    config_id: str | None = None
    simulated: bool | None = None
    filtered: bool | None = None


def slug(name: str) -> str:
    """A name as it stands in a file's name. It can never lead out of the folder."""
    return re.sub(r"[^a-z0-9_-]+", "_", name.lower()).strip("_")[:60] or "strategy"


def files_of(folder: Path, kind: Literal["chunk", "merged"], strategy: str | None = None) -> list[tuple[str, Path]]:
    """The folder's files of one kind, each with the id or the time stamp in its name."""
    label = r"(\d{1,20})(?:-part\d+)?" if kind == "merged" else "(.+)"
    pattern = re.compile(rf"ai-dataset-(.+)-{kind}-{label}\.jsonl")
    found = [(name, path) for path in sorted(folder.glob("*.jsonl")) if (name := pattern.fullmatch(path.name))]
    if strategy and found and slug(strategy) not in (known := {slug(name[1]) for name, _ in found}):
        raise InputError(f"{folder}: {unknown_name('strategy', strategy, sorted(known))}")
    return [(name[2], path) for name, path in found if not strategy or slug(name[1]) == slug(strategy)]


def latest_dataset(folder: Path, strategy: str | None = None) -> Path:
    if merged := files_of(folder, "merged", strategy):
        return max(merged, key=lambda file: int(file[0]))[1]
    first = "" if files_of(folder, "chunk") else "`edgeproof backtest` with --ai, then "
    raise InputError(f"{folder} holds no merged dataset. Run {first}`edgeproof ai-export`, or name one with --file.")


def parts_of(path: Path) -> list[Path]:
    """Every file of the dataset that `path` names, or is one part of."""
    part = _PART.fullmatch(path.name)
    if path.exists() and not part:
        return [path]
    stem = part[1] if part else path.stem
    names = (_PART.fullmatch(file.name) for file in path.parent.glob("*.jsonl"))
    parts = {int(name[2]): path.with_name(name[0]) for name in names if name and name[1] == stem}
    if not parts or (part and not path.exists()):
        raise InputError(f"{path}: no such dataset. Check the path.")
    if lacking := next((number for number in range(1, max(parts)) if number not in parts), None):
        raise InputError(f"{path}: part {lacking} of this dataset is missing. Restore it, or export the dataset again.")
    return [parts[number] for number in sorted(parts)]


def read_rows(path: Path, torn: list[Notice] | None = None) -> Iterator[DatasetRow]:
    """A last line that was cut short is refused too, unless there is a `torn` list to note it in."""
    with _opened(path) as file:
        offset = 0
        for number, text in enumerate(file, 1):
            if text.strip():
                try:
                    values = _parsed(text, f"{path}, line {number}")
                except InputError:
                    if torn is None or text.endswith(b"\n"):
                        raise
                    torn.append(
                        Notice("torn_line", f"{path}, line {number} was cut short, as by a crash, and is left out.")
                    )
                    return
                yield _row(values, path, number, offset)
            offset += len(text)


def whole_rows(rows: Iterable[DatasetRow]) -> Iterator[dict[str, Any]]:
    """Each row's line, read again."""
    for path, together in groupby(rows, lambda row: row.path):
        with _opened(path) as file:
            for row in together:
                file.seek(row.offset)
                values = _parsed(file.readline(), row.place)
                if "signalId" not in values or values.get("profit") != row.profit:
                    raise InputError(f"{path} changed while it was being read. Run this again.")
                yield values


def cases_of(rows: Sequence[DatasetRow]) -> Iterator[Payload | OldPrompt]:
    """What a filter may see of each row. The outcome goes no further than here."""
    for row, values in zip(rows, whole_rows(rows), strict=True):
        if row.has_payload:
            yield values["payload"]
        else:
            yield OldPrompt(str(values.get("systemPrompt") or ""), str(values["humanPrompt"]))


@contextmanager
def _opened(path: Path) -> Iterator[BinaryIO]:
    try:
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}. Name a .jsonl file.") from None


def _parsed(text: bytes, place: str) -> dict[str, Any]:
    try:
        values = from_json(text.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{place}: this is not UTF-8 text. Save the file again as UTF-8.") from None
    except json.JSONDecodeError as error:
        problem = f"{error.msg.removesuffix(' at')} at column {error.pos + 1}"
        raise InputError(f"{place}: this is not JSON ({problem}). Each line must hold one whole row.") from None
    except (ValueError, RecursionError):
        raise InputError(f"{place}: a value is too long or too deeply nested. Mend or delete the line.") from None
    if not isinstance(values, dict):
        raise InputError(f"{place}: this is not a JSON object. Each line must hold one whole row.")
    return values


def _row(values: dict[str, Any], path: Path, number: int, offset: int) -> DatasetRow:
    place = f"{path}, line {number}"
    try:
        line = _Line.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        rule = first["msg"].replace("Input should", "it should")
        problem = "is missing" if first["type"] == "missing" else f"is {first['input']!r:.60}, but {rule}"
        raise InputError(f"{place}: `{first['loc'][0]}` {problem}. Mend or delete the line.") from None
    if line.format_version > FORMAT_VERSION:
        raise InputError(f"{place}: formatVersion {line.format_version} is unknown to this release. Upgrade edgeproof.")
    if line.payload is None and not line.human_prompt:
        raise InputError(f"{place}: there is neither a `payload` nor a `humanPrompt`. Mend or delete the line.")
    return DatasetRow(
        id=line.signal_id,
        strategy=sys.intern(line.strategy_name),
        symbol=sys.intern(line.symbol),
        direction=line.direction,
        time=line.timestamp,
        exit_time=_exit_time(line.trade_result or {}),
        # A row does not say what made it, but only a token filter's entries come with no candles.
        kind="token_filter" if (line.payload or {}).get("indicators") == {} else "signal",
        profit=line.profit,
        stake=_stake(line.trade_result or {}),
        run=sys.intern(line.backtest_run_id or line.test_suite_id or ""),
        config=sys.intern(line.config_id or ""),
        simulated=bool(line.simulated),
        filtered=bool(line.filtered),
        has_payload=line.payload is not None,
        path=path,
        line=number,
        offset=offset,
    )


def _exit_time(result: dict[str, Any]) -> int | None:
    time = result.get("exitTimestamp")
    return int(time) if isinstance(time, int | float) and 0 <= time <= _LAST_TIME else None


def _stake(result: dict[str, Any]) -> float | None:
    try:
        stake = float(result.get("stake") or float(result["qty"]) * float(result["entryPrice"]))
    except (KeyError, TypeError, ValueError, OverflowError):
        return None
    return stake if 1e-15 < stake < 1e15 else None
