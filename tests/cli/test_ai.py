from pathlib import Path

import polars as pl
import pytest

from tests.ai_filters.rows import echo, graded, row, write

DATASET = "data/ai/export/ai-dataset-trendline-merged-1.jsonl"


@pytest.fixture
def served(model_server):
    write(graded([5, 4, 3, 1], [2, -1, 3, -4]), DATASET)
    model_server.script = echo
    return f"--base-url {model_server.url('ollama')} --model ollama/small"


def test_chunks_are_merged_and_judged_in_the_folder_that_the_workspace_names(edgeproof, document):
    write([row(2, -1.0), row(1)], "mine/ai-dataset-trendline-chunk-a.jsonl")
    Path("home").mkdir()
    Path("home/edgeproof.toml").write_text('ai_export_dir = "mine"')
    merged = document("ai-export --home home")
    assert merged["rows"] == 2
    result = edgeproof("ai-train --localOnly --minQuality 3 -n 0 -s TrendLine --home home")
    assert f"Dataset: {merged['path']}" in result.stdout
    assert "approves every trade" in result.stdout
    assert Path("home/ai-train/report.html").is_file()


def test_models_compare_side_by_side(document, served):
    result = document(f"ai-train {served} --model ollama/large --out out")
    assert [result[key] for key in ("name", "tp", "fp", "tn", "fn", "errors")] == ["ollama/small", 1, 1, 1, 1, 0]
    assert [variant["bill"]["calls"] for variant in result["variants"]] == [4, 4]
    assert len(pl.read_parquet("out/answers.parquet")) == 8


def test_an_estimate_calls_nothing(document, served, model_server):
    assert document(f"ai-train {served} --estimate --repeat 2")["calls"] == 8
    assert not model_server.requests
    assert not Path(".edgeproof/ai-train").exists()


def test_local_rules_never_call_the_workspaces_model(document, served, model_server):
    Path(".edgeproof").mkdir()
    Path(".edgeproof/edgeproof.toml").write_text(f'model = "ollama/small"\nbase_url = "{model_server.url("ollama")}"')
    Path("mine.py").write_text("def strict(payload):\n    return payload['additionalIndicators']['score'] == 5")
    assert document("ai-train --gate mine.py:strict")["approved"] == 1
    assert document(f"ai-train --local-only {served}")["name"] == "local rules"
    assert not model_server.requests
    assert document("ai-train")["name"] == "ollama/small"


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        ("ai-export", 2, "holds no chunks"),
        ("ai-train", 2, "no model to ask"),
        ("ai-train --local-only -f absent.jsonl", 2, "no such dataset"),
        ("ai-train --local-only -s trendlin", 2, "Did you mean 'trendline'"),
        ("ai-train --local-only --export-dir empty", 2, "holds no merged dataset"),
        ("ai-train --local-only --min-quality 0", 2, "from 1 to 5"),
        ("ai-train --local-only -n -1", 2, "0 for all"),
        ("ai-train --local-only --since 2030-01-01", 3, "No row is in those dates"),
        ("ai-train {} --prompt absent.md", 2, "absent.md: cannot read it"),
        ("ai-train {} --offline", 4, "no answer is recorded"),
        ("ai-train {} --max-calls 2", 4, "2"),
    ],
)
def test_each_fault_gets_one_message(edgeproof, served, line, status, words):
    result = edgeproof(line.format(served))
    assert result.exit_code == status
    assert words in result.stderr


def test_outside_text_never_becomes_a_path_or_markup(edgeproof, served, model_server):
    text = "../../x</script><img src=x>\x1b[2J[link=y]"
    model_server.script = lambda messages: {"direction": "LONG", "quality": 5, "reason": text}
    write([row(1, symbol=text, signalId=text, strategyName=text, backtestRunId=text), row(2)], DATASET)
    result = edgeproof(f"ai-train {served} --out out")
    assert result.exit_code == 0
    assert "\x1b[2J" not in result.output
    assert "[link=y]" in result.output
    page = Path("out/report.html").read_text()
    assert "<img src=x>" not in page
    assert "&lt;img src=x&gt;" in page
    assert {path.name for path in Path().iterdir()} == {".edgeproof", "data", "out"}
    assert {path.name for path in Path("out").iterdir()} == {"trial.json", "answers.parquet", "report.html"}
