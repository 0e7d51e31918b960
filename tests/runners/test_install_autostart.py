import shlex

import pytest

from tests.daemon import wait_until
from tests.runners.machine import Machine, invite, state_of

OWN_JOB = "0 3 * * * backup\n"


@pytest.fixture
def machine(tmp_path):
    with Machine(tmp_path / "machine", EMERGE_AUTOSTART="") as made:
        yield made


def entries(machine):
    """Whatever would start the runner, apart from a line in the crontab."""
    return sorted(machine.user_home.rglob("*emerge-runner-*"))


def test_systemd_comes_first_then_cron_then_the_desktop_and_each_starts_the_runner(daemon, machine):
    invitation, crontab = invite(daemon), machine.user_home / "crontab"
    crontab.write_text(OWN_JOB)

    def starts_it(*command):
        machine.launcher("stop")
        wait_until(lambda: state_of(daemon, invitation) == "enrolled")
        assert machine.run(*command).returncode == 0
        return wait_until(lambda: state_of(daemon, invitation) == "online")

    assert machine.install(invitation["bash"]).endswith("start_mode=systemd\n")
    assert "--user start" in (machine.user_home / "called-systemctl").read_text()
    assert machine.processes("watchdog")[0].cmdline()[1] == str(machine.home / "start.py")

    said = machine.install(invitation["bash"], BROKEN="systemctl")
    assert "Not using systemd: systemctl failed: out of order" in said
    assert said.endswith("start_mode=cron\n")
    own, ours = crontab.read_text().splitlines(keepends=True)
    assert own == OWN_JOB and "%" not in ours.replace(r"\%", "")
    assert starts_it("sh", "-c", ours.removeprefix("@reboot").replace(r"\%", "%"))

    machine.install(invitation["bash"], EMERGE_AUTOSTART="xdg")
    assert crontab.read_text() == OWN_JOB
    (entry,) = (machine.user_home / ".config").rglob("emerge-runner-*")
    line = entry.read_text().partition("Exec=")[2].partition("\n")[0]
    assert starts_it("sh", "-c", line.replace("\\\\", "\\").replace("%%", "%"))


def test_a_crontab_that_cannot_be_read_is_not_written(daemon, machine):
    said = machine.install(invite(daemon)["bash"], BROKEN="systemctl crontab")

    assert "Nothing will start the runner after a restart" in said
    assert said.endswith("start_mode=none\n")
    assert not (machine.user_home / "crontab").exists()


def test_a_named_mode_replaces_the_last_and_an_uninstall_removes_it(daemon, machine):
    line = invite(daemon)["bash"]

    assert machine.install(line, EMERGE_AUTOSTART="launchd").endswith("start_mode=launchd\n")
    assert [entry.parent.name for entry in entries(machine)] == ["LaunchAgents"]
    assert machine.processes("watchdog")[0].cmdline()[1] == str(machine.home / "start.py")

    machine.install(line, EMERGE_AUTOSTART="startup-folder")
    (script,) = entries(machine)
    assert script.parent.name == "Startup" and "100%%" in script.read_text()

    machine.install(line, EMERGE_AUTOSTART="run-key")
    (value,) = entries(machine)
    assert shlex.split(value.read_text())[1:] == [str(machine.home / "start.py"), "start"]

    refused = machine.paste(line, EMERGE_AUTOSTART="systemd", BROKEN="systemctl")
    assert refused.stderr.startswith("[Install][autostart] systemd cannot be used")

    machine.launcher("uninstall")
    assert entries(machine) == []
