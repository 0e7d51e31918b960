from itertools import pairwise

import pytest
from django.db import transaction
from hypothesis import given, settings
from hypothesis import strategies as st

from journal.models import Event
from policy import registry
from policy.lifecycle import Stage, Thresholds, still_needed
from tests.policy.history import CANARY, OUTCOMES, STABLE, attempt, moves, stored

pytestmark = pytest.mark.django_db


@pytest.mark.parametrize(
    ("history", "before", "after", "reason"),
    [
        (CANARY, "explore", "canary", "promotion_threshold_met"),
        ("-" + "+" * 9, "explore", "canary", "promotion_threshold_met"),
        ("h" + "+" * 19, "explore", "canary", "promotion_threshold_met"),
        # One failed check blocks the way until it has left the window.
        ("x" + "v" * 20, "explore", "canary", "promotion_threshold_met"),
        (STABLE, "canary", "stable", "stable_threshold_met"),
        (CANARY + "-" + "+" * 14, "canary", "stable", "stable_threshold_met"),
        (CANARY + "x" + "v" * 20, "canary", "stable", "stable_threshold_met"),
        (CANARY + "--", "canary", "explore", "two_consecutive_failures"),
        (STABLE + "--", "stable", "explore", "two_consecutive_failures"),
        (CANARY + "-+-+-" + "+" * 10, "canary", "explore", "window_failure_rate"),
        ("+" * 40 + "-+-+-", "stable", "explore", "window_failure_rate"),
        (CANARY + "h", "canary", "explore", "human_fix_rate"),
        ("+" * 20 + "hh", "stable", "explore", "human_fix_rate"),
        ("--", "explore", "rollback", "two_consecutive_failures"),
        ("-----+", "rollback", "explore", "rollback_recovered"),
    ],
)
def test_a_move_comes_with_the_outcome_that_earns_it(history, before, after, reason):
    assert attempt(history[:-1]).stage == before

    assert attempt(history[-1]).stage == after
    assert moves()[-1] == (after, reason)


@pytest.mark.parametrize(
    "reason", ["bridge_broken", "bridge_silent_empty", "bridge_schema_drift", "pipeline_changed"]
)
def test_a_pipelines_trouble_drops_a_stable_intent_to_canary_for_15_attempts(reason):
    registry.drop_to_canary(attempt(STABLE), reason=reason)

    assert moves()[-1] == ("canary", reason)
    assert attempt(STABLE[1:]).stage == "canary"
    assert attempt("+").stage == "stable"


def test_a_pipelines_trouble_never_raises_an_intent():
    assert registry.drop_to_canary(attempt("+"), reason="pipeline_changed").stage == "explore"


def test_a_demotion_holds_however_good_the_past_was():
    attempt("+" * 60 + "--")

    assert attempt("++++").stage == "explore"
    assert attempt("+").stage == "canary"
    assert (stored().attempts, stored().successes) == (67, 65)


def test_the_verify_rate_counts_only_checks_that_ran():
    assert attempt("++").standing.verify_rate is None
    assert attempt("vx+").standing.verify_rate == 0.5


def test_a_later_human_fix_demotes_without_adding_an_attempt():
    intent = registry.record_human_fix(attempt(CANARY), actor="api")

    assert (intent.stage, intent.attempts, intent.human_fixes) == ("explore", 5, 1)


def test_a_move_is_recorded_with_the_figures_behind_it():
    move = attempt("vvvvvvvv--").transitions.latest("pk")

    assert (move.attempts, move.success_rate, move.verify_rate) == (10, 0.8, 1)
    assert Event.objects.filter(kind="stage_changed").latest("pk").data["to_stage"] == "explore"


def test_what_is_still_needed_is_never_rounded_up_to_enough():
    intent = attempt(CANARY + "-" + "+" * 13)

    assert still_needed(Stage.CANARY, intent.standing, Thresholds()) == [
        "a success rate of 95% (now 94.7%)"
    ]


STREAKS = st.tuples(st.sampled_from(list(OUTCOMES)), st.integers(1, 2)) | st.tuples(
    st.sampled_from("+v"), st.integers(1, 20)
)


@settings(max_examples=20)
@given(st.lists(STREAKS, min_size=2, max_size=10))
def test_trust_is_earned_one_stage_at_a_time_from_evidence_since_the_last_demotion(streaks):
    with transaction.atomic():
        stage, counted = Stage.EXPLORE, ""
        for letter in "".join(letter * count for letter, count in streaks):
            before, stage = stage, Stage(attempt(letter).stage)
            counted += letter
            window = counted[-20:]
            assert stage.rank <= before.rank + 1
            if counted.endswith("--"):
                assert not stage.proven
            if stage.proven:
                assert window.count("h") * 20 <= len(window)
            if stage.proven and stage.rank > before.rank:
                attempts, one_failure_in = (5, 10) if stage is Stage.CANARY else (15, 20)
                assert len(counted) >= attempts
                assert window.count("-") * one_failure_in <= len(window)
                assert "x" not in window
            if counted.endswith("+" * 22):
                assert stage is Stage.STABLE
            if stage.rank < before.rank:
                counted = ""

        trail = list(stored().transitions.order_by("pk"))
        assert all(one.to_stage == other.from_stage for one, other in pairwise(trail))
        assert (trail[-1].to_stage if trail else "explore") == stage
        transaction.set_rollback(True)
