"""What a kind of strategy must offer to be backtested."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema

from edgeproof.errors import InputError, validated
from edgeproof.execution.entry_filter import EntryFilter
from edgeproof.execution.forward import Resumable
from edgeproof.execution.logbook import Logbook
from edgeproof.execution.settings import Settings
from edgeproof.market.clock import Moment, Period, iso
from edgeproof.market.tables.opening import Source
from edgeproof.notices import Notice
from edgeproof.results.builder import with_warnings
from edgeproof.results.run import Run
from edgeproof.strategies.advisor import Advisor

# These say what trading costs. A fix or a sweep that changed them would only change the answer.
COST_RULES = ("stale_haircut_pct", "apy_haircut_pct")


class WarmingUp(BaseException):
    """A strategy asked for more history than there is yet. Its own `except Exception` lets this by."""

    def __init__(self, interval: str, needed: int, available: int | None = None) -> None:
        had = "" if available is None else f", and there were {available:,}"
        super().__init__(f"it needs {needed:,} closed {interval} candles{had}")


@dataclass(frozen=True)
class Setup:
    """All that a run needs besides the strategy."""

    data: Any
    symbol: str | None
    period: Period
    settings: Settings
    logbook: Logbook
    advisor: Advisor | None = None
    entry_filter: EntryFilter | None = None
    held: tuple[str, ...] = ()  # positions that an earlier version of the rules left open
    funding: Source | None = None
    exits_only: bool = False  # the user's code is not asked, and open positions keep the exits that they have

    @classmethod
    def of(
        cls,
        data: Any,
        *,
        symbol: str | None = None,
        funding: Source | None = None,
        start: Moment | None = None,
        end: Moment | None = None,
        days: float | None = None,
        seal: int | None = None,
        listening: bool = False,
        model: Any = None,
        entry_gate: EntryFilter | None = None,
        **settings: Any,
    ) -> Self:
        checked = validated(Settings, settings, where="backtest", what="setting")
        return cls(
            data,
            symbol,
            replace(Period.parse(start, end, days), seal=seal),
            checked,
            Logbook(listening),
            model and Advisor(model),
            entry_gate,
            funding=funding,
        )

    def over(self, period: Period) -> Self:
        """Another period, behind the same seal."""
        return replace(self, period=period if self.period.seal is None else replace(period, seal=self.period.seal))

    def refuse_funding(self, reason: str) -> None:
        if self.funding is not None:
            raise InputError(f"funding is for signal strategies. {reason} Leave it out.")

    def completed(self, run: Run) -> Run:
        """A kind's record, with what the seal, the model and the entry filter add to it."""
        if (seal := self.period.seal) is not None and run.recipe.settings["end"] == iso(seal):
            run = with_warnings(run, stopped_at_seal(seal))
        if self.entry_filter:
            recipe = replace(run.recipe, settings={**run.recipe.settings, **getattr(self.entry_filter, "terms", {})})
            run = with_warnings(replace(run, recipe=recipe), *self.entry_filter.warnings())
        return self.advisor.added_to(run) if self.advisor else run

    def settings_used(self, names: Iterable[str], start: int, end: int) -> dict[str, Any]:
        """For a run's recipe: the settings that its kind reads, and its period."""
        return {**self.settings.model_dump(include={"cash", *names}), "start": iso(start), "end": iso(end)}


def stopped_at_seal(seal: int) -> Notice:
    return Notice(
        "stopped_at_seal", f"This stops at {iso(seal)}. Later data is sealed, and kept for `edgeproof confirm`."
    )


class GateTerms(NamedTuple):
    """How the gate judges a kind, and what counts as its loss."""

    window_days: float
    margin_pct: float
    must_trade: bool
    loses_by_day: bool = False


class Definition(NamedTuple):
    """All that it takes to load a strategy again."""

    rules: Mapping[str, Any]  # as a rules file holds them
    files: Mapping[str, str]  # the code or the prompt that they name


class Strategy(ABC):
    """A strategy of any kind, with a value for each of its parameters. It never changes."""

    has_entries = True  # single entries with a target and a stop, which a filter can judge

    if TYPE_CHECKING:

        @property
        def name(self) -> str: ...
        @property
        def kind(self) -> str: ...
        @property
        def gate_terms(self) -> GateTerms: ...

    @abstractmethod
    def with_params(self, changes: Mapping[str, Any]) -> Self:
        """A copy with some parameters changed. An unknown name or a value out of bounds is refused."""

    @abstractmethod
    def fields(self) -> dict[str, Any]:
        """Every value that sets its behaviour, defaults included, under dotted names."""

    @abstractmethod
    def bounds(self) -> dict[str, Mapping[str, Any]]:
        """The JSON schema of each field that a fix may change."""

    def all_bounds(self) -> dict[str, Mapping[str, Any]]:
        """`bounds`, with the fields that are listed only once they are set."""
        return self.bounds()

    @abstractmethod
    def definition(self) -> Definition: ...

    @abstractmethod
    def replay(self, setup: Setup) -> Resumable:
        """Reads the data, and joins a new trader to it."""

    @abstractmethod
    def freeze(self, setup: Setup, peers: Sequence["Strategy"] | None) -> tuple[Any, int]:
        """Reads the data once for many runs, and gives it with the time of its last step.

        It holds what `peers` need as well. None stands for any variant of this strategy.
        """

    def named(self, name: str) -> Self:
        return self

    def default_settings(self) -> dict[str, Any]:
        """Settings that come with it, such as a bot's wallet. The user's own come first."""
        return {}

    def default_grid(self) -> dict[str, list[Any]]:
        """The values that a sweep tries when it is given none."""
        return {}

    def bot_files(self) -> tuple[dict[str, str], list[Notice]]:
        """The files in which another tool's bot takes these parameter values, and warnings about them."""
        return {}, []

    def filterable(self, frozen: Any) -> list[str]:
        """The columns of numbers on which a fix may put a bound."""
        return []

    def entry_facts(self, data: Any) -> Callable[[int, str], Mapping[str, Any]] | None:
        """A function from a time and a symbol to what `data` says of it then, for kinds that have that."""
        return None


def flattened(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in values.items():
        flat |= flattened(value, f"{prefix}{name}.") if isinstance(value, Mapping) else {f"{prefix}{name}": value}
    return flat


def bounds_of(model: type[BaseModel]) -> dict[str, Mapping[str, Any]]:
    properties = model.model_json_schema(schema_generator=_Lenient)["properties"]
    return {
        name: {key: each[key] for key in each if key not in ("title", "default")} for name, each in properties.items()
    }


class _Lenient(GenerateJsonSchema):
    """A user's parameter may be of a type that JSON cannot describe."""

    ignored_warning_kinds = {"non-serializable-default"}  # noqa: RUF012

    def handle_invalid_for_json_schema(self, schema: Any, error_info: str) -> dict[str, Any]:
        return {}
