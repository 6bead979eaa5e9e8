import json
import re
from dataclasses import asdict, replace

import plotly.graph_objects as go
import pytest
from lxml import html

import edgeproof as ep
from tests.validation import momentum

HOSTILE = '<img src=x onerror="alert(1)"></style><h1>'


@pytest.fixture(scope="module")
def results():
    candles = momentum.candles(40, symbol="AAA")
    old, new = (ep.backtest(momentum.rules, candles, params={"follow": follow}) for follow in (False, True))
    grid = {"follow": [False, True], "seed": range(8)}
    return {
        "run": new,
        "comparisons": ep.compare(old, [new, ep.backtest(momentum.rules, candles, params={"seed": 1})]),
        "comparison": ep.compare("hold", new)[0],
        "gate": ep.gate(momentum.rules, [], candles, params=momentum.PARAMS, window_days=7),
        "sweep": ep.sweep(momentum.rules, candles, grid, workers=1),
        "walk": ep.sweep(momentum.rules, candles, {"follow": [False, True]}, workers=1, walk_forward=True, windows=2),
        "engine": ep.backtest({"kind": "dca"}, ep.simulate_history(10, coins=2, perps=1, pools=2)),
        "curve": ep.read_run(new.equity),
    }


@pytest.mark.parametrize("name", ["run", "comparisons", "comparison", "gate", "sweep", "walk", "engine", "curve"])
def test_a_result_shows_itself_in_a_small_piece_that_keeps_to_itself_and_plots(results, name):
    result = results[name]
    text = result._repr_html_()
    piece = html.fragment_fromstring(text)
    assert len(text) < 20_000
    assert piece.xpath("//script | //*[@id] | //*[@hidden] | //button | //input | //h1 | //h2") == []
    selectors = re.findall(r"([^{}]+)\{", piece.findtext("style"))
    assert all(re.fullmatch(r"\s*(div)?\.edgeproof-result [^,]*", re.sub(r"\(.*\)", "", each)) for each in selectors)
    lead = result[0] if name == "comparisons" else result
    assert (f"{lead.return_pct:+.2f}%" if isinstance(lead, ep.Run) else lead.answer) in piece.text_content()
    figure = result.plot()
    assert isinstance(figure, go.Figure)
    assert figure.data
    assert '"--' not in figure.to_json()
    for shown in piece.text_content(), figure.layout.title.text:
        assert ("simulated" in shown.lower()) == (name == "engine")


def test_a_plot_ends_at_the_figures_of_its_result(results):
    def ends(name):
        return {trace.name: trace.y[-1] for trace in reversed(results[name].plot().data) if trace.type == "scatter"}

    assert ends("run")["Strategy"] == pytest.approx(results["run"].final_equity)
    assert ends("sweep")["Equity"] == pytest.approx(results["sweep"].equity["equity"][-1])
    verdict = results["comparison"]
    expected = [verdict.baseline_return_pct, verdict.return_pct, verdict.gain_pct]
    assert [trace.y[-1] for trace in verdict.plot().data] == pytest.approx(expected)
    assert len(results["comparisons"].plot().data) == 5  # one baseline, and two lines for each candidate


def test_names_stay_text(results):
    run = replace(results["run"], strategy=HOSTILE, warnings=(HOSTILE,))
    verdicts = ep.compare("cash", run)
    for result in run, verdicts:
        piece = html.fragment_fromstring(result._repr_html_())
        assert piece.xpath("//img") == []
        assert HOSTILE in piece.text_content()
    assert "<img" not in json.dumps(json.loads(verdicts.plot().to_json()))


def test_a_verdict_is_still_plain_data_and_a_list(results):
    assert "curves" not in asdict(results["comparison"])
    assert replace(results["comparison"], name="other").plot().data[1].name == "other"
    assert results["comparisons"] == list(results["comparisons"])


def test_a_result_with_no_cash_shows_itself_and_says_why_it_has_no_plot(results):
    run = ep.read_run(results["run"].trades.select("symbol", "entry_time", "exit_time", "pnl"))
    assert "cash is unknown" in run._repr_html_()
    with pytest.raises(ep.InputError, match="cash="):
        run.plot()
