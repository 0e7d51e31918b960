"""Django settings. Everything that a user can change comes from an EMERGE_* variable.

Importing this module creates nothing on disk. docs/settings.md describes each variable.
"""

import hashlib
import os
import secrets
from importlib.metadata import distribution
from pathlib import Path

from emerge_site import databases, environment
from emerge_site.home import Home
from emerge_site.monitoring import logs

EMERGE_DATABASE_URL: str = environment.text("EMERGE_DATABASE_URL")
EMERGE_REDIS_URL: str = environment.text("EMERGE_REDIS_URL")
_home = Home.from_environment().shared()

EMERGE_HOME: Path = _home.path
EMERGE_CONNECTOR_ROOT: Path = environment.path("EMERGE_CONNECTOR_ROOT", _home.connectors)
EMERGE_SETTINGS_PATH: Path = environment.path("EMERGE_SETTINGS_PATH", _home.path / "settings.json")
EMERGE_DEFAULT_PROJECT: Path = Path.cwd()
EMERGE_USER_ENVIRONMENT: dict[str, str] = environment.users_own()

EMERGE_DAEMON_BIND: str = environment.text("EMERGE_DAEMON_BIND", "127.0.0.1")
EMERGE_PORT: int = environment.port("EMERGE_PORT", 8789)
EMERGE_TLS_CERT: Path | None = environment.optional_path("EMERGE_TLS_CERT")
EMERGE_TLS_KEY: Path | None = environment.optional_path("EMERGE_TLS_KEY")
EMERGE_TLS_PORT: int = environment.port("EMERGE_TLS_PORT", 8790)
EMERGE_ALLOWED_HOSTS: list[str] = environment.words("EMERGE_ALLOWED_HOSTS")
EMERGE_MAX_REQUEST_BYTES: int = environment.byte_count("EMERGE_MAX_REQUEST_BYTES", 16 * 2**20)
EMERGE_STREAM_LIFETIME_S: float = environment.seconds("EMERGE_STREAM_LIFETIME_S", 300)
EMERGE_WATCHER_STALE_S: float = environment.seconds("EMERGE_WATCHER_STALE_S", 60)
EMERGE_TOKEN: str = _home.token()
EMERGE_SECRETS: list[str] = [EMERGE_TOKEN] if EMERGE_TOKEN else []

EMERGE_KEEP_RUNS: int = environment.count("EMERGE_KEEP_RUNS", 1_000_000)
EMERGE_KEEP_EVENTS: int = environment.count("EMERGE_KEEP_EVENTS", 2_000_000)
EMERGE_KEEP_UPLOAD_BYTES: int = environment.byte_count("EMERGE_KEEP_UPLOAD_BYTES", 10 * 2**30)
EMERGE_KEEP_RUNS_DAYS: int | None = environment.optional_count("EMERGE_KEEP_RUNS_DAYS")
EMERGE_KEEP_EVENTS_DAYS: int | None = environment.optional_count("EMERGE_KEEP_EVENTS_DAYS")
EMERGE_KEEP_UPLOADS_DAYS: int | None = environment.optional_count("EMERGE_KEEP_UPLOADS_DAYS")
EMERGE_KEEP_BACKUPS: int = environment.count("EMERGE_KEEP_BACKUPS", 5)

EMERGE_SESSION_ID: str = environment.text("EMERGE_SESSION_ID", "default")
EMERGE_PYTHON: str = environment.program("EMERGE_PYTHON")
EMERGE_SCRIPT_ROOTS: list[Path] = environment.paths("EMERGE_SCRIPT_ROOTS")
EMERGE_REQUIRE_APPROVE: bool = environment.flag("EMERGE_REQUIRE_APPROVE")
EMERGE_CI: bool = environment.flag("EMERGE_CI")
EMERGE_EXEC_TIMEOUT_S: float = environment.seconds("EMERGE_EXEC_TIMEOUT_S", 600)
EMERGE_EXEC_STDOUT_BYTES: int = environment.byte_count("EMERGE_EXEC_STDOUT_BYTES", 256 * 2**10)
EMERGE_EXEC_STDERR_BYTES: int = environment.byte_count("EMERGE_EXEC_STDERR_BYTES", 64 * 2**10)
EMERGE_SESSION_IDLE_TTL_S: float = environment.seconds("EMERGE_SESSION_IDLE_TTL_S", 3600)
EMERGE_MAX_KERNELS: int = environment.count("EMERGE_MAX_KERNELS", 100)
# 0 stands for half of the machine's.
EMERGE_KERNEL_MEMORY_BYTES: int = environment.optional_byte_count("EMERGE_KERNEL_MEMORY_BYTES")
EMERGE_HUB_TIMEOUT_S: float = environment.seconds("EMERGE_HUB_TIMEOUT_S", 30)

