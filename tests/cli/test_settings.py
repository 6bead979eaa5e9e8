"""One flat `edgeproof.toml` holds the settings of every part."""

from pathlib import Path

import pytest

import edgeproof as ep


def configure(text):
    Path(".edgeproof").mkdir(exist_ok=True)
    Path(".edgeproof/edgeproof.toml").write_text(text)


@pytest.fixture
def files(document):
    Path("dip.py").write_text("import edgeproof as ep\n\n@ep.strategy\ndef dip(market):\n    return None\n")
    ep.simulate_candles(1, interval="1h").to_frame().write_parquet("candles.parquet")
    document("agent add bot dip.py")


COMMANDS = ["backtest dip.py --data candles.parquet", "worker --replay candles.parquet", "agent add other dip.py"]


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_accepts_the_web_apps_settings_and_refuses_a_misspelt_one(files, edgeproof, command):
    configure("web_max_dais = 9")
    refused = edgeproof(command)
    assert refused.exit_code == 2
    assert "web_max_days" in refused.output
    configure("web_max_days = 9")
    assert edgeproof(command).exit_code == 0
