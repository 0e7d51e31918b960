import pytest

from journal.errors import ConflictError, InvalidInputError, NotFoundError
from policy import registry
from policy.lifecycle import Outcome, Stage
from policy.models import Intent
from policy.signatures import Signature
from tests.journal.threads import at_once
from tests.policy.history import CANARY, SALES, STABLE, attempt, moves, stored

pytestmark = pytest.mark.django_db

STOCK, REPORT, MONTH = map(
    Signature.parse, ["shop.read.stock", "shop.workflow.report", "shop.workflow.month"]
)


@pytest.fixture
def report():
    attempt(STABLE)
    attempt(CANARY, STOCK)
    return registry.compose(REPORT, [SALES, STOCK], actor="api")


def test_evidence_with_an_id_counts_once_for_each_intent():
    for signature in [SALES, STOCK] * 6:
        registry.record_outcome(registry.register(signature), Outcome(True), evidence_id="span-1")
        registry.record_human_fix(stored(signature), evidence_id="fix-1", actor="api")

    assert list(Intent.objects.values_list("attempts", "human_fixes")) == [(1, 1), (1, 1)]


def test_a_frozen_intent_keeps_its_stage_and_goes_on_counting():
    attempt(STABLE)
    registry.set_frozen(SALES, True, actor="api")

    registry.drop_to_canary(attempt("---"), reason="bridge_broken")
    registry.set_thresholds({"rollback_consecutive_failures": 1}, actor="api")
    with pytest.raises(ConflictError, match="Unfreeze"):
        registry.set_stage(SALES, Stage.EXPLORE, actor="api")

    assert (stored().stage, stored().attempts) == ("stable", 18)


def test_an_unfrozen_intent_moves_again():
    attempt("+")
    registry.set_frozen(SALES, True, actor="api")
    assert attempt(CANARY).stage == "explore"

    registry.set_frozen(SALES, False, actor="api")

    assert attempt("+").stage == "canary"


def test_a_manual_demotion_is_recorded_and_older_evidence_cannot_undo_it():
    attempt(STABLE)

    registry.set_stage(SALES, Stage.EXPLORE, actor="cockpit", detail="The schema changed.")
    registry.set_thresholds({"promote_min_attempts": 2}, actor="api")

    move = stored().transitions.latest("pk")
    assert (move.reason, move.actor, move.detail) == ("manual", "cockpit", "The schema changed.")
    assert attempt("+").stage == "explore"


def test_only_newer_evidence_undoes_a_manual_promotion():
    attempt("+-")
    registry.set_stage(SALES, Stage.STABLE, actor="api")

    assert attempt("-").stage == "stable"
    assert attempt("-").stage == "explore"


def test_moving_an_unknown_intent_creates_nothing():
    with pytest.raises(NotFoundError, match="emerge intents"):
        registry.set_stage(SALES, Stage.STABLE, actor="api")

    assert not Intent.objects.exists()


def test_a_composite_follows_its_lowest_child_up_and_down_at_any_depth(report):
    registry.compose(MONTH, [REPORT, SALES], actor="api")

    attempt(STABLE, STOCK)
    attempt("----", SALES)

    expected = [(stage, "lowest_child") for stage in ("canary", "stable", "explore", "rollback")]
    assert moves(REPORT) == moves(MONTH) == expected


def test_a_composites_own_outcomes_never_move_it(report):
    attempt(STABLE + "----", REPORT)

    assert moves(REPORT) == [("canary", "lowest_child")]


def test_a_composite_can_be_neither_set_nor_frozen(report):
    with pytest.raises(ConflictError, match="lowest child"):
        registry.set_stage(REPORT, Stage.STABLE, actor="api")
    with pytest.raises(ConflictError, match="lowest child"):
        registry.set_frozen(REPORT, True, actor="api")


@pytest.mark.parametrize(
    ("signature", "children", "error", "words"),
    [
        (MONTH, [SALES], InvalidInputError, "two children"),
        (MONTH, [SALES, MONTH], InvalidInputError, "cycle"),
        (REPORT, [SALES, MONTH], NotFoundError, str(MONTH)),
        (SALES, [STOCK, STOCK], ConflictError, "runs of its own"),
    ],
)
def test_a_bad_composite_is_refused_and_changes_nothing(report, signature, children, error, words):
    with pytest.raises(error, match=words):
        registry.compose(signature, children, actor="api")

    assert Intent.objects.count() == 3
    assert report.children() == [stored(SALES), stored(STOCK)]


def test_a_cycle_through_another_composite_is_refused(report):
    registry.compose(MONTH, [REPORT, SALES], actor="api")

    with pytest.raises(InvalidInputError, match="cycle"):
        registry.compose(REPORT, [MONTH, STOCK], actor="api")


def test_a_child_can_be_deleted_only_after_its_composite(report):
    with pytest.raises(ConflictError, match=str(REPORT)):
        registry.delete(SALES, actor="api")

    registry.delete(REPORT, actor="api")
    registry.delete(SALES, actor="api")

    assert Intent.objects.get() == stored(STOCK)


def test_the_1001st_intent_evicts_nothing():
    attempt(STABLE)
    for number in range(1000):
        registry.register(Signature.parse(f"shop.read.n{number}"))

    attempt("+", STOCK)

    assert (Intent.objects.count(), stored().stage) == (1002, "stable")


@pytest.mark.django_db(transaction=True)
def test_counters_are_exact_under_threads():
    def work(_):
        intent = registry.register(SALES)
        for number in range(25):
            registry.record_outcome(intent, Outcome(True))
            registry.record_outcome(intent, Outcome(True), evidence_id=f"shared-{number}")

    at_once(work, threads=4)

    assert (stored().attempts, stored().successes, stored().standing.attempts) == (125, 125, 125)
    assert [stage for stage, _ in moves()] == ["canary", "stable"]


def test_unfreezing_judges_the_evidence_that_came_meanwhile_and_skips_no_stage():
    attempt("+")
    registry.set_frozen(SALES, True, actor="api")
    attempt(STABLE)

    assert registry.set_frozen(SALES, False, actor="api").stage == "canary"


def test_a_composite_is_not_dropped_below_its_children(report):
    attempt(STABLE, STOCK)

    assert registry.drop_to_canary(report, reason="bridge_broken").stage == "stable"


def test_a_withdrawn_demotion_restores_stable_once():
    demotion = registry.drop_to_canary(attempt(STABLE), reason="bridge_broken").last_move_id()

    registry.withdraw_demotion(stored(), demotion)
    registry.withdraw_demotion(stored(), demotion)

    assert moves()[2:] == [("canary", "bridge_broken"), ("stable", "failure_withdrawn")]


@pytest.mark.parametrize("since", ["--", "--" + CANARY, "frozen"])
def test_a_demotion_is_not_withdrawn_over_what_happened_since(since):
    demotion = registry.drop_to_canary(attempt(STABLE), reason="bridge_broken").last_move_id()
    later = registry.set_frozen(SALES, True, actor="api") if since == "frozen" else attempt(since)

    registry.withdraw_demotion(later, demotion)

    assert stored().stage == later.stage != "stable"
