from datetime import UTC, datetime

import numpy as np
import pytest

from edgeproof.reports.wording import label, plain, shown


@pytest.mark.parametrize(
    ("key", "value", "text"),
    [
        ("return_pct", 12.345678, "+12.35%"),
        ("return_pct", -0.0012, "-0.0012%"),
        ("return_pct", 0.0, "0.00%"),
        ("max_drawdown_pct", 70.357, "70.36%"),
        ("coverage_pct", 99.9998, "99.99%"),
        ("level_pct", 10, "10%"),
        ("pnl", -1234.5, "-$1,234.50"),
        ("costs_usd", 3, "$3.00"),
        ("fee_bps", 10.0, "10.0 bps"),
        ("held_minutes", 100, "100 min"),
        ("held_minutes", 360.0, "6 h"),
        ("held_minutes", 525_600, "365 days"),
        ("price", 1.2e-9, "1.2e-9"),
        ("exit_price", 0.000123456789, "0.000123457"),
        ("exit_price", 104_321.987, "104,321.99"),
        ("price_usd", 0.012345, "$0.012345"),
        ("quantity", 0.00951234, "0.00951234"),
        ("signals", np.int64(12_000), "12,000"),
        ("sharpe", -1.234, "-1.23"),
        ("sharpe", None, "n/a"),
        ("sharpe", float("nan"), "n/a"),
        ("ambiguous", True, "yes"),
        ("time", datetime(2025, 6, 1, 12, 5, tzinfo=UTC), "2025-06-01 12:05"),
        ("time", datetime(2025, 6, 1, 12, 5, 30, tzinfo=UTC), "2025-06-01 12:05:30"),
    ],
)
def test_a_value_is_shown_in_the_unit_of_its_key(key, value, text):
    assert shown(key, value) == text


def test_a_label_is_its_key_in_words_without_the_unit():
    assert [label(key) for key in ("time_in_position_pct", "total_pnl")] == ["Time in position", "Total PnL"]


def test_plain_text_spells_out_controls_and_keeps_every_script():
    assert plain("a\r\nb\x1b[2J\u202e\ud800 比特币 🚀") == r"a b\x1b[2J\u202e\ud800 比特币 🚀"
