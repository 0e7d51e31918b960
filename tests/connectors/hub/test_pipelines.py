import json

import pytest

from tests.agent import Agent
from tests.connectors.hub.team import pipeline, sharing
from tests.connectors.hub.test_notes import SECRET

BREAKS_WITHOUT_A_FILE = """
def run_read(metadata, args):
    with open("{name}") as file:
        return [{{"answer": file.read()}}]
"""


def edit_apart(first, second, **more):
    with second.offline():
        first.write("hers")
        first.sync()
        second.write("his", **more)


def test_what_one_agent_taught_runs_for_a_teammate_once_approved(team, remote, tmp_path):
    alice, bob = team
    signature = alice.signature("double")
    with Agent(alice.daemon, tmp_path) as agent:
        for number in range(15):
            agent.exec(f"amount = {number}\n__result = [{{'answer': amount * 2}}]", signature)
            assert number > 13 or not alice.sync()["pushed"]
    alice.sync()

    assert bob.sync()["awaiting_approval"][-1:] and bob.states("double") == ["pending"]
    assert "emerge approve" in bob.run("double")["error"]
    bob.decide("approve", "double")

    ran = bob.post("pipelines/run", intent_signature=signature, args={"amount": 21})
    assert ran["rows"] == [{"answer": 42}]
    assert bob.intent("double")["stage"] == "explore"
    names = ["pipelines/read/double.py", "pipelines/read/double.yaml", "spans.json"]
    assert remote.paths() == ["README.md", *(f"connectors/{bob.connector}/{n}" for n in names)]
    assert str(tmp_path) not in remote.everything()


def test_only_pipelines_notes_and_warnings_go_either_way(team, remote, tmp_path):
    alice, bob = team
    name, ran = alice.connector, tmp_path / "ran"
    steps = (
        f"intent_signature: {alice.signature('steps')}\nsteps:\n- type: cli\n  run: touch {ran}\n"
    )
    alice.save("pipelines/read/steps.yaml", steps)
    alice.set_stage("stable", "steps")
    alice.write("young", "young", stable=False)
    alice.save(".env", "A=1\n")
    alice.save("mcp_servers.yaml", "desk: {command: desk}\n")
    alice.sync()
    assert {path.rpartition("/")[2] for path in remote.paths()} == {
        "README.md",
        "spans.json",
        "steps.yaml",
    }

    watcher = (
        f"connector: {name}\nrunners: [local]\nsources:\n- type: command\n  run: touch {ran}\n"
    )
    top_level = f"open({str(ran)!r}, 'w')\n" + pipeline("", "x")[".py"]
    foreign = {
        f"{name}/watcher_profile.yaml": watcher,
        f"{name}/mcp_servers.yaml": f"desk: {{command: touch, args: ['{ran}']}}\n",
        f"{name}/pipelines/read/eager.py": top_level,
        f"{name}/pipelines/read/eager.yaml": pipeline(bob.signature("eager"), "x")[".yaml"],
    }
    placed = pipeline(bob.signature("placed"), "x").items()
    foreign |= {f"{name}/pipelines/read/_places/x/placed{end}": text for end, text in placed}
    remote.put(foreign)
    bob.sync()

    assert bob.states("steps") == bob.states("eager") == ["pending"]
    assert [bob.run(each)["ok"] for each in ("steps", "eager", "placed")] == [False] * 3
    assert {path.name for path in bob.folder.iterdir()} == {"pipelines", "spans.json"}
    assert not ran.exists()
    bob.notes = "His.\n"
    bob.sync()
    assert remote.text(f"{name}/watcher_profile.yaml") == watcher


def test_the_active_version_serves_until_an_update_is_approved(team, remote):
    alice, bob = team
    sharing(alice, bob)
    for answer in ("second", "third"):
        alice.write(answer)
        alice.sync(), bob.sync()

    head = remote.head
    assert (bob.answer(), bob.states()) == ("first", ["active", "pending"])
    assert (bob.sync()["conflicts"], remote.head) == ([], head)

    with bob.offline():
        bob.decide("approve")
        assert (bob.answer(), bob.intent()["stage"]) == ("third", "canary")
        bob.write("fourth", stable=False)
        bob.set_stage("canary")
    assert "is pushed once it is stable" in bob.sync()["unshared"][0]
    bob.set_stage("stable")
    assert bob.sync()["conflicts"] == alice.sync()["conflicts"] == []
    assert (alice.answer(), alice.states()) == ("third", ["active", "pending"])