EMERGE_PUBLIC_URL: str = environment.url("EMERGE_PUBLIC_URL")
EMERGE_UPLOAD_MAX_BYTES: int = environment.byte_count("EMERGE_UPLOAD_MAX_BYTES", 50 * 2**20)
EMERGE_RUNNER_TIMEOUT_S: float = environment.seconds("EMERGE_RUNNER_TIMEOUT_S", 30)
EMERGE_RUNNER_EVENT_BUFFER_MAX: int = environment.count("EMERGE_RUNNER_EVENT_BUFFER_MAX", 200)
EMERGE_RUNNER_CONFIG_PATH: Path = environment.path(
    "EMERGE_RUNNER_CONFIG_PATH", _home.path / "runner-map.json"
)
EMERGE_RUNNER_URL: str = environment.url("EMERGE_RUNNER_URL")
EMERGE_RUNNER_URLS: list[str] = environment.words("EMERGE_RUNNER_URLS")
EMERGE_RUNNER_MAP: str = os.environ.get("EMERGE_RUNNER_MAP", "").strip()
EMERGE_RUNNER_TOKEN: str = environment.text("EMERGE_RUNNER_TOKEN")
EMERGE_SECRETS += filter(None, [EMERGE_RUNNER_TOKEN])

# Derived from the token, so that a new token signs every browser out.
SECRET_KEY = hashlib.sha256(f"signing:{EMERGE_TOKEN or secrets.token_hex()}".encode()).hexdigest()
# emerge_site.access checks the Host of every request, also of those that Django never sees.
ALLOWED_HOSTS = ["*"]
DATA_UPLOAD_MAX_MEMORY_SIZE = EMERGE_MAX_REQUEST_BYTES

# Names of this home's own, since a browser shares its cookies between a host's ports.
SESSION_COOKIE_NAME = f"emerge_{hashlib.sha256(f'cookie:{SECRET_KEY}'.encode()).hexdigest()[:12]}"
SESSION_COOKIE_AGE = 30 * 24 * 3600
CSRF_COOKIE_NAME = f"{SESSION_COOKIE_NAME}_csrf"
CSRF_COOKIE_HTTPONLY = True
CSRF_FAILURE_VIEW = "emerge_site.csrf.refuse"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{check}Validator"}
    for check in ("MinimumLength", "CommonPassword", "NumericPassword", "UserAttributeSimilarity")
]

INSTALLED_APPS = [
    "emerge_site",
    "cockpit",
    "mcp_endpoint",
    "plugin",
    "memory",
    "connectors",
    "pipelines",
    "runners",
    "policy",
    "journal",
    "django_htmx",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
]
MIDDLEWARE = [
    "servestatic.middleware.ServeStaticMiddleware",
    "emerge_site.csrf.CookieCsrfMiddleware",
]
ROOT_URLCONF = "emerge_site.urls"
ASGI_APPLICATION = "emerge_site.asgi.application"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {"context_processors": ["django.template.context_processors.request"]},
    }
]

STATIC_URL = "/static/"
# Swagger UI. As an installed app, django-ninja would be imported by every process at its start.
STATICFILES_DIRS = [str(distribution("django-ninja").locate_file("ninja/static"))]
SERVESTATIC_USE_FINDERS = True
SERVESTATIC_ALLOW_ALL_ORIGINS = False
# File names carry no hash, so a browser has to ask again to notice an upgrade.
SERVESTATIC_MAX_AGE = 0

DATABASES = {"default": databases.chosen(EMERGE_DATABASE_URL, _home)}
DATABASE_ROUTERS = ["emerge_site.databases.Vendors"]
CHANNEL_LAYERS = databases.channel_layers(EMERGE_REDIS_URL, DATABASES["default"], SECRET_KEY)
# It holds what lasts for minutes and every daemon has to know, such as sign-in codes.
CACHES = {
    "default": {
        "BACKEND": "django.core.cache.backends."
        + ("db.DatabaseCache" if EMERGE_REDIS_URL else "locmem.LocMemCache"),
        "LOCATION": "emerge_cache",
        "OPTIONS": {"MAX_ENTRIES": 100_000},
    }
}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

USE_I18N = False
USE_TZ = True
TIME_ZONE = "UTC"

LOGGING = logs.configuration(_home)
