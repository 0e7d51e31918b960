"""What the hooks would put into an agent's context. Looking marks nothing as told."""

from dataclasses import dataclass
from pathlib import Path

from journal.errors import InvalidInputError
from plugin import context
from plugin.models import Conversation
from runners.places import Caller

LONGEST_PROMPT = 1000


@dataclass(frozen=True)
class Preview:
    for_prompt: str
    after_compaction: str
    budget: int = context.BUDGET

    @classmethod
    def of(cls, conversation: Conversation, prompt: str) -> "Preview":
        return cls(
            context.for_prompt(conversation, prompt).text,
            context.after_compaction(conversation).text,
        )


def new_conversation(folder: str) -> Conversation:
    try:
        Caller("", Path(folder)).here()
    except InvalidInputError:
        raise InvalidInputError(
            f"There is no folder {folder[:300]!r}. Give its full path."
        ) from None
    return Conversation(session="", folder=folder)
