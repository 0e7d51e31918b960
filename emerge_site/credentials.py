"""The bearer token, and the one-time codes that sign a browser in."""

import secrets
import time
from datetime import timedelta

from django.conf import settings
from django.utils.crypto import constant_time_compare

SIGN_IN_PATH = "/sign-in"
CODE_LIFETIME = timedelta(minutes=30)

_code_deadlines: dict[str, float] = {}


def is_token(candidate: str) -> bool:
    return bool(candidate) and constant_time_compare(candidate, settings.EMERGE_TOKEN)


def new_sign_in_path() -> str:
    code = secrets.token_urlsafe(24)
    _code_deadlines[code] = time.time() + CODE_LIFETIME.total_seconds()
    return f"{SIGN_IN_PATH}?code={code}"


def redeem(code: str) -> bool:
    return time.time() < _code_deadlines.pop(code, 0)
