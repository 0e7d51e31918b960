import codecs
import itertools
import json
import os
import sqlite3
import zipfile
from contextlib import closing

import psutil
import pytest

from tests.connectors.packages.zips import (
    SAMPLE,
    Connector,
    outcomes,
    read,
    reasons,
    unzipped,
    zipped,
)


def test_a_package_of_0_3_waits_for_approval_and_then_serves(daemon):
    shop = Connector(daemon, "shop")
    with closing(sqlite3.connect(daemon.project / "shop.db")) as db:
        db.executescript("create table orders(region, amount); insert into orders values('w', 7)")
    run = ("run", "shop.read.sales", "--arg", "region=w", "--json")

    preview = daemon.cli("connector-import", "--pkg", SAMPLE, "--preview")
    assert ".env: It is a dotfile" in preview.stdout
    assert not shop.folder.exists() and shop.intents() == {}
    stamp = preview.stdout.split()[-1]
    report = json.loads(
        daemon.cli("connector-import", "--pkg", SAMPLE, "--expect", stamp, "--json").stdout
    )

    assert list(reasons(report)) == [".env"]
    assert {intent["stage"] for intent in shop.intents().values()} == {"explore"}
    assert {intent["attempts"] for intent in shop.intents().values()} == {0}
    assert {path.name for path in shop.folder.iterdir()} == {
        *("NOTES.md", "synthesis_hints.yaml", "pipelines", "_pending")
    }
    assert daemon.cli(*run).returncode == 1
    assert "--overwrite" in daemon.cli("connector-import", "--pkg", SAMPLE).stderr

    assert "Approved (13)" in daemon.cli("connector-approve", "--connector", "shop").stdout

    assert json.loads(daemon.cli(*run).stdout)["rows"] == [{"region": "w", "total": 7}]
    assert (shop.folder / "cockpit/panel.html").exists()
    assert len(shop.intents()["shop.workflow.both"]["composed_from"]) == 2
    again = shop.send(SAMPLE.read_bytes(), overwrite=True).json()
    assert set(outcomes(again).values()) == {"unchanged"}


def test_overwriting_loses_nothing_and_the_active_version_serves_on(connector):
    mine = {"NOTES.md": "mine", "mine.txt": "only here", "tool.sh": "echo mine"}
    connector.write(mine | read("a", "mine") | read("own", "own"))

    connector.receive({"NOTES.md": "theirs", "tool.sh": "echo theirs", **read("a", "theirs")})

    assert connector.answer("a") == "mine"
    assert connector.on_disk()["tool.sh"] == b"echo mine"
    connector.approve()
    assert (connector.answer("a"), connector.answer("own")) == ("theirs", "own")
    found = connector.on_disk()
    assert [found[name] for name in mine] == [b"theirs", b"only here", b"echo theirs"]
    assert {b"mine", b"echo mine"} <= {found[name] for name in found if "_set_aside" in name}


def test_what_cannot_serve_is_reported_and_the_rest_arrives(connector):
    loop = f"steps:\n- type: connector_call\n  intent: {connector.name}.read.loop\n"
    stub = {"pipelines/read/stub.py": "def run_read(metadata, args):\n raise NotImplementedError"}
    broken = {"pipelines/read/broken.py": "def run_read(:", "pipelines/read/loop.yaml": loop}

    report = connector.receive(
        read("good", 1) | read("stub", 1) | read("broken", 1) | stub | broken
    )

    assert "is a stub" in reasons(report)["pipelines/read/stub.yaml"]
    assert "syntax error at line 1" in reasons(report)["pipelines/read/broken.py"]
    assert "calls itself" in reasons(report)["pipelines/read/loop.yaml"]
    assert list(connector.intents()) == [f"{connector.name}.read.good"]


def test_no_place_in_a_package_gets_round_approval(connector):
    places = [
        *("pipelines/read/_places/anywhere", "pipelines/read/_pending", "Pipelines/READ"),
        *("_pending/pipelines/read", "_PENDING/pipelines/read", "pipelines./read"),
        "pipeline\N{LATIN SMALL LETTER LONG S}/read",
    ]
    files = {"NOTES.md": "", "pipelines/read/upper.PY": "", "pipelines/read/short.yml": ""}
    for number, place in enumerate(places):
        files |= read(f"n{number}", 1, place)

    report = connector.receive(files | {"Watcher_Profile.YAML": "", "x/NOTES.md": ""})

    assert reasons(report).keys() == files.keys() - {"NOTES.md"}
    assert set(connector.waiting()) == {"Watcher_Profile.YAML", "x/NOTES.md"}
    assert connector.intents() == {}


