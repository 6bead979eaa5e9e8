"""Which addresses go through the proxy that the environment names."""

import ipaddress
import ssl
from typing import Any
from urllib.parse import urlsplit


def is_local(url: str) -> bool:
    """A proxy cannot reach this machine's own ports, and should not see what is sent to them."""
    host = ""
    try:
        host = (urlsplit(url).hostname or "").rstrip(".")
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    return address.is_loopback or address.is_unspecified


def proxy_options(url: str) -> dict[str, Any]:
    """For the httpx client that will call `url`."""
    if not is_local(url):
        return {}
    # Without the environment, httpx would not heed SSL_CERT_FILE either. Plain HTTP needs no certificates loaded.
    return {"trust_env": False, "verify": urlsplit(url).scheme == "https" and ssl.create_default_context()}
