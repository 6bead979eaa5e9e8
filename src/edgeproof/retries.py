"""When a call to an outside service is made again, and after how long."""

import logging
import random
import re
import time
from collections.abc import Callable
from email.utils import parsedate_to_datetime
from typing import Generic, NamedTuple, TypeVar

Result = TypeVar("Result")

LONGEST_WAIT_SECONDS = 120.0
_LONGEST_MODEL_WAIT_SECONDS = 60.0
_NOTICEABLE_SECONDS = 1.0


class Attempt(NamedTuple, Generic[Result]):
    result: Result
    transient: bool = False  # It failed in a way that may pass.
    retry_after: str | None = None  # the header
    trouble: str = ""  # If it is given, the user is told why the next attempt waits.


def is_transient(status: int) -> bool:
    return status in (408, 429) or status >= 500


def with_retries(
    attempt: Callable[[], Attempt[Result]],
    attempts: int,
    wait: Callable[[int, str | None], float],
    sleep: Callable[[float], object],
) -> Attempt[Result]:
    """The first attempt that is not transient, or else the last. A wait over `LONGEST_WAIT_SECONDS` ends them too.

    `wait` gives the seconds from the number of retries so far and the Retry-After header.
    """
    from tenacity import RetryCallState, Retrying

    def latest(state: RetryCallState) -> Attempt[Result]:
        assert state.outcome
        made: Attempt[Result] = state.outcome.result()
        return made

    def tell(state: RetryCallState) -> None:
        if (trouble := latest(state).trouble) and state.upcoming_sleep >= _NOTICEABLE_SECONDS:
            logging.getLogger("edgeproof").warning("%s. Trying again in %.0f s.", trouble, state.upcoming_sleep)

    return Retrying(
        before_sleep=tell,
        retry=lambda state: latest(state).transient,
        wait=lambda state: wait(state.attempt_number - 1, latest(state).retry_after),
        stop=lambda state: state.attempt_number >= attempts or state.upcoming_sleep > LONGEST_WAIT_SECONDS,
        sleep=sleep,  # type: ignore[arg-type]
        retry_error_callback=latest,
    )(attempt)


def download_wait(retries: int, retry_after: str | None = None) -> float:
    """Doubling, or what the server asks if that is longer, since free services ban a client that hurries."""
    return max(min(2.0**retries, LONGEST_WAIT_SECONDS), asked_seconds(retry_after) or 0)


def model_wait(retries: int, retry_after: str | None = None) -> float:
    """What the server asks, or else doubling, with a random part so that parallel calls do not come back together."""
    asked = asked_seconds(retry_after)
    return min(2**retries * random.uniform(0.5, 1), _LONGEST_MODEL_WAIT_SECONDS) if asked is None else asked


def header_time(text: str | None) -> int | None:
    """The date in a header, in milliseconds."""
    try:
        return round(parsedate_to_datetime(text or "").timestamp() * 1000)
    except ValueError:
        return None


def asked_seconds(retry_after: str | None) -> float | None:
    if retry_after and re.fullmatch(r"\d+(\.\d+)?", retry_after):
        return float(retry_after)
    date = header_time(retry_after)
    return None if date is None else max(date / 1000 - time.time(), 0)