def test_a_composite_never_strings_together_pipelines_that_serve_here(connector):
    connector.write(read("a", 1) | read("b", 2))
    a, b, c, d = (f"{connector.name}.read.{name}" for name in "abcd")
    sly, new = (f"{connector.name}.workflow.{name}" for name in ("sly", "new"))
    intents = {sly: {"composed_from": [a, b]}, new: {"composed_from": [c, d], "stage": "stable"}}

    report = connector.receive(read("a", 3) | read("b", 4) | read("c", 5) | read("d", 6), intents)

    assert list(reasons(report)) == [sly]
    assert connector.answer("new", "workflow") is None
    connector.approve()
    assert connector.answer("new", "workflow")


def test_what_is_imported_is_what_was_previewed(connector):
    connector.write({"NOTES.md": "first"})
    package = connector.package({"NOTES.md": "theirs", "x.sh": "true"})
    stamp = connector.send(package, "preview").json()["stamp"]
    swapped = connector.package({"NOTES.md": "theirs", "x.sh": "false"})

    assert connector.send(swapped, overwrite=True, expect=stamp).status_code == 409
    connector.write({"NOTES.md": "second"})
    refusal = connector.send(package, overwrite=True, expect=stamp).json()

    assert "changed since the preview" in refusal["error"]
    assert connector.on_disk() == {"NOTES.md": b"second"}


@pytest.mark.skipif(not hasattr(psutil, "RLIMIT_FSIZE"), reason="It limits a running process.")
def test_a_write_that_fails_halfway_leaves_everything_as_it_was(daemon, connector):
    connector.write({"NOTES.md": "mine", "_pending/a.sh": "earlier"})
    connector.receive(read("a", "earlier"))
    waiting = connector.waiting()
    before, process = connector.on_disk(), psutil.Process(daemon.pid)
    files = {"NOTES.md": "theirs", "a.sh": "later", "z/big.bin": bytes(90 * 2**20), **read("a", 1)}
    for number in range(60):
        files |= read(f"n{number}", number)
    usual = process.rlimit(psutil.RLIMIT_FSIZE)
    process.rlimit(psutil.RLIMIT_FSIZE, (80 * 2**20, usual[1]))
    try:
        refusal = connector.send(connector.package(files), overwrite=True).json()
    finally:
        process.rlimit(psutil.RLIMIT_FSIZE, usual)

    assert "Nothing was imported" in refusal["error"] and "too large" in refusal["error"]
    assert connector.on_disk() == before
    assert connector.waiting() == waiting
    assert list(connector.intents()) == [f"{connector.name}.read.a"]


def link(name):
    entry = zipfile.ZipInfo(name)
    entry.external_attr = 0o120777 << 16
    return entry


@pytest.mark.filterwarnings("ignore:Duplicate name")
@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("connectors/{}/../../out.txt", "leads out"),
        ("connectors\\{}\\..\\..\\out.txt", "leads out"),
        ("/out.txt", "leads out"),
        ("C:out.txt", "leads out"),
        ("connectors/{}/NOTES.md", "twice"),
        ("connectors/{}/./notes.MD", "would take the place"),
        ("connectors/{}/NOTES.md/inside", "would take the place"),
        ("connectors/{}/a\x1b[2Jb", "unprintable"),
        ("connectors/{}/" + "n" * 300, "too long"),
        ("link", "is a link"),
    ],
)
def test_a_bad_path_refuses_the_whole_package(connector, name, cause):
    entry = link(name) if name == "link" else name.format(connector.name)
    package = zipped([*connector.members({"NOTES.md": "x"}).items(), (entry, "x")])

    assert cause in connector.send(package).json()["error"]
    assert not connector.folder.exists()


def test_too_much_is_refused_whatever_the_headers_say(connector):
    size = 101 * 2**20
    honest = connector.package({"zeros": bytes(size)})
    lying = honest.replace(size.to_bytes(4, "little"), (10).to_bytes(4, "little"))
    many = connector.package({f"f{number}": "" for number in range(9_999)})

    assert lying != honest
    assert "over 100 MiB" in connector.send(honest).json()["error"]
    assert "over 100 MiB" in connector.send(lying).json()["error"]
    assert "more than 10,000 files" in connector.send(many).json()["error"]
    assert not connector.folder.exists()


