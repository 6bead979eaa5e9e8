"""The report of a sweep."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from statistics import median

from edgeproof.reports import blocks as b
from edgeproof.reports.charts import Chart, Colour, HeatMap, Tile, line, time_chart
from edgeproof.reports.documents.sweep import sweep_answer
from edgeproof.reports.views.comparison import answer_blocks, evidence_blocks
from edgeproof.reports.wording import UNDEFINED, banners, counted, label, plain, shown, value_text
from edgeproof.validation.curves import CASH
from edgeproof.validation.sweeps.grid import Failure, Params, size_of
from edgeproof.validation.sweeps.results import CONFIDENCE_PCT, Ranking, Sweep, SweepRow, WalkForward

_NEEDED = f"{CONFIDENCE_PCT}% is needed"
_BRIEF_ROWS = 8
_MOST_VALUES = 50  # on each side of a heat map
_CUT = "These are the first {kept:,} of {total:,}. All of them are in sweep.json, or in --json."
_FOOTER = "Figures are after costs. Sharpe ratios are yearly, and measured against holding cash. All times are UTC."


def sweep_report(sweep: Sweep, *, brief: bool = False) -> b.Report:
    """If `brief`, without the charts, and with short tables."""
    most_rows = _BRIEF_ROWS if brief else b.MOST_ROWS
    if ranking := sweep.ranking:
        headline, figures = _luck(ranking, sweep.trials), _figures(ranking.rows[0], ranking.benchmark)
        question = "A second question: does the winner have an edge over cash?"
        result = b.Section(f"Winner: {params_text(sweep.params)}", [b.Figures(figures)])
        ranked = {"Combinations, best first": ranking.rows, "The winner's neighbours": ranking.neighbours}
        tables = [_rows(title, rows, sweep).shortened(most_rows) for title, rows in ranked.items() if rows]
    else:
        walk = sweep.walk_forward
        assert walk
        figures = _figures(walk, walk.benchmark)
        chance = b.Figure("Probabilistic Sharpe ratio", _share(walk.probabilistic_sharpe_pct), _NEEDED)
        headline, figures, tables = (chance, *figures[:3]), figures[3:], [_windows(walk, sweep)]
        question = "A second question: does picking again on each window beat cash?"
        result = b.Section("Out of sample", [b.Figures(figures)])
    if sweep.failures:
        tables.append(_failed(sweep.failures).shortened(most_rows))

    answer = sweep_answer(sweep)
    blocks: list[b.Block | None] = [*answer_blocks(answer), b.Note(_compared(sweep)), b.warnings(sweep.warnings)]
    if brief:
        blocks += [b.Section(question, [b.Note(sweep.explanation), b.Figures(figures, headline)])]
    else:
        if sweep.comparison:
            blocks += evidence_blocks(answer["comparison"])
        opening = b.Section(question, [b.Note(sweep.explanation), b.Figures(headline=headline)])
        blocks += [opening, result, b.Row(heat_maps(sweep)), b.Section("", [sweep_chart(sweep)])]
    blocks += [replace(each, page_rows=10, cut_note=_CUT) for each in tables]
    return b.Report(_heading(sweep), blocks, banners(sweep.simulated), _FOOTER)


def sweep_chart(sweep: Sweep) -> Chart:
    title = "The winner's equity, in sample" if sweep.ranking else "Equity, out of sample"
    return time_chart(title, "usd", [line("Equity", sweep.equity["time"], sweep.equity["equity"], "accent")])


def _compared(sweep: Sweep) -> str:
    """Says what the answer means by the new version, and by the current one."""
    values, comparison = params_text(sweep.params), sweep.comparison
    winner = f"Winner: {values}." if sweep.ranking else f"Best on the last window, not yet traded: {values}."
    if not comparison:
        return winner
    if comparison.reason.code == "same_returns":
        return f"{winner} It trades as your current values do."
    if comparison.baseline == CASH:
        return f"{winner} It is judged against cash, since this sweep has no result for your current values."
    period = f"the whole period, from {shown('time', comparison.start)}"
    return f"{winner} That is the new version, judged against your current values over {period}."


def _heading(sweep: Sweep) -> b.Heading:
    size, times = size_of(sweep.grid), sweep.equity["time"]
    context = [
        label(sweep.winner.kind),
        *([plain(sweep.market)] if sweep.market else []),
        f"{shown('time', times[0])} to {shown('time', times[-1])} UTC",
        counted(sweep.combinations, "combination") + (f" of {size:,}" if size > sweep.combinations else ""),
        *([f"{sweep.resumed:,} resumed"] if sweep.resumed else []),
        f"{sweep.returns} returns",
    ]
    return b.Heading(plain(f"{'Sweep' if sweep.ranking else 'Walk-forward sweep'} of {sweep.winner.name}"), context)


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

    cells = defaultdict(list)
    for row in rows:
        cells[place(row.params)].append(row)
    won = place(sweep.params)

    def tile(at: tuple[str, str]) -> Tile:
        if at not in cells:
            return Tile("", "muted", 0, False)
        if not (sharpes := [row.sharpe for row in cells[at] if row.trades and row.sharpe is not None]):
            return Tile(UNDEFINED if any(row.trades for row in cells[at]) else "No trades", "muted", 0, at == won)
        value = median(sharpes)
        colour: Colour = "gain" if value > 0 else "loss"
        return Tile(f"{value:.2f}", colour, round(55 * abs(value) / scale), at == won)

    def tried(name: str, side: int) -> list[str]:
        met = {at[side] for at in cells}
        return [text for text in map(value_text, sweep.grid[name]) if text in met] if name else [""]

    def near_winner(values: list[str], side: int) -> list[str]:
        first = max(min(values.index(won[side]) - _MOST_VALUES // 2, len(values) - _MOST_VALUES), 0)
        return values[first : first + _MOST_VALUES]

    axes = tried(down, 0), tried(across, 1)
    lines, columns = (near_winner(values, side) for side, values in enumerate(axes))
    note = "The winner's cell is outlined. Trust a broad plateau more than a lone peak."
    if any((name, column) not in cells for name in lines for column in columns):
        note = f"An empty cell failed, or was not in the sample. {note}"
    if max(map(len, axes)) > _MOST_VALUES:
        note += f" Only the {_MOST_VALUES} values nearest the winner's are shown."
    elif any(len(values) < len(sweep.grid[name]) for name, values in zip((down, across), axes, strict=True) if name):
        note += " A value with no result is left out."
    return HeatMap(
        title=plain(f"Sharpe ratio by {' and '.join(names)}"),
        across=plain(across),
        down=plain(down),
        columns=columns,
        rows=[(name, [tile((name, column)) for column in columns]) for name in lines],
        note=f"Each cell is the median over the other parameters, where they traded. {note}" if pooled else note,
    )


def _luck(ranking: Ranking, trials: int) -> tuple[b.Figure, ...]:
    near = f"the median of {len(ranking.neighbours):,}"
    return (
        b.Figure("Deflated Sharpe ratio", _share(ranking.deflated_sharpe_pct), _NEEDED),
        b.Figure("Probability of overfitting", _share(ranking.overfitting_pct), "50% is picking at random"),
        b.Figure(
            "Sharpe by luck alone", shown("sharpe", ranking.luck_sharpe), f"the best of {counted(trials, 'trial')}"
        ),
        b.Figure("Neighbours' Sharpe", shown("sharpe", ranking.neighbours_sharpe), near),
    )


def _share(pct: float | None) -> str:
    """Rounded down, so that a near miss never reads as the threshold, nor anything as certain."""
    return "n/a" if pct is None else f"{min(int(pct * 10), 999) / 10:.1f}%"


def _figures(result: SweepRow | WalkForward, benchmark: tuple[str, float] | None) -> tuple[b.Figure, ...]:
    own = [b.figure(key, getattr(result, key)) for key in ("sharpe", "return_pct", "max_drawdown_pct", "trades")]
    return (*own, b.figure("return_pct", benchmark[1], name=plain(benchmark[0]))) if benchmark else tuple(own)


def _rows(title: str, rows: Sequence[SweepRow], sweep: Sweep) -> b.ReportTable:
    keys = ("sharpe", "return_pct", "max_drawdown_pct", "trades")
    cells: list[list[str | b.Cell]] = [
        [*map(value_text, row.params.values()), *(b.cell(key, getattr(row, key)) for key in keys)] for row in rows
    ]
    return b.table(title, [*map(plain, sweep.grid), *map(label, keys)], cells, numbers=len(keys))


def _windows(walk: WalkForward, sweep: Sweep) -> b.ReportTable:
    rows: list[list[str | b.Cell]] = [
        [
            str(number),
            shown("time", window.start),
            *map(value_text, window.params.values()),
            b.cell("return_pct", window.return_pct),
            b.cell("trades", window.trades),
        ]
        for number, window in enumerate(walk.windows, 1)
    ]
    note = "Each starts from cash, with the values that did best in the window before it. Window 0 is not traded."
    return b.table("Windows", ["Window", "From", *map(plain, sweep.grid), "Return", "Trades"], rows, note, numbers=2)


def _failed(failures: Sequence[Failure]) -> b.ReportTable:
    """A row for each error, however many met it."""
    met = defaultdict(list)
    for each in failures:
        met[each.error.strip().rpartition("\n")[2]].append(params_text(each.params))
    rows = [(f"{first}, and {len(rest):,} more" if rest else first, error) for error, (first, *rest) in met.items()]
    return b.table("Failed", ("Combination", "Error"), rows)
