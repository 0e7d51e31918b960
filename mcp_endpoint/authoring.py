"""The tools that make and approve pipelines. A docstring here is what the model reads."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from journal.errors import ConflictError
from mcp_endpoint.tool import ACTOR, Description, Input, Named, Profile, Tool
from pipelines import edits, files, learning, proposals, versions
from pipelines.arguments import Values
from pipelines.definitions import definition_of
from pipelines.models import Version, VersionState
from pipelines.running import Call
from plugin import consent
from policy import registry
from policy.models import Intent
from policy.signatures import Signature
from runners.places import DEFAULT_PROFILE, Caller

_PREVIEW_LINES = 20


class VersionReply(BaseModel):
    intent_signature: str
    version: str = ""
    state: str
    # A JSON Schema.
    args: dict[str, Any] = {}
    reasons: list[str] = []
    py_path: str = ""
    yaml_path: str = ""


def _about(version: Version) -> dict[str, Any]:
    return {
        "intent_signature": version.intent.signature,
        "version": str(version),
        "state": version.state,
        "args": definition_of(version).parameters.schema,
        "reasons": version.findings,
        **files.paths_of(version),
    }


class ApproveInput(Input):
    intent_signature: Named


class Approved(VersionReply):
    approved: bool
    bridge_active: bool
    pipeline_path: str
    message: str


def icc_span_approve(given: ApproveInput, caller: Caller) -> Approved:
    """Ask the user to activate the pending pipeline of a stable intent. Show them the pipeline
    first. It is refused unless they say yes."""
    pending = consent.awaiting_approval(Signature.parse(given.intent_signature), caller)
    consent.require(consent.about_approving(pending), caller)
    intent = pending.intent
    version = versions.approve(
        intent, caller.place(), version=pending.digest, only_pending=True, actor=ACTOR
    )
    about = _about(version)
    return Approved(
        **about,
        approved=True,
        bridge_active=True,
        pipeline_path=about.get("py_path") or about.get("yaml_path", ""),
        message=f"Version {version} of {intent} is active.",
    )


class CrystallizeInput(Input):
    intent_signature: Named
    connector: str = Field(
        "", description="This and the next two name the pipeline, if not the intent"
    )
    pipeline_name: str = ""
    mode: Literal["read", "write", "workflow", ""] = ""
    target_profile: Profile = DEFAULT_PROFILE
    persistent: bool = Field(False, description="Has no effect")


class Crystallized(VersionReply):
    ok: bool
    code_preview: str
    next_step: str


def icc_crystallize(given: CrystallizeInput, caller: Caller) -> Crystallized:
    """Make a pipeline now from an intent's icc_exec runs or spans, without waiting for canary. It
    needs three with the same code or tool calls. What varied between them becomes its arguments."""
    signature = Signature.parse(given.intent_signature)
    parts = (
        given.connector or signature.connector,
        given.mode or signature.mode,
        given.pipeline_name or signature.name,
    )
    target, place = Signature.parse(".".join(parts)), caller.place(given.target_profile)
    version = learning.crystallize_now(Intent.objects.named(signature), target, place, actor=ACTOR)
    active = version.state == VersionState.ACTIVE and not version.suspended_reason
    return Crystallized(
        **_about(version),
        ok=True,
        code_preview="\n".join(
            (version.source or version.metadata_text).splitlines()[:_PREVIEW_LINES]
        ),
        next_step=f"Call icc_run for {target}."
        if active
        else f"A person runs `emerge approve {target} --version {version}`.",
    )


class ProposeInput(Input):
    intent_signature: Named
    source: str = Field(
        "",
        description="Python with run_read(metadata, args) and verify_read(metadata, args, rows), "
        "or run_write, verify_write(metadata, args, action_result) and optionally rollback_write. "
        "A verify returns {ok, why}. Leave out if metadata has steps.",
    )
    metadata: Values | str = Field(
        description="An object or YAML text: description, args (a JSON Schema), "
        "rollback_or_stop_policy (stop or rollback), requires (runners' tags), steps"
    )
    target_profile: Profile = DEFAULT_PROFILE


class Proposed(VersionReply):
    verdict: Literal["active", "pending", "rejected"]


def icc_propose(given: ProposeInput, caller: Caller) -> Proposed:
    """Hand in a pipeline that you wrote, where Emerge could not make one. A read goes live if it
    agrees with the intent's recorded runs and its verify rejects a corrupted result. A write
    waits for a person. The reply is the verdict with its reasons."""
    signature = Signature.parse(given.intent_signature)
    call = Call(caller, caller.place(given.target_profile))
    verdict = proposals.propose(signature, given.source, given.metadata, call, actor=ACTOR)
    about = _about(verdict.version) if verdict.version else {"intent_signature": str(signature)}
    return Proposed(
        **about | {"state": verdict.state, "reasons": verdict.reasons}, verdict=verdict.state
    )


class ComposeInput(Input):
    intent_signature: Named
    children: list[str] = Field(
        min_length=2, max_length=50, description="Known intents, in the order to run them"
    )
    description: Description = ""


class Composed(BaseModel):
    ok: bool
    intent_signature: str
    children: list[str]
    stage: str
    next_step: str


def icc_compose(given: ComposeInput, caller: Caller) -> Composed:
    """Make an intent that runs other intents' pipelines in order. Each child gets the arguments
    that it declares, and the previous child's reply as `__prev_result`. Its stage is its lowest
    child's."""
    signature, children = (
        Signature.parse(given.intent_signature),
        [Signature.parse(c) for c in given.children],
    )
    for each in (signature, *children):
        edits.take_up(each)
    if Version.objects.current().filter(intent__signature=str(signature)).exists():
        raise ConflictError(
            f"{signature} has a pipeline of its own. Give the composite another signature."
        )
    intent = registry.compose(signature, children, description=given.description, actor=ACTOR)
    return Composed(
        ok=True,
        intent_signature=intent.signature,
        children=[str(child) for child in children],
        stage=intent.stage,
        next_step=f"Call icc_run for {intent} once each child has a pipeline.",
    )


TOOLS = (
    Tool.of(icc_span_approve, "Approve a pipeline"),
    Tool.of(icc_crystallize, "Make a pipeline from runs"),
    Tool.of(icc_propose, "Propose a pipeline", runs_code=True),
    Tool.of(icc_compose, "Compose pipelines"),
)
