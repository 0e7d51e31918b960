import json

import pytest

from tests.plugin.claude import free_port
from tests.plugin.launching import launch


def broken(claude, **env):
    done = claude.emerge("doctor", "--json", **env)
    report = json.loads(done.stdout)
    found = {c["check"]: c["detail"] for c in report["checks"] if c["state"] == "broken"}
    assert (done.returncode, report["ok"]) == ((1, False) if found else (0, True))
    return found


def install(claude, **env):
    done = claude.emerge("plugin", "install", **env)
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture
def cold(new_claude):
    install(claude := new_claude())
    return claude


def test_before_an_install_it_says_what_to_run_and_makes_nothing(new_claude, tmp_path):
    claude = new_claude()

    done = claude.emerge("doctor")

    assert done.returncode == 1
    assert "plugin    broken   Claude Code has no Emerge plugin installed. Run" in done.stdout
    assert list(broken(claude, PATH=tmp_path)) == ["claude"]
    assert not claude.home.exists()


def test_a_disabled_or_stale_plugin_is_found_and_an_install_mends_it(cold):
    cold.cli("plugin", "disable", "emerge@emerge-local")
    (cold.home / "claude-code/plugin/hooks/hooks.json").write_text("{}")

    found = broken(cold)

    assert list(found) == ["plugin", "bundle"]
    assert "claude plugin enable" in found["plugin"]
    assert install(cold).stderr == ""
    assert cold.daemon_process is None


def test_it_names_each_obstacle_in_the_settings_the_home_and_the_environment(cold):
    (cold.project / ".claude").mkdir()
    (cold.project / ".claude/settings.local.json").write_text('{"disableAllHooks": true}')
    cold.cli("mcp", "add", "--transport", "http", "old", f"http://127.0.0.1:{cold.port}/mcp")
    (cold.home / "environment.json").write_text('{"EMERGE_EXEC_TIMEOUT_S": "soon"}')
    launch(cold.home, "headers", "--port", cold.port)
    cold.home.chmod(0o755)

    found = broken(cold, http_proxy=f"http://127.0.0.1:{free_port()}")

    assert list(found) == ["settings", "home", "daemon", "port"]
    assert "settings.local.json" in found["settings"]
    assert "`claude mcp remove old`" in found["settings"]
    assert "mode 700" in found["home"]
    assert "EMERGE_EXEC_TIMEOUT_S is 'soon'" in found["daemon"]
    assert "NO_PROXY" in found["port"]


def test_it_finds_a_daemon_on_another_port_or_with_another_token(claude, daemon):
    assert f"listens on 127.0.0.1:{daemon.port}" in install(claude, EMERGE_PORT=free_port()).stderr

    claude.emerge("plugin", "path")
    token = daemon.token
    (daemon.home / "token").write_text("another")
    try:
        found = broken(claude)
    finally:
        (daemon.home / "token").write_text(token)
    assert list(found) == ["daemon", "mcp"]
    assert "emerge stop" in found["daemon"]
