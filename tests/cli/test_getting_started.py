from pathlib import Path

import pytest


def test_the_demo_is_labelled_as_simulated_and_ends_with_its_report(edgeproof):
    output = edgeproof("demo").stdout
    assert "Simulated data" in output
    assert "Simulated data" in Path(output.split()[-1]).read_text()


def test_the_demo_is_the_same_each_time(document):
    assert document("demo") == document("demo")


@pytest.mark.parametrize("kind", ["signal", "token_filter", "dca", "basket", "yield", "lp", "carry", "trend"])
def test_the_starter_trades_on_data_that_stays_labelled(document, kind):
    run = document(document(f"init mine --kind {kind}")["command"].removeprefix("edgeproof "))
    assert run["trades"]
    assert run["simulated"]


def test_init_overwrites_nothing(edgeproof):
    Path("strategy.py").write_text("mine")
    assert edgeproof("init").exit_code == 2
    assert Path("strategy.py").read_text() == "mine"


def test_init_keeps_data_that_is_there(edgeproof):
    Path("simulated.parquet").write_text("mine")
    assert edgeproof("init").exit_code == 0
    assert Path("simulated.parquet").read_text() == "mine"
