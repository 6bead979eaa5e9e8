"""What a sweep's report says, for the terminal and the page alike."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import median
from typing import NamedTuple

from edgeproof.reports.blocks import Cell, Figure, Grid, figure
from edgeproof.reports.parts import cell, table, value_text
from edgeproof.reports.view import SIMULATED
from edgeproof.reports.wording import counted, label, plain, shown
from edgeproof.validation.sweeps.grid import Failure, Params, size_of
from edgeproof.validation.sweeps.results import CONFIDENCE_PCT, Ranking, Sweep, SweepRow, WalkForward

_NEEDED = f"{CONFIDENCE_PCT}% is needed"


class Tile(NamedTuple):
    text: str
    tone: str
    strength_pct: int
    winner: bool


@dataclass(frozen=True)
class HeatMap:
    title: str
    across: str
    down: str
    columns: tuple[str, ...]
    rows: tuple[tuple[str, tuple[Tile, ...]], ...]
    note: str


@dataclass(frozen=True)
class SweepView:
    title: str
    context: tuple[str, ...]
    banners: tuple[str, ...]
    warnings: tuple[str, ...]
    verdict: str
    winner: str
    headline: tuple[Figure, ...]
    figures: tuple[Figure, ...]
    tables: tuple[Grid, ...]


def sweep_view(sweep: Sweep, *, most_rows: int) -> SweepView:
    if ranking := sweep.ranking:
        headline, figures = _luck(ranking, sweep.trials), _figures(ranking.rows[0], ranking.benchmark)
        near = _rows("The winner's neighbours", ranking.neighbours, sweep, most_rows)
        tables = [_rows("Combinations, best first", ranking.rows, sweep, most_rows), *[near] * bool(near.rows)]
    else:
        walk = sweep.walk_forward
        assert walk
        figures = _figures(walk, walk.benchmark)
        chance = Figure("Probabilistic Sharpe ratio", _share(walk.probabilistic_sharpe_pct), _NEEDED)
        headline, figures, tables = (chance, *figures[:3]), figures[3:], [_windows(walk, sweep)]
    if sweep.failures:
        tables.append(_cut(_failed(sweep.failures), most_rows))
    size, times = size_of(sweep.grid), sweep.equity["time"]
    context = (
        label(sweep.winner.kind),
        f"{shown('time', times[0])} to {shown('time', times[-1])} UTC",
        counted(sweep.combinations, "combination") + f" of {size:,}" * (size > sweep.combinations),
        *[f"{sweep.resumed:,} resumed"] * bool(sweep.resumed),
        f"{sweep.returns} returns",
    )
    return SweepView(
        title=plain(f"{'Sweep' if ranking else 'Walk-forward sweep'} of {sweep.winner.name}"),
        context=context,
        banners=(SIMULATED,) * sweep.simulated,
        warnings=tuple(map(plain, sweep.warnings)),
        verdict=sweep.explanation,
        winner=f"{'Winner' if ranking else 'Best on the last window, not yet traded'}: {params_text(sweep.params)}",
        headline=headline,
        figures=figures,
        tables=tuple(tables),
    )


def heat_maps(sweep: Sweep) -> list[HeatMap]:
    """One for each two parameters, in the grid's order. They share one scale of colour."""
    if not sweep.ranking:
        return []
    rows, names = sweep.ranking.rows, [name for name, values in sweep.grid.items() if len(values) > 1]
    scale = max(abs(row.sharpe or 0) for row in rows) or 1
    # An odd one out is drawn against the one before it.
    pairs = [names[max(min(at, len(names) - 2), 0) :][:2] for at in range(0, len(names), 2)]
    return [_heat_map(sweep, rows, pair, scale, pooled=len(names) > 2) for pair in pairs]


def params_text(params: Params) -> str:
    return plain(", ".join(f"{name}={value_text(value)}" for name, value in params.items()))


