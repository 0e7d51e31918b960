"""Small homes, each with one difficulty, brought into the shared daemon."""

import json

import pytest

from tests.connectors.legacy.homes import OldHome, import_legacy, lines_about, session_of
from tests.pipelines.shop import QUERY, SALES, TAUGHT, Shop, rows_of

ASKED = [QUERY.format(region=region) for region in TAUGHT]


@pytest.fixture
def old(tmp_path_factory):
    return OldHome(tmp_path_factory.mktemp("old"))


@pytest.fixture
def shop(agent):
    return Shop(agent)


@pytest.fixture
def here(agent):
    return session_of(agent.project)


@pytest.fixture
def bring(old, agent):
    return lambda *options: import_legacy(agent.daemon, old.path, *options, cwd=agent.project)


def test_each_project_is_learned_apart_and_only_once_it_is_known(old, shop, here, bring, tmp_path):
    moved = session_of(tmp_path / "gone" / "my books")
    old.copied(shop.sales)
    old.ran(here, shop.sales, *ASKED[:2])
    old.ran(moved, shop.sales, *ASKED[2:])
    old.ran(f"{here}__cad-0123456789", shop.sales, *ASKED, target_profile="cad")

    report = bring()
    assert {
        line["session"]: line["known_by"] for line in report["sessions"] if line["project"]
    } == {here: "hash"}
    (line,) = lines_about(report, shop.sales)
    assert "The project of 8 runs of it is not known" in line["reason"]
    assert "It needs 3 successful runs here that are alike, and has 2" in line["reason"]
    assert shop.states(shop.sales) == []

    with shop.caller(tmp_path / "wrong"), shop.caller(tmp_path / "my books") as books:
        bring("--project", f"{moved}=wrong")
        bring("--project", f"{moved}=my books")
        assert shop.states(shop.sales) == ["pending"]
        books.decide("approve", shop.sales)
        assert books.agent.run(shop.sales, region="coast")["rows"] == rows_of("coast")
    assert "belongs to" in shop.attempt(shop.sales, region="coast")["error"]
    refused = shop.daemon.cli("import-legacy", old.path, "--project", tmp_path / "wrong")
    assert (refused.returncode, "--project SESSION=FOLDER" in refused.stderr) == (1, True)


def test_a_row_gets_what_earlier_rows_defined_but_not_what_they_computed(old, agent, here, bring):
    old.ran(here, "", "import json\nRATE = 3\ndef scaled(n):\n    return n * RATE", "import json")
    old.ran(here, "", "import math\nLATE = 1\n1 / 0", status="error")
    old.ran(here, "", "seen = []\nnow = json.loads('1')\nLIMIT = 1", "LIMIT = 2", "import decimal")
    old.ran(here, "", "decimal.getcontext().prec = 2")
    old.ran(here, "", "STEP = 2\nWHO = 'a'", "STEP = 2\nWHO = 'b'")
    reasons = {
        "len(seen)": "`seen`",
        "now": "`now`",
        "LIMIT": "`LIMIT`",
        "LATE": "`LATE`",
        "len(WHO)": "`WHO`",
        "ghost": "no recorded call defines",
        "int(decimal.Decimal(1))": "changed a setting",
    }

    def taught(name, term):
        signature = old.copied(agent.signature(f"read.{name}"))
        old.ran(here, signature, *(f"n = {n}\n__result = [n + {term}]" for n in (11, 12, 13)))
        return signature

    sound = taught("sound", "scaled(json.loads('2')) + math.floor(STEP)")
    unsound = {taught(f"r{i}", term): words for i, (term, words) in enumerate(reasons.items())}
    old.ran(here, "", "import os\nos.chdir('sub')")
    unsound[taught("moved", "1")] = "changed the folder"

    report = bring()

    for signature, words in unsound.items():
        (line,) = lines_about(report, signature)
        assert (line["state"], words in line["reason"]) == ("none", True), line
    Shop(agent).decide("approve", sound)
    assert agent.run(sound, n=100)["rows"] == [108]


def test_no_later_job_run_or_proposal_executes_imported_code(old, shop, here, bring):
    marking = "__import__('os').mkdir('ran')\n"
    old.ran(here, old.intent(shop.sales, stage="explore"), *(marking + code for code in ASKED))
    bring()

    shop.set(shop.sales, stage="stable")
    shop.ask("west")
    connector = shop.agent.connector
    crystallized = shop.agent.attempt(
        "icc_crystallize",
        intent_signature=shop.sales,
        connector=connector,
        pipeline_name="sales",
        mode="read",
    )
    assert (crystallized["ok"], shop.states(shop.sales)) == (False, [])
    assert "in 1 of 1 cases" in str(shop.propose(shop.sales, SALES))
    assert not (shop.agent.project / "ran").exists()


