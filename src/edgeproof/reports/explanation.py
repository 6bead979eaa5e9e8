"""Why a token was bought or not, for the terminal."""

from __future__ import annotations

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from edgeproof.reports.view import SIMULATED
from edgeproof.reports.wording import plain, shown
from edgeproof.strategies.tokens.explain import Explanation

_MARKS = {True: Text("pass", "green"), False: Text("fail", "red"), None: Text("")}


def explanation_summary(answer: Explanation) -> RenderableType:
    table = Table(box=None, pad_edge=False, header_style="dim")
    for heading in ("Check", "Value", "Bound", ""):
        table.add_column(heading, overflow="fold")

    def add(check: str, value: str, bound: str, passed: bool | None) -> None:
        table.add_row(*(Text(plain(text)) for text in (check, value, bound)), _MARKS[passed])

    for check in answer.filters:
        add(check.field, _exact(check.value), check.condition, check.passed)
    rank = f"{answer.rank:,} of {answer.passing:,}" if answer.rank else "not ranked"
    add(f"Rank by {answer.rank_by}", f"{rank} ({_exact(answer.rank_value)})", "", None)
    cost, most = answer.round_trip_cost_pct, answer.max_round_trip_cost_pct
    exempt = answer.token == answer.held_before
    add(
        f"Round trip of {shown('usd', answer.size_usd)}",
        "cannot be traded" if cost is None else shown("pct", cost),
        "none while held" if exempt else f"at most {most:g}%",
        None if exempt else cost is not None and round(cost, 9) <= most,
    )
    ticker = f" ({answer.ticker})" if answer.ticker else ""
    return Group(
        Text(plain(f"{answer.token}{ticker} at {shown('time', answer.time)} UTC"), "dim"),
        *[Text(SIMULATED, "bold black on yellow")] * answer.simulated,
        Text(plain(answer.reason), "bold"),
        *[Padding(table, (1, 0, 0, 0))] * bool(answer.row),
    )


def _exact(value: object) -> str:
    """Unrounded, so that a value just past its bound does not look equal to it."""
    if isinstance(value, bool):
        return str(value).lower()
    return "unknown" if value is None else f"{value:,.12g}" if isinstance(value, float) else str(value)
