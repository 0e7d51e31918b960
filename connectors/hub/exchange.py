"""One connector's part in one sync: what it is compared with, and what came of that."""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from django.db import transaction

from connectors.hub.reports import Moved, Remarks
from connectors.hub.snapshot import ROOT, Snapshot
from connectors.models import Conflict, Hub
from journal import events
from journal.errors import EmergeError
from journal.redaction import lines_with_secrets, redact

# With a space, which no user's name has.
ACTOR = "the hub"


@dataclass(frozen=True)
class Offer:
    """Something to push, whose base moves once that has happened."""

    name: str
    label: str
    base: str


@dataclass
class Exchange:
    hub: Hub
    snapshot: Snapshot
    connector: str
    moved: Moved
    remarks: Remarks = field(default_factory=Remarks)
    offers: list[Offer] = field(default_factory=list)
    # By path on the hub. An empty text deletes its file.
    outgoing: dict[str, str] = field(default_factory=dict)

    @contextlib.contextmanager
    def alone(self, name: str) -> Iterator[None]:
        """Trouble with one file holds up no other."""
        try:
            yield
        except (EmergeError, OSError) as error:
            said = str(error)
            self.remarks.problems.append(redact(said if name in said else f"{name}: {said}"))

    def offer(self, offer: Offer, texts: Mapping[str, str]) -> None:
        secrets = [
            f"{path.removeprefix(ROOT)}: line {line} holds a secret. "
            "Name an environment variable instead."
            for path, text in texts.items()
            for line in lines_with_secrets(text)[:5]
        ]
        if secrets:
            self.remarks.held_back += secrets
        else:
            self.offers.append(offer)
            self.outgoing |= texts

    @transaction.atomic
    def dispute(self, conflict: Conflict, paths: list[str]) -> None:
        """A conflict is about two exact texts. When either changes, a new one takes its place."""
        undecided = Conflict.objects.filter(name=conflict.name).undecided()
        same = {"ours_digest": conflict.ours_digest, "theirs_digest": conflict.theirs_digest}
        if undecided.filter(**same).exists():
            return
        undecided.supersede()
        if change := self.snapshot.last_change(paths):
            conflict.theirs_author, conflict.theirs_at = change.author, change.at
        conflict.connector, conflict.ours_author = self.connector, self.hub.author
        conflict.save()
        facts = {"conflict_id": conflict.conflict_id, "file": conflict.file}
        events.record("hub_conflict", subject=self.connector, actor=ACTOR, **facts)
