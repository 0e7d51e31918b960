"""Answering a call with the active version where the caller has a long way to fall back on."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from journal.errors import EmergeError
from pipelines import plans, running, writes
from pipelines.plans import Plan
from pipelines.results import PipelineResult
from policy.signatures import Signature

ONE_IN = 5

_turns: dict[tuple[str, int], Iterator[int]] = defaultdict(itertools.count)


@dataclass(frozen=True)
class Declined:
    """Nothing was changed, so the long way may be taken. The reason may be empty."""

    reason: str


def takes_its_turn(purpose: str, subject: int) -> bool:
    """True for the first call and then for one in five."""
    return next(_turns[purpose, subject]) % ONE_IN == 0


def earlier_write(
    signature: Signature, args: Mapping[str, Any], call: running.Call
) -> PipelineResult | None:
    """The reply that a repeat is due. A write that may have happened is refused.

    Both hold whatever has become of the pipeline since, or the long way would write again.
    """
    if repeat := running.repeat_of(signature, args, call):
        return repeat
    if not call.key:
        writes.refuse_if_unknown(signature, args, call.place)
    return None


def attempt(
    signature: Signature,
    args: Mapping[str, Any],
    call: running.Call,
    objection: Callable[[Plan], Declined | None],
) -> PipelineResult | Declined:
    """A success, or a write that started. `objection` may turn the plan down before it runs.

    Ask `earlier_write` first.
    """
    try:
        plan = plans.plan_for(signature, call.place)
        if declined := objection(plan):
            return declined
        plan.check(args)
    except EmergeError as refusal:
        return _fallback(signature, str(refusal))
    try:
        result = running.checked(plan, args, call)
    except writes.NOT_STARTED as refusal:
        return _fallback(signature, str(refusal))
    return result if result.ok or result.wrote else _fallback(signature, result.error)


def _fallback(signature: Signature, reason: str) -> Declined:
    return Declined(f"bridge fallback: {signature} ({signature.mode}) failed: {reason}")
