"""A person's yes and no, from every machine. The later wins, in whatever order they sync."""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from functools import reduce

from memory.models.profile import Kind, Rule, Status
from memory.profile import decisions, wording
from memory.profile.rulebook import Rulebook
from memory.sync.state import Verdict

_EPOCH, _TICK = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)


def microseconds(moment: datetime | None) -> int:
    return (moment - _EPOCH) // _TICK if moment else 0


def gather(
    book: Rulebook, known: Mapping[str, Verdict], arriving: Mapping[str, Verdict]
) -> dict[str, Verdict]:
    """What was known at the last sync, what the person has said here since, and what arrives."""
    said = [*arriving.items()]
    for rule in _rules(book):
        verdict = _observed(rule, known.get(rule.rule_id, Verdict()))
        said += [(name, verdict) for name in _names(rule) if verdict != Verdict()]
    gathered = dict(known)
    for name, verdict in said:
        gathered[name] = gathered.get(name, verdict) | verdict
    return gathered


def enforce(book: Rulebook, verdicts: dict[str, Verdict]) -> list[str]:
    """Bring the rules into line with them, and say which are newly refused."""
    refused, before = [], dict(verdicts)
    for rule in _rules(book):
        if not (said := [before[name] for name in _names(rule) if name in before]):
            continue
        verdicts[rule.rule_id] = verdict = reduce(Verdict.__or__, said)
        if verdict.no == _no_of(rule):
            continue
        if verdict.no is None:
            # Whether it is served again is for the generations to say.
            rule.vetoed_marks = []
            book.lapse(rule)
        else:
            decisions.veto(book, rule, verdict.no)
            at = verdict.rejected if verdict.no == Status.REJECTED else verdict.retired
            rule.decided_at = _EPOCH + at * _TICK
            rule.save(update_fields=["decided_at"])
            refused.append(rule.rule_id)
    return refused


def _observed(rule: Rule, known: Verdict) -> Verdict:
    """What was said here came after all that was known here, whatever the clocks say."""
    verdict, no, at = known.model_copy(), _no_of(rule), microseconds(rule.decided_at)
    if no is None:
        verdict.approved = max(verdict.approved, at)
    if verdict.no == Status.REJECTED and no != Status.REJECTED:
        verdict.approved = verdict.rejected + 1
    if no == Status.REJECTED:
        verdict.rejected = max(verdict.rejected, at, verdict.approved)
    elif no == Status.RETIRED:
        verdict.retired = max(verdict.retired, at, verdict.approved, verdict.restored)
    elif verdict.no:
        verdict.restored = verdict.retired + 1
    return verdict


def _no_of(rule: Rule) -> Status | None:
    if not rule.is_vetoed:
        return None
    return Status.REJECTED if rule.status == Status.REJECTED else Status.RETIRED


def _names(rule: Rule) -> set[str]:
    """Two machines may have met one rule in different words first, and so given it two ids."""
    return {rule.rule_id, *map(wording.id_of, rule.wordings)}


def _rules(book: Rulebook) -> list[Rule]:
    return [rule for rule in book.rules if rule.kind != Kind.RETIREMENT]