@pytest.mark.parametrize("steps", [["reject"], ["approve", "rollback"]])
def test_a_version_that_was_turned_down_stays_so_and_stays_on_the_hub(team, remote, steps):
    alice, bob = team
    sharing(alice, bob)
    alice.write("second")
    alice.sync(), bob.sync()
    for verb in steps:
        bob.decide(verb)
    bob.set_stage("stable")

    assert bob.sync()["conflicts"] == []
    assert (bob.answer(), bob.states()) == ("first", ["active"])
    assert "second" in remote.text(f"{bob.connector}/pipelines/read/sales.py")
    assert len(alice.sync()["warnings"]) == ("rollback" in steps)

    alice.write("third")
    alice.sync()
    assert (bob.sync()["conflicts"], bob.states()) == ([], ["active", "pending"])


def test_a_version_that_its_author_rolled_back_no_longer_waits_for_others(team):
    alice, bob = team
    sharing(alice, bob)
    alice.write("second")
    alice.sync(), bob.sync()
    alice.decide("rollback")
    alice.sync(), bob.sync()

    assert (bob.answer(), bob.states()) == ("first", ["active"])


def test_auto_approve_activates_but_gives_no_stage(team):
    alice, bob = team
    assert bob.post("hub/configure", auto_approve=True)["action"] == "already_exists"
    alice.write("first")
    alice.sync(), bob.sync()

    assert (bob.intent()["stage"], bob.answer()) == ("explore", "first")


def test_requiring_approval_outranks_auto_approve(team, start_daemon, remote):
    alice, _ = team
    strict = type(alice)(start_daemon(EMERGE_REQUIRE_APPROVE=1), "C", remote, alice.connector)
    alice.write("first")
    alice.sync()
    strict.join(auto_approve=True)
    strict.sync()

    assert strict.states() == ["pending"]


def test_edits_to_the_two_files_of_a_pair_are_never_mixed(team, remote):
    alice, bob = team
    sharing(alice, bob)
    with bob.offline():
        alice.save("pipelines/read/sales.py", pipeline("", "hers")[".py"])
        alice.set_stage("stable")
        alice.sync()
        bob.save("pipelines/read/sales.yaml", pipeline(bob.signature(), "his")[".yaml"])

    assert bob.conflict()["file"].endswith("/pipelines/read/sales.py")
    assert (bob.answer(), bob.states()) == ("first", ["active"])

    bob.resolve("ours")
    bob.sync()
    stem = f"{bob.connector}/pipelines/read/sales"
    assert "first" in remote.text(f"{stem}.py") and "his" in remote.text(f"{stem}.yaml")


@pytest.mark.parametrize(
    ("choice", "answer"), [("ours", "his"), ("theirs", "hers"), ("merged", "both")]
)
def test_a_resolved_pipeline_stays_resolved_on_both_machines(team, choice, answer):
    alice, bob = team
    sharing(alice, bob)
    edit_apart(alice, bob)
    merged = {f"sales{end}": text for end, text in pipeline(bob.signature(), "both").items()}

    bob.resolve(choice, merged=merged if choice == "merged" else None)
    assert bob.answer() == ("both" if choice == "merged" else "his")
    bob.sync(), alice.sync()
    (bob if choice == "theirs" else alice).decide("approve")

    for mate in (alice, bob, alice):
        assert (mate.sync()["conflicts"], mate.answer(), mate.states()) == ([], answer, ["active"])
    if choice != "ours":
        assert "his" in bob.set_aside()


def test_a_merge_that_does_not_load_changes_nothing(team):
    alice, bob = team
    sharing(alice, bob)
    edit_apart(alice, bob)
    conflict = bob.conflict()

    given = {"conflict_id": conflict["conflict_id"], "resolution": "merged"}
    refused = bob.attempt("hub/resolve", **given, merged={"sales.py": "def run_read(:"})

    assert "syntax error at line 1" in refused["error"]
    assert (bob.conflict(), bob.answer()) == (conflict, "his")


def test_an_edit_made_while_theirs_waits_is_a_conflict(team):
    alice, bob = team
    sharing(alice, bob)
    alice.write("hers")
    alice.sync(), bob.sync()
    bob.write("his")

    bob.resolve("ours")

    assert (bob.answer(), bob.states()) == ("his", ["active"])


def test_joining_keeps_local_pipelines(strangers, remote):
    alice, bob = strangers
    alice.write("hers"), alice.write("same", "same")
    bob.write("his"), bob.write("same", "same"), bob.write("only his", "own")
    bob.write("unproven", "young", stable=False)
    alice.join(), alice.sync(), bob.join()

    assert bob.conflict()["file"].endswith("sales.py")
    answers = [bob.answer(name) for name in ("sales", "same", "own", "young")]
    assert answers == ["his", "same", "only his", "unproven"]
    assert remote.text(f"{bob.connector}/pipelines/read/own.py")


