"""Asks a provider, and decides which troubles to retry, which to count, and which end the run."""

import json
import logging
import re
import threading
import time
from dataclasses import replace
from typing import Any

from edgeproof.errors import InputError, ServiceError
from edgeproof.llm.calls import NO_REPLY, Reply
from edgeproof.llm.settings import ModelSettings
from edgeproof.llm.wire.dialects import Dialect
from edgeproof.llm.wire.formats import Json, checked_for_cuts, error_in
from edgeproof.llm.wire.providers import Provider, without_keys
from edgeproof.llm.wire.transports import DROPPED, TIMED_OUT, UNREACHABLE, Response, connect
from edgeproof.retries import LONGEST_WAIT_SECONDS, Attempt, is_transient, model_wait, with_retries

_LONGEST_DETAIL = 300
_QUIET_SECONDS = 60.0
_TOO_LONG = re.compile(r"context[ _](length|window|size|limit)|prompt (is )?too long|maximum model length", re.I)
_NO_CREDIT = re.compile(r"insufficient_quota|credit balance", re.I)
_LASTING = re.compile(
    r"specified (workspace )?API usage limit|not a valid model|invalid.model|model.not.(found|exist)", re.I
)
_FLAGGED = re.compile(r"flagged|moderation|content_filter", re.I)


class ProviderClient:
    def __init__(self, provider: Provider, settings: ModelSettings) -> None:
        self._provider, self._settings = provider, settings
        self._url = settings.base_url or provider.url
        self._transport = connect(provider, self._url, provider.key(settings.base_url), settings.model_timeout_seconds)
        self._dialect: Dialect | None = None  # the latest that a refusal taught us
        self._was_slow = False

    def ask(self, body: Json) -> Reply:
        attempts = self._settings.model_retries + 1
        last = with_retries(lambda: self._attempt(body), attempts, model_wait, time.sleep)
        reply = last.result
        if last.transient and (pause := model_wait(0, last.retry_after)) > LONGEST_WAIT_SECONDS:
            reply = replace(reply, detail=f"{reply.detail.rstrip('.')}. It asks for a pause of {pause:,.0f} seconds")
            self._give_up(reply, "Run the command again after that, and it resumes.")
        elif reply.outcome == "provider_error" and _LASTING.search(reply.detail):
            self._give_up(reply, "Check the model's name and the account's limits, then run the command again.")
        texts: Json = {name: without_keys(value) for name, value in vars(reply).items() if isinstance(value, str)}
        return replace(reply, **texts)

    def close(self) -> None:
        self._transport.close()

    def _give_up(self, reply: Reply, mend: str) -> None:
        if self._settings.max_failures_in_a_row != 0:
            raise ServiceError(f"{self._settings.model}: {reply.detail.rstrip('.')}. {mend}")

    def _attempt(self, body: Json) -> Attempt[Reply]:
        dialect = self._dialect or Dialect.likely(body, is_look_alike=self._url != self._provider.url)
        while True:
            sent, began = dialect.spoken(body), time.perf_counter()
            response = self._post(sent)
            status, reply = self._read(sent, response)
            refused = reply.outcome == "provider_error" and status in (400, 404, 422, 500, 501)
            if not (refused and not _TOO_LONG.search(reply.detail) and (other := dialect.after(response.text, sent))):
                break
            self._dialect = dialect = other
        reply = replace(reply, latency_ms=round((time.perf_counter() - began) * 1000, 1))
        if reply.outcome == "provider_error":
            self._stop_if_hopeless(status, reply.detail)
        trouble = f"{self._settings.model}: {reply.detail.rstrip('.')}"
        return Attempt(reply, is_transient(status), response.retry_after, trouble)

    def _post(self, body: Json) -> Response:
        reminder = threading.Timer(_QUIET_SECONDS, self._tell_of_slowness)
        reminder.start()
        try:
            return self._transport.post(body)
        finally:
            reminder.cancel()

    def _tell_of_slowness(self) -> None:
        if not self._was_slow:
            self._was_slow = True
            text = "%s has not replied in %g s. Each call waits up to %g s (model_timeout_seconds)."
            settings = self._settings
            logging.getLogger("edgeproof").warning(text, settings.model, _QUIET_SECONDS, settings.model_timeout_seconds)

    def _read(self, body: Json, response: Response) -> tuple[int, Reply]:
        """The reply, and the status that it amounts to."""
        status, text = response.status, response.text
        if status == UNREACHABLE:
            return status, Reply("provider_error", detail=_brief(text))
        if status in (TIMED_OUT, DROPPED):
            # Not retried, since the provider may have done the work and charged for it.
            waited = f"timed out after {self._settings.model_timeout_seconds:g} s (model_timeout_seconds)"
            detail = waited if status == TIMED_OUT else f"the connection was lost: {_brief(text)}"
            return status, Reply("provider_error", detail=detail, stop_reason=NO_REPLY)
        document = _parsed(text)
        error = error_in(document)
        if status == 200 and not error:
            try:
                return status, checked_for_cuts(self._provider.format.reply(document), body, document)
            except (LookupError, TypeError, AttributeError):
                return status, Reply("provider_error", text, f"not a reply in {self._provider.name}'s format")
        code, words = error or (None, text)
        status = code if status == 200 and code else status
        flagged = status in (400, 403) and _FLAGGED.search(words)
        return status, Reply("refused" if flagged else "provider_error", text, f"HTTP {status}: {_brief(words)}")

    def _stop_if_hopeless(self, status: int, detail: str) -> None:
        """Every later call would fail in the same way."""
        name, url, variable = self._settings.model, self._url, self._provider.key_variable
        local = self._provider.name == "ollama"
        if status == UNREACHABLE:
            mend = "Start it with `ollama serve`, or give --base-url" if local else "Check the network and --base-url"
            raise ServiceError(f"{name}: cannot reach {url} ({detail}). {mend}, then run the command again.")
        if status == 401:
            # Without the server's words, which often quote a part of the key.
            raise ServiceError(f"{name}: {url} did not accept the key (HTTP 401). Check {variable or '--base-url'}.")
        if status == 402 or _NO_CREDIT.search(detail):
            raise ServiceError(f"{name}: the account is out of credit ({detail}). Add some, then run it again.")
        if status == 403:
            raise ServiceError(f"{name}: {url} denied access ({detail}). Check {variable or '--base-url'}.")
        if status == 413 or (status != 429 and _TOO_LONG.search(detail)):
            mend = f"raise context_tokens from {self._settings.context_tokens}" if local else "choose another model"
            raise InputError(f"{name}: the prompt is longer than the context ({detail}). Shorten it, or {mend}.")
        if status in (404, 405) or 300 <= status < 400:
            mend = "`ollama list` shows the models that it has" if local else "Check the model's name and --base-url"
            raise InputError(f"{name}: {url} does not serve this model ({detail}). {mend}.")


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _brief(words: str) -> str:
    # Keys go first, or the cut could leave half of one.
    return "".join(filter(str.isprintable, " ".join(without_keys(words).split())[:_LONGEST_DETAIL]))
