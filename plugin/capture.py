"""Handing what a person types to the review queue, once they have turned that on."""

from collections.abc import Mapping

from django.dispatch import receiver

from memory import marks, projects
from memory.logs.typed import cleaned
from memory.models.messages import Forgotten
from memory.models.profile import Profile
from memory.profile import review
from memory.signals import profile_changed
from plugin import conversations
from plugin.models import Conversation, Injection

_HEADLESS = f"{conversations.EVER}headless"


def note_start(session: str, environment: Mapping[str, str]) -> None:
    """A script's prompts reach the same hook, and only the session's environment tells."""
    if environment.get("CLAUDE_CODE_ENTRYPOINT", "").startswith("sdk-"):
        conversations.tell(session, [_HEADLESS])
    else:
        conversations.untell(session, _HEADLESS)


def directives_of(conversation: Conversation, prompt: str) -> None:
    if not Profile.objects.filter(capture=True).exists():
        return
    if _HEADLESS not in conversations.told(conversation.session):
        project = projects.project_of(conversation.folder)
        review.capture_prompt(
            host="claude", session=conversation.session, project=project, text=cleaned(prompt)
        )


@receiver(profile_changed, sender=Forgotten)
def _forget_what_was_injected(**kwargs: object) -> None:
    """A rule that was captured is in the person's own words."""
    Injection.objects.filter(text__contains=marks.PROFILE_HEADING).delete()
