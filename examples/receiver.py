"""A receiver for the worker's webhook. Put your bot's own code in `carry_out`.

export EDGEPROOF_WEBHOOK_SECRET="whsec_$(openssl rand -base64 32)"   # the same for the worker
python receiver.py
edgeproof worker --webhook http://127.0.0.1:9000
"""

import logging
import os
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer

from standardwebhooks import Webhook, WebhookVerificationError

LARGEST_BODY = 1_000_000


def carry_out(message):
    """Give the exchange `message["id"]` as the client order id: a crash just after this call repeats it."""
    logging.info("%s %r", message["action"], message)


def is_current(message):
    stale_at = message.get("stale_at")
    return not message.get("replay") and not (stale_at and datetime.fromisoformat(stale_at) <= datetime.now(UTC))


def receiver(secret, port=9000, seen="seen.sqlite", act=carry_out):
    webhook = Webhook(secret)

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_POST(self):
            try:
                length = min(max(int(self.headers.get("Content-Length", 0)), 0), LARGEST_BODY)
                message = webhook.verify(self.rfile.read(length), dict(self.headers))
            except (WebhookVerificationError, ValueError):
                self.send_error(401)  # The worker keeps the message until the secrets agree.
                return
            # If `act` raises, the id is not kept and there is no answer, so the worker sends it again.
            with closing(sqlite3.connect(seen)) as db, db:
                db.execute("CREATE TABLE IF NOT EXISTS seen (id TEXT PRIMARY KEY)")
                is_new = db.execute("INSERT OR IGNORE INTO seen VALUES (?)", [self.headers["webhook-id"]]).rowcount
                if is_new and is_current(message):
                    act(message)
            self.send_response(204)
            self.end_headers()

    return HTTPServer(("127.0.0.1", port), Handler)


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO)
    receiver(os.environ["EDGEPROOF_WEBHOOK_SECRET"]).serve_forever()
