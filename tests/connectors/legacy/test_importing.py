"""Small homes, each with one difficulty, brought into the shared daemon."""

import json

import pytest

from tests.connectors.legacy.homes import OldHome, contents, import_legacy, lines_about, session_of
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


def test_each_project_is_learned_apart(old, shop, here, bring, tmp_path):
    moved = session_of(tmp_path / "gone" / "my books")
    old.copied(shop.sales)
    old.ran(here, shop.sales, *ASKED[:2])
    old.ran(moved, shop.sales, *ASKED[2:4])
    old.ran(f"{here}__cad-0123456789", shop.sales, *ASKED, target_profile="cad")

    report = bring()
    assert {
        line["session"]: line["known_by"] for line in report["sessions"] if line["project"]
    } == {here: "hash"}
    (line,) = lines_about(report, shop.sales)
    assert line["reason"].count("It needs 3 successful runs here that are alike, and has 2") == 2
    assert shop.states(shop.sales) == []

    old.ran(moved, shop.sales, ASKED[4])
    assert [line["session"] for line in lines_about(bring(), shop.sales)] == [moved, ""]
    with shop.caller(tmp_path / "wrong"), shop.caller(tmp_path / "my books") as books:
        bring("--project", f"{moved}=wrong")
        bring("--project", f"{moved}=my books")
        assert shop.states(shop.sales) == ["pending"]
        books.decide("approve", shop.sales)
        assert books.agent.run(shop.sales, region="coast")["rows"] == rows_of("coast")
    assert "belongs to" in shop.attempt(shop.sales, region="coast")["error"]
    refused = shop.daemon.cli("import-legacy", old.path, "--project", tmp_path / "wrong")
    assert (refused.returncode, "--project SESSION=FOLDER" in refused.stderr) == (1, True)


def test_a_version_for_anywhere_is_offered_only_if_no_project_disagrees(old, shop, here, bring):
    one, two = (session_of(shop.agent.project / "gone" / name) for name in ("my__one", "two"))
    agreed, disputed, placed, remote = (
        old.copied(shop.agent.signature(f"read.{name}")) for name in ("a", "b", "c", "d")
    )
    for signature in (agreed, disputed, placed):
        old.ran(one, signature, *ASKED)
    old.ran(two, agreed, *ASKED[:3])
    old.ran(here, placed, *ASKED[:3])
    old.ran("named__cad-0123456789", remote, *ASKED, target_profile="cad")

    report = bring()

    assert [line["session"] for line in lines_about(report, agreed)] == [one]
    own, left = lines_about(report, placed)
    assert (own["project"], "--project" in left["reason"]) == (str(shop.agent.project), True)
    assert "Another target profile" in lines_about(report, remote)[0]["reason"]
    assert [shop.states(each) for each in (disputed, placed, remote)] == [["pending"]] * 2 + [[]]

    old.ran(two, disputed, ASKED[0].replace("shop.db", "staging.db"))
    (line,) = lines_about(bring(), disputed)
    assert f"{one} ran other code for it than {two}" in line["reason"]
    assert shop.states(disputed) == []


def test_naming_the_project_later_undoes_no_decision(old, shop, bring, tmp_path):
    moved, other = (session_of(tmp_path / "gone" / name) for name in ("moved", "other"))
    rejected = old.copied(shop.agent.signature("read.rejected"))
    for signature in (old.copied(shop.sales), rejected):
        old.ran(moved, signature, *ASKED)
    bring()
    shop.decide("approve", shop.sales)
    shop.decide("reject", rejected)
    assert shop.agent.run(shop.sales, region="west")["rows"] == rows_of("west")

    assert lines_about(bring("--project", f"{moved}=."), rejected)[0]["state"] == "rejected"
    assert (shop.states(shop.sales), shop.states(rejected)) == (["active"], [])

    old.ran(other, shop.sales, *(code.replace("shop.db", "staging.db") for code in ASKED))
    with shop.caller(tmp_path / "other"):
        report = bring("--project", f"{other}=other")
    found = {line["state"]: line["project"] for line in lines_about(report, shop.sales)}
    assert found == {"active": "", "pending": str(tmp_path / "other")}


def test_the_connector_root_of_its_settings_comes_first(old, shop, bring, tmp_path_factory):
    team = OldHome(tmp_path_factory.mktemp("team"))
    notes, root = f"connectors/{shop.agent.connector}/NOTES.md", team.path / "connectors"
    old.write("settings.json", {"connector_root": str(root)})
    assert f"The connector_root {root} is not" in bring()["problems"][0]

    old.pipeline(old.intent(shop.sales), "def run_read(metadata, args):\n    return ['old']\n")
    team.pipeline(shop.sales, "\ufeff" + SALES.replace("\n", "\r\n"))
    old.write(notes, "old"), team.write(notes, "team")

    assert bring()["problems"] == []
    assert shop.states(shop.sales) == ["pending"]
    shop.decide("approve", shop.sales)
    assert shop.agent.run(shop.sales, region="west")["rows"] == rows_of("west")
    assert (shop.daemon.home / notes).read_text() == "team"


def test_a_secret_in_the_runs_reaches_no_pipeline_and_no_report(old, shop, bring, tmp_path):
    token = "ghp_" + "c3D4" * 9
    session = session_of(tmp_path / "gone")
    old.copied(shop.sales), old.intent(shop.sales, description=f"Sales, with {token}")
    codes = (f"key = '{token}'\n{code}\nassert key" for code in ASKED)
    old.ran(session, shop.sales, *codes, result_var_name="__result", result_var_value=[token])
    old.ran(session, shop.sales, f"login('{token}')", status="error")

    report = bring()

    assert token not in json.dumps(report)
    assert not any(token.encode() in data for data in contents(shop.daemon.home).values())
    assert shop.states(shop.sales) == []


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
    stored = shop.daemon.stored()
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
