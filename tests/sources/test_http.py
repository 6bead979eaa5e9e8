import gzip
import threading
import traceback
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from edgeproof.errors import InputError, ServiceError
from edgeproof.retries import download_wait
from edgeproof.sources.http import HttpClient
from edgeproof.sources.refusals import HttpError, PauseError, RegionalBlockError
from tests.service_server import FakeTime, serve


def in_turn(*replies):
    queue = list(replies)
    return lambda request: queue.pop(0) if len(queue) > 1 else queue[0]


def service(url, fake=None, **options):
    fake = fake or FakeTime()
    return HttpClient("Example", url, sleep=fake.sleep, clock=fake.clock, **options)


def test_calls_keep_the_path_and_query_of_the_base_address():
    with serve(in_turn((200, {"a": 1}))) as server:
        client = service(f"{server.url}/v2/key?token=t", headers={"Accept": "x"})
        assert client.get("/pools", {"page": 2}) == {"a": 1}
        assert client.post("", [1]) == {"a": 1}
        assert client.download("a.zip") == b'{"a": 1}'
    got, posted, _ = server.requests
    assert (got.path, got.query, got.headers["accept"]) == ("/v2/key/pools", {"token": "t", "page": "2"}, "x")
    assert (posted.method, posted.path, posted.json) == ("POST", "/v2/key", [1])


def test_calls_are_spaced_by_the_rate_limit_and_their_weight():
    fake = FakeTime()
    with serve(in_turn((200, 1))) as server:
        client = service(server.url, fake, calls_per_minute=10)
        client.get()
        client.get()
        client.charge(2)
        client.get()
        fake.now += 60
        client.get()
    assert fake.sleeps == [6, 18]


def test_passing_failures_are_retried_with_back_off_and_retry_after():
    fake = FakeTime()
    with serve(in_turn((500, None), (None, None), (429, None, {"Retry-After": "30"}), (503, b""), (200, 7))) as server:
        assert service(server.url, fake).get() == 7
    assert fake.sleeps == [1, 2, 30, 8]


def test_retry_after_may_be_a_date_or_nonsense():
    assert 55 < download_wait(0, format_datetime(datetime.now(UTC) + timedelta(seconds=60), usegmt=True)) <= 60
    assert download_wait(1, "soon") == download_wait(1, "nan") == download_wait(1, "-5") == 2


@pytest.mark.parametrize(
    ("reply", "calls", "words"),
    [
        ((500, None), 5, "HTTP 500"),
        ((429, None, {"Retry-After": "3600"}), 1, "pause of 3600 seconds"),
        ((404, None), 1, "HTTP 404"),
        ((302, None, {"Location": "/elsewhere"}), 1, "HTTP 302"),
        ((200, b"<html>"), 1, "not JSON"),
    ],
)
def test_failures_end_and_carry_the_status(reply, calls, words):
    with serve(in_turn(reply)) as server, pytest.raises(HttpError, match=words) as caught:
        service(server.url).get()
    assert (caught.value.status, len(server.requests)) == (reply[0], calls)


@pytest.mark.parametrize("status", [403, 451])
def test_a_regional_block_is_named_and_not_retried(status):
    with serve(in_turn((status, b""))) as server, pytest.raises(RegionalBlockError, match="regional block"):
        service(server.url).get()
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    "reply", [(403, b"access too frequent"), (418, b"", {"Retry-After": 600}), (429, b"", {"Retry-After": 600})]
)
def test_no_call_is_made_during_a_pause_that_the_service_asked_for(reply):
    fake = FakeTime()
    with serve(in_turn(reply, (200, 1))) as server:
        client = HttpClient("The service", server.url, sleep=fake.sleep, clock=fake.clock)
        for left in (600, 300):
            with pytest.raises(PauseError, match=f"{left} seconds"):
                client.get()
            fake.now += 300
        assert (client.get(), len(server.requests)) == (1, 2)


def test_a_cut_reply_is_never_taken_for_a_whole_one():
    with serve(in_turn((200, b"hal", {"Content-Length": 4}), (200, b"half"))) as server:
        assert service(server.url).download("a") == b"half"


def test_the_size_limit_counts_unpacked_bytes():
    packed = (200, gzip.compress(bytes(2_000_000)), {"Content-Encoding": "gzip"})
    with serve(in_turn(packed)) as server, pytest.raises(ServiceError, match="size limit of 1 MB"):
        service(server.url, max_megabytes=1).download("a")


def test_a_silent_service_times_out():
    done = threading.Event()
    with serve(lambda request: (200, done.wait(5))) as server:
        with pytest.raises(ServiceError, match="did not answer in time"):
            service(server.url, timeout_seconds=0.02, attempts=1).get()
        done.set()


@pytest.mark.parametrize("status", [None, 200, 401, 451, 500])
def test_no_failure_shows_a_secret_from_the_address(status):
    secret = "hunter" + "2"
    with serve(lambda request: (status, request.path.encode())) as server, pytest.raises(ServiceError) as caught:
        service(f"{server.url}/{secret}?key={secret}").get()
    assert secret not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize("url", ["", "no-scheme/key", "http://127.0.0.1:port"])
def test_a_bad_address_is_bad_input(url):
    with pytest.raises(InputError, match="starts with http"):
        service(url)
