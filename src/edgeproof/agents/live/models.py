"""The models and the filters that agents use while they run."""

import threading
import time

from edgeproof.agents.agent import Agent, FilterTerms
from edgeproof.agents.store import Clock
from edgeproof.agents.workspace import Workspace
from edgeproof.ai_filters.check import AiFilter
from edgeproof.llm.model import Model
from edgeproof.llm.settings import ModelSettings
from edgeproof.market.clock import DAY

_CLOSING_SECONDS = 5


class Models:
    """Each use gets a model of its own, made anew every UTC day, so the budget is a daily one for each."""

    def __init__(self, workspace: Workspace, clock: Clock, *, offline: bool = False) -> None:
        self._workspace, self._clock, self._offline = workspace, clock, offline
        self._models: dict[tuple[str, ...], tuple[int, Model]] = {}
        self._lock = threading.Lock()

    def model(self, agent: Agent, use: str, name: str | None) -> Model | None:
        if not name:
            return None
        base_url = agent.live.base_url if name == agent.live.model else None
        key, today = (agent.name, use, name, base_url or ""), self._clock() // DAY
        with self._lock:
            if key in self._models and self._models[key][0] != today:
                del self._models[key]  # It closes itself. Waiting here for a call that hangs would hold up every agent.
            if key not in self._models:
                settings = self._workspace.model_settings(name) | ({"base_url": base_url} if base_url else {})
                settings |= {"offline": True, "fresh": False} if self._offline else {}
                # A step that raised would hold up the exits, so here failed calls are only counted.
                settings |= {"max_failures_in_a_row": 0}
                self._models[key] = today, Model(name, recordings=self._workspace.recordings, **settings)
            return self._models[key][1]

    def reviewer(self, agent: Agent) -> Model | None:
        return self.model(agent, "review", agent.live.model or self._workspace.settings(ModelSettings).get("model"))

    def filter(self, agent: Agent, use: str, terms: FilterTerms | None, *, live: bool) -> AiFilter | None:
        if terms is None:
            return None
        options = {name: value for name, value in terms if name != "model"}
        return AiFilter(self.model(agent, use, terms.model), live=live, **options)

    def close(self) -> None:
        """Calls in flight get a moment to be recorded."""
        threads = [threading.Thread(target=model.close, daemon=True) for _, model in list(self._models.values())]
        for thread in threads:
            thread.start()
        deadline = time.monotonic() + _CLOSING_SECONDS
        for thread in threads:
            thread.join(max(deadline - time.monotonic(), 0))
