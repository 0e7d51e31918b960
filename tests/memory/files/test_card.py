import json

from tests.memory.person import MOCKS, TESTS


def test_the_card_counts_sessions_and_says_only_what_was_counted(miner):
    card = json.loads(miner.daemon.cli("profile", "card", "--json").stdout)

    assert card == {
        "ok": True,
        "archetype": "The Even Hand",
        "basis": "2 work rules: 1 on what to do, 1 on what not to.",
        "laws": [
            {"text": TESTS["text"], "count": "2 sessions"},
            {"text": MOCKS["text"], "count": "1 session"},
        ],
        "truth": "The first law came up in 2 separate sessions, from January 2026 to May 2026.",
    }


def test_the_page_is_escaped_holds_nothing_private_and_replaces_only_a_card(person, tmp_path):
    person.has_said().mine()
    page, notes = tmp_path / "card.html", tmp_path / "notes.md"
    notes.write_text("Mine")
    assert "2 sessions" in person.daemon.cli("profile", "card", "--html", page).stdout
    person.post("/edit", rule_id=person.rule(TESTS)["rule_id"], project=str(tmp_path))
    person.post("/edit", rule_id=person.rule(MOCKS)["rule_id"], text="Never use <script> tags.")

    person.daemon.cli("profile", "card", "--html", page)

    html = page.read_text()
    assert "The Line Drawer" in html and "Never use &lt;script&gt; tags." in html
    for absent in (TESTS["text"], MOCKS["quote"], "separate sessions", "//", "<script"):
        assert absent not in html
    assert "not a card" in person.daemon.cli("profile", "card", "--html", notes).stderr
    assert notes.read_text() == "Mine"
