"""The bearer token, and the one-time codes that sign a browser in."""

import hashlib
import secrets
from datetime import timedelta

from django.conf import settings
from django.core.cache import cache
from django.utils.crypto import constant_time_compare

SIGN_IN_PATH = "/sign-in"
CODE_LIFETIME = timedelta(minutes=30)


def is_token(candidate: str) -> bool:
    return bool(candidate) and constant_time_compare(candidate, settings.EMERGE_TOKEN)


def new_sign_in_path() -> str:
    code = secrets.token_urlsafe(24)
    cache.set(_key(code), True, CODE_LIFETIME.total_seconds())
    return f"{SIGN_IN_PATH}?code={code}"


def redeem(code: str) -> bool:
    return bool(cache.get(_key(code)) and cache.delete(_key(code)))


def _key(code: str) -> str:
    return f"sign-in:{hashlib.sha256(code.encode(errors='replace')).hexdigest()}"
