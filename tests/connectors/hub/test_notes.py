import codecs

import pytest

from tests.connectors.hub.team import sharing

NOTES = "# Shop\n\nAmounts are in euros.\n\n## Tables\n\norders\n\n## Quirks\n\nNone yet.\n"
SECRET = "ghp_" + "a1B2" * 9


@pytest.fixture
def noted(team):
    team[0].notes = NOTES
    for mate in team:
        mate.sync()
    return team


def edit_apart(first, second, ours, theirs):
    """The first pushes its edit while the second makes another."""
    with second.offline():
        first.notes = ours
        first.sync()
        second.notes = theirs
        second.attempt("hub/sync")


def test_edits_to_different_parts_merge(noted, remote):
    alice, bob = noted
    edit_apart(alice, bob, NOTES.replace("euros", "cents"), NOTES + "Mind the VAT.")

    assert bob.sync()["conflicts"] == alice.sync()["conflicts"] == []
    merged = NOTES.replace("euros", "cents") + "Mind the VAT.\n"
    assert alice.notes == bob.notes == remote.text(f"{bob.connector}/NOTES.md") == merged


@pytest.mark.parametrize(
    ("side", "wins", "loses"), [("ours", "yen", "cents"), ("theirs", "cents", "yen")]
)
def test_an_overlap_waits_for_a_person_and_stays_resolved(noted, side, wins, loses):
    alice, bob = noted
    hers, his = NOTES.replace("euros", "cents") + "Hers.\n", NOTES.replace("euros", "yen")
    edit_apart(alice, bob, hers, his)

    conflict = bob.conflict()
    assert (conflict["theirs_author"], conflict["ours_author"]) == (alice.author, bob.author)
    assert conflict["file"] == f"connectors/{bob.connector}/NOTES.md"
    assert (alice.sync()["conflicts"], alice.notes, bob.notes) == ([], hers, his)
    assert bob.conflict() == conflict

    bob.resolve(side)
    for mate in (bob, alice, bob, alice):
        synced = mate.sync()
        assert (synced["conflicts"], synced["awaiting_application"]) == ([], 0)
    assert alice.notes == bob.notes == NOTES.replace("euros", wins) + "Hers.\n"
    assert loses in bob.set_aside()
    again = bob.attempt("hub/resolve", conflict_id=conflict["conflict_id"], resolution="ours")
    assert f"already resolved, as {side}" in again["error"]


def test_text_that_the_losing_side_moved_is_not_lost(noted):
    alice, bob = noted
    moved = NOTES.replace("None yet.\n", "").replace("euros.", "euros. None yet.")
    edit_apart(alice, bob, moved, NOTES.replace("euros", "yen"))

    bob.resolve("ours")

    assert bob.notes == NOTES.replace("euros", "yen")


def test_a_conflict_blocks_nothing_else(noted):
    alice, bob = noted
    edit_apart(alice, bob, NOTES + "Hers.\n", NOTES + "His.\n")
    alice.write("hers", "one")
    bob.write("his", "two")

    for mate in (alice, bob, alice):
        mate.sync()

    assert bob.conflict()
    assert alice.states("two") == bob.states("one") == ["pending"]


def test_a_skipped_conflict_returns_only_when_a_side_changes(noted):
    alice, bob = noted
    edit_apart(alice, bob, NOTES + "Hers.\n", NOTES + "His.\n")
    skipped = bob.conflict()
    bob.resolve("skip")

    synced = bob.sync()
    assert (synced["pending_conflicts"], len(synced["skipped_conflicts"])) == (0, 1)
    assert (alice.sync()["pulled"], bob.notes) == ([], NOTES + "His.\n")

    alice.notes = NOTES + "Hers, again.\n"
    alice.sync()
    assert bob.conflict()["conflict_id"] != skipped["conflict_id"]


def test_a_resolution_never_covers_an_edit_that_nobody_was_shown(noted):
    alice, bob = noted
    edit_apart(alice, bob, NOTES + "Hers.\n", NOTES + "His.\n")
    shown = bob.conflict()
    with bob.offline():
        bob.notes = NOTES + "His, and more.\n"
        late = bob.attempt("hub/resolve", conflict_id=shown["conflict_id"], resolution="theirs")
    assert "has changed since" in late["error"]

    shown = bob.conflict()
    with bob.offline():
        alice.notes = NOTES + "Hers, and more.\n"
        alice.sync()
        bob.resolve("ours", shown)
        assert bob.status()["awaiting_application"] == 1

    assert bob.conflict()["conflict_id"] != shown["conflict_id"]
    assert (alice.sync()["pulled"], alice.notes) == ([], NOTES + "Hers, and more.\n")


@pytest.mark.parametrize("deleter", ["first", "second"])
def test_an_edit_against_a_deletion_is_a_conflict(noted, deleter):
    alice, bob = noted
    edits = [None, NOTES + "More.\n"]
    edit_apart(alice, bob, *(edits if deleter == "first" else reversed(edits)))

    assert "deleted" in bob.conflict()["summary"]
    bob.resolve("ours" if deleter == "first" else "theirs")
    bob.sync(), alice.sync()

    assert alice.notes == bob.notes == NOTES + "More.\n"