def test_what_is_no_package_is_refused_by_its_cause(connector):
    members = connector.members({"NOTES.md": "some notes"})
    causes = {
        b"": "not a zip",
        zipped(members)[:-30]: "damaged",
        zipped(members, zipfile.ZIP_STORED).replace(b"some notes", b"same notes"): "damaged",
        zipped(members, zipfile.ZIP_BZIP2): "Deflate",
        zipped({"a.txt": ""}): "no manifest.json",
        zipped(members | {"manifest.json": "{"}): "manifest.json is not valid JSON",
        zipped(members | {"manifest.json": '{"name": "../x"}'}): "cannot name a connector",
        zipped(members | {"manifest.json": '{"name": "else"}'}): "no file under connectors/else/",
        zipped(members | {"intents.json": '{"intents": 3}'}): "intents.json is not valid",
    }

    for data, cause in causes.items():
        refusal = connector.send(data)
        assert (refusal.status_code, cause in refusal.json()["error"]) == (400, True), refusal.text


def test_a_repacked_zip_imports_like_a_clean_one(daemon, other_daemon):
    clean = Connector(daemon)
    members = {
        name.replace("shop", clean.name): data.replace(b"shop", clean.name.encode())
        for name, data in unzipped(SAMPLE.read_bytes()).items()
    }
    repacked = {"My zip\\": b"", "My zip\\.DS_Store": b"\0", "__MACOSX/My zip/._manifest.json": b""}
    for name, data in members.items():
        resaved = codecs.BOM_UTF8 + data.replace(b"\n", b"\r\n")
        repacked["My zip\\" + name.replace("/", "\\")] = resaved
    messy = Connector(other_daemon, clean.name)

    reports = [clean.send(zipped(members)).json(), messy.send(zipped(repacked)).json()]

    assert reports[0] | {"stamp": ""} == reports[1] | {"stamp": ""}
    assert clean.on_disk() == messy.on_disk() != {}


def test_only_a_package_with_the_token_may_pass_the_request_limit(daemon, connector, tmp_path):
    data = os.urandom(17 * 2**20)
    (tmp_path / "big.zip").write_bytes(connector.package({"data.bin": data}))

    imported = daemon.cli("connector-import", "--pkg", tmp_path / "big.zip")

    assert imported.returncode == 0, imported.stderr
    assert connector.on_disk()["_pending/data.bin"] == data
    for route in ("/api/packages/import", "/packages/preview?upload.1.forged"):
        stranger = daemon.http.post(route, content=data, headers={"Authorization": "Bearer no"})
        assert stranger.status_code == 413


def test_a_file_that_would_block_the_connectors_own_is_left_out(connector):
    blocking = dict.fromkeys(
        ["cockpit", "NOTES.md/x", "pipelines/write", "pipelines/read/a.py/x"], ""
    )

    assert reasons(connector.receive(blocking | {"a.sh": ""})).keys() == blocking.keys()
    connector.write({"_pending/pipelines": ""})
    assert "would block" in connector.approve()["problems"][0]


def test_composites_that_double_at_each_level_do_not_lock_the_daemon(connector):
    names = [f"{connector.name}.read.a", *(f"{connector.name}.workflow.w{n}" for n in range(40))]
    intents = {name: {"composed_from": [child] * 2} for child, name in itertools.pairwise(names)}

    report = connector.receive(read("a", 1), intents)

    assert "more than 100 pipelines" in reasons(report)[names[7]]
    assert connector.intents().keys() == set(names[:7])


def test_importing_again_changes_nothing_whatever_the_line_ends(connector):
    files = {"NOTES.md": "a\r\r\nb\r\nc\r"}
    connector.receive(files)

    assert outcomes(connector.receive(files)) == {"NOTES.md": "unchanged"}


@pytest.mark.parametrize("folder", ["pipelines/read", "pipelines/read/_pending"])
def test_an_unfinished_edit_outlives_an_import_and_its_approval(connector, folder):
    connector.write(read("a", 1, folder) | {f"{folder}/a.py": "def run_read(: # unfinished"})

    connector.receive(read("a", "theirs"))
    connector.approve()

    assert connector.answer("a") == "theirs"
    assert b"def run_read(: # unfinished" in connector.on_disk().values()
