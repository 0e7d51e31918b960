"""One meeting with the remote's state: all of it is taken in, or none, and an answer is made."""

from dataclasses import dataclass

from django.db import transaction

from journal import events
from journal.errors import ConflictError
from memory.models.profile import Generation, Profile, Rule, Status
from memory.models.sync import Ledger, Link
from memory.profile import generations
from memory.profile.generations import Content
from memory.profile.rulebook import Rulebook
from memory.sync import carrying, forgotten, heads, reports, verdicts
from memory.sync.heads import Choice, Meeting, refused_here
from memory.sync.state import SHORT, State, Verdict

_LONGEST_TRAIL = 1000
_FROM_ELSEWHERE = "Synced with another machine"


@dataclass(frozen=True)
class Answer:
    # What the remote should hold, under its present serial.
    state: State
    # Whether what is served, refused or forgotten here has changed.
    pulled: bool


@transaction.atomic
def take(arriving: State, *, actor: str) -> Answer:
    before = Profile.locked().current
    link, ledger = reports.configured(), Ledger.objects.get_or_create(pk=1)[0]
    theirs = _what_counts(link, arriving, actor)
    if current := Profile.read().current:
        generations.content_of(current)
    counts = forgotten.reconcile(ledger.forgotten, theirs.forgotten, actor=actor)
    book, gone = Rulebook(actor), forgotten.marks_in(counts)
    said = verdicts.gather(book, _verdicts_in(ledger), theirs.verdicts)
    carrying.store_generations(theirs)
    carrying.store_rules(book, theirs, gone)
    left_out = {*link.pardoned, *refused_here()}
    refused = verdicts.enforce(book, said)
    carrying.store_evidence(book, theirs, gone)
    link.pardoned = _unserved(left_out)
    _meet(link, theirs, refused, actor)
    generations.switch(_FROM_ELSEWHERE, actor=actor)

    ledger.forgotten = counts
    ledger.verdicts = {name: verdict.model_dump() for name, verdict in said.items()}
    ledger.save()
    link.serial, link.pardoned = max(link.serial, theirs.serial), _unserved(left_out)
    current = Profile.read().current
    if pulled := bool(refused) or current != before:
        events.record("profile_pulled", subject=str(current or ""), actor=actor, refused=refused)
    answer = _served(link, theirs, current)
    answer.verdicts, answer.forgotten = said, counts
    answer.generations = carrying.generations_to_carry(theirs, answer.head)
    answer.rules = carrying.rules_to_carry(theirs, answer.generations)
    made = (Content.model_validate_json(text).made_at for text in answer.generations.values())
    link.newest = max(made, default=None)
    link.save()
    return Answer(answer, pulled)


@transaction.atomic
def resolve(choice: Choice, *, actor: str) -> None:
    """Against the generation that the person was shown, so the remote need not answer."""
    Profile.locked()
    link, conflict = reports.configured(), reports.status().conflict
    if not (conflict and (head := heads.stored(conflict.their_generation))):
        raise ConflictError("There is no conflict to resolve.")
    base = heads.stored(conflict.base)
    meeting = Meeting(base, head, heeded=conflict.heeded, pardoned=link.pardoned, actor=actor)
    meeting.settle(choice, f"A conflict was resolved with {choice}")
    link.conflict, link.joining, link.trail = None, False, [*link.trail, head.digest[:SHORT]]
    # What the person has chosen to leave out is no longer left out for a no.
    link.pardoned = []
    link.save()
    events.record("profile_conflict_resolved", subject=str(head), actor=actor, choice=choice)


def _what_counts(link: Link, state: State, actor: str) -> State:
    """A no and a forgetting always do, since taking one in twice or late does no harm."""
    ours, theirs = map(verdicts.microseconds, (link.erased_at, state.erased_at))
    if state.erased_at and theirs > ours:
        forgotten.erase(state.erased_at, actor=actor)
        link.erased_at, link.trail, link.joining = state.erased_at, [], True
    if theirs >= ours and state.serial >= link.serial:
        return state
    # It is from before everything was forgotten, or it is an old state that was put back.
    refused = {name for name, verdict in state.verdicts.items() if verdict.no}
    return State(
        serial=state.serial,
        rules=[r.model_copy(update={"quotes": []}) for r in state.rules if r.rule_id in refused],
        verdicts=state.verdicts,
        forgotten=state.forgotten,
    )


def _meet(link: Link, theirs: State, refused: list[str], actor: str) -> None:
    conflict = None
    if head := heads.stored(theirs.head):
        base = heads.base_of(theirs.trail, link.trail)
        meeting = Meeting(base, head, heeded=theirs.heeded, pardoned=link.pardoned, actor=actor)
        meeting.weigh(refused)
        if base != head and not (conflict := meeting.conflict(joining=link.joining)):
            meeting.settle("both", _FROM_ELSEWHERE)
        link.trail = link.trail if conflict else theirs.trail
        if conflict and not link.conflict:
            sizes = {"ours": len(conflict.ours), "theirs": len(conflict.theirs)}
            events.record("profile_conflict_found", subject=str(head), actor=actor, **sizes)
    link.conflict = conflict.model_dump(mode="json") if conflict else None
    link.joining = link.joining and bool(conflict)


def _served(link: Link, theirs: State, current: Generation | None) -> State:
    """During a conflict the remote keeps its head."""
    state = State(serial=theirs.serial, erased_at=link.erased_at)
    if link.conflict:
        state.head, state.trail, state.heeded = theirs.head, theirs.trail, theirs.heeded
    elif current:
        # Under one head it only grows, or machines that differ in it would push in turns for ever.
        kept = theirs.heeded if theirs.head == current.digest else []
        state.head, state.heeded = current.digest, sorted({*kept, *refused_here(), *link.pardoned})
        earlier = [name for name in link.trail if name != current.digest[:SHORT]]
        state.trail = [*earlier, current.digest[:SHORT]][-_LONGEST_TRAIL:]
    return state


def _unserved(names: set[str]) -> list[str]:
    """Those that are neither served nor refused."""
    idle = Rule.objects.filter(decided_at=None).exclude(status=Status.ACTIVE)
    return sorted(names.intersection(idle.values_list("rule_id", flat=True)))


def _verdicts_in(ledger: Ledger) -> dict[str, Verdict]:
    return {name: Verdict(**times) for name, times in ledger.verdicts.items()}
