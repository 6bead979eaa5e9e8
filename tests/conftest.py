import gc
import os
import shutil
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import pytest
import typer.main
import typer.testing
from hypothesis import settings

from tests.model_server import ModelServer

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]

settings.register_profile("quick", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("quick")

# Typer's test runner builds every command anew for each call, which takes longer than most commands do.
typer.testing._get_command = cache(typer.main.get_command)


def pytest_collection_finish():
    """As the command line does. Otherwise the collector keeps walking every imported module and collected test."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(autouse=True)
def _isolated(monkeypatch, tmp_path):
    """No test sees a model provider's variables or the user's workspace."""
    for name in list(os.environ):
        if name.startswith(("ANTHROPIC_", "OPENAI_", "OPENROUTER_", "OLLAMA_", "EDGEPROOF_HOME")):
            monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("EDGEPROOF_TEST_DATA")
    if not folder:
        pytest.skip("EDGEPROOF_TEST_DATA does not name a folder of recorded market data")
    return Path(folder)


@pytest.fixture
def model_server():
    with ModelServer() as server:
        yield server


@pytest.fixture(scope="session")
def real_model():
    """A small model in Ollama. The openai provider reaches it at `url + "/v1"`."""
    url = os.environ.get("EDGEPROOF_TEST_OLLAMA")
    if not url:
        pytest.skip("EDGEPROOF_TEST_OLLAMA is not the URL of a server, such as `.ci/ollama start` prints")
    return SimpleNamespace(url=url, name="smollm2-test")


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("there is no chromium on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=QUIET)
