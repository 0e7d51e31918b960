"""The profile as files: installed copies, verification, the card, and importing."""

from django.http import HttpRequest
from ninja import Router
from pydantic import Field

from cockpit.api.conventions import Body, Success, actor_of
from memory.files import card, copies, importing, installing, verifying
from memory.files.documents import Document
from memory.files.targets import Destination, Target
from runners.places import Caller

router = Router(tags=["memory"])


class ProfileTarget(Body):
    target: Target
    folder: str = Field(
        "", description="The agent's configuration folder, or a project: by default the caller's"
    )
    yes: bool = Field(False, description="Also replace what this Emerge did not write")

    def destination(self, request: HttpRequest) -> Destination:
        caller = Caller.of_request(request.headers).folder
        return Destination.of(self.target, self.folder, caller=caller)


class ProfileInstalled(installing.Installed, Success):
    pass


class ProfileRemoved(installing.Removed, Success):
    pass


class ProfileCopies(Success):
    installed: list[copies.Copy]


class ProfileVerdict(verifying.Verdict, Success):
    pass


class QuotedFile(Body):
    file: Document
    min_words: int = Field(4, ge=1)


class QuotesVerdict(Success):
    quotes: list[verifying.Span]


class ProfileCard(card.Card, Success):
    html: str


class ProfileFiles(Body):
    files: list[Document] = Field(min_length=1)


class ProfileImported(importing.Imported, Success):
    pass


@router.post("/profile/install", response=ProfileInstalled)
def install_profile(request: HttpRequest, given: ProfileTarget) -> ProfileInstalled:
    """Write the profile into an agent's file, as a marked block that is then kept current."""
    done = installing.install(given.destination(request), yes=given.yes, actor=actor_of(request))
    return ProfileInstalled(**dict(done))


@router.post("/profile/uninstall", response=ProfileRemoved)
def uninstall_profile(request: HttpRequest, given: ProfileTarget) -> ProfileRemoved:
    """Give the file back as it was."""
    done = installing.remove(given.destination(request), yes=given.yes, actor=actor_of(request))
    return ProfileRemoved(**dict(done))


@router.get("/profile/installed", response=ProfileCopies)
def list_profile_copies(request: HttpRequest) -> ProfileCopies:
    """Each installed copy, and why it is stale if it is."""
    return ProfileCopies(installed=copies.listed())


@router.get("/profile/verify", response=ProfileVerdict)
def verify_profile(request: HttpRequest) -> ProfileVerdict:
    """Check the generations, the served rules, their quotes and the copies. `ok` is the verdict."""
    verdict = verifying.verify_profile()
    return ProfileVerdict(**dict(verdict), ok=not verdict.faults)


@router.post("/profile/verify", response=QuotesVerdict)
def verify_quotes(request: HttpRequest, given: QuotedFile) -> QuotesVerdict:
    """Look for a text's double-quoted spans in the held messages. `ok` is the verdict."""
    spans = verifying.verify_quotes(given.file, min_words=given.min_words)
    return QuotesVerdict(quotes=spans, ok=all(span.sessions for span in spans))


@router.get("/profile/card", response=ProfileCard)
def profile_card(request: HttpRequest) -> ProfileCard:
    """The card, and the same as one self-contained page."""
    made = card.card()
    return ProfileCard(**dict(made), html=card.page_of(made))


@router.post("/profile/import", response=ProfileImported)
def import_profile(request: HttpRequest, given: ProfileFiles) -> ProfileImported:
    """Put the rules of Markdown files into the review queue, as unverified candidates."""
    return ProfileImported(**dict(importing.import_documents(given.files, actor=actor_of(request))))
