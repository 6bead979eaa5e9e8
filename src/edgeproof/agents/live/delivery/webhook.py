"""Posts messages to the user's bot: signed, in order, and at least once."""

import base64
import json
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

from edgeproof.agents.live.delivery.template import Template
from edgeproof.agents.live.messages import ACTIONS, as_sent
from edgeproof.agents.store import AgentStore
from edgeproof.agents.workspace import WorkerSettings
from edgeproof.errors import InputError, ServiceError, unknown_name
from edgeproof.proxies import proxy_options

SECRET = "EDGEPROOF_WEBHOOK_SECRET"
_TIMEOUT_SECONDS = 10
_OWN_HEADERS = ("webhook-id", "webhook-timestamp", "webhook-signature", "content-length", "transfer-encoding")
# These answers are about the address or the credentials, so the next message would fare no better.
_MENDS = {
    **dict.fromkeys(range(300, 400), "It redirects, and redirects are never followed. Give its final address."),
    **dict.fromkeys((401, 403, 407), f"Check {SECRET} and webhook_headers."),
    **dict.fromkeys((404, 405, 410), "Check its address."),
}


@dataclass(frozen=True, repr=False)  # the address, the headers and the key may all be secrets
class Webhook:
    url: str
    key: bytes | None
    headers: Mapping[str, str]
    actions: Collection[str]
    template: Template | None

    @classmethod
    def of(cls, url: str, settings: WorkerSettings, folder: Path, environment: Mapping[str, str]) -> Self:
        actions, template = settings.webhook_actions, None
        for action in actions or ():
            if action not in ACTIONS:
                raise InputError(f"webhook_actions: {unknown_name('action', action, ACTIONS)}")
        if settings.webhook_template:
            template = Template.read(folder / Path(settings.webhook_template).expanduser(), environment)
            if not actions and "action" not in template.names:
                raise InputError(
                    "webhook_template has no {{action}}, so a heartbeat or a missed entry would look like an order. "
                    "Add it, or list the actions to send in webhook_actions."
                )
        headers = {name.lower(): _header(name, text, environment) for name, text in settings.webhook_headers.items()}
        return cls(url, _key(environment.get(SECRET)), headers, actions or ACTIONS, template)

    def hides_a_short(self, message: Mapping[str, Any]) -> bool:
        is_short = message["action"] == "open" and message.get("side") == "short"
        return bool(is_short and self.template and "side" not in self.template.names)

    def request(self, message: Mapping[str, Any]) -> tuple[bytes, dict[str, str]]:
        """The body and the headers. Each try has the message's id, and a time and a signature of its own."""
        from standardwebhooks import Webhook as Signer

        body = json.dumps(self.template.filled(message) if self.template else message, separators=(",", ":"))
        headers = {"content-type": "application/json", **self.headers, "webhook-id": message["id"]}
        if self.key:
            now = datetime.now(UTC)
            headers["webhook-timestamp"] = str(int(now.timestamp()))
            headers["webhook-signature"] = Signer(self.key).sign(message["id"], now, body)
        return body.encode(), headers


def _key(secret: str | None) -> bytes | None:
    if secret is None:
        return None
    try:
        text = secret.strip().removeprefix("whsec_").rstrip("=")
        if key := base64.b64decode(text + "=" * (-len(text) % 4), validate=True):
            return key
    except ValueError:
        pass
    raise InputError(f'{SECRET} must be base64, after an optional whsec_. Make one: "whsec_$(openssl rand -base64 32)"')


def _header(name: str, text: str, environment: Mapping[str, str]) -> str:
    where = f"webhook_headers: {name!r:.60}"
    if not re.fullmatch(r"[\w.-]+", name, re.ASCII) or name.lower() in _OWN_HEADERS:
        raise InputError(f"{where} cannot be set. Use another name, of letters, digits and dashes.")
    value: str = Template.of(text, where, environment, fields=()).filled({}).strip()
    if not (value.isascii() and value.isprintable()):
        raise InputError(f"{where}: its value has a line break or a character outside ASCII. Take that out.")
    return value


def deliver(store: AgentStore, webhook: Webhook) -> None:
    """Posts what is due, in order, and stops where a retry may help. A message may arrive twice, with the same id."""
    import httpx

    if not any(_due(store)):
        return
    refusal = None
    with httpx.Client(timeout=_TIMEOUT_SECONDS, follow_redirects=False, **proxy_options(webhook.url)) as client:
        for row in _due(store):
            outcome = "none"
            is_wanted = (message := as_sent(store, row))["action"] in webhook.actions
            if is_wanted and webhook.hides_a_short(message):
                refusal = refusal or (
                    f"Message {row['sequence']} opens a short, and was not posted: webhook_template has no "
                    "{{side}}, so it would look like a purchase. Add that."
                )
            elif is_wanted:
                body, headers = webhook.request(message)
                try:
                    # Streamed, so that an answer without end is never read.
                    with client.stream("POST", webhook.url, content=body, headers=headers) as answer:
                        status = answer.status_code
                except (httpx.HTTPError, httpx.InvalidURL) as error:
                    # The address may hold a secret, so it is left out.
                    raise ServiceError(f"The webhook cannot be reached ({type(error).__name__}).") from None
                if status >= 500 or status in (408, 429):
                    raise ServiceError(f"The webhook answered HTTP {status}.")
                if status in _MENDS:
                    raise ServiceError(f"The webhook answered HTTP {status}, so messages wait. {_MENDS[status]}")
                # A message that is refused for good must not block the exits behind it.
                outcome = "sent" if 200 <= status < 300 else f"refused with {status}"
                if outcome != "sent":
                    refusal = refusal or f"The webhook refused message {row['sequence']} with HTTP {status}."
            store.db.run("UPDATE messages SET delivery = ? WHERE sequence = ?", outcome, row["sequence"])
    if refusal:
        raise ServiceError(refusal)


def _due(store: AgentStore) -> Iterator[Any]:
    sql = "SELECT sequence, body, stale_at FROM messages WHERE delivery = 'due' ORDER BY 1 LIMIT 1"
    while row := store.db.one(sql):
        yield row
