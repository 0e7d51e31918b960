"""Stands in for systemctl, crontab, launchctl and reg, and keeps their state in $HOME."""

import os
import plistlib
import shlex
import subprocess
import sys
from pathlib import Path

HOME = Path.home()


def start(command):
    quiet = subprocess.DEVNULL
    subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True)


def systemctl(user, verb, unit=""):
    if verb == "enable":
        (HOME / f"enabled-{unit}").touch()
    elif verb == "disable":
        (HOME / f"enabled-{unit}").unlink()
    elif verb == "start":
        text = (HOME / ".config/systemd/user" / unit).read_text()
        line = text.partition("ExecStart=")[2].partition("\n")[0]
        assert "%" not in line.replace("%%", "") and "$" not in line.replace("$$", "")
        start(shlex.split(line.replace("%%", "%").replace("$$", "$")))


def crontab(flag):
    table = HOME / "crontab"
    if flag == "-":
        table.write_text(sys.stdin.read())
    elif table.exists():
        print(table.read_text(), end="")
    else:
        sys.exit("no crontab for you")


def launchctl(verb, domain, agent=""):
    if verb == "bootstrap":
        start(plistlib.loads(Path(agent).read_bytes())["ProgramArguments"])


def reg(verb, key, flag, name, *rest):
    value = HOME / f"registry-{name}"
    if verb == "add":
        value.write_text(rest[rest.index("/d") + 1])
    elif verb == "delete":
        value.unlink()


if __name__ == "__main__":
    program, *arguments = sys.argv[1:]
    if program in os.environ.get("BROKEN", "").split():
        sys.exit("out of order")
    (HOME / f"called-{program}").open("a").write(f"{' '.join(arguments)}\n")
    globals()[program](*arguments)
