from django.http import HttpRequest
from ninja import Router

from cockpit.api.conventions import Success
from plugin import personas
from runners.places import Caller

router = Router(tags=["connectors"])


class PersonaReply(personas.Persona, Success):
    pass


@router.get("/connectors/{connector}/persona", response=PersonaReply)
def persona(request: HttpRequest, connector: str, examples: bool = True) -> PersonaReply:
    """A Claude Code subagent for the connector's stable pipelines in the caller's project."""
    place = Caller.of_request(request.headers).place()
    return PersonaReply(**dict(personas.persona_of(connector, place, with_examples=examples)))
