"""What a job does, and what it is given to do it with."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from edgeproof.agents.workspace import Workspace


@dataclass(frozen=True)
class Work:
    workspace: Workspace
    id: str  # the name of each run that it saves starts with this
    report: Callable[[str, float | None], object]  # takes what it is doing, and the percentage done if that is known


class JobOutcome(NamedTuple):
    page: str  # where a browser goes next
    result: Mapping[str, Any]


class Task(Protocol):
    """It is pickled, to be run in another process."""

    def run(self, work: Work) -> JobOutcome: ...


def saved_run(run_id: str) -> JobOutcome:
    return JobOutcome(f"/runs/{run_id}", {"runs": [run_id]})
