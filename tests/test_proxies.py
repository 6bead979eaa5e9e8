"""The proxy is a stand-in on loopback, so a call to a made-up host is answered there or not at all."""

import pytest

from edgeproof.llm.model import Model
from edgeproof.market.candles.store import CandleStore
from edgeproof.proxies import is_local
from edgeproof.sources.candles import fetch_candles
from tests.llm.asking import ANSWER, NAMES, ask
from tests.service_server import serve
from tests.sources.market_services import NOW, running


@pytest.fixture
def proxy(monkeypatch):
    with serve(lambda request: (502, b"")) as server:
        for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
            for spelling in (name, name.upper()):
                monkeypatch.setenv(spelling, "" if name == "no_proxy" else server.url)
        yield server


def test_local_addresses():
    hosts = ("127.0.0.1", "127.0.1.1", "[::1]", "0.0.0.0", "LocalHost", "ollama.localhost")
    assert all(is_local(f"http://{host}:11434/v1") for host in hosts)
    assert not any(is_local(f"http://{host}/") for host in ("localhost.example", "127.0.0.1.example", "[oops"))


@pytest.mark.parametrize("provider", NAMES)
def test_a_local_models_prompts_do_not_go_to_the_proxy(proxy, model_server, provider):
    model_server.script = lambda messages: ANSWER
    with Model(NAMES[provider], base_url=model_server.url(provider), model_retries=0) as model:
        assert (ask(model).outcome, proxy.requests) == ("ok", [])


@pytest.mark.parametrize("source", ["binance", "binance-archive"])
@pytest.mark.parametrize("local", [True, False])
def test_downloads_use_the_proxy_unless_they_are_local(proxy, monkeypatch, source, local):
    with running(monkeypatch) as services:
        proxy.answer, url = services, services.server.url if local else "http://exchange.invalid"
        settings = services.settings(exchange_urls={"binance": url}, binance_archive_url=url, candle_days=2)
        assert fetch_candles(source, "BTC/USDT", "1h", CandleStore("store"), settings=settings, now=NOW).added
        assert (bool(services.asked()), bool(proxy.requests)) == (local, not local)
