"""A proposal's forward trial, from the proposal's document."""

from edgeproof.reports import blocks as b
from edgeproof.reports.documents.encoding import Document
from edgeproof.reports.wording import counted, plain, shown, when

_REPLAYED = "This trial's data was replayed, so it is a backtest: you or the reviewer may have known those prices."
_WAITING = "The trial waits, since the agent is paused or catching up. Its end moves on until it trades again."
_SIDES = {"fix": "The fix", "current": "Current rules"}
_OUTCOMES = {
    "better": "The fix did better",
    "worse": "The fix did worse",
    "undecided": "The trial is undecided",
}


def trial_section(proposal: Document) -> b.Section | None:
    """None if there has been no trial, and none is to come."""
    trial, progress = proposal["trial"] or {}, proposal["progress"]
    if not (trial or progress):
        return None
    blocks: list[b.Block | None] = []
    if progress:
        waiting = b.Note(_WAITING, "doubt") if trial.get("waiting") else None
        blocks += [_state(trial, progress), waiting, _progress(progress) if trial else None]
    if sides := trial.get("sides"):
        so_far = "" if "verdict" in trial else ", so far"
        blocks.append(b.Figures(headline=[_side(name + so_far, sides[side]) for side, name in _SIDES.items()]))
    if "verdict" in trial:
        reason = "" if trial["reason"] in (proposal["answer"] or "") else trial["reason"]
        blocks.append(b.Note(plain(f"{_OUTCOMES[trial['verdict']]}. {reason}")))
    elif not progress:
        blocks.append(b.Note("It was cut short, so it has no verdict."))
    if trial and (progress or trial).get("replayed"):
        blocks.append(b.Note(_REPLAYED, "doubt"))
    period = f": {when(trial['start'])} to {when(trial['end'])} UTC" if trial else ""
    return b.Section(f"Forward trial{period}", blocks)


def trial_summary(trial: Document) -> str:
    """A finished one, in a sentence or two."""
    said = f"The forward trial was {trial['verdict']}"
    if sides := trial.get("sides"):
        fix, current = (
            f"{shown('return_pct', sides[side]['return_pct'])} in {counted(sides[side]['trades'], 'trade')}"
            for side in _SIDES
        )
        said += f": the fix returned {fix}, and the rules before it {current}"
    return f"{said}.{' It ran on replayed data, so it is a backtest.' if trial.get('replayed') else ''}"


def _side(name: str, side: Document) -> b.Figure:
    note = f"max drawdown {shown('pct', side['max_drawdown_pct'])}, {counted(side['trades'], 'trade')}"
    return b.figure("return_pct", side["return_pct"], note, name=name)


def _state(trial: Document, progress: Document) -> b.Note | None:
    if not progress["worker_runs"]:
        return b.Note(
            plain(f"No worker is running, so the trial stands still. Start one: {progress['command']}"), "doubt"
        )
    if progress["error"]:
        return b.Note(
            plain(f"The trial stands still, since the agent's last step failed: {progress['error']}"), "doubt"
        )
    if not trial:
        return b.Note("A worker is running. The trial starts once the agent has taken a step.", "verdict")
    if trial.get("waiting"):
        return None
    return b.Note("A worker is running. The verdict comes at the end, so that nobody can stop while ahead.", "verdict")


def _progress(progress: Document) -> b.Figures:
    last = progress["last_step"]
    return b.Figures(
        [
            b.Figure("Progress", f"{int(progress['done_pct'])}%"),
            b.Figure("Time left", shown("left_minutes", progress["left_minutes"]), "of trading"),
            b.Figure("Last step", when(last) if last else "none yet", "UTC" if last else ""),
        ]
    )
