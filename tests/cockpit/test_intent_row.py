import pytest
from django.template.loader import render_to_string
from django.utils.html import strip_tags

INTENT = {"intent_signature": "shop.read.sales", "stage": "stable", "updated_at_ms": 0}
UNMEASURED = {"attempts": 0, "success_rate": None, "verify_rate": None}
VERSION = {"version": "1a2b3c4d", "state": "active", "origin": "crystallized", "args": {}}


def row(**fields):
    html = render_to_string("cockpit/intent_row.html", {"intent": INTENT | UNMEASURED | fields})
    return " ".join(strip_tags(html).split())


def test_a_pipeline_is_shown_with_its_arguments_and_place():
    args = {
        "properties": {"region": {"type": "string"}, "top": {"type": ["integer", "null"]}},
        "required": ["region"],
    }

    text = row(versions=[VERSION | {"args": args, "place": "/srv/shop", "writes": False}])

    assert "Runs without the model · reads region: string top: integer or null, optional" in text
    assert "Learned from runs · in shop · 1a2b3c4d" in text


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"versions": [VERSION | {"state": "pending"}]}, "Waits for approval"),
        ({"last_transition_reason": "bridge_broken"}, "Demoted: its pipeline broke"),
        (
            {"versions": [VERSION | {"state": "suspended", "suspended_reason": "No rows"}]},
            "No rows",
        ),
        ({"synthesis_skipped_reason": "Its runs differ."}, "No pipeline yet Its runs differ."),
        ({"stage": "explore"}, "No pipeline yet Comes once it is on trial"),
        ({"stage": "stable"}, "No pipeline yet It takes three runs that are alike"),
        ({"composed_from": ["a.read.b", "a.write.c"]}, "Runs these in order a.read.b"),
    ],
)
def test_an_intent_with_no_running_pipeline_says_why(fields, words):
    assert words in row(**fields)
