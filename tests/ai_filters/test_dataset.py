import json
import os
from pathlib import Path

import pytest

from edgeproof.ai_filters.dataset import latest_dataset
from edgeproof.ai_filters.export import merge_chunks
from edgeproof.ai_filters.train import ai_train
from edgeproof.errors import InputError, NotEnoughDataError
from tests.ai_filters.rows import read, row, write


def chunk(name, rows, strategy="trendline"):
    """Each is later than those before it."""
    path = write(rows, f"export/ai-dataset-{strategy}-chunk-{name}.jsonl")
    os.utime(path, (0, len(list(path.parent.iterdir()))))
    return path


def ids(path):
    return [each["signalId"] for each in read(path)]


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ('{"signalId": "a", ', "this is not JSON"),
        ("[1, 2]", "this is not a JSON object"),
        ("[" * 100_000, "a value is too long or too deeply nested"),
        (json.dumps(row(2, "12,5")), "`profit` is '12,5'"),
        (json.dumps(row(2, float("nan"))), "`profit` is None"),
        (json.dumps(row(2, True)), "`profit` is True"),
        (json.dumps(row(2, direction="BUY")), "`direction` is 'BUY'"),
        (json.dumps(row(2, timestamp=1e18)), "`timestamp` is 1e"),
        (json.dumps(row(2, payload=None)), "there is neither"),
        (json.dumps(row(2, formatVersion=2)), "formatVersion 2"),
        ('{"symbol": "A"}', "`signalId` is missing"),
    ],
    ids=lambda value: value[:20],
)
def test_a_broken_line_is_named_by_number(line, problem):
    Path("rows.jsonl").write_text(f"{json.dumps(row(1))}\n\n{line}\n{json.dumps(row(3))}\n")
    with pytest.raises(InputError, match=f"rows.jsonl, line 3: {problem}"):
        ai_train("rows.jsonl")


def test_windows_text_and_unknown_keys_are_read():
    lines = [json.dumps(row(at, research={"é": 1}), ensure_ascii=False) for at in (1, 2)]
    Path("rows.jsonl").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    assert ai_train("rows.jsonl").score.tp == 2
    Path("rows.jsonl").write_bytes("\r\n".join(lines).encode("utf-16"))
    with pytest.raises(InputError, match="line 1: this is not UTF-8"):
        ai_train("rows.jsonl")


def test_a_repeated_row_counts_once():
    result = ai_train(write([row(1), row(2), row(1)]))
    assert (result.score.answered, result.warnings) == (2, ("Repeated rows are left out: 1.",))


def test_the_latest_dataset_is_read_with_all_its_parts():
    write([row(0)], "export/ai-dataset-old-merged-999.jsonl")
    parts = [write([row(at)], f"export/ai-dataset-new-merged-1000-part{at}.jsonl") for at in range(1, 12)]
    assert ai_train("export").dataset_rows == ai_train(parts[4]).dataset_rows == 11
    assert latest_dataset(Path("export"), "OLD").name == "ai-dataset-old-merged-999.jsonl"
    parts[1].unlink()
    with pytest.raises(InputError, match="part 2 of this dataset is missing"):
        ai_train("export")


def test_an_empty_dataset_is_too_little_data():
    with pytest.raises(NotEnoughDataError):
        ai_train(write([]))


def test_merging_sorts_drops_duplicates_and_reports_a_torn_line():
    chunk("a", [row(3), row(1)])
    torn = chunk("b", [row(2), row(3), row(4)])
    torn.write_bytes(torn.read_bytes()[:-30])
    merged = merge_chunks("export")
    assert read(merged.path) == [row(1), row(2), row(3)]
    assert (merged.chunks, merged.duplicates) == (2, 1)
    assert "chunk-b.jsonl, line 3 was cut short" in merged.warnings[0]
    assert merge_chunks("export").path == latest_dataset(Path("export")) != merged.path


def test_conflicting_rows_are_refused():
    chunk("a", [row(1, 5.0)])
    chunk("b", [row(2), row(1, 6.0)])
    with pytest.raises(InputError, match=r"chunk-a.jsonl, line 1 and .*chunk-b.jsonl, line 2 .* `profit` differs"):
        merge_chunks("export")
    assert not list(Path("export").glob("*merged*"))


def test_runs_are_mixed_only_on_request():
    chunk("x", [row(9, strategyName="Other", backtestRunId="zero")], "other")
    chunk("b", [row(1, backtestRunId="first", configId="1")])
    chunk("a", [row(2, backtestRunId="second", configId="2")])
    latest, mixed = merge_chunks("export"), merge_chunks("export", all_runs=True)
    assert (ids(latest.path), ids(mixed.path)) == (["id-2"], ["id-1", "id-2"])
    assert "left out: Other zero, TrendLine first" in latest.warnings[0]
    assert "several runs" in mixed.warnings[1]
    assert "2 configurations" in ai_train(mixed.path).warnings[1]
    assert ids(merge_chunks("export", runs=["first"]).path) == ["id-1"]
    assert ids(merge_chunks("export", strategy="other").path) == ["id-9"]


def test_a_name_in_a_row_never_leads_out_of_the_folder():
    chunk("a", [row(1, strategyName="../../up\\..\0", signalId="../id", symbol="/abs")])
    merged = merge_chunks("export")
    assert merged.path.parent == Path("export")
    assert merged.path.name.startswith("ai-dataset-up-merged-")
