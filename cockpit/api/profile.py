"""The profile: its rules, generations, review queue and mining plan."""

from typing import Literal

from django.http import HttpRequest
from ninja import Router
from pydantic import Field

from cockpit.api.conventions import Body, Limit, Offset, Success, actor_of
from memory import projects
from memory.mining import plans
from memory.models.profile import Domain, Generation, Profile, Register, Status
from memory.profile import decisions, forgetting, reports, restoring, review, serving
from runners.places import Caller

router = Router(tags=["memory"])


class ProfileStatus(reports.Overview, Success):
    # The approved plan that is not finished.
    mining: plans.Plan | None


class ProfileText(serving.Loaded, Success):
    pass


class RuleList(Success):
    total: int
    rules: list[reports.RuleEntry]


class RuleReply(reports.RuleEntry, Success):
    pass


class GenerationList(Success):
    total: int
    generations: list[reports.GenerationEntry]


class ProfileRolledBack(Success):
    generation: str
    changed: bool
    # Rules that were rejected or forgotten since, or that now wait for review.
    kept_out: list[str]


class MiningPlans(Success):
    full: plans.Plan
    preview: plans.Plan


class PlanApproved(plans.Approved, Success):
    pass


class MessagesForgotten(forgetting.Forgot, Success):
    pass


class RuleDecision(Body):
    rule_id: str
    decision: Literal["approve", "retire", "reject"]


class RuleEdit(decisions.Edit):
    rule_id: str


class ProfileRollback(Body):
    generation: str = Field("", description="By default, the one before the present one")


class ReviewSettings(Body):
    capture: bool | None = None
    auto_approve: bool | None = None


class Discard(Body):
    what: Literal["reductions", "reports"]


class PlanChoice(Body):
    plan_hash: str


@router.get("/profile", response=ProfileStatus)
def profile_status(request: HttpRequest) -> ProfileStatus:
    """What is held, what is served, and what waits."""
    return ProfileStatus(**dict(reports.overview()), mining=plans.progress())


@router.get("/profile/text", response=ProfileText)
def profile_text(
    request: HttpRequest, domain: Domain = Domain.WORK, voice: Register | None = None
) -> ProfileText:
    """What `load_emulo_profile` gives in the caller's project."""
    project = projects.project_of(Caller.of_request(request.headers).folder)
    return ProfileText(**dict(serving.load(domain, project, register=voice)))


@router.get("/profile/rules", response=RuleList)
def list_rules(
    request: HttpRequest,
    status: Status | None = None,
    domain: Domain | None = None,
    offset: Offset = 0,
    limit: Limit = 500,
) -> RuleList:
    """Rules with their quotes. Those that are pending are the review queue."""
    chosen = reports.chosen(status, domain)
    return RuleList(total=chosen.count(), rules=reports.entries(chosen[offset : offset + limit]))


@router.get("/profile/rule", response=RuleReply)
def show_rule(request: HttpRequest, rule_id: str) -> RuleReply:
    """One rule, with its quotes and the times that it held."""
    return RuleReply(**dict(reports.entry_of(decisions.rule_named(rule_id))))


@router.post("/profile/decide", response=RuleReply)
def decide_on_rule(request: HttpRequest, given: RuleDecision) -> RuleReply:
    """Approve, retire or reject one rule."""
    rule = decisions.BY_NAME[given.decision](given.rule_id, actor=actor_of(request))
    return RuleReply(**dict(reports.entry_of(rule)))


@router.post("/profile/edit", response=RuleReply)
def edit_rule(request: HttpRequest, given: RuleEdit) -> RuleReply:
    """Change a rule's wording, domain or scope."""
    changes = decisions.Edit(**given.model_dump(exclude={"rule_id"}))
    rule = decisions.edit(given.rule_id, changes, actor=actor_of(request))
    return RuleReply(**dict(reports.entry_of(rule)))


@router.get("/profile/generations", response=GenerationList)
def list_generations(request: HttpRequest, offset: Offset = 0, limit: Limit = 20) -> GenerationList:
    """The newest first, each with what it changed."""
    some = Generation.objects.order_by("-pk")[offset : offset + limit]
    return GenerationList(total=Generation.objects.count(), generations=reports.history(some))


@router.post("/profile/rollback", response=ProfileRolledBack)
def roll_profile_back(request: HttpRequest, given: ProfileRollback) -> ProfileRolledBack:
    """Serve an earlier generation's rules again, except those that were rejected since."""
    before = Profile.read().current
    kept_out = restoring.roll_back(given.generation, actor=actor_of(request))
    now = Profile.read().current
    return ProfileRolledBack(generation=str(now or ""), changed=now != before, kept_out=kept_out)


@router.post("/profile/settings", response=ProfileStatus)
def configure_review(request: HttpRequest, given: ReviewSettings) -> ProfileStatus:
    """Turn on or off the capture of typed directives, and the approval of safe ones."""
    review.configure(**given.model_dump(), actor=actor_of(request))
    return profile_status(request)


@router.get("/profile/plan", response=MiningPlans)
def mining_plans(request: HttpRequest) -> MiningPlans:
    """What mining the history would cost, in full and as a preview."""
    both = plans.both()
    return MiningPlans(full=both[plans.Mode.FULL], preview=both[plans.Mode.PREVIEW])


@router.post("/profile/plan", response=PlanApproved)
def approve_plan(request: HttpRequest, given: PlanChoice) -> PlanApproved:
    """Let an agent read the segments of the plan with this hash."""
    return PlanApproved(**dict(plans.approve(given.plan_hash, actor=actor_of(request))))


@router.post("/profile/plan/discard", response=MiningPlans)
def discard_mining(request: HttpRequest, given: Discard) -> MiningPlans:
    """Drop cached work, so that the next plan does it again. The rules stay."""
    plans.discard(reports=given.what == "reports", actor=actor_of(request))
    return mining_plans(request)


@router.post("/profile/forget", response=MessagesForgotten)
def forget_messages(request: HttpRequest, given: forgetting.Selection) -> MessagesForgotten:
    """Delete messages, their quotes, and the rules that rested on them alone."""
    return MessagesForgotten(**dict(forgetting.forget(given, actor=actor_of(request))))
