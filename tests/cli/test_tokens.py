import json
from datetime import date, timedelta
from decimal import Decimal
from pathlib import Path

import polars as pl
import pytest
from typer.testing import CliRunner

from edgeproof.cli import app
from edgeproof.reports.wording import plain
from tests.reports.runs import html_page, markdown_page
from tests.reports.test_untrusted_text import TEXTS, has_controls
from tests.strategies.tokens.helpers import backtest, frame, row, series

BACKTEST = "backtest rules.toml --data rows.parquet"
EXPLAIN = "explain rules.toml --data rows.parquet --time 2025-01-01T00:00"
ROWS = series("base:0x1", "price_usd", [1, 0.2, 0.2], symbol="PEPE", chain="base", age=5)
HOSTILE = "=SUM(A1)" + " ".join(TEXTS) + "."


def write(rows=ROWS, rules='rank_by = "score"'):
    frame(rows).write_parquet("rows.parquet")
    Path("rules.toml").write_text(f'kind = "token_filter"\n{rules}\n', encoding="utf-8")


def test_a_backtest_prints_and_saves_its_figures(document):
    write()
    run = document(f"{BACKTEST} --out run --set position_pct=50 --gas-usd 0")
    assert (run["return_pct"], run["capped_return_pct"]) == pytest.approx((-40, -10))
    assert [run["trades"][0][key] for key in ("symbol", "ticker", "reason")] == ["base:0x1", "PEPE", "stop_loss"]
    assert (run["funnel"]["bought"], run["signal_quality"]["passing_pct"]) == (2, None)
    assert json.loads(Path("run/run.json").read_text(encoding="utf-8")) == run
    assert pl.read_parquet("run/equity.parquet")["equity"].to_list() == pytest.approx([1000, 600, 600])
    for name in ("report.md", "report.html"):
        assert "Signal quality" in Path("run", name).read_text(encoding="utf-8")


def test_a_step_cap_reaches_the_curve_and_the_drawdown(document):
    write()
    run = document(f"{BACKTEST} --step-cap-bps 1000 --gas-usd 0")
    figures = run["equity_curve"][-1][1], run["max_drawdown_pct"], run["true_return_pct"]
    assert figures == pytest.approx((900, 10, -20))


@pytest.mark.parametrize(
    ("rules", "names"),
    [
        ("", ["rank_by"]),
        ('rank_by = "scor"', ["'scor'", "'score'"]),
        ('rank_by = "chain"', ["chain", "text"]),
        *(
            (f'rank_by = "score"\n{line}', names)
            for line, names in [
                ("stop_los_pct = 5", ["stop_los_pct", "stop_loss_pct"]),
                ("filters.agee = { min = 1 }", ["'agee'", "'age'"]),
                ("filters.age = { mni = 1 }", ["mni", "'min'"]),
                ("filters.age = { min = 2, max = 1 }", ["age", "above max"]),
                ("filters.age = { min = nan }", ["age", "min"]),
                ("filters.age = {}", ["age"]),
                ("filters.age = 5", ["age"]),
                ("filters.age = { one_of = [] }", ["age", "one_of"]),
                ('filters.age = { equals = "old" }', ["age", "numbers"]),
                ("filters.chain = { min = 1 }", ["chain", "text"]),
                ("filters.sellable = { min = 1 }", ["sellable"]),
                ("position_pct = 101", ["position_pct", "100"]),
                ("stop_loss_pct = -15", ["stop_loss_pct"]),
                ("hold_while_in_top = 2.5", ["hold_while_in_top"]),
                ("take_profit_pct = true", ["take_profit_pct"]),
                ('rank_order = "up"', ["rank_order", "desc"]),
            ]
        ),
    ],
)
def test_bad_rules_are_refused_by_name(edgeproof, rules, names):
    write(rules=rules)
    result = edgeproof(f"{BACKTEST} --json")
    assert (result.exit_code, result.stdout) == (2, "")
    assert all(name in result.stderr for name in names), result.stderr


def test_two_different_rows_are_refused_by_name(edgeproof):
    write([*ROWS, row(5, "base:0x1")])
    result = edgeproof(BACKTEST)
    assert result.exit_code == 2
    assert all(name in result.stderr for name in ("rows.parquet", "base:0x1", "2025-01-01T00:05"))


def test_explain_takes_the_flags_of_the_backtest(document):
    write()
    answer = document(f"{EXPLAIN} --token pepe --cash 100 --set filters.age.max=4 --step-cap-bps 1000")
    assert (answer["outcome"], answer["size_usd"], answer["time"]) == ("not_bought", 25, "2025-01-01T00:00:00Z")
    assert answer["filters"] == [{"field": "age", "value": 5, "condition": "at most 4", "passed": False}]


@pytest.mark.parametrize(
    "value", [float("nan"), [1, 2], {"a": 1}, b"\xff", Decimal("1.5"), date(2025, 1, 1), timedelta(hours=1)], ids=repr
)
def test_explain_prints_a_whole_row_whatever_its_other_columns_hold(document, value):
    write([row(0, "a", extra=value)])
    assert "extra" in document(f"{EXPLAIN} --token a")["row"]


def test_hostile_names_do_nothing_to_a_terminal():
    rows = [row(0, HOSTILE, symbol=HOSTILE, chain=HOSTILE), row(0, f"x{HOSTILE}", symbol=HOSTILE, chain=HOSTILE)]

    def output(line, *more):
        result = CliRunner().invoke(app, [*line.split(), *more], catch_exceptions=False, env={"COLUMNS": "5000"})
        assert not has_controls(result.output)
        return result.output

    write(rows, f'rank_by = "score"\nfilters.chain.one_of = [{json.dumps(HOSTILE)}]')
    output(BACKTEST)
    assert json.loads(output(BACKTEST, "--json").partition("\n}")[0] + "}")["trades"][0]["ticker"] == HOSTILE
    assert json.loads(output(EXPLAIN, "--token", HOSTILE, "--json"))["ticker"] == HOSTILE
    assert output(EXPLAIN, "--token", f"x{HOSTILE}").count(plain(HOSTILE)) == 5
    assert "[bold red]x[/]" in output(EXPLAIN, "--token", HOSTILE[:-9])
    write([*rows, row(0, HOSTILE)])
    assert "[bold red]x[/]" in output(BACKTEST)


@pytest.mark.parametrize("page_of", [html_page, markdown_page])
def test_hostile_names_add_nothing_to_a_page(page_of):
    page, harmless = (
        page_of(backtest(series(text, "symbol", [text] * 3, every=30), {"filters": {"symbol": {"equals": text}}}))
        for text in (HOSTILE, "harmless")
    )
    assert page.tags == harmless.tags
    assert [name for name, _ in page.attributes] == [name for name, _ in harmless.attributes]
    assert "<img src=x onerror=alert(1)>" in page.text
    assert not has_controls(page.text)
