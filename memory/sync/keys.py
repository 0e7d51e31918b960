"""The age identity that a person's machines share, and the passphrase that recovers it.

Its recipient is as secret as it is: that is why only those machines can write a state.
"""

import os
import subprocess
import sys
import unicodedata
from dataclasses import dataclass, field
from pathlib import Path

import pyrage
from django.conf import settings
from pyrage.x25519 import Identity

from journal.errors import ConflictError, InvalidInputError
from memory.sync import wrapping

_SHORTEST, _FEWEST_DISTINCT = 16, 8
_RUNS = ("0123456789" * 2, "abcdefghijklmnopqrstuvwxyz", "qwertyuiopasdfghjklzxcvbnm")
_WELL_KNOWN = ("password", "passphrase", "correcthorsebatterystaple")


@dataclass(frozen=True)
class Key:
    identity: Identity = field(repr=False)
    # The identity under the passphrase, as the remote holds it.
    wrapped: bytes

    @classmethod
    def new(cls, passphrase: str) -> "Key":
        identity = Identity.generate()
        return cls(identity, _scrypt("wrap", f"{identity}\n".encode(), passphrase))

    @classmethod
    def recover(cls, wrapped: bytes, passphrase: str) -> "Key":
        try:
            text = _scrypt("unwrap", wrapped, passphrase).decode()
            return cls(Identity.from_str(text.strip()), wrapped)
        except (UnicodeDecodeError, pyrage.IdentityError):
            raise ConflictError("What that passphrase opens on the remote is no key.") from None

    @classmethod
    def load(cls) -> "Key":
        plain, wrapped = _files()
        try:
            return cls(Identity.from_str(plain.read_text().strip()), wrapped.read_bytes())
        except (OSError, UnicodeDecodeError, pyrage.IdentityError):
            raise ConflictError(
                f"The key in {plain} is missing or damaged. Run `emerge profile sync leave`, and "
                "then `join` with your passphrase."
            ) from None

    def save(self) -> None:
        discard()
        for path, data in zip(_files(), (f"{self.identity}\n".encode(), self.wrapped), strict=True):
            with os.fdopen(
                os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb"
            ) as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())

    def seal(self, data: bytes) -> bytes:
        sealed: bytes = pyrage.encrypt(data, [self.identity.to_public()])
        return sealed

    def open(self, sealed: bytes) -> bytes | None:
        """None if it was altered, or sealed with another key."""
        try:
            data: bytes = pyrage.decrypt(sealed, [self.identity])
        except (pyrage.DecryptError, OSError):
            return None
        return data


def discard() -> None:
    for path in _files():
        path.unlink(missing_ok=True)


def check_strength(passphrase: str) -> None:
    """Whoever holds the remote can guess at it for as long as they like."""
    rest = "".join(passphrase.casefold().split())
    for word in _WELL_KNOWN:
        rest = rest.replace(word, "")
    for run in _RUNS:
        for start in range(len(run) - 3):
            rest = rest.replace(run[start : start + 4], run[start + 3])
    repeats = rest in (rest * 2)[1:-1]
    few = len(set(rest)) < _FEWEST_DISTINCT
    if len(passphrase.strip()) < _SHORTEST or few or repeats or rest.isdigit():
        raise InvalidInputError(
            f"That passphrase is too easy to guess. Use at least {_SHORTEST} varied characters, "
            "such as five unrelated words."
        )


def _files() -> tuple[Path, Path]:
    home = Path(settings.EMERGE_HOME)
    return home / "profile-sync.key", home / "profile-sync.key.age"


def _scrypt(action: str, data: bytes, passphrase: str) -> bytes:
    # Keyboards differ in how they compose an accent.
    typed = unicodedata.normalize("NFC", passphrase).encode(errors="backslashreplace")
    done = subprocess.run(
        [sys.executable, "-P", wrapping.__file__, action],
        input=typed.hex().encode() + b"\n" + data,
        capture_output=True,
    )
    if done.returncode == wrapping.REFUSED:
        raise InvalidInputError(
            "That passphrase does not open the key on the remote. Nothing was changed."
        )
    if done.returncode:
        raise ConflictError(
            f"age ended with status {done.returncode} while it worked on the passphrase. It may "
            "need a gigabyte of free memory."
        )
    return done.stdout
