"""Homes and backups to start from, and ways to look into them."""

import json
import zipfile

from tests.emerge_site.data.storing import STORED

RELEASES = sorted(path.name.removesuffix("-home.zip") for path in STORED.glob("*-home.zip"))
OLD_BACKUP = STORED / f"{RELEASES[0]}-backup.zip"


def stored_home(new_daemon, release=RELEASES[0], **env):
    daemon = new_daemon(EMERGE_DATABASE_URL="", **env)
    with zipfile.ZipFile(STORED / f"{release}-home.zip") as packed:
        packed.extractall(daemon.home)
    return daemon


def done(daemon, *words, **env):
    finished = daemon.cli(*words, "--json", **env)
    assert finished.returncode == 0, finished.stderr
    return json.loads(finished.stdout)


def refusal(daemon, *words, **env):
    finished = daemon.cli(*words, **env)
    assert finished.returncode == 1, finished.stdout + finished.stderr
    assert finished.stderr.count("\n") == 1, finished.stderr
    return finished.stderr


def members_of(backup):
    with zipfile.ZipFile(backup) as packed:
        return {name: packed.read(name) for name in packed.namelist()}


def tables_of(backup):
    """Each table's rows, as dictionaries."""
    members = members_of(backup)
    return {
        name: [
            dict(zip(table["columns"], json.loads(line), strict=True))
            for line in sorted(members[f"tables/{name}.jsonl"].splitlines())
        ]
        for name, table in json.loads(members["manifest.json"])["tables"].items()
    }


def changed_copy(backup, copy, change=lambda manifest: None, **replaced):
    members = members_of(backup)
    change(manifest := json.loads(members["manifest.json"]))
    with zipfile.ZipFile(copy, "w") as packed:
        for name, data in (members | {"manifest.json": json.dumps(manifest)} | replaced).items():
            packed.writestr(name, data)
    return copy


def data_in(home):
    """Every file's bytes, without what merely running a command leaves."""
    return {
        str(path.relative_to(home)): path.read_bytes()
        for path in home.rglob("*")
        if path.is_file()
        and not path.name.endswith((".lock", "-shm", "-wal", "token", ".log", ".jsonl"))
    }
