"""Django settings. Everything that a user can change comes from an EMERGE_* variable."""

import os
from pathlib import Path

EMERGE_HOME = Path(os.environ.get("EMERGE_HOME") or "~/.emerge").expanduser().absolute()
EMERGE_CONNECTOR_ROOT = Path(os.environ.get("EMERGE_CONNECTOR_ROOT") or EMERGE_HOME / "connectors")
EMERGE_SETTINGS_PATH = Path(os.environ.get("EMERGE_SETTINGS_PATH") or EMERGE_HOME / "settings.json")
EMERGE_DEFAULT_PROJECT = Path.cwd()
EMERGE_SESSION_ID = os.environ.get("EMERGE_SESSION_ID") or "default"
EMERGE_PYTHON = os.environ.get("EMERGE_PYTHON", "")
EMERGE_SCRIPT_ROOTS: list[Path] = [
    Path(root) for root in os.environ.get("EMERGE_SCRIPT_ROOTS", "").split(",") if root
]
EMERGE_REQUIRE_APPROVE = os.environ.get("EMERGE_REQUIRE_APPROVE") == "1"
EMERGE_EXEC_TIMEOUT_S = float(os.environ.get("EMERGE_EXEC_TIMEOUT_S", 600))
EMERGE_EXEC_STDOUT_BYTES = int(os.environ.get("EMERGE_EXEC_STDOUT_BYTES", 262144))
EMERGE_EXEC_STDERR_BYTES = int(os.environ.get("EMERGE_EXEC_STDERR_BYTES", 65536))
EMERGE_SESSION_IDLE_TTL_S = float(os.environ.get("EMERGE_SESSION_IDLE_TTL_S", 3600))
EMERGE_MAX_REQUEST_BYTES = int(os.environ.get("EMERGE_MAX_REQUEST_BYTES", 16 * 2**20))
EMERGE_SECRETS: list[str] = []

SECRET_KEY = "unset"
INSTALLED_APPS = ["journal", "policy", "runners", "pipelines", "connectors"]
DATABASES = {
    "default": {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": EMERGE_HOME / "emerge.sqlite3",
        "OPTIONS": {
            "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL",
            "transaction_mode": "IMMEDIATE",
            "timeout": 20,
        },
    }
}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
USE_TZ = True
# None keeps Django from setting TZ, which kernels would inherit.
TIME_ZONE = "UTC"
