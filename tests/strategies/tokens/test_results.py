import pytest

import edgeproof as ep
from tests.strategies.tokens.helpers import backtest, row, series

ALL_IN = {"position_pct": 100, "stop_loss_pct": 100, "take_profit_pct": 1000}
YOUNG = {"filters": {"age": {"max": 1}}}


@pytest.mark.parametrize(
    ("prices", "true", "capped", "carried"),
    [
        ([1, 1.05], 5, 5, 5),
        ([1, 0.1], -90, -10, -10),
        ([1, 0.1, 0.1], -90, -10, -19),
        ([1, 1.15, 1.15], 15, 10, 15),
        ([1, 2, 1], 0, -1, 0),
    ],
)
def test_vault_views_drop_or_carry_the_excess(prices, true, capped, carried):
    run = backtest(series("a", "price_usd", prices), ALL_IN)
    figures = run.return_pct, run.figures["capped_return_pct"], run.figures["carried_return_pct"]
    assert figures == pytest.approx((true, capped, carried), abs=1e-6)


def test_a_step_cap_changes_the_books_but_not_the_trades():
    rows = series("a", "price_usd", [1, 0.2, 0.2])
    run = backtest(rows, step_cap_bps=1000)
    assert run.equity["equity"].to_list() == pytest.approx([1000, 900, 900])
    assert (run.max_drawdown_pct, run.figures["true_return_pct"]) == pytest.approx((10, -20))
    assert run.trades.equals(backtest(rows).trades)
    assert "capped" in run.warnings[0]


@pytest.mark.parametrize("field", ["depth_usd", "fee_bps", "tax_bps"])
@pytest.mark.parametrize("unknown_at", [0, 5, None], ids=["purchase", "sale", "neither"])
def test_a_fill_on_assumed_costs_is_warned_of(field, unknown_at):
    rows = [
        row(minute, "a", price_usd=price, **({field: None} if minute == unknown_at else {}))
        for minute, price in ((0, 1.0), (5, 100.0))
    ]
    assert any(f"{field} was unknown" in warning for warning in backtest(rows).warnings) == (unknown_at is not None)


def test_coverage_is_given_for_each_field_that_the_rules_use():
    run = backtest(series("a", "age", [None, 1, 1, 1]) + series("b", "age", [None] * 4), YOUNG)
    assert run.tables["field_coverage"].rows.rows() == [("age", 75, 37.5), ("score", 100, 100)]
    assert any("age has no value before" in warning for warning in run.warnings)


@pytest.mark.parametrize(
    ("later", "passing_pct"),
    [
        ([row(60, "a", price_usd=1.2)], 20),
        ([row(60, "a", price_usd=0.5, active=False)], -50),
        ([row(60, "a", sellable=False)], -100),
        ([row(25, "a", price_usd=0.7), row(65, "a", price_usd=9.0)], -30),
        ([], 0),
    ],
)
def test_signal_quality_sells_an_hour_later_from_the_last_row(later, passing_pct):
    ignored = [row(0, "quiet", age=0, active=False), row(0, "trap", age=0, sellable=False)]
    rows = [row(0, "a", age=0), row(0, "b", age=5), *ignored, row(60, "b"), *later]
    quality = backtest(rows, YOUNG).figures["signal_quality"]
    figures = quality["samples"], quality["passing_pct"], quality["all_pct"]
    assert figures == pytest.approx((1, passing_pct, passing_pct / 2), abs=1e-6)
    assert quality["verdict"].startswith("Not enough evidence")


@pytest.mark.parametrize(
    ("growth", "verdict"), [(1.01, "adds information"), (1, "adds no information"), (0.99, "did worse")]
)
def test_the_verdict_says_whether_passing_tokens_did_better(growth, verdict):
    rows = series("a", "price_usd", [growth**step for step in range(30)], every=30, age=0)
    run = backtest(rows + series("b", "age", [5] * 30, every=30), YOUNG)
    assert verdict in run.figures["signal_quality"]["verdict"]
    assert run.tables["each_filter"].rows["alone_pct"][0] == pytest.approx(50 * (growth**2 - 1), abs=1e-6)


@pytest.mark.parametrize(
    ("name", "reasons", "equity", "capped", "quality"),
    [
        (
            "solana_hourly",
            {"rotate": 35, "stop_loss": 17, "take_profit": 9, "open": 1},
            165.6002,
            -87.3639,
            (-10.2172, -10.2522, 82),
        ),
        (
            "evm_daily",
            {"rotate": 2, "stop_loss": 2, "take_profit": 1, "written_off": 1, "open": 1},
            638.3552,
            -21.7626,
            (None, None, 0),
        ),
    ],
)
def test_real_snapshots_give_independently_computed_figures(real_data, name, reasons, equity, capped, quality):
    rules = {"kind": "token_filter", "rank_by": "volume_1h_usd", "filters": {"change_1h_pct": {"min": 0}}}
    run = ep.backtest(rules, real_data / "snapshots" / f"{name}.parquet")
    assert dict(run.trades["reason"].value_counts().rows()) == reasons
    assert (run.final_equity, run.figures["capped_return_pct"]) == pytest.approx((equity, capped), abs=5e-5)
    found = run.figures["signal_quality"]
    assert (found["passing_pct"], found["all_pct"], found["samples"]) == pytest.approx(quality, abs=5e-5)
