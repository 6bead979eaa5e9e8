from pathlib import Path


def test_the_demo_is_labelled_as_simulated_and_ends_with_its_report(edgeproof):
    output = edgeproof("demo").stdout
    assert "Simulated data" in output
    assert "Simulated data" in Path(output.split()[-1]).read_text()


def test_the_demo_is_the_same_each_time(document):
    assert document("demo") == document("demo")


def test_the_starter_trades_on_data_that_stays_labelled(document):
    run = document(document("init mine")["command"].removeprefix("edgeproof "))
    assert run["closed_trades"] > 0
    assert run["simulated"]


def test_init_overwrites_nothing(edgeproof):
    Path("strategy.py").write_text("mine")
    assert edgeproof("init").exit_code == 2
    assert Path("strategy.py").read_text() == "mine"
