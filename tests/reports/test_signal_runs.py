"""The counts, columns and figures that only signal strategies have."""

import polars as pl
import pytest

from edgeproof.reports.views.run import funnel, trades_table
from tests.reports.runs import VIEWS, make_run, trades

every_view = pytest.mark.parametrize("read", VIEWS.values(), ids=VIEWS)


@every_view
def test_counts_that_are_not_outcomes_of_asking_stand_apart(read):
    run = make_run(funnel={"asked": 6, "traded": 3, "added": 2, "no_slot": 1, "cut": 4, "ignored": 70, "scaled_in": 5})
    assert funnel(run, "").counts == [("Asked", 6), ("Traded", 3), ("Added to a position", 2), ("No free slot", 1)]
    others = read(run).partition("Other counts")[2]
    assert all(phrase in others for phrase in ("Ladder fills 5", "Orders cut 4", "Signals ignored 70"))


@every_view
@pytest.mark.parametrize(("paid", "phrase"), [(2.5, "Funding paid $2.50"), (-2.5, "Funding received $2.50")])
def test_funding_says_which_way_it_went(read, paid, phrase):
    assert phrase in read(make_run(figures={"funding_paid_usd": paid}))


@pytest.mark.parametrize(
    ("name", "values", "has_column", "said"),
    [
        ("entries", [1, 1], False, ""),
        ("entries", [1, 2], True, ""),
        ("funding_usd", [0.0, 0.0], False, ""),
        ("funding_usd", [0.0, 1.0], True, ""),
        ("leverage", [None, None], False, ""),
        ("leverage", [3.0, 3.0], False, "leverage 3x."),
        ("leverage", [3.0, None], True, ""),
        ("tag", ["dip", "dip"], False, "tag dip."),
        ("stop_loss_price", [None, None], False, ""),
        ("stop_loss_price", [None, 90.0], True, ""),
    ],
)
def test_a_column_that_tells_no_trades_apart_is_left_out(name, values, has_column, said):
    frame = trades([5, -5])
    table = trades_table(frame.with_columns(pl.Series(name, values)))
    assert len(table.columns) - len(trades_table(frame).columns) == has_column
    assert table.note.partition("The same in every trade: ")[2] == said
