"""Pipelines that come from elsewhere: a hub, a package, or a home of Emerge 0.3."""

from collections.abc import Iterator, Sequence

from journal.errors import InvalidInputError
from pipelines import definitions, flaws, versions
from pipelines.definitions import Definition, Text
from pipelines.models import ANYWHERE, Origin, Version, VersionState
from policy import registry
from policy.models import Intent
from policy.signatures import Signature

# Emerge 0.3 put this connector's name where it could not tell what a step of a span had done.
_UNWRITTEN = "todo."


def inspect(signature: Signature, text: Text) -> Definition:
    """Read it without running any of it. Raise if nobody could approve it as it stands."""
    definition = definitions.load(signature, text)
    if faults := [*flaws.stubs_in(text), *_faulty_calls(definition)]:
        raise InvalidInputError(" ".join(faults))
    if Intent.objects.filter(signature=str(signature), composite=True).exists():
        raise InvalidInputError(f"{signature} is a composite here, which runs only its children.")
    return definition


def receive(
    signature: Signature,
    text: Text,
    origin: Origin,
    *,
    remarks: Sequence[str] = (),
    trusted: bool = False,
    actor: str,
) -> Version:
    """Store it to await approval. A text that serves, waits or was turned down here stays so.

    Take up the intent's hand edits first. Call this inside `versions.changing`, or with
    `files.lock` and a transaction of your own, after which `files.write_out` is yours to call.
    """
    definition = inspect(signature, text)
    intent = registry.register(signature, description=definition.description)
    decided = [VersionState.ACTIVE, VersionState.PENDING, VersionState.REJECTED]
    known = intent.versions.filter(digest=text.digest, state__in=decided)
    if found := known.order_by("state").first():
        return found
    # A text that was once here, and has come back, is now offered by its sender.
    intent.versions.filter(digest=text.digest, place_key=ANYWHERE).update(origin=origin)
    doubts = flaws.doubts_about(text, definition)
    candidate = versions.Candidate(text, origin, None, findings=[*remarks, *doubts])
    return versions.submit(intent, candidate, trusted=trusted and not doubts, actor=actor)


def _faulty_calls(definition: Definition) -> Iterator[str]:
    called = [name.lower() for name in definition.steps.calls() if name] if definition.steps else []
    if str(definition.signature) in called:
        yield "It calls itself."
    if any(name.startswith(_UNWRITTEN) for name in called):
        yield "It is a stub: its steps call TODO."
