"""One HTTP exchange, through a provider's SDK or without one. Nothing here retries or follows a redirect."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from edgeproof.llm.wire.formats import Json
from edgeproof.llm.wire.providers import Provider
from edgeproof.proxies import proxy_options

_CONNECT_SECONDS = 10.0
# httpx and the SDKs' fork of it share names but no classes.
_NEVER_SENT = ("ConnectError", "ConnectTimeout", "ProxyError", "UnsupportedProtocol")

# In place of a status
UNREACHABLE, TIMED_OUT, DROPPED = -1, -2, -3


@dataclass(frozen=True)
class Response:
    status: int
    text: str
    retry_after: str | None = None


@dataclass(frozen=True)
class Transport:
    post: Callable[[Json], Response]
    close: Callable[[], None]


def connect(provider: Provider, url: str, key: str, timeout: float) -> Transport:
    if provider.name == "anthropic":
        import anthropic

        return _through_sdk(anthropic, anthropic.Anthropic, url, provider.format.path, key, timeout)
    if provider.name == "openai":
        import openai

        return _through_sdk(openai, openai.OpenAI, url, provider.format.path, key, timeout)
    # OpenAI's SDK could speak to OpenRouter, but would add the OpenAI account's headers from the environment.
    return _direct(url + provider.format.path, key, timeout)


def _through_sdk(sdk: Any, client_type: Any, url: str, path: str, key: str, timeout: float) -> Transport:
    client = client_type(
        # Given no key, an SDK looks for other credentials.
        api_key=key or "none",
        base_url=url,
        max_retries=0,
        timeout=sdk.Timeout(timeout, connect=min(timeout, _CONNECT_SECONDS)),
        http_client=sdk.DefaultHttpxClient(follow_redirects=False, **proxy_options(url)),
    )

    def post(body: Json) -> Response:
        try:
            # The plain method sends the body untouched, and costs far less time than the typed one.
            return Response(200, client.post(path, body=body, cast_to=str))
        except sdk.APIStatusError as error:
            return _response(error.response)
        except sdk.APIConnectionError as error:
            return _no_response(error.__cause__ or error)

    return Transport(post, client.close)


def _direct(url: str, key: str, timeout: float) -> Transport:
    import httpx

    client = httpx.Client(
        headers={"Authorization": f"Bearer {key}"} if key else {},
        timeout=httpx.Timeout(timeout, connect=min(timeout, _CONNECT_SECONDS)),
        limits=httpx.Limits(max_connections=None, max_keepalive_connections=100),
        **proxy_options(url),
    )

    def post(body: Json) -> Response:
        try:
            return _response(client.post(url, json=body))
        except httpx.RequestError as error:
            return _no_response(error)

    return Transport(post, client.close)


def _response(response: Any) -> Response:
    return Response(response.status_code, response.text, response.headers.get("retry-after"))


def _no_response(error: BaseException) -> Response:
    kind = type(error).__name__
    status = UNREACHABLE if kind in _NEVER_SENT else TIMED_OUT if "Timeout" in kind else DROPPED
    return Response(status, str(error) or kind)
