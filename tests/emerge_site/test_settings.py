import json
import sys

import pytest

from journal.redaction import redact


def setting(daemon, *names, **env):
    code = (
        "import json; from django.conf import settings; "
        f"print(json.dumps([getattr(settings, name) for name in {names}], default=str))"
    )
    return json.loads(daemon.manage("shell", "-v0", "-c", code, **env).stdout)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("EMERGE_PORT", "abc"),
        ("EMERGE_PORT", "70000"),
        ("EMERGE_EXEC_TIMEOUT_S", "-1"),
        ("EMERGE_SESSION_IDLE_TTL_S", "nan"),
        ("EMERGE_MAX_REQUEST_BYTES", "0"),
        ("EMERGE_REQUIRE_APPROVE", "maybe"),
    ],
)
def test_a_bad_value_is_one_line_that_names_it(new_daemon, name, value):
    failed = new_daemon(**{name: value}).cli("serve")

    assert failed.returncode == 1
    (line,) = failed.stderr.splitlines()
    assert line.startswith(f"Error: {name} is {value!r}. Set it to ")


def test_paths_are_expanded_and_absolute(new_daemon):
    daemon = new_daemon(EMERGE_HOME="~/h", EMERGE_SCRIPT_ROOTS="~/a, b", EMERGE_PYTHON="env/python")

    assert setting(daemon, "EMERGE_CONNECTOR_ROOT", "EMERGE_SCRIPT_ROOTS", "EMERGE_PYTHON") == [
        f"{daemon.user_home}/h/connectors",
        [f"{daemon.user_home}/a", f"{daemon.project}/b"],
        f"{daemon.project}/env/python",
    ]


@pytest.mark.parametrize("theirs", [{}, {"TZ": "Asia/Tokyo", "DJANGO_SETTINGS_MODULE": "a.b"}])
def test_the_users_environment_is_kept_as_they_gave_it(new_daemon, theirs):
    (kept,) = setting(new_daemon(**theirs), "EMERGE_USER_ENVIRONMENT")

    assert {name: kept[name] for name in {"TZ", "DJANGO_SETTINGS_MODULE"} & set(kept)} == theirs
    assert "PATH" in kept


def test_asking_for_help_or_importing_the_settings_creates_nothing(new_daemon):
    daemon = new_daemon(EMERGE_HOME="")

    assert "serve" in daemon.cli("--help").stdout
    assert "migrate" in daemon.manage("--help").stdout
    assert daemon.run(sys.executable, "-c", "import emerge_site.settings").returncode == 0
    assert list(daemon.user_home.iterdir()) == []


def test_the_daemons_token_is_redacted(settings):
    token = (settings.EMERGE_HOME / "token").read_text()

    assert redact(f"print('{token}')") == "print('[REDACTED:token]')"
