"""What reaches the log and the webhook."""

import json
import sqlite3
from contextlib import closing

import pytest

from edgeproof.agents.live.delivery import log
from edgeproof.agents.live.delivery.log import write_log
from edgeproof.agents.live.delivery.webhook import deliver
from edgeproof.agents.live.messages import LOG, announce
from edgeproof.errors import InputError, ServiceError
from edgeproof.market.clock import MINUTE, iso
from tests.agents.live.helpers import HOME, START, STEP, live, logged, replay, strategy_of, write_data
from tests.service_server import serve


@pytest.fixture
def hook():
    with serve(lambda request: (200, {})) as server:
        yield server


@pytest.fixture
def desk(hook):
    with live(webhook=hook.url) as opened:
        yield opened


def posted(hook):
    return [request.json for request in hook.requests]


def test_the_webhook_gets_what_the_log_has(desk, hook):
    desk.add()
    for price in (1, 1, 2, 2):
        desk.snapshot(A=price)
        desk.run_jobs()
    assert posted(hook) == logged()
    actions = [message["action"] for message in logged() if message["agent"]]
    assert actions == ["open", "opened", "close", "closed"]
    assert logged("open")[0]["stale_at"] == iso(START + STEP)


def test_after_an_outage_of_the_webhook_exits_arrive_and_entries_are_only_notices(desk, hook):
    desk.add()
    hook.answer = lambda request: (503, {})
    for price in (1, 1, 0.5):
        desk.snapshot(A=price)
        desk.run_jobs()
    hook.answer = lambda request: (200, {})
    hook.requests.clear()
    desk.clock.now += MINUTE
    desk.run_jobs()
    orders = [message for message in posted(hook) if message["agent"]]
    assert [message["action"] for message in orders] == ["missed_entry", "opened", "close"]
    assert orders[0]["id"] == logged("open")[0]["id"]


def test_a_refused_message_does_not_block_the_rest(desk, hook):
    for number in range(3):
        announce(desk.store, None, START, "error", number)
    hook.answer = lambda request: (400 if request.json["sequence"] == 1 else 200, {})
    with pytest.raises(ServiceError, match="refused message 1"):
        deliver(desk.store, desk.worker.webhook)
    assert len(posted(hook)) == 3
    deliver(desk.store, desk.worker.webhook)
    assert [message["sequence"] for message in posted(hook)] == [1, 2, 3]


def test_what_a_replay_left_undelivered_never_reaches_a_live_bot(store, hook):
    store.add("old", strategy_of("array"), by="ann")
    replay(write_data("array", 0.2), webhook=hook.url)
    assert logged("open")
    with live(webhook=hook.url) as desk:
        deliver(desk.store, desk.worker.webhook)
    assert posted(hook) == []


def test_a_torn_last_line_is_mended_and_a_foreign_one_is_named(store):
    for number in range(3):
        announce(store, None, START, "error", number)
    write_log(store)
    whole = (HOME / LOG).read_bytes()
    for kept in (0, 5, whole.index(b"\n") + 1, len(whole) - 1):
        (HOME / LOG).write_bytes(whole[:kept])
        write_log(store)
        assert (HOME / LOG).read_bytes() == whole
    (HOME / LOG).write_bytes(whole + b"a note\n")
    with pytest.raises(InputError, match="last line"):
        write_log(store)


def test_the_log_is_rotated_and_only_its_oldest_file_is_dropped(store, monkeypatch):
    monkeypatch.setattr(log, "LARGEST_BYTES", 200)
    for number in range(20):
        announce(store, None, START, "error", number)
        write_log(store)
        write_log(store)
    files = [*sorted(HOME.glob(f"{LOG}.*"), reverse=True), HOME / LOG]
    kept = [json.loads(line)["sequence"] for file in files for line in file.read_text().splitlines()]
    assert (len(files), kept) == (6, list(range(11, 21)))


def copy_database(source, target):
    with closing(sqlite3.connect(source)) as old, closing(sqlite3.connect(target)) as new:
        old.backup(new)


@pytest.mark.parametrize("unlogged", [0, 2, 30], ids=["at once", "after some messages", "after many"])
def test_after_a_restore_from_a_backup_nothing_is_lost_and_a_receiver_is_told(desk, hook, unlogged):
    desk.add()
    for step, price in enumerate((1, 1, 1, 2, 2)):
        desk.snapshot(A=price)
        desk.run_jobs()
        if step == 1:
            copy_database(HOME / "edgeproof.sqlite", "backup")
    before = logged()
    copy_database("backup", HOME / "edgeproof.sqlite")
    for number in range(unlogged):
        announce(desk.store, None, START, "error", number)
    for _ in range(2):
        desk.restart()
        desk.snapshot(A=2)
        desk.run_jobs()
    notice, *later = logged()[len(before) :]
    assert (notice["action"], notice["positions"]) == ("restored", {"bot": ["A"]})
    assert [each["sequence"] for each in logged()] == list(range(1, len(logged()) + 1))
    assert (len(logged("restored")), len(logged("error")), posted(hook)) == (1, unlogged, logged())
    assert "closed" in [each["action"] for each in later]


@pytest.mark.parametrize("has_stepped", [True, False])
def test_heartbeats_come_every_five_minutes_and_a_stale_feed_is_announced_once(desk, has_stepped):
    desk.add()
    if has_stepped:
        desk.snapshot(A=1)
    for minute in range(1, 30):
        desk.clock.now = START + minute * MINUTE
        desk.worker.tick()
    assert len(logged("heartbeat")) == 6
    (stale,) = logged("stale_feed")
    assert (stale["agent"], stale["last_step"]) == ("bot", iso(START) if has_stepped else None)
