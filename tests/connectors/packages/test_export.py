import json
import os

import yaml

from tests.agent import Agent
from tests.connectors.packages.zips import SECRET, Connector, outcomes, read, reasons, unzipped
from tests.pipelines.shop import Shop


def test_secrets_and_what_is_local_stay_behind_and_are_named(daemon, connector, tmp_path):
    private = {
        ".env": "A=1",
        "lib/.config/x": "",
        "_pending/x.sh": "",
        "_set_aside/old.md": "",
        "lib/__pycache__/x.pyc": "",
        "lib/keys.txt": f"one\ntwo\n{SECRET}\n",
        "wide.txt": SECRET.encode("utf-16"),
        "client.P12": b"\x30\x82\xff",
        f"{SECRET}.txt": "",
        "pipelines/read/broken.yaml": "steps: [",
    }
    connector.write({"NOTES.md": "Hello", **private, **read("leaky", SECRET), **read("good", 1)})
    (connector.folder / "link.txt").symlink_to("NOTES.md")
    os.mkfifo(connector.folder / "pipe")

    done = daemon.cli(
        "connector-export", "--connector", connector.name, "--out", tmp_path / "a.zip"
    )

    members = unzipped((tmp_path / "a.zip").read_bytes())
    assert members.keys() == connector.members({"NOTES.md": "", **read("good", 1)}).keys()
    assert "lib/keys.txt holds a secret on line 3." in done.stdout
    assert "leaky.yaml: pipelines/read/leaky.py holds a secret on line 2." in done.stdout
    for name in (".env", "lib/.config/", "_pending/", "_set_aside/", "lib/__pycache__/", "pipe"):
        assert f"  {name}: " in done.stdout
    assert "link.txt: It is a link." in done.stdout and "broken.yaml" in done.stdout
    assert SECRET not in done.stdout


def test_a_round_trip_keeps_hashes_and_modes_in_a_zip_that_0_3_can_take(connector, other_daemon):
    connector.write({"tool.sh": "true\n", "é.csv": b"\xff,a\r\n", **read("a", "far")})
    (connector.folder / "tool.sh").chmod(0o755)
    there, signature = Connector(other_daemon, connector.name), f"{connector.name}.read.a"

    _, data = connector.export()
    there.send(data).raise_for_status()
    there.approve()

    members = unzipped(data)
    assert json.loads(members["manifest.json"]).keys() == {
        *("name", "emerge_version", "exported_at_ms")
    }
    assert yaml.safe_load(members[f"connectors/{connector.name}/pipelines/read/a.yaml"]) == {
        "description": "Gives an answer",
        "intent_signature": signature,
        "rollback_or_stop_policy": "stop",
        "read_steps": ["run_read"],
        "verify_steps": ["verify_read"],
    }
    assert there.answer("a") == "far"
    assert connector.on_disk().items() <= there.on_disk().items()
    assert os.access(there.folder / "tool.sh", os.X_OK)
    assert set(outcomes(connector.send(data, "preview").json()).values()) == {"unchanged"}


def test_an_unfinished_edit_is_not_exported_in_place_of_the_active_version(connector):
    connector.write(read("a", "works"))
    assert connector.answer("a") == "works"
    connector.write({"pipelines/read/a.py": "def run_read(:"})

    report, data = connector.export()

    assert b"works" in unzipped(data)[f"connectors/{connector.name}/pipelines/read/a.py"]
    assert "latest edit" in report["warnings"][0]["why"]


def test_one_projects_version_goes_with_no_run_data_or_paths(daemon, tmp_path):
    connector = Connector(daemon)
    for project in ("first", "second"):
        (tmp_path / project).mkdir()
        with Agent(daemon, tmp_path / project) as agent:
            agent.connector = connector.name
            shop = Shop(agent)
            shop.teach_sales()

    report, data = connector.export()

    members = unzipped(data)
    assert report["pipelines"] == [shop.sales]
    assert "first" in reasons(report)[shop.sales]
    assert not any("_places" in name for name in members)
    assert not any(str(tmp_path.parent).encode() in data for data in members.values())
    entry = json.loads(members["intents.json"])["intents"][shop.sales]
    assert (entry["stage"], entry["attempts"], entry["transition_history"]) == ("explore", 0, [])


def test_a_failed_export_says_why_and_writes_nothing(daemon, connector, tmp_path):
    connector.write({".env": "A=1"})

    for name, cause in ((connector.name, "nothing to export"), ("absent", "no connector")):
        failed = daemon.cli("connector-export", "--connector", name, "--out", tmp_path / "a.zip")
        assert (failed.returncode, cause in failed.stderr) == (1, True)
    assert list(tmp_path.iterdir()) == []


def test_out_replaces_an_earlier_package_and_no_other_file(daemon, connector, tmp_path):
    connector.write({"NOTES.md": "Hello"})
    (tmp_path / "thesis.zip").write_text("precious")

    def export(out):
        return daemon.cli(
            "connector-export", "--connector", connector.name, "--out", out, cwd=tmp_path
        )

    assert [export("a.zip").returncode for _ in range(2)] == [0, 0]
    for out, cause in {
        "thesis.zip": "is no package",
        "~no-such-user/a.zip": "no folder",
        "n" * 300: "cannot be written",
    }.items():
        [line] = export(out).stderr.splitlines()
        assert cause in line
    assert (tmp_path / "thesis.zip").read_text() == "precious"
    assert {path.name for path in tmp_path.iterdir()} == {"a.zip", "thesis.zip"}
