"""A no, and forgetting, hold on the other machine too."""

from pathlib import Path

from tests.daemon import wait_until
from tests.memory.sync.machines import agree, settle


def texts(*habits):
    return {each["text"] for each in habits}


def test_a_rejection_holds_against_the_other_machines_mining_and_rollback(pair, shared):
    (desk, laptop), (wrong, *rest) = pair, shared
    before = desk.get()["generation"]

    laptop.decides("reject", wrong)

    assert agree(laptop, desk) == texts(*rest)
    assert [each["text"] for each in desk.mine_again()["turned_down"]] == [wrong["text"]]
    reworded = wrong | {"text": f"Hold on to {wrong['text'].split()[1]}."}
    assert "same evidence" in desk.mine_again(reworded, *rest)["for_review"][0]["why"]
    assert desk.post("/rollback", generation=before)["kept_out"] == [desk.rule(wrong)["rule_id"]]
    assert agree(desk, laptop) == texts(*rest)

    desk.decides("approve", wrong)

    assert agree(desk, laptop) == texts(*shared)
    # This puts back the time of decision from before the rejection.
    laptop.post("/rollback", generation=before)
    assert agree(laptop, desk) == texts(*shared)


def test_a_rollback_takes_back_a_retirement_on_both(pair, shared):
    desk, laptop = pair
    before = desk.get()["generation"]
    desk.decides("retire", shared[0])
    assert agree(desk, laptop) == texts(*shared[1:])
    assert laptop.rule(shared[0])["decided_at"]

    laptop.post("/rollback", generation=before)

    assert agree(laptop, desk) == texts(*shared)


def test_of_words_said_apart_only_a_later_approval_beats_a_rejection(pair, shared):
    (desk, laptop), (first, second, third) = pair, shared
    with laptop.offline():
        laptop.decides("approve", third)
        for each in shared:
            desk.decides("reject", each)
        desk.sync()
        laptop.decides("approve", first)
        laptop.decides("retire", second)

    assert agree(laptop, desk) == texts(first)
    assert [laptop.rule(each)["status"] for each in (second, third)] == ["rejected"] * 2


def test_a_rule_that_reads_like_one_rejected_elsewhere_waits_for_review(pair, shared):
    (desk, laptop), (wrong, *rest) = pair, shared
    alike = wrong | {part: wrong[part].replace("Keep", "Hold") for part in ("text", "quote")}
    with desk.offline():
        desk.decides("reject", wrong)
        laptop.habits = [alike]
        assert laptop.has_said([("s-alike", "2026-07-01", alike["quote"])]).mine()["added"]
        laptop.sync()

    assert agree(desk, laptop) == texts(*rest)
    assert [machine.rule(alike)["status"] for machine in pair] == ["pending"] * 2


def test_rejecting_a_candidate_that_is_unfit_to_serve_does_not_stop_the_sync(pair):
    desk, laptop = pair
    desk.post("/settings", capture=True)
    desk.has_said([("s-key", "2026-07-01", f"Always log in with ghp_{'a1B2' * 9} first.")])
    desk.post("/settings", capture=False)
    (unfit,) = desk.rules(status="pending")

    desk.decides("reject", unfit)

    settle(desk, laptop)
    assert laptop.get("/rule", rule_id=unfit["rule_id"])["status"] == "rejected"


def test_forgetting_travels_and_ingesting_again_is_not_undone(pair, shared):
    (desk, laptop), (private, *rest) = pair, shared
    session = laptop.rule(private)["quotes"][0]["session"]

    laptop.post("/forget", session=session)

    assert agree(laptop, desk) == texts(*rest)
    assert desk.get()["messages"] == 2
    assert private["text"] not in {rule["text"] for machine in pair for rule in machine.rules()}
    assert session not in {q["session"] for rule in desk.state()["rules"] for q in rule["quotes"]}

    assert desk.daemon.cli("logs", "ingest", "--again").returncode == 0
    messages = desk.get()["messages"]
    settle(desk, laptop)
    desk.mine()

    assert agree(desk, laptop) == texts(*shared)
    assert desk.get()["messages"] == messages
    assert laptop.rule(private)["quotes"][0]["session"] == session


def test_forgetting_everything_travels_and_spares_a_no_and_what_is_newer(pair, shared, mined):
    (desk, laptop), (wrong, approved, _) = pair, shared
    desk.decides("reject", wrong)
    desk.decides("approve", approved)
    agree(desk, laptop)
    with desk.offline():
        desk.post("/forget", everything=True)
        (newer,) = mined(laptop)
        laptop.sync()

    assert agree(desk, laptop) == texts(newer)
    assert approved["text"] not in str([desk.state(), laptop.rules(), laptop.get("/generations")])
    assert laptop.rule(wrong)["status"] == "rejected"


def test_what_arrives_reaches_installed_files_and_the_databases_log(pair, shared, tmp_path):
    (desk, laptop), (wrong, private, last) = pair, shared
    file = Path(laptop.post("/install", target="agents", folder=str(tmp_path))["path"])

    def stored():
        return laptop.daemon.stored()

    desk.decides("reject", wrong)
    agree(*pair)
    wait_until(lambda: wrong["text"] not in file.read_text())

    laptop.habits = [private]
    laptop.has_said([("s-private", "2026-07-01", f"{private['quote']} at the clinic.")]).mine(
        "preview"
    )
    agree(laptop, desk)
    desk.post("/forget", session="s-private")
    settle(*pair)
    assert b"at the clinic" not in stored()

    assert last["text"] in file.read_text()
    desk.post("/forget", everything=True)
    settle(*pair)
    wait_until(lambda: last["text"] not in file.read_text())
    assert last["text"].encode() not in stored()


def test_one_rule_under_two_ids_is_served_once_and_rejected_once(pair, shared):
    (desk, laptop), (first, *rest) = pair, shared
    twin = first | {"text": "Mind eta theta iota.", "quote": "Mind eta theta iota"}
    with laptop.offline():
        desk.edit(first, twin["text"])
        desk.sync()
        laptop.habits = [twin]
        laptop.has_said([("s-twin", "2026-07-01", twin["quote"])]).mine("preview")
    assert laptop.sync()["conflict"]
    laptop.post("/sync/resolve", choice="both")
    agree(*pair)
    (served,) = [rule for rule in desk.rules(status="active") if rule["text"] == twin["text"]]

    desk.post("/edit", rule_id=served["rule_id"], implication="Mind them in that order.")
    desk.post("/decide", rule_id=served["rule_id"], decision="reject")

    assert agree(*pair) == texts(*rest)
    assert {r["status"] for r in laptop.rules() if r["text"] == twin["text"]} == {"rejected"}
