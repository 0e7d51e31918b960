"""The lifecycle of an intent, as pure functions."""

from dataclasses import dataclass, replace
from typing import Annotated, NamedTuple

from pydantic import BaseModel, ConfigDict, Field

from policy.stages import Stage as Stage

Count = Annotated[int, Field(ge=1, le=10_000)]
Rate = Annotated[float, Field(ge=0, le=1)]


class Thresholds(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    promote_min_attempts: Count = 5
    promote_min_success_rate: Rate = 0.90
    promote_min_verify_rate: Rate = 0.98
    promote_max_human_fix_rate: Rate = 0.05
    stable_min_attempts: Count = 15
    stable_min_success_rate: Rate = 0.95
    stable_min_verify_rate: Rate = 0.99
    demote_min_success_rate: Rate = 0.90
    rollback_consecutive_failures: Count = 2
    window_size: Count = 20
    bridge_broken_threshold: Count = 2


class Outcome(NamedTuple):
    success: bool
    # None where no check really ran.
    verified: bool | None = None
    human_fix: bool = False


class Move(NamedTuple):
    to: Stage
    reason: str


@dataclass(frozen=True)
class Standing:
    """The evidence that counts: what came after the last demotion or manual move."""

    attempts: int = 0
    failures_in_a_row: int = 0
    window: tuple[Outcome, ...] = ()

    def after(self, outcome: Outcome, limits: Thresholds) -> "Standing":
        return Standing(
            attempts=self.attempts + 1,
            failures_in_a_row=0 if outcome.success else self.failures_in_a_row + 1,
            window=(*self.window, outcome),
        ).within(limits)

    def within(self, limits: Thresholds) -> "Standing":
        return replace(self, window=self.window[-limits.window_size :])

    def after_human_fix(self) -> "Standing":
        """Mark the newest outcome that nobody had corrected yet."""
        window = list(self.window)
        for index in reversed(range(len(window))):
            if not window[index].human_fix:
                window[index] = window[index]._replace(human_fix=True)
                break
        return replace(self, window=tuple(window))

    @property
    def success_rate(self) -> float | None:
        return _rate([outcome.success for outcome in self.window])

    @property
    def verify_rate(self) -> float | None:
        return _rate([outcome.verified for outcome in self.window if outcome.verified is not None])

    @property
    def human_fix_rate(self) -> float | None:
        return _rate([outcome.human_fix for outcome in self.window])


def next_move(stage: Stage, standing: Standing, limits: Thresholds) -> Move | None:
    """The one step that this evidence calls for, if any."""
    if not standing.window:
        return None
    if stage is Stage.ROLLBACK:
        return None if standing.failures_in_a_row else Move(Stage.EXPLORE, "rollback_recovered")
    if standing.failures_in_a_row >= limits.rollback_consecutive_failures:
        return Move(Stage.EXPLORE if stage.proven else Stage.ROLLBACK, "two_consecutive_failures")
    if stage.proven:
        full = len(standing.window) >= limits.window_size
        if full and (standing.success_rate or 0) < limits.demote_min_success_rate:
            return Move(Stage.EXPLORE, "window_failure_rate")
        if (standing.human_fix_rate or 0) > limits.promote_max_human_fix_rate:
            return Move(Stage.EXPLORE, "human_fix_rate")
    if stage is Stage.STABLE or still_needed(stage, standing, limits):
        return None
    if stage is Stage.EXPLORE:
        return Move(Stage.CANARY, "promotion_threshold_met")
    return Move(Stage.STABLE, "stable_threshold_met")


def still_needed(stage: Stage, standing: Standing, limits: Thresholds) -> list[str]:
    """What stands between an intent and its next stage, in plain words."""
    if stage is Stage.STABLE:
        return []
    if stage is Stage.ROLLBACK:
        return ["one success"]
    if stage is Stage.EXPLORE:
        attempts = limits.promote_min_attempts
        success, verify = limits.promote_min_success_rate, limits.promote_min_verify_rate
    else:
        attempts = limits.stable_min_attempts
        success, verify = limits.stable_min_success_rate, limits.stable_min_verify_rate

    needs = []
    if (missing := attempts - standing.attempts) > 0:
        needs.append(f"{missing} more attempt{'s' if missing > 1 else ''}")
    for name, rate, least in (
        ("success", standing.success_rate, success),
        ("verify", standing.verify_rate, verify),
    ):
        if rate is not None and rate < least:
            needs.append(f"a {name} rate of {percent(least)} (now {percent(rate)})")
    if (fixes := standing.human_fix_rate or 0) > limits.promote_max_human_fix_rate:
        most = limits.promote_max_human_fix_rate
        needs.append(f"at most {percent(most)} human fixes (now {percent(fixes)})")
    return needs


def percent(rate: float) -> str:
    """With a decimal where needed: 18 of 19 must not read as the 95% that it falls short of."""
    return f"{round(rate * 100, 1):g}%"


def _rate(flags: list[bool]) -> float | None:
    return sum(flags) / len(flags) if flags else None