def test_a_learned_version_waits_through_later_runs_and_then_widens(old, shop, here, bring):
    spliced = QUERY.replace('= ?", (region,)', "= '%s'\" % region")
    old.ran(here, old.copied(shop.sales), *(spliced.format(region=r) for r in TAUGHT))
    bring()
    for region in TAUGHT[:3]:
        assert "shortcut" not in shop.ask(region, spliced)
    assert shop.states(shop.sales) == ["pending"]

    shop.decide("approve", shop.sales)

    assert not shop.attempt(shop.sales, region="new york")["ok"]
    assert shop.ask("new york", spliced)["shortcut"]["args"] == {"region": "new york"}
    assert shop.standing(shop.sales)[0] == "stable"


def test_a_second_run_takes_what_is_new_and_undoes_no_decision(old, shop, here, bring):
    agent, notes = shop.agent, f"connectors/{shop.agent.connector}/NOTES.md"
    used, grown, deleted, edited = (
        old.intent(agent.signature(f"read.{name}")) for name in ("used", "grown", "gone", "edited")
    )
    old.pipeline(edited, SALES), old.pipeline(deleted, SALES)
    old.ran(here, old.copied(shop.sales), *ASKED[:3])
    old.write(notes, "one")
    agent.exec("__result = [1]", used)
    assert bring()["intents"]["kept"] == [used]
    shop.decide("reject", shop.sales)
    shop.decide("approve", edited)
    shop.edit(edited, "select *", "select  *")
    shop.post("/api/control-plane/policy/delete", key=deleted)

    old.intent(grown, attempts=16), old.intent(edited, attempts=16), old.write(notes, "two")
    old.ran(here, shop.sales, *ASKED[3:])
    report = bring()

    assert report["runs"] == {"added": 2, "already_here": 3}
    assert [agent.intent(name)["attempts"] for name in (used, grown, edited)] == [1, 16, 15]
    assert "pending" not in shop.states(shop.sales) + shop.states(edited)
    assert "There is no intent" in shop.attempt(deleted)["error"]
    assert (shop.daemon.home / notes).read_text() == "two"

    (shop.daemon.home / notes).write_text("mine")
    old.write(notes, "three")
    assert [line["outcome"] for line in bring()["files"]] == ["set_aside"]
    assert (shop.daemon.home / notes).read_text() == "mine"


def test_damage_is_named_and_the_rest_comes_in_without_its_secrets(old, shop, here, bring):
    token, name = "ghp_" + "a1B2" * 9, shop.agent.signature
    missing, half, lone = (old.intent(name(f"read.{each}")) for each in ("none", "half", "lone"))
    old.pipeline(half, SALES).unlink()
    old.pipeline(lone, SALES).with_suffix(".py").unlink()
    old.intent(name("read.bad"), attempts="many")
    registry = old.save()
    registry.with_suffix(".json.bak").write_bytes(registry.read_bytes())
    registry.write_bytes(registry.read_bytes()[:40])
    old.ran(here, shop.sales, f"key = '{token}'", script_args={"rate": float("nan"), "key": token})
    with old.wal(here).open("ab") as wal:
        wal.write(b'\xff\x00\n\n{"seq": 9, "status": "succ')

    report = bring()

    used_backup, bad_entry, lines = report["problems"]
    assert "intents.json is damaged" in used_backup and "intents.json.bak was used" in used_backup
    assert "read.bad was left out: attempts" in bad_entry
    assert "lines 2, 4 are cut short" in lines
    for signature, words in [(missing, "had no pipeline"), (half, "half a pair"), (lone, "no Py")]:
        assert words in lines_about(report, signature)[0]["reason"]
        assert (shop.states(signature), shop.standing(signature)[0]) == ([], "canary")
    assert (report["runs"]["added"], shop.agent.intent(shop.sales)["attempts"]) == (1, 0)
    page = shop.daemon.http.get(f"/intents/{shop.sales}").text
    assert "REDACTED" in page
    stored = b"".join(path.read_bytes() for path in shop.daemon.home.glob("emerge.sqlite3*"))
    assert token.encode() not in stored


def test_a_folder_that_is_no_home_of_0_3_is_refused(daemon, tmp_path):
    (tmp_path / ".emerge").mkdir()
    (tmp_path / "shop.zip").touch()
    for folder, words in [
        (tmp_path, f"Did you mean {tmp_path}/.emerge?"),
        (tmp_path / "shop.zip", "connector-import"),
        (daemon.home, "is no home of Emerge 0.3"),
    ]:
        done = daemon.cli("import-legacy", folder, "--json")
        assert (done.returncode, words in json.loads(done.stdout)["error"]) == (1, True)