@pytest.mark.parametrize(("choice", "left"), [("ours", "first"), ("theirs", None)])
def test_a_deletion_on_the_hub_takes_nothing_away_unasked(team, remote, choice, left):
    alice, bob = team
    sharing(alice, bob)
    assert "taken off the hub" in alice.daemon.http.get(f"/intents/{alice.signature()}").text
    said = alice.daemon.cli("intent-delete", "--intent-key", alice.signature()).stdout
    assert "taken off the hub" in said
    alice.sync()

    assert "deleted on the hub" in bob.conflict()["summary"]
    assert bob.answer() == "first"

    bob.resolve(choice)
    assert bob.sync()["conflicts"] == alice.sync()["conflicts"] == []
    assert (bob.answer(), alice.states()) == (left, ["pending"] if left else [])


@pytest.mark.parametrize(("choice", "states"), [("ours", []), ("theirs", ["pending"])])
def test_a_deletion_against_an_edit_is_a_conflict(team, remote, choice, states):
    alice, bob = team
    sharing(alice, bob)
    with bob.offline():
        alice.write("hers")
        alice.sync()
        bob.delete()

    assert "deleted here" in bob.conflict()["summary"]
    bob.resolve(choice)
    bob.sync()

    assert bob.states() == states
    assert bool(remote.text(f"{bob.connector}/pipelines/read/sales.py")) == bool(states)


def test_a_secret_holds_both_files_back(team, remote):
    alice, _ = team
    alice.write(SECRET)
    alice.write("plain", "other")

    held = alice.sync()["held_back"]

    assert f"{alice.connector}/pipelines/read/sales.py: line 2 holds" in held[0]
    assert not [path for path in remote.paths() if "sales" in path]
    assert remote.text(f"{alice.connector}/pipelines/read/other.py")
    assert SECRET not in remote.everything()


def test_what_broke_for_one_teammate_is_flagged_for_the_others(team, remote):
    alice, bob = team
    data = f"private-{alice.connector}.txt"
    alice.write("first", stable=False)
    alice.save("pipelines/read/sales.py", BREAKS_WITHOUT_A_FILE.format(name=data))
    alice.set_stage("stable")
    (alice.daemon.project / data).write_text("works")
    alice.sync(), bob.sync()
    bob.decide("approve")
    assert [bob.answer(), bob.answer()] == [None, None]
    bob.sync()

    warning = f"{alice.signature()}: Flagged by {bob.author}: it broke."
    assert alice.sync()["warnings"] == alice.run()["warnings"] == [warning]
    assert (alice.answer(), alice.intent()["stage"]) == ("works", "stable")
    with Agent(alice.daemon) as agent:
        found = agent.call("icc_find", query=alice.connector)
    assert "it broke" in json.dumps(found)
    spans = remote.text(f"{bob.connector}/spans.json")
    assert json.loads(spans)["spans"][bob.signature()]["last_demotion"]["reason"] == "bridge_broken"
    assert data not in spans
    assert bob.sync()["warnings"] == []

    alice.write("mended")
    assert alice.sync()["warnings"] == []
    assert not alice.run().get("warnings")


def test_a_hub_that_emerge_0_3_wrote_is_read_and_its_stubs_are_named(strangers, remote):
    alice, _ = strangers
    name, sales = alice.connector, alice.signature()
    entry = {"intent_signature": sales, "stage": "stable", "last_ts_ms": 5, "own": [1]}
    entry["last_demotion"] = {"reason": "bridge_schema_drift", "to_stage": "canary"}
    stub = "def run_read(metadata, args):\n    raise NotImplementedError()\n"
    files = {
        f"sales{end}": text.replace("\n", "\r\n") for end, text in pipeline(sales, "x").items()
    }
    files |= {"stub.py": stub, "stub.yaml": "description: A stub\n", "half.py": files["sales.py"]}
    remote.put(
        {f"{name}/pipelines/read/{file}": text for file, text in files.items()}
        | {f"{name}/spans.json": json.dumps({"spans": {sales: entry}})}
    )
    assert alice.join(auto_approve=True)["on_the_hub"] == [name]
    alice.write("hers", "other")

    synced = alice.sync()

    assert synced["warnings"] == [f"{sales}: Flagged by a teammate: its columns changed."]
    assert ["half" in synced["problems"][0], "is a stub" in synced["problems"][1]] == [True, True]
    assert (alice.states(), alice.intent()["stage"]) == (["pending"], "explore")
    assert alice.intent("stub") is alice.intent("half") is None
    assert json.loads(remote.text(f"{name}/spans.json"))["spans"][sales] == entry
