import io
import json
import os
import time

import pytest

from edgeproof.market.clock import iso
from edgeproof.sources.tokens import lines
from edgeproof.sources.tokens.lines import LinesSource
from tests.sources.tokens.helpers import Scripted, at, by_token, recorder_of, row


def line(**fields):
    return json.dumps({"token": "base:0xAB", "price_usd": 1, **fields}).encode()


@pytest.fixture
def piped(tmp_path, clock):
    def run(*given, others=(), once=False):
        clock.now = at(62)
        source = LinesSource(io.BytesIO(b"\n".join(given)), clock, clock.sleep)
        recorder = recorder_of(tmp_path, clock, *others, source)
        notes = [note for poll in recorder.run(once=once) for note in poll.notes]
        return recorder.store.read(), notes + recorder.take_notes()

    return run


def test_extra_fields_are_kept_under_tidy_names(piped):
    rows, notes = piped(line(**{"Smart Money": 4, "social": {"x": True}, "tags": ["a"], "depth_usd": "12.5"}), b"")
    expected = {"token": "base:0xab", "smart_money": 4, "social_x": True, "tags": '["a"]', "depth_usd": 12.5}
    assert rows.row(0, named=True).items() >= {**expected, "active": True}.items()
    assert (iso(rows["time"][0]), notes) == (iso(at(65)), [])


def test_a_token_may_be_named_as_in_a_file(piped):
    names = {"0xAB12": "0xab12", " So1aNa111 ": "So1aNa111", "Solana:So1aNa": "solana:So1aNa", "$WIF/SOL": "$WIF/SOL"}
    rows, notes = piped(*(line(token=name) for name in names))
    assert (set(rows["token"]), notes) == (set(names.values()), [])


@pytest.mark.parametrize("spell", [iso, int, str, lambda ms: ms / 1000, lambda ms: ms * 10**6])
def test_a_row_with_a_time_goes_to_the_first_boundary_not_before_it(piped, spell):
    minutes = (7, 5, 5.1, 6)
    rows, _ = piped(*(line(time=spell(at(minute)), price_usd=minute) for minute in minutes))
    assert [(iso(time), price) for time, price in rows["time", "price_usd"].rows()] == [
        (iso(at(5)), 5),
        (iso(at(10)), 7),
    ]


@pytest.mark.parametrize(
    ("bad", "words"),
    [
        (b"{oops", "not a JSON object"),
        (b"[1]", "not a JSON object"),
        (b'{"token": "\xff"}', "not a JSON object"),
        pytest.param(b'{"a":' * 9000, "not a JSON object", id="deep"),
        pytest.param(line(note="x" * 200_000), "limit of 65,536 bytes", id="long"),
        pytest.param(line(**{f"f{n}": 1 for n in range(201)}), "more than 200 fields", id="wide"),
        (line(token=" "), "token must be text"),
        (line(price_usd="cheap"), "price_usd must be a number"),
        (line(sellable="no"), "sellable must be true or false"),
        (line(mood=True), "mood must be a number"),
        (line(time="noon"), "cannot read 'noon'"),
        (line(time=12), "Unix time"),
        (line(time=at(180)), "in the future"),
    ],
)
def test_a_bad_line_is_named_and_the_rest_are_kept(piped, bad, words):
    rows, (note,) = piped(line(mood=1), bad, line(token="base:0xcd", symbol="\ud800"))
    assert note.startswith("stdin: Line 2 was left out")
    assert words in note
    assert len(rows) == 2


def test_a_flood_of_bad_lines_is_counted(piped):
    assert piped(*[b"?"] * 50)[1][-1] == "stdin: More bad lines: 40."


def test_a_long_file_passes_through_a_small_buffer(piped, monkeypatch):
    monkeypatch.setattr(lines, "MOST_ROWS", 10)
    given = [line(time=at(minute), token=f"base:{n}") for minute in range(0, 60, 5) for n in range(4)]
    assert len(piped(*given)[0]) == 48
    rows, notes = piped(*given)
    assert len(rows) == 48
    assert "since their snapshot had been stored: 4" in notes[0]


def test_lines_can_add_fields_to_another_sources_tokens(piped):
    other = Scripted("one", {"base:0xab": row(price=3)})
    rows, _ = piped(line(price_usd=None, smart=40), others=[other], once=True)
    assert rows["price_usd", "smart"].rows() == [(3, 40)]


def test_a_live_pipe_that_falls_silent_gives_a_gap_and_no_repeat(tmp_path, clock):
    reading, writing = os.pipe()
    with os.fdopen(reading, "rb") as stream, os.fdopen(writing, "wb", buffering=0) as pipe:
        clock.now = at(3)
        source = LinesSource(stream, clock, clock.sleep)
        recorder = recorder_of(tmp_path, clock, source)
        pipe.write(line() + b"\nbad\n")
        while not source.bad_lines:
            time.sleep(0.001)
        clock.now = at(5)
        assert list(by_token(recorder.poll(at(5)).rows)) == ["base:0xab"]
        clock.now = at(10)
        assert recorder.poll(at(10)).failures == {"stdin": "No line came for this snapshot."}
        pipe.close()
        assert source.wait(5)
    assert recorder.store.times() == [at(5)]
