from contextlib import closing

from tests.agent import Agent
from tests.connectors.packages.zips import SECRET, read
from tests.emerge_site.people import Visitor, new_user


def test_only_what_was_shown_is_approved(connector):
    connector.receive(
        {"a.sh": "shown", "b.sh": "shown", **read("a", "shown"), **read("b", "shown")}
    )
    shown = connector.waiting()
    connector.receive(
        {"b.sh": "later", "c.sh": "later", **read("b", "later"), **read("c", "later")}
    )

    outcome = connector.approve(shown.values())

    assert (outcome["files"], outcome["gone"], outcome["unseen"]) == (["a.sh"], 2, 4)
    assert [connector.answer(name) for name in "abc"] == ["shown", None, None]


def test_an_edit_to_a_pending_file_is_not_approved_unseen(connector):
    connector.receive(read("a", "shown"))
    shown = connector.waiting()
    connector.write(read("a", "edited", "pipelines/read/_pending"))

    assert "has changed" in connector.approve(shown.values())["problems"][0]
    assert connector.answer("a") is None


def test_approving_all_leaves_a_suspended_version_suspended(connector):
    failing = {"pipelines/read/bad.py": "def run_read(metadata, args):\n    return 1 / 0\n"}
    connector.write(read("bad", 0) | failing)
    assert [connector.answer("bad") for _ in range(2)] == [None, None]
    connector.receive(read("a", 1))

    assert connector.approve()["versions"] == [f"{connector.name}.read.a"]

    [version] = connector.intents()[f"{connector.name}.read.bad"]["versions"]
    assert version["state"] == "suspended"


def test_rival_versions_are_left_for_a_choice(daemon, connector):
    connector.write(read("a", "drafted", "pipelines/read/_pending"))
    connector.receive(read("a", "imported"))

    refused = daemon.cli("connector-approve", "--connector", connector.name)

    assert (refused.returncode, "Choose one" in refused.stderr) == (1, True)
    assert connector.answer("a") is None


def test_the_command_shows_approves_and_rejects_one_file(daemon, connector):
    connector.receive({"good.sh": "echo good", "bad.sh": "echo bad"})

    def decide(*options):
        return daemon.cli("connector-approve", "--connector", connector.name, *options)

    stale = decide("--preview").stderr.split()[-1]
    shown = decide("--file", "good.sh", "--preview")
    assert shown.stdout == "echo good\n"
    assert decide("--file", "good.sh", "--expect", shown.stderr.split()[-1]).returncode == 0
    assert "has changed" in decide("--expect", stale).stderr
    assert "set aside" in decide("--file", "./bad.sh", "--reject").stdout
    assert "no file" in decide("--file", "../good.sh").stderr

    assert {path.name for path in connector.folder.iterdir()} == {"good.sh", "_set_aside"}


def test_a_held_file_never_becomes_a_pipeline_or_leaves_the_connector(connector, tmp_path):
    connector.write({"_pending/out/x.sh": "", **read("a", 1, "_pending/pipelines/read")})
    (connector.folder / "out").symlink_to(tmp_path)

    assert len(connector.approve()["problems"]) == 3
    assert connector.answer("a") is None
    assert list(tmp_path.iterdir()) == []


def test_many_versions_make_a_light_page_and_one_approval(daemon, connector):
    step = "steps:\n- type: derive\n  set: {a: b}\n"
    connector.receive({f"pipelines/read/n{number}.yaml": step for number in range(100)})

    assert len(daemon.http.get(f"/connectors/{connector.name}").content) < 40_000
    assert len(connector.approve()["versions"]) == 100
    assert connector.waiting() == {}


def test_a_pipeline_copied_from_one_run_is_named_at_every_step(daemon, connector, tmp_path):
    copied = read("total", "east") | {"pipelines/read/total.yaml": "synthesized: true\n"}
    (tmp_path / "a.zip").write_bytes(connector.package(read("plain", 1) | copied))
    importing = ("connector-import", "--pkg", "a.zip")
    approving = ("connector-approve", "--connector", connector.name)

    printed = [daemon.cli(*importing, *more, cwd=tmp_path).stdout for more in (["--preview"], [])]
    [finding] = daemon.http.get(f"{connector.route}/waiting").json()["findings"]
    printed += [daemon.cli(*approving, *more).stdout for more in (["--preview"], [])]

    assert finding["names"] == [f"{connector.name}.read.total"]
    assert "copied it from one run" in finding["text"]
    assert [text.count(finding["text"]) for text in printed] == [1, 1, 1, 1]


def test_a_held_script_runs_only_once_it_is_approved(daemon, connector):
    connector.receive({"tool.py": "__result = 7"})
    folder = daemon.home / "connectors" / connector.name

    with Agent(daemon) as agent:
        refused = agent.fails("icc_exec", script_ref=str(folder / "_pending/tool.py"))
        connector.approve()
        ran = agent.call("icc_exec", script_ref=str(folder / "tool.py"))

    assert "awaits a person's approval" in refused["error"]
    assert ran["result"] == 7


def test_a_viewer_is_shown_no_secret_in_what_waits(daemon, connector):
    connector.receive({"tool.sh": f"echo {SECRET}", **read("a", SECRET)})
    page = f"/connectors/{connector.name}"
    viewer = Visitor(daemon).sign_in(new_user(daemon, staff=False))

    with closing(viewer):
        for path in (page, f"{page}/held?file=tool.sh", f"/api{page}/held?file=./tool.sh"):
            assert SECRET in daemon.http.get(path).text
            seen = viewer.get(path).text
            assert "REDACTED" in seen and SECRET not in seen
