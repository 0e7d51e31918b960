"""Running the git program with the user's own settings, so that it never prompts or hangs."""

import contextlib
import os
import signal
import subprocess
import tempfile
import threading
from dataclasses import dataclass
from pathlib import Path

from django.conf import settings

from journal.errors import ConflictError
from journal.redaction import redact
from runners import process

_UNATTENDED = {
    "GIT_TERMINAL_PROMPT": "0",
    # Empty, which also overrides core.askPass.
    "GIT_ASKPASS": "",
    "SSH_ASKPASS": "",
    "SSH_ASKPASS_REQUIRE": "never",
    "GCM_INTERACTIVE": "never",
    "LC_ALL": "C",
}
# Set where the daemon was started from a git hook. They would point at that repository.
_OF_ANOTHER_REPOSITORY = (
    *("GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_NAMESPACE"),
    *("GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_QUARANTINE_PATH"),
)
_OPTIONS = ("-c", "credential.interactive=false", "-c", "gc.autoDetach=false")
_GRACE_S = 1.0


class GitError(ConflictError):
    """Git failed. The message is its own."""


class GitTimeoutError(GitError):
    pass


@dataclass(frozen=True)
class Finished:
    code: int
    output: bytes
    error: str
    # There was more output than was asked for.
    cut: bool


def output(folder: Path, *words: str, given: bytes = b"", bare: bool = False) -> bytes:
    finished = run(folder, *words, given=given, bare=bare)
    if finished.code:
        raise GitError(finished.error or f"git {words[0]} ended with status {finished.code}.")
    return finished.output


def run(
    folder: Path, *words: str, given: bytes = b"", most: int = -1, bare: bool = False
) -> Finished:
    """`bare` says that the folder is the repository, so that git looks for none above it."""
    # Files and not pipes: a credential cache or an ssh master outlives git, and keeps them open.
    with tempfile.TemporaryFile() as stdin, tempfile.TemporaryFile() as stderr:
        stdin.write(given)
        stdin.seek(0)
        try:
            child = subprocess.Popen(
                ["git", *_OPTIONS, *(["--git-dir", str(folder)] if bare else []), *words],
                cwd=folder,
                env=_environment(),
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=stderr,
                # With no terminal, ssh cannot ask for a passphrase or about a host key.
                start_new_session=True,
            )
        except OSError as error:
            raise ConflictError(
                f"The git program cannot be started: {error.strerror}. Install it on the "
                "daemon's PATH."
            ) from None
        late = threading.Event()
        timer = threading.Timer(settings.EMERGE_HUB_TIMEOUT_S, _end, [child, late])
        timer.daemon = True
        timer.start()
        with child:
            assert child.stdout
            printed = child.stdout.read(most)
            if cut := len(printed) == most:
                _end(child, threading.Event())
        timer.cancel()
        if late.is_set():
            raise GitTimeoutError(
                f"git {words[0]} did not finish in {settings.EMERGE_HUB_TIMEOUT_S:g} s. Check the "
                "network and your git credentials, or raise EMERGE_HUB_TIMEOUT_S."
            )
        stderr.seek(0)
        return Finished(child.returncode, printed, _one_line(stderr.read(10_000)), cut)


def _environment() -> dict[str, str]:
    users = settings.EMERGE_USER_ENVIRONMENT.items()
    kept = {name: value for name, value in users if name not in _OF_ANOTHER_REPOSITORY}
    return kept | _UNATTENDED | process.ending_with_the_daemon("git")


def _end(child: "subprocess.Popen[bytes]", ended: threading.Event) -> None:
    """Gently at first, so that git removes its lock files."""
    ended.set()
    with contextlib.suppress(OSError):
        os.killpg(child.pid, signal.SIGTERM)
        with contextlib.suppress(subprocess.TimeoutExpired):
            child.wait(_GRACE_S)
        os.killpg(child.pid, signal.SIGKILL)


def _one_line(stderr: bytes) -> str:
    lines = (line.strip() for line in stderr.decode(errors="replace").splitlines())
    return redact(" ".join(line for line in lines if line and not line.startswith("hint:")))[:600]
