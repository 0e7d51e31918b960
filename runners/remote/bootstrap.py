"""Downloads the runner, checks it, unpacks it, and hands over to its `install` command.

Both install scripts carry this file and run it alone, as `python - URL TICKET`. So it imports
nothing of ours, and stays ASCII for Windows PowerShell's pipe.
"""

from __future__ import annotations

import base64
import hashlib
import io
import json
import os
import ssl
import subprocess
import sys
import tarfile
import tempfile
import zlib
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from pathlib import Path
from typing import NoReturn
from urllib.parse import urlsplit

ARCHIVE_PATH = "/runner-dist/runner.tar.gz"
ENROLLED_PATH = "/runner/enrolled"
CODE_VARIABLE = "EMERGE_ENROLMENT_CODE"
CERTIFICATE_VARIABLE = "EMERGE_ENROLMENT_CERTIFICATE"
_TIMEOUT_S = 60


def unpack(archive: bytes, folder: Path) -> None:
    """Raises ValueError unless it holds the runner's plain files and nothing else."""
    try:
        with tarfile.open(fileobj=io.BytesIO(archive), mode="r:gz") as packed:
            for entry in packed:
                target = (folder / entry.name).resolve()
                content = packed.extractfile(entry) if entry.isfile() else None
                if content is None or folder.resolve() / "emerge_runner" not in target.parents:
                    raise ValueError(f"{entry.name!r} is no file of the runner")
                target.parent.mkdir(parents=True, exist_ok=True)
                target.write_bytes(content.read())
    except (tarfile.TarError, EOFError, zlib.error) as error:
        raise ValueError(str(error)) from None
    if not program_in(folder).is_file():
        raise ValueError("the runner's program is not in it")


def program_in(folder: Path) -> Path:
    return folder / "emerge_runner" / "remote" / "__main__.py"


def fingerprint(token: str) -> str:
    """The daemon that issued a token knows it by this, and to any other it is of no use."""
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()[:32]


def main(url: str, code: str, certificate: str) -> int:
    # A line that is pasted again has a spent code, and left a token here the first time.
    secrets = [secret for secret in (code, _token_from(url, certificate)) if secret] or [""]
    archive = _download(url + ARCHIVE_PATH, secrets, certificate)
    listed = _download(f"{url}{ARCHIVE_PATH}.sha256", secrets, certificate)
    promised, found = listed.partition(b" ")[0], hashlib.sha256(archive).hexdigest()
    if found.encode() != promised.strip():
        _fail(
            "checksum",
            f"The download's SHA-256 is {found}, which is not the one that the daemon gives. "
            "Nothing was installed. Try again, and check any proxy on the way.",
        )
    with tempfile.TemporaryDirectory(prefix="emerge-runner-") as folder:
        try:
            unpack(archive, Path(folder))
        except (OSError, ValueError) as error:
            _fail("extract", f"The download cannot be unpacked in {folder}: {error}.")
        return subprocess.call(
            [sys.executable, str(program_in(Path(folder))), "install", "--url", url],
            stdin=subprocess.DEVNULL,
            env={**os.environ, CODE_VARIABLE: code, CERTIFICATE_VARIABLE: certificate},
        )


def _download(url: str, secrets: list[str], certificate: str) -> bytes:
    refusals = []
    for secret in secrets:
        try:
            status, body = _get(url, secret, certificate)
        except (OSError, HTTPException, ValueError) as error:
            _fail("download", f"{url} cannot be fetched: {error}")
        if status == HTTPStatus.OK:
            return body
        try:
            refusals.append(str(json.loads(body)["error"]))
        except (ValueError, LookupError, TypeError):
            refusals.append(f"{url} answered with status {status}.")
    return _fail("download", refusals[0])


def _get(url: str, secret: str, certificate: str) -> tuple[int, bytes]:
    parts = urlsplit(url)
    connection = HTTPConnection(parts.netloc, timeout=_TIMEOUT_S)
    if parts.scheme == "https":
        trust = ssl.create_default_context(cadata=certificate or None)
        connection = HTTPSConnection(parts.netloc, timeout=_TIMEOUT_S, context=trust)
    try:
        connection.request("GET", parts.path, headers={"Authorization": f"Bearer {secret}"})
        response = connection.getresponse()
        return response.status, response.read()
    finally:
        connection.close()


def _token_from(url: str, certificate: str) -> str:
    """The token in the runner's home, if it is this daemon that issued it."""
    home = Path(os.environ.get("EMERGE_RUNNER_HOME") or "~/.emerge/runner").expanduser()
    try:
        token = str(json.loads((home / "runner-config.json").read_bytes())["token"])
        status, _ = _get(url + ENROLLED_PATH, fingerprint(token), certificate)
    except (OSError, HTTPException, ValueError, LookupError, TypeError):
        return ""
    return token if status == HTTPStatus.OK else ""


def _fail(stage: str, message: str) -> NoReturn:
    sys.exit(f"[Install][{stage}] {message}")


if __name__ == "__main__":
    sys.exit(main(sys.argv[1].rstrip("/"), **json.loads(base64.b64decode(sys.argv[2]))))
