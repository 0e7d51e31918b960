"""What a runner uploads stays small, harmless and its own."""

import json
import os
from pathlib import Path

import pytest

from journal.errors import InvalidInputError
from runners import fleet, uploads
from runners.uploads import Claim
from tests.runner import Runner

LIMIT = 50 * 2**20


@pytest.fixture(scope="module")
def upload(daemon, tmp_path_factory):
    with Runner(daemon, tmp_path_factory.mktemp("uploader")) as runner:
        headers = {"Authorization": f"Bearer {runner.token}"}
        yield lambda **body: daemon.http.post("/runner/upload", headers=headers, **body)


@pytest.mark.parametrize(
    ("sent", "kept"),
    [
        ("../../token", "token"),
        ("C:\\Users\\ann\\plan 2.dwg", "plan_2.dwg"),
        ("-rf $(id);.sh", "rf_id_.sh"),
        (".bashrc", "bashrc"),
        ("...", "upload"),
        ("NUL.txt", "_NUL.txt"),
        ("图纸.pdf", "图纸.pdf"),
        ("é" * 200 + ".png", "é" * 48 + ".png"),
    ],
)
def test_a_file_is_kept_under_a_safe_name(daemon, upload, sent, kept):
    reply = upload(files={"file": (sent, b"content")}).json()

    path = Path(reply["path"])
    assert (path.parent.name, path.name, path.read_bytes()) == (reply["file_id"], kept, b"content")
    assert path.parents[2] == daemon.home / "uploads"


def test_a_file_may_have_50_mib_and_not_a_byte_more(upload):
    Path(upload(files={"file": ("full.bin", bytes(LIMIT))}).json()["path"]).unlink()

    for size in (LIMIT + 1, LIMIT + 2**20):
        refusal = upload(files={"file": ("over.bin", bytes(size))})
        assert refusal.status_code == 413
        assert "EMERGE_UPLOAD_MAX_BYTES" in refusal.json()["error"]


@pytest.mark.parametrize("body", [{"content": json.dumps({})}, {"files": {"other": ("a", b"")}}])
def test_a_request_with_no_file_is_told_which_field_to_use(upload, body):
    refusal = upload(**body)

    assert (refusal.status_code, "`file`" in refusal.json()["error"]) == (400, True)


@pytest.mark.django_db
def test_a_runner_can_attach_only_its_own_uploads_and_old_ones_go(settings, tmp_path):
    settings.EMERGE_HOME = tmp_path
    (ann, _), (bob, _) = fleet.admit(profile="ann"), fleet.admit(profile="bob")
    own = uploads.store(ann, "a.txt", 1, [b"a"])

    assert uploads.claimed_by(ann, Claim(path=own.path)) == own
    for runner, claim in [
        (bob, Claim(file_id=own.file_id)),
        (bob, Claim(path=own.path)),
        (bob, Claim(file_id=f"../{ann.pk}/{own.file_id}")),
        (ann, Claim(file_id=own.file_id, path=str(tmp_path / "token"))),
    ]:
        with pytest.raises(InvalidInputError):
            uploads.claimed_by(runner, claim)

    os.utime(Path(own.path).parent, (0, 0))
    uploads.store(ann, "b.txt", 1, [b"b"])
    assert not Path(own.path).exists()
