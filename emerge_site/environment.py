"""Reading EMERGE_* variables. An empty one counts as unset, and a bad one is refused by name."""

import math
import os
from pathlib import Path

from journal.addresses import base_url
from journal.errors import InvalidInputError

SETTINGS_MODULE = "emerge_site.settings"

# Copied on import, which comes before Django sets TZ and before `use_our_settings`.
AT_START = dict(os.environ)

_YES = ("1", "true", "yes", "on")
_NO = ("", "0", "false", "no", "off")


def use_our_settings() -> None:
    """Point Django at our settings, whichever project the user's shell points it at."""
    os.environ["DJANGO_SETTINGS_MODULE"] = SETTINGS_MODULE


def users_own() -> dict[str, str]:
    """The environment as the user gave it, even where a launcher or the reloader came between."""
    ours = {("DJANGO_SETTINGS_MODULE", SETTINGS_MODULE), ("RUN_MAIN", "true")}
    return {name: value for name, value in AT_START.items() if (name, value) not in ours}


def text(name: str, default: str = "") -> str:
    value = os.environ.get(name, "").strip()
    if not value.isprintable():
        raise _refusal(name, "printable text on one line")
    return value or default


def words(name: str) -> list[str]:
    """A list with commas between its items."""
    return [word.strip() for word in text(name).split(",") if word.strip()]


def flag(name: str) -> bool:
    value = text(name).lower()
    if value not in _YES + _NO:
        raise _refusal(name, "1 or 0")
    return value in _YES


def byte_count(name: str, default: int) -> int:
    return _integer(name, default, range(1, 2**63), "a whole number of bytes, 1 or more")


def optional_byte_count(name: str) -> int:
    return byte_count(name, 1) if text(name) else 0


def count(name: str, default: int) -> int:
    return _integer(name, default, range(1, 2**31), "a whole number, 1 or more")


def optional_count(name: str) -> int | None:
    return count(name, 1) if text(name) else None


def url(name: str) -> str:
    try:
        return base_url(text(name)) if text(name) else ""
    except ValueError:
        raise _refusal(name, "an address such as https://host:8790") from None


def port(name: str, default: int) -> int:
    return _integer(name, default, range(2**16), "a port number from 0 to 65535")


def seconds(name: str, default: float) -> float:
    try:
        value = float(text(name) or default)
    except ValueError:
        value = math.nan
    if not 0 < value < math.inf:
        raise _refusal(name, "a number of seconds above 0")
    return value


def path(name: str, default: Path) -> Path:
    return _absolute(name, text(name) or default)


def optional_path(name: str) -> Path | None:
    return _absolute(name, text(name)) if text(name) else None


def paths(name: str) -> list[Path]:
    return [_absolute(name, word) for word in words(name)]


def program(name: str) -> str:
    """A program's absolute path, or a bare name to be looked up on PATH."""
    value = text(name)
    return value if Path(value).name == value else str(_absolute(name, value))


def _integer(name: str, default: int, allowed: range, wanted: str) -> int:
    try:
        value = int(text(name) or default)
    except ValueError:
        raise _refusal(name, wanted) from None
    if value not in allowed:
        raise _refusal(name, wanted)
    return value


def _absolute(name: str, location: str | Path) -> Path:
    try:
        return Path(location).expanduser().absolute()
    except RuntimeError:
        raise _refusal(name, "a full path, as there is no such home folder") from None


def _refusal(name: str, wanted: str) -> InvalidInputError:
    return InvalidInputError(f"{name} is {os.environ.get(name, '')!r}. Set it to {wanted}.")
