"""Every name, argument, flag, status, key and route of the release is still there. Anything may be added."""

import pytest

from tests.release import cases, surface
from tests.release.entry_points import web_client
from tests.release.expectations import load


def test_python_names_and_arguments(files):
    assert not (found := surface.broken(load("python"), surface.python_surface())), "\n".join(found)


def test_commands_and_flags():
    assert not (found := surface.broken(load("flags"), surface.command_surface())), "\n".join(found)


@pytest.mark.parametrize("group", cases.COMMANDS)
def test_exit_statuses_and_json_keys(files, group):
    assert not (found := surface.broken_answers(load("commands")[group], cases.command_keys(group))), "\n".join(found)


def test_routes_with_their_statuses_and_json_keys(files):
    with web_client() as client:
        assert not (found := surface.broken_answers(load("routes"), cases.route_keys(client))), "\n".join(found)


def test_the_keys_of_a_live_workers_messages(files):
    assert set(load("live_messages")) - cases.live_message_keys() == set()


@pytest.mark.parametrize(
    ("today", "found"),
    [
        (lambda data, days=1, *, seed=0: None, []),
        (lambda data=None, days=1.0, more=2, seed=0, *, other=3: None, []),
        (lambda data, days=1: None, ["seed is gone"]),
        (lambda data, days=2, *, seed=0: None, ["the default of days was 1, and is 2"]),
        (lambda data, days, *, seed=0: None, ["the default of days was 1, and is <required>"]),
        (lambda data, more=2, days=1, *, seed=0: None, ["days is no longer argument 2"]),
        (lambda data, *, days=1, seed=0: None, ["days is no longer argument 2"]),
        (lambda prices, days=1, *, seed=0: None, ["data is gone", "prices is new, and required"]),
    ],
)
def test_a_signature_may_change_only_in_ways_that_keep_calls_working(today, found):
    then = surface.arguments(lambda data, days=1, *, seed=0: None)
    assert surface.broken({"f": then}, {"f": surface.arguments(today), "g": None}) == [f"f: {each}" for each in found]
