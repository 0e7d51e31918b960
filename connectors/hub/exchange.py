"""One connector's part in one sync: what it is compared with, and what came of that."""

import contextlib
import logging
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from django.db import DatabaseError, transaction

from connectors.hub.reports import Moved, Remarks
from connectors.hub.snapshot import ROOT, Snapshot
from connectors.models import Conflict, Hub
from journal import events
from journal.errors import EmergeError, InvalidInputError
from journal.redaction import lines_with_secrets, redact

logger = logging.getLogger(__name__)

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
    # The names that were held back, or met a problem.
    stuck: set[str] = field(default_factory=set)
    # Whether a problem may go away with no file changing.
    worth_retrying: bool = False

    @contextlib.contextmanager
    def alone(self, name: str) -> Iterator[None]:
        """Trouble with one file holds up no other."""
        try:
            yield
        except DatabaseError:
            raise
        except Exception as error:
            said = str(error).encode(errors="backslashreplace").decode()
            if not isinstance(error, EmergeError | OSError):
                logger.exception("Syncing %s failed", name)
            self.worth_retrying |= not isinstance(error, InvalidInputError)
            self.stuck.add(name)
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
            self.stuck.add(offer.name)
        else:
            self.offers.append(offer)
            self.outgoing |= texts

    @transaction.atomic
    def dispute(self, conflict: Conflict, paths: list[str]) -> None:
        """A conflict is about two exact texts. When either changes, a new one takes its place."""
        undecided = Conflict.objects.filter(name=conflict.name).undecided()
        same = {"ours_digest": conflict.ours_digest, "theirs_digest": conflict.theirs_digest}
        if undecided.filter(**same).update(theirs_warning=conflict.theirs_warning):
            return
        undecided.supersede()
        if change := self.snapshot.last_change(paths):
            conflict.theirs_author, conflict.theirs_at = change.author, change.at
        conflict.connector, conflict.ours_author = self.connector, self.hub.author
        conflict.save()
        facts = {"conflict_id": conflict.conflict_id, "file": conflict.file}
        events.record("hub_conflict", subject=self.connector, actor=ACTOR, **facts)
