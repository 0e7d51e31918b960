"""What the hooks have put into agents' context, and what they would put there next."""

from django.conf import settings
from django.urls import path
from pydantic import Field

from cockpit import previews
from cockpit.pages.frame import Context
from cockpit.pages.sessions.tabs import Address, tab
from cockpit.scopes import Scope
from journal.errors import InvalidInputError
from plugin.models import Conversation

_PAGE_SIZE = 8


class Trial(Address):
    prompt: str = Field("", max_length=previews.LONGEST_PROMPT)
    # Of a new session.
    folder: str = ""


@tab("context.html", Trial)
def show(scope: Scope, address: Trial) -> Context:
    page = address.page_of(scope.injections(), _PAGE_SIZE)
    page["longest_prompt"] = previews.LONGEST_PROMPT
    if scope.agent:
        # Only the main agent is given prompts.
        conversation = None if scope.is_subagent else scope.conversation()
        return page | {
            "preview": conversation and previews.Preview.of(conversation, address.prompt)
        }
    page["usual_folder"] = _usual_folder()
    try:
        conversation = previews.new_conversation(address.folder.strip() or page["usual_folder"])
    except InvalidInputError as refusal:
        return page | {"refusal": str(refusal)}
    return page | {"preview": previews.Preview.of(conversation, address.prompt)}


def _usual_folder() -> str:
    latest = Conversation.objects.order_by("-seen_at").values_list("folder", flat=True).first()
    return latest or str(settings.EMERGE_DEFAULT_PROJECT)


urlpatterns = [path("sessions/context", show, name="context")]
