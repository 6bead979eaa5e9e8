"""The warnings that do not depend on the kind of strategy."""

from collections.abc import Iterator

import polars as pl

from edgeproof.notices import Notice
from edgeproof.results.run import FEW_TRADES


def stale_fills_warning(count: int, haircut: str) -> Notice:
    return Notice(
        "stale_fills",
        f"Stale fills: {count:,}. These tokens had vanished from the data, and were sold at their last price, "
        f"less {haircut}. Such tokens have often collapsed, so try a higher stale_haircut_pct.",
    )


def coverage_warnings(coverage_pct: float) -> Iterator[Notice]:
    if coverage_pct < 99:
        yield Notice(
            "low_coverage", f"Only {coverage_pct:.1f}% of the expected steps have data. Nothing happens in the gaps."
        )


def common_warnings(
    trades: pl.DataFrame, coverage_pct: float, *, wiped_out: bool, currency: str | None = "USD"
) -> Iterator[Notice]:
    if wiped_out:
        yield Notice("wiped_out", "The account was wiped out, which ended the run. Its loss is cut off at zero equity.")
    yield from coverage_warnings(coverage_pct)
    closed = trades["exit_time"].count()
    if trades.is_empty():
        yield Notice("no_trades", "There were no trades. The funnel shows why.")
    elif closed < FEW_TRADES:
        yield Notice(
            "few_trades", f"Closed trades: {closed}. With under {FEW_TRADES}, luck can explain almost any result."
        )
    if 0 < closed < len(trades):
        pnl, is_open = trades["pnl"].fill_null(0).to_numpy(), trades["exit_time"].is_null().to_numpy()
        if (loss := -pnl[is_open].sum()) > max(abs(pnl[~is_open].sum()) / 2, 0.02 * (trades["stake_usd"][-1] or 0)):
            amount = f"${loss:,.2f}" if currency == "USD" else f"{loss:,.6g} {currency or ''}".strip()
            yield Notice(
                "open_losses",
                f"Open trades are losing {amount}. The return counts that, but win rate, expectancy and "
                "profit factor count closed trades only, so they flatter this run.",
            )
