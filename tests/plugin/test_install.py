import json
import re
import shutil
import time
from importlib.metadata import version

from tests.daemon import EMERGE, PATIENCE_S, REPOSITORY
from tests.plugin.claude import SERVER, bash, emerge
from tests.plugin.launching import Listener

BUNDLE = REPOSITORY / "plugin/bundle"
WHERE = "import os; __result = os.getcwd()"


def succeeds(done):
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def once_connected(**arguments):
    """On a busy machine the session goes ahead of a slow start, and the tools come later."""
    deadline = time.monotonic() + PATIENCE_S
    while (result := (yield emerge("icc_exec", **arguments))).is_error:
        assert time.monotonic() < deadline, result.text
    return result


def installed_ids(claude):
    plugins = json.loads(succeeds(claude.cli("plugin", "list", "--json")))
    return [plugin["id"] for plugin in plugins if plugin["id"].startswith("emerge@")]


def test_after_an_install_the_next_session_starts_emerge_and_an_uninstall_leaves_its_data(
    new_claude,
):
    claude = new_claude()
    for _ in range(2):
        assert json.loads(succeeds(claude.emerge("plugin", "install", "--json")))["problems"] == []
    assert installed_ids(claude) == ["emerge@emerge-local"]
    assert claude.daemon_process is None

    script = once_connected(code=WHERE, intent_signature="shop.read.folder")
    session = claude.run("Where are we?", script, plugin=False)

    assert session.results[-1].json["result"] == str(claude.project)
    assert list(claude.project.iterdir()) == []
    report = json.loads(succeeds(claude.emerge("doctor", "--json")))
    assert {check["state"] for check in report["checks"]} == {"ok"}

    removals = [succeeds(claude.emerge("plugin", "uninstall", "--json")) for _ in range(2)]
    assert [json.loads(removal)["removed"] for removal in removals] == [True, False]
    assert installed_ids(claude) == []
    assert "shop.read.folder" in succeeds(claude.emerge("intents"))


def test_a_plugin_dir_starts_cold_and_gets_its_tools_back_after_the_daemon_is_killed(
    new_claude, tmp_path
):
    claude = new_claude(project=tmp_path / 'Zoë\'s "项目" $HOME `id` 50%25')
    other = claude.folder / "programs/emerge"
    other.write_text("#!/bin/sh\necho the emerge of another home\n")
    other.chmod(0o755)
    seen = {}

    def script():
        seen["folder"] = yield from once_connected(code=WHERE)
        seen["status"] = yield bash("emerge status --json")
        claude.kill_daemon()
        seen["meanwhile"] = yield bash("echo still working")
        seen["again"] = yield from once_connected(code="__result = 7")

    claude.run("Work.", script)

    assert seen["folder"].json["result"] == str(claude.project)
    assert seen["status"].json["home"] == str(claude.home)
    assert seen["meanwhile"].text.startswith("still working")
    assert seen["again"].json["result"] == 7
    assert claude.daemon_process.pid != seen["status"].json["pid"]


def test_with_hooks_off_code_still_runs_in_the_sessions_own_project(new_claude, daemon, tmp_path):
    claude = new_claude(daemon, project=tmp_path / "项目 one")
    (claude.config / "settings.json").write_text('{"disableAllHooks": true}')

    session = claude.run("Where are we?", [emerge("icc_exec", code=WHERE)])

    assert session.results[0].json["result"] == str(claude.project)


def test_a_session_goes_on_when_another_program_has_the_port_and_gives_it_no_token(new_claude):
    claude = new_claude()
    with Listener() as listener:
        claude.port = listener.port
        session = claude.run("Work.", [bash("echo working")])
        diagnosis = claude.emerge("doctor").stdout

    assert session.results[0].text.startswith("working")
    assert f"Another program listens on 127.0.0.1:{listener.port}" in diagnosis
    assert listener.bodies
    assert listener.tokens == []


def test_the_repository_is_a_marketplace(claude):
    exported = {"EMERGE_HOME": claude.home, "EMERGE_PORT": claude.port}
    claude.env["PATH"] += f":{EMERGE.parent}"
    succeeds(claude.cli("plugin", "marketplace", "add", REPOSITORY))
    succeeds(claude.cli("plugin", "install", "emerge@emerge"))

    script = [emerge("icc_exec", code=WHERE)]
    session = claude.run("Where are we?", script, plugin=False, env=exported)

    assert [server["name"] for server in session.init["mcp_servers"]] == [SERVER]
    assert session.results[0].json["result"] == str(claude.project)
    succeeds(claude.emerge("doctor"))
    assert "claude plugin uninstall emerge@emerge`" in claude.emerge("plugin", "install").stderr


def test_the_bundle_its_copy_and_both_marketplaces_pass_strict_validation(claude):
    for folder in (BUNDLE, REPOSITORY, claude.plugin_dir, claude.plugin_dir.parent):
        succeeds(claude.cli("plugin", "validate", "--strict", folder))


def test_the_bundle_has_the_packages_version():
    manifest = json.loads((BUNDLE / ".claude-plugin/plugin.json").read_text())

    assert manifest["version"] == version("emerge")


def test_without_claude_install_says_so_and_writes_nothing(new_daemon, tmp_path):
    daemon = new_daemon(PATH=tmp_path)

    done = daemon.cli("plugin", "install", "--json")

    assert done.returncode == 1
    assert "`claude` command is not on PATH" in json.loads(done.stdout)["error"]
    assert len(done.stderr.splitlines()) == 1
    assert not daemon.home.exists()


def test_a_home_that_claude_code_would_misread_is_refused(new_daemon, tmp_path):
    done = new_daemon(EMERGE_HOME=tmp_path / "${HOME}").cli("plugin", "path")

    assert (done.returncode, done.stdout) == (1, "")
    assert "because of its '${'" in done.stderr


def test_a_daemon_that_starts_brings_the_copy_up_to_date_and_to_its_own_port(new_daemon):
    daemon = new_daemon()
    succeeds(daemon.cli("plugin", "path"))
    folder = daemon.home / "claude-code/plugin"
    shutil.rmtree(folder / "hooks")
    (folder / "of-an-older-release.md").write_text("")

    daemon.start()

    assert not (folder / "of-an-older-release.md").exists()
    assert f'"{daemon.url}/mcp"' in (folder / ".mcp.json").read_text()
    commands = re.findall(r'"command": "(.*)"', (folder / "hooks/hooks.json").read_text())
    assert set(commands) == {str(EMERGE.resolve().with_name("emerge-hook"))}
