"""Stops a run before the call that could pass its limits."""

import threading

from edgeproof.errors import ServiceError
from edgeproof.llm.settings import ModelSettings


class Budget:
    """A call in flight holds the most that it could cost, so that concurrent ones cannot overshoot together."""

    def __init__(self, settings: ModelSettings) -> None:
        self._settings = settings
        self._settled = threading.Condition()
        self._held: list[float] = []
        self._calls = 0
        self._spent_usd = 0.0
        self._dearest_usd = 0.0

    def hold(self, most_usd: float | None) -> float:
        """Waits for room, and returns what `settle` must release. Without a price it goes by the calls so far."""
        budget_usd, max_calls = self._settings.budget_usd, self._settings.max_calls
        with self._settled:
            while True:
                # A router may charge more than the list says.
                wanted = max(most_usd or 0.0, self._dearest_usd)
                forbidden = most_usd is None and budget_usd == 0
                has_calls = max_calls is None or self._calls + len(self._held) < max_calls
                if has_calls and not forbidden and self._spent_usd + sum(self._held) + wanted <= budget_usd:
                    self._held.append(wanted)
                    return wanted
                if not self._held:
                    raise self._spent(wanted, has_calls)
                self._settled.wait()

    def settle(self, held_usd: float, cost_usd: float | None) -> None:
        """A cost of None says that no call was made after all."""
        with self._settled:
            self._held.remove(held_usd)
            if cost_usd is not None:
                self._calls += 1
                self._spent_usd += cost_usd
                self._dearest_usd = max(self._dearest_usd, cost_usd)
            self._settled.notify_all()

    def _spent(self, wanted_usd: float, has_calls: bool) -> ServiceError:
        settings = self._settings
        if has_calls:
            flag, setting = "--budget", "budget_usd"
            risk = f"could cost up to ${wanted_usd:.4f}" if wanted_usd else "has no known price"
            why = f"the budget of ${settings.budget_usd:g}: ${self._spent_usd:.4f} is spent and the next call {risk}"
        else:
            flag, setting, why = "--max-calls", "max_calls", f"the limit of {settings.max_calls} on new calls"
        again = "again without --fresh" if settings.fresh else "again"
        how = f"with a higher {flag}" if not self._calls else f"(a higher {flag} gets further)"
        return ServiceError(
            f"{settings.model}: stopped at {why}. To resume, run the command {again} {how}. "
            f"Recorded answers are replayed free. The worker's daily limit is {setting} in edgeproof.toml."
        )