def test_deleted_notes_are_set_aside_for_the_others(noted):
    alice, bob = noted
    alice.notes = None
    alice.sync(), bob.sync()

    assert (bob.notes, bob.set_aside()) == (None, NOTES)


def test_a_connector_whose_folder_has_gone_is_pulled_again(noted):
    alice, _ = noted
    with alice.offline():
        alice.folder.rename(alice.daemon.folder / alice.connector)

        # As a start does, when it writes the pipelines out again.
        alice.folder.mkdir()

    assert alice.sync()["pushed"] == []
    assert alice.notes == NOTES


def test_a_pause_in_sharing_or_a_new_address_keeps_what_was_agreed(noted, remote):
    alice, bob = noted
    bob.post("hub/remove", connector=bob.connector)
    alice.notes, bob.notes = "Hers.\n" + NOTES, NOTES + "His.\n"
    alice.sync()

    bob.join(remote=str(remote.path))

    assert (bob.sync()["conflicts"], bob.notes) == ([], f"Hers.\n{NOTES}His.\n")


def test_what_was_deleted_during_a_pause_comes_back(noted):
    alice, bob = noted
    sharing(alice, bob)
    bob.post("hub/remove", connector=bob.connector)
    bob.notes = None
    bob.delete()

    bob.post("hub/add", connector=bob.connector)

    assert (bob.sync()["pushed"], bob.notes, bob.states()) == ([], NOTES, ["pending"])


def test_joining_keeps_both_sides_notes(strangers):
    alice, bob = strangers
    alice.notes, bob.notes = "Hers.\n", "His.\n"
    assert alice.join()["action"] == "created"
    alice.sync()
    assert bob.join()["action"] == "cloned"

    conflict = bob.conflict()["conflict_id"]
    draft = bob.daemon.http.get("/api/hub/conflict", params={"conflict_id": conflict}).json()[
        "draft"
    ]
    unfinished = bob.attempt("hub/resolve", conflict_id=conflict, resolution="merged", merged=draft)
    assert "still has a line <<<<<<< ours" in unfinished["error"]
    assert bob.notes == "His.\n"

    bob.resolve("merged", merged={"NOTES.md": "His.\r\nHers.\r\n"})
    bob.sync(), alice.sync()
    assert alice.notes == bob.notes == "His.\nHers.\n"


def test_joining_with_an_older_copy_is_no_conflict(noted):
    alice, bob = noted
    bob.post("hub/leave")
    alice.notes = "All new.\n"
    alice.sync()
    bob.join()

    assert (bob.sync()["conflicts"], bob.notes) == ([], "All new.\n")


def test_line_ends_and_a_byte_order_mark_are_no_edit_and_stay(noted, remote):
    alice, bob = noted

    def from_windows(text):
        return codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode()

    head = remote.head
    bob.notes = from_windows(NOTES)
    assert (bob.sync()["pushed"], remote.head) == ([], head)

    remote.put({f"{bob.connector}/NOTES.md": from_windows(NOTES + "Größe 尺寸\n")})
    bob.sync(), alice.sync()

    assert (bob.folder / "NOTES.md").read_bytes() == from_windows(NOTES + "Größe 尺寸\n")
    assert (alice.folder / "NOTES.md").read_bytes() == (NOTES + "Größe 尺寸\n").encode()


def test_notes_that_cannot_be_read_are_neither_pushed_nor_replaced(noted, remote):
    alice, bob = noted
    edit_apart(alice, bob, NOTES + "Hers.\n", "Größe".encode("utf-16"))

    (problem,) = bob.sync()["problems"]

    assert "NOTES.md" in problem and "UTF-8" in problem
    assert (bob.folder / "NOTES.md").read_bytes() == "Größe".encode("utf-16")
    assert remote.text(f"{bob.connector}/NOTES.md") == NOTES + "Hers.\n"


def test_a_secret_holds_its_file_back_and_survives_a_merge(noted, remote):
    alice, bob = noted
    his = NOTES.replace("orders", f"orders, with {SECRET}")
    edit_apart(alice, bob, NOTES.replace("euros", "cents"), his)

    (held,) = bob.sync()["held_back"]
    assert held.startswith(f"{bob.connector}/NOTES.md: line 7 holds a secret")
    assert bob.notes == his.replace("euros", "cents")

    alice.notes = alice.notes.replace("orders", "orders, refunds")
    alice.sync()
    given = {"conflict_id": bob.conflict()["conflict_id"]}
    shown = bob.daemon.http.get("/api/hub/conflict", params=given)
    assert SECRET not in shown.text
    bob.resolve("merged", merged={"NOTES.md": shown.json()["ours"]["NOTES.md"] + "refunds\n"})

    assert SECRET in bob.notes
    assert bob.sync()["held_back"] and bob.status()["awaiting_application"] == 1
    assert SECRET not in remote.everything()
