"""Bringing runners to the daemon's own release of the runner program."""

import base64
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from enum import StrEnum

from pydantic import BaseModel

from journal import events
from journal.redaction import redact
from runners import distribution, links
from runners.models import Runner

WAIT_S = 30.0
_LONGEST_UPDATE_S = 120
_AT_ONCE = 16
_LOOK_S = 0.1


class State(StrEnum):
    CURRENT = "current"
    UPDATED = "updated"
    # It has the release, and has not come back with it yet.
    PENDING = "pending"
    ROLLED_BACK = "rolled_back"
    OFFLINE = "offline"
    FAILED = "failed"


_DETAILS = {
    State.CURRENT: "It has this build already.",
    State.UPDATED: "It runs the new build.",
    State.PENDING: "It has the new build, and restarts once it is idle.",
    State.ROLLED_BACK: "The new build did not start, so it runs the earlier one. See its log.",
    State.OFFLINE: "It is offline, so nothing was sent. Deploy again once it is back.",
}


class Outcome(BaseModel):
    runner_id: str
    runner_profile: str
    state: State
    detail: str


class Deployment(BaseModel):
    version: str
    build: str
    # Every runner is online with the build.
    complete: bool
    runners: list[Outcome]


def deploy(runners: Sequence[Runner], *, wait_s: float = WAIT_S, actor: str) -> Deployment:
    """Send the release, and wait up to `wait_s` for the runners to come back with it."""
    release = distribution.current()
    command = {
        "type": "update",
        "archive": base64.b64encode(release.archive).decode(),
        "sha256": release.sha256,
    }

    def send(runner: Runner) -> Outcome:
        if runner.build == release.build:
            return _outcome(runner, State.CURRENT if links.of(runner).online else State.OFFLINE)
        try:
            result = links.of(runner).call(command, timeout_s=_LONGEST_UPDATE_S)
        except links.OfflineError:
            return _outcome(runner, State.OFFLINE)
        except links.CutOffError as error:
            return _outcome(runner, State.FAILED, str(error))
        if problem := result.get("error"):
            return _outcome(runner, State.FAILED, redact(str(problem)))
        return _outcome(runner, State.PENDING)

    processes = {runner.name: links.of(runner).instance for runner in runners}
    with ThreadPoolExecutor(_AT_ONCE) as threads:
        outcomes = {outcome.runner_id: outcome for outcome in threads.map(send, runners)}

    deadline = time.monotonic() + wait_s
    waiting = [runner for runner in runners if outcomes[runner.name].state == State.PENDING]
    while waiting and time.monotonic() < deadline:
        time.sleep(_LOOK_S)
        for runner in waiting.copy():
            link = links.of(runner)
            if link.online and link.instance != processes[runner.name]:
                runner.refresh_from_db()
                state = State.UPDATED if runner.build == release.build else State.ROLLED_BACK
                outcomes[runner.name] = _outcome(runner, state)
                waiting.remove(runner)

    for name, outcome in outcomes.items():
        if outcome.state not in (State.CURRENT, State.OFFLINE):
            events.record(
                "runner_deployed",
                subject=name,
                actor=actor,
                build=release.build,
                state=outcome.state,
                detail=outcome.detail,
            )
    fine = (State.CURRENT, State.UPDATED)
    return Deployment(
        version=release.version,
        build=release.build,
        complete=all(outcome.state in fine for outcome in outcomes.values()),
        runners=list(outcomes.values()),
    )


def _outcome(runner: Runner, state: State, detail: str = "") -> Outcome:
    return Outcome(
        runner_id=runner.name,
        runner_profile=runner.profile,
        state=state,
        detail=detail or _DETAILS[state],
    )
