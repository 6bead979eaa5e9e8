import json
import shlex
from pathlib import Path

import pytest

from edgeproof.cli.options import parse_assignments
from edgeproof.validation.verdict.commands import confirm_command
from tests.validation import momentum

DATA = "--data candles.parquet"


@pytest.fixture(autouse=True)
def _sealed(_isolated):
    momentum.candles(75).write_parquet("candles.parquet")
    Path("rules.py").write_text("from tests.validation.momentum import rules\n")
    Path("fix.toml").write_text('kind = "signal"\nstrategy = "rules.py"\nparams = { follow = true }\n')
    momentum.seal(".edgeproof")


def test_a_fix_is_a_file_or_a_setting_and_either_is_the_same_question(edgeproof, document):
    by_file, by_flag = (document(f"confirm rules.py {fix} {DATA}") for fix in ("fix.toml", "--set follow=true"))
    assert (by_file["next_step"], by_file["name"], by_flag["name"]) == (
        "adopt",
        "fix.toml",
        "rules.py with follow=true",
    )
    assert (by_flag["look"], by_flag["answer"]) == (1, by_file["answer"])
    assert document(f"confirm cash fix.toml {DATA} --fee-bps 1")["look"] == 2


def test_the_report_leads_with_the_answer(edgeproof):
    text = edgeproof(f"confirm rules.py fix.toml {DATA} --out result").stdout
    assert text.index("Adopt the new version") < text.index("Where the gain came from")
    assert json.loads(Path("result/confirm.json").read_text())["answer"] in Path("result/report.html").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [("rules.py", "no fix"), ("hold", "no strategy to judge"), ("rules.py missing.py", "no such strategy file")],
)
def test_each_problem_has_its_message(edgeproof, arguments, message):
    result = edgeproof(f"confirm {arguments} {DATA}")
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


def test_a_printed_command_says_what_was_meant():
    params = {"a": 1e-7, "b": "it's $HOME", "c": None, "d": [[1, 2.5]], "e": {"x y": True}, "f.min": "3"}
    words = shlex.split(confirm_command("my rules.py", params=params, data=["a;b"], fee_bps=0, symbol=None))
    assert parse_assignments(words[4:15:2]) == params
    assert [words[2], *words[15:]] == ["my rules.py", "--data", "a;b", "--fee-bps", "0"]
