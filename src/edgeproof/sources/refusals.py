"""How an outside service fails, and the refusals after which more calls are useless or make things worse."""

import math
import re
from collections.abc import Callable

from edgeproof.errors import ServiceError
from edgeproof.retries import LONGEST_WAIT_SECONDS, asked_seconds

_PLACE = re.compile(r"country|region|location|jurisdiction|\bgeo", re.I)
_PACE = re.compile(r"too frequent|too many|rate.?limit", re.I)
_USUAL_BAN_SECONDS = 600.0  # Bybit's


class HttpError(ServiceError):
    """A call failed. `status` is None if no reply came. `body` stays out of the message, as it may echo a key."""

    def __init__(self, message: str, status: int | None = None, body: bytes = b"") -> None:
        super().__init__(message)
        self.status = status
        self.body = body


class RegionalBlockError(HttpError):
    """The service does not serve this place, so trying again is useless."""


class PauseError(HttpError):
    """The service wants no calls for a while, and may lengthen a ban for each one that it gets."""


class Refusals:
    """One service's. `bans_with_403` says that it may give that status for its rate limit, without a word of why."""

    def __init__(self, name: str, clock: Callable[[], float], *, bans_with_403: bool = False) -> None:
        self._name, self._clock, self._bans_with_403 = name, clock, bans_with_403
        self._paused_until, self._cause, self._status = -math.inf, "", 0

    def check(self) -> None:
        """Comes before each call."""
        if (left := self._paused_until - self._clock()) > 0:
            raise PauseError(
                f"{self._name} answered HTTP {self._status}: {self._cause}. "
                f"Try again after a pause of {math.ceil(round(left, 1))} seconds, since calls can lengthen a ban.",
                self._status,
            )

    def read(self, status: int, text: str, retry_after: str | None) -> None:
        """Raises if this failed reply is a block or a ban."""
        asked = asked_seconds(retry_after)
        if status == 451 or (status == 403 and _PLACE.search(text)):
            raise self._blocked(status, "a regional block")
        if status == 418 or (status == 403 and (asked or _PACE.search(text))):
            self._pause(status, asked or _USUAL_BAN_SECONDS, "a ban for passing its rate limit")
        elif status == 403 and self._bans_with_403:
            self._pause(status, _USUAL_BAN_SECONDS, "a rate limit or, if it lasts, a regional block")
        elif status == 403:
            raise self._blocked(status, "probably a regional block, unless it wants a key or has a rate limit")
        elif asked and asked > LONGEST_WAIT_SECONDS:
            self._pause(status, asked, "its rate limit was passed" if status == 429 else "it is not available")

    def _pause(self, status: int, seconds: float, cause: str) -> None:
        self._paused_until, self._cause, self._status = self._clock() + seconds, cause, status
        self.check()

    def _blocked(self, status: int, cause: str) -> RegionalBlockError:
        return RegionalBlockError(
            f"{self._name} refused the request (HTTP {status}): {cause}. "
            "Use a source that serves your country, or import a file.",
            status,
        )
