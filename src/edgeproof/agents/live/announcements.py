"""What the worker's messages say: orders, fills, errors, proposals and signs of life."""

from collections.abc import Callable, Collection
from dataclasses import asdict, dataclass
from typing import Any

from edgeproof.agents.agent import Agent
from edgeproof.agents.live.feeds import usual_spacing
from edgeproof.agents.live.messages import announce
from edgeproof.agents.live.paper.accounts import find_account
from edgeproof.agents.live.paper.stepper import Step
from edgeproof.agents.live.paper.timing import is_stale
from edgeproof.agents.review import proposals
from edgeproof.agents.store import AgentStore
from edgeproof.execution import events
from edgeproof.market.clock import HOUR, MINUTE, floor_time, iso, parse_time

HEARTBEAT = 5 * MINUTE
_ANNOUNCED = (events.Opened, events.Added, events.ScaledOut, events.Closed, events.Cancelled)
_LONGEST_ERROR = 4000


@dataclass(frozen=True)
class Announcer:
    store: AgentStore
    live: bool
    send: bool  # whether its messages go to the webhook
    on_problem: Callable[[str], object]

    def step(self, agent: Agent, step: Step, late_after: int) -> None:
        happened = [
            (event.symbol, event.type, {"filled_at" if key == "time" else key: it for key, it in asdict(event).items()})
            for event in step.events
            if isinstance(event, _ANNOUNCED)
        ]
        ordered = [(symbol, action, terms) for _, symbol, action, terms in step.instructions]
        for number, (symbol, action, terms) in enumerate([*happened, *ordered]):
            stale_at = step.time + late_after if self.live and action in ("open", "add") else None
            about = {**self._about(agent, symbol), **terms}
            self._announce(agent.name, step.time, action, (symbol, number), stale_at=stale_at, **about)
        for payment in step.funding.late if step.funding else ():
            terms = {"entry_time": iso(payment.entry_time), "funding_usd": payment.usd}
            key = payment.symbol, payment.entry_time
            self._announce(agent.name, step.time, "late_funding", key, **self._about(agent, payment.symbol), **terms)
        for event in step.events:
            if isinstance(event, events.Error):
                self._strategy_error(agent, step.time, event)

    def problem(self, agent: str | None, problem: str) -> None:
        """Once an hour for each."""
        hour, problem = floor_time(self.store.now(), HOUR), problem[:_LONGEST_ERROR]
        if self._announce(agent, hour, "error", problem, message=problem):
            self.on_problem(f"{agent}: {problem}" if agent else problem)

    def pending_proposals(self) -> None:
        for row in proposals.waiting(self.store):
            if row["status"] == "pending":
                each = proposals.proposal(self.store, row["id"])
                terms = {key: each[key] for key in ("summary", "changes", "expires_at")}
                made = parse_time(each["created_at"], "created_at")
                key = each["id"], each["expires_at"]  # one that comes back from a forward trial is announced again
                self._announce(each["agent"], made, "proposal", key, proposal=each["id"], **terms)

    def health(self, failing: Collection[str]) -> None:
        """The heartbeat, and each agent whose data has stopped coming."""
        store, now = self.store, self.store.now()
        ((undelivered,),) = store.db.all("SELECT count(*) FROM messages WHERE delivery = 'due'")
        facts: dict[str, Any] = {"agents": len(store.names()), "failing": sorted(failing), "undelivered": undelivered}
        self._announce(None, floor_time(now, HEARTBEAT), "heartbeat", **facts)
        for name, time, start, spacing in store.db.all("SELECT agent, time, start, spacing FROM books WHERE name = ''"):
            last = time or start or now
            if is_stale(now - last, spacing or usual_spacing(store.agent(name))):
                account = find_account(store, name)
                if not (account and account.saved.wiped_out):
                    self._announce(name, last, "stale_feed", last_step=time and iso(time), noticed_at=iso(now))

    def _strategy_error(self, agent: Agent, time: int, error: events.Error) -> None:
        """Once an hour for each symbol and type of error, since its text may differ at every step."""
        key, message = (error.symbol, agent.version, error.message.partition(":")[0]), error.message[:_LONGEST_ERROR]
        about = self._about(agent, error.symbol)
        if self._announce(agent.name, floor_time(time, HOUR), "error", key, **about, message=message) and self.live:
            self.on_problem(f"{agent.name}: {message}")

    def _about(self, agent: Agent, symbol: str | None) -> dict[str, Any]:
        return {"symbol": symbol, "version": agent.version, "replay": not self.live}

    def _announce(self, agent: str | None, time: int, action: str, key: object = "", **terms: Any) -> bool:
        return announce(self.store, agent, time, action, key, send=self.send, **terms)