def _heat_map(sweep: Sweep, rows: Sequence[SweepRow], names: Sequence[str], scale: float, *, pooled: bool) -> HeatMap:
    across, down = names[-1], names[0] if len(names) > 1 else ""

    def place(params: Params) -> tuple[str, str]:
        return value_text(params[down]) if down else "", value_text(params[across])

    sharpes = defaultdict(list)
    for row in rows:
        sharpes[place(row.params)].append(row.sharpe or 0.0)

    def tile(at: tuple[str, str]) -> Tile:
        if at not in sharpes:
            return Tile("", "muted", 0, False)
        value = median(sharpes[at])
        tone = "gain" if value > 0 else "loss"
        return Tile(f"{value:.2f}", tone, round(55 * abs(value) / scale), at == place(sweep.params))

    columns = tuple(map(value_text, sweep.grid[across]))
    lines = list(map(value_text, sweep.grid[down])) if down else [""]
    return HeatMap(
        title=plain(f"Sharpe ratio by {' and '.join(names)}"),
        across=plain(across),
        down=plain(down),
        columns=columns,
        rows=tuple((line, tuple(tile((line, column)) for column in columns)) for line in lines),
        note="Each cell is the median over the other parameters. " * pooled
        + "An empty cell failed, or was not in the sample. " * (len(sharpes) < len(lines) * len(columns))
        + "The winner's cell is outlined. Trust a broad plateau more than a lone peak.",
    )


def _luck(ranking: Ranking, trials: int) -> tuple[Figure, ...]:
    near = f"the median of {len(ranking.neighbours):,}"
    return (
        Figure("Deflated Sharpe ratio", _share(ranking.deflated_sharpe_pct), _NEEDED),
        Figure("Probability of overfitting", _share(ranking.overfitting_pct), "50% is picking at random"),
        Figure("Sharpe by luck alone", shown("sharpe", ranking.luck_sharpe), f"the best of {counted(trials, 'trial')}"),
        Figure("Neighbours' Sharpe", shown("sharpe", ranking.neighbours_sharpe), near),
    )


def _share(pct: float | None) -> str:
    """Rounded down, so that a near miss never reads as the threshold, nor anything as certain."""
    return "n/a" if pct is None else f"{min(int(pct * 10), 999) / 10:.1f}%"


def _figures(result: SweepRow | WalkForward, benchmark: tuple[str, float] | None) -> tuple[Figure, ...]:
    own = [figure(key, getattr(result, key)) for key in ("sharpe", "return_pct", "max_drawdown_pct", "trades")]
    return (*own, replace(figure("return_pct", benchmark[1]), label=plain(benchmark[0]))) if benchmark else tuple(own)


def _rows(title: str, rows: Sequence[SweepRow], sweep: Sweep, most_rows: int) -> Grid:
    keys = ("sharpe", "return_pct", "max_drawdown_pct", "trades")
    cells: list[list[str | Cell]] = [
        [*map(value_text, row.params.values()), *(cell(key, getattr(row, key)) for key in keys)] for row in rows
    ]
    return _cut(table(title, [*map(plain, sweep.grid), *map(label, keys)], cells, numbers=len(keys)), most_rows)


def _windows(walk: WalkForward, sweep: Sweep) -> Grid:
    rows: list[list[str | Cell]] = [
        [
            str(number),
            shown("time", window.start),
            *map(value_text, window.params.values()),
            cell("return_pct", window.return_pct),
            cell("trades", window.trades),
        ]
        for number, window in enumerate(walk.windows, 1)
    ]
    note = "Each starts from cash, with the values that did best in the window before it. Window 0 is not traded."
    return table("Windows", ["Window", "From", *map(plain, sweep.grid), "Return", "Trades"], rows, note, numbers=2)


def _failed(failures: Sequence[Failure]) -> Grid:
    """A row for each error, however many met it."""
    met = defaultdict(list)
    for each in failures:
        met[each.error.strip().rpartition("\n")[2]].append(params_text(each.params))
    rows = [(first + f", and {len(rest):,} more" * bool(rest), error) for error, (first, *rest) in met.items()]
    return table("Failed", ("Combination", "Error"), rows)


def _cut(grid: Grid, most_rows: int) -> Grid:
    if len(grid.rows) <= most_rows:
        return grid
    cut = f"These are the first {most_rows:,} of {len(grid.rows):,}. All of them are in sweep.json, or in --json."
    return replace(grid, rows=grid.rows[:most_rows], cut=cut)
