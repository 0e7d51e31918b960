"""The three ways in: the bearer token, a one-time sign-in code, and the cookie that it buys."""

import secrets
import time
from datetime import timedelta

from django.conf import settings
from django.core import signing
from django.utils.crypto import constant_time_compare, salted_hmac

SIGN_IN_PATH = "/sign-in"
CODE_LIFETIME = timedelta(minutes=30)
COOKIE_LIFETIME = timedelta(days=30)

_COOKIE_SALT = "emerge.browser"
_code_deadlines: dict[str, float] = {}


def is_token(candidate: str) -> bool:
    return bool(candidate) and constant_time_compare(candidate, settings.EMERGE_TOKEN)


def new_sign_in_path() -> str:
    code = secrets.token_urlsafe(24)
    _code_deadlines[code] = time.time() + CODE_LIFETIME.total_seconds()
    return f"{SIGN_IN_PATH}?code={code}"


def redeem(code: str) -> bool:
    return time.time() < _code_deadlines.pop(code, 0)


def cookie_name() -> str:
    """A name of this home's own, since a browser shares its cookies between a host's ports."""
    return f"emerge_{salted_hmac(_COOKIE_SALT, 'name', algorithm='sha256').hexdigest()[:12]}"


def new_cookie() -> str:
    return signing.TimestampSigner(salt=_COOKIE_SALT).sign("browser")


def is_signed_in(cookies: dict[str, str]) -> bool:
    signer = signing.TimestampSigner(salt=_COOKIE_SALT)
    try:
        signer.unsign(cookies.get(cookie_name(), ""), max_age=COOKIE_LIFETIME)
    except signing.BadSignature:
        return False
    return True
