"""`edgeproof shadow`"""

from pathlib import Path

import polars as pl
import pytest

from tests.validation.gate_cases import DIP, OWN_ENGINE, launches

RULES = 'kind = "token_filter"\nrank_by = "score"\n'


@pytest.fixture(autouse=True)
def _agent(edgeproof):
    files = {"rules.toml": RULES, "other.toml": RULES + "position_pct = 5\n", "dip.py": DIP, "hold.py": OWN_ENGINE}
    for name, text in (files | {"mine.py": "def never(payload):\n    return False\n"}).items():
        Path(name).write_text(text)
    assert edgeproof("agent add bot rules.toml").exit_code == 0


def test_add_list_score_and_remove(edgeproof, document, monkeypatch, tmp_path):
    for command in ("list", "score"):
        assert "There are no shadows" in edgeproof(f"shadow {command}").stdout
    assert document("shadow add BOT wallets --wallet-evidence")["agent"] == "bot"
    for line in ("small --rules other.toml", "mine --gate mine.py:never", "local --local-only"):
        assert edgeproof(f"shadow add bot {line}").exit_code == 0
    listed = [(row["name"], row["type"]) for row in document("shadow list bot")["shadows"]]
    assert listed == [("local", "gate"), ("mine", "gate"), ("small", "rules"), ("wallets", "gate")]
    assert "no step yet" in edgeproof("shadow score").stdout

    launches(30).with_columns(buyers_1h=pl.col("quality") / 3).write_parquet("data.parquet")
    Path("elsewhere").mkdir()
    with monkeypatch.context() as moved:
        moved.chdir("elsewhere")
        (agent,) = document("worker --replay ../data.parquet --gas-usd 0 --home ../.edgeproof")["agents"]
    scores = {row["name"]: row for row in document("shadow score bot")["shadows"]}
    assert scores["mine"]["vetoes"] == scores["small"]["trades"] == agent["trades"]
    assert scores["wallets"]["good_vetoes"] > scores["wallets"]["missed_trades"] == 0
    assert "Good vetoes" in edgeproof("shadow score").stdout

    assert document("shadow remove bot small") == {"agent": "bot", "removed": "small"}
    assert "small" not in edgeproof("shadow list").stdout


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("add bot x", "Say what the shadow is"),
        ("add bot x --local-only --wallet-evidence", "Say what the shadow is"),
        ("add nobody x --local-only", "nobody"),
        ("add bot ../x --local-only", "cannot name a shadow"),
        ("add bot taken --local-only", "already has a shadow"),
        ("add bot x --rules dip.py", "of the kind"),
        ("add bot x --rules missing.toml", "missing.toml"),
        ("add bot x --gate missing.py", "missing.py"),
        ("add bot x --gate mine.py:absent", "absent"),
        ("add bot x --local-only --min-quality 9", "min_quality"),
        ("add bot x --local-only --prompt rules.toml", "needs a model"),
        ("add bot x --wallet-evidence --min-quality 2", "do not go with"),
        ("add bot x --model nonsense", "nonsense"),
        ("add bot x --model ollama/test --prompt missing.md", "missing.md"),
        ("remove bot takne", "taken"),
        ("score nobody", "nobody"),
        ("list nobody", "nobody"),
    ],
)
def test_bad_input_is_refused_and_changes_nothing(edgeproof, document, line, said):
    edgeproof("shadow add bot taken --wallet-evidence")
    result = edgeproof(f"shadow {line}")
    assert result.exit_code == 2
    assert said in result.output
    assert [row["name"] for row in document("shadow list")["shadows"]] == ["taken"]


@pytest.mark.parametrize(("rules", "said"), [("dip.py", "needs a token filter"), ("hold.py", "no entries")])
def test_a_gate_must_suit_the_agent(edgeproof, rules, said):
    assert edgeproof(f"agent add second {rules}").exit_code == 0
    result = edgeproof("shadow add second x --wallet-evidence")
    assert (result.exit_code, said in result.output) == (2, True)
