"""A daemon that has a temporary home and project, and lives no longer than its parent.

Run as a module, this is that daemon. Its standard input closes however the parent ends, and it
then stops and removes its folder.
"""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from emerge_site import environment
from emerge_site.cli.client import DaemonClient
from emerge_site.demo import history
from emerge_site.home import Home
from journal.errors import EmergeError
from memory.logs.places import OVERRIDES

_HOME, _PROJECT, _USER = "home", "shop", "user"


@dataclass(frozen=True)
class Scratch:
    process: "subprocess.Popen[bytes]"
    client: DaemonClient
    project: Path


@contextlib.contextmanager
def daemon() -> Iterator[Scratch]:
    with subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        # The user's own settings could point it at their real connectors and logs.
        env={
            name: text
            for name, text in os.environ.items()
            if not name.startswith("EMERGE_") and name not in OVERRIDES
        },
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        start_new_session=True,
    ) as process:
        assert process.stdin and process.stdout
        announced = process.stdout.readline().removesuffix(b"\n")
        if not announced:
            raise EmergeError("The demo's daemon did not start. Its output above says why.")
        folder = Path(os.fsdecode(announced))
        try:
            yield Scratch(process, DaemonClient.find(Home(folder / _HOME)), folder / _PROJECT)
        finally:
            process.stdin.close()
            process.wait()
            # A daemon that was killed has removed nothing.
            shutil.rmtree(folder, ignore_errors=True)


def _serve() -> None:
    from emerge_site.daemon import serve

    with tempfile.TemporaryDirectory(prefix="emerge-demo-") as name:
        folder = Path(name).resolve()
        (folder / _PROJECT).mkdir()
        os.chdir(folder / _PROJECT)
        os.environ["EMERGE_HOME"] = str(folder / _HOME)
        history.write(folder / _USER, folder / _PROJECT)
        for variables in (os.environ, environment.AT_START):
            variables["HOME"] = variables["USERPROFILE"] = str(folder / _USER)

        def announce(banner: str) -> None:
            threading.Thread(target=_stop_with_parent, daemon=True).start()
            with contextlib.suppress(BrokenPipeError):
                os.write(sys.stdout.fileno(), os.fsencode(folder) + b"\n")

        serve(bind="127.0.0.1", port=0, say=announce)


def _stop_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    try:
        _serve()
    except EmergeError as error:
        sys.exit(str(error))
