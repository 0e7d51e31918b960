"""The daemon's folder: its token, its lock, and the note of where it listens."""

import json
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from emerge_site import environment
from journal.errors import ConflictError, EmergeError

if TYPE_CHECKING:
    import psutil

# `emerge-hook` takes the daemon's lock for an instant, to see whether it is free.
_LOOK_S = 0.5


@dataclass(frozen=True)
class Address:
    host: str
    port: int
    pid: int
    # Random for each run and repeated by /health, which tells this daemon from any other program.
    instance: str

    @property
    def url(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"http://{host}:{self.port}"


class Home:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.database = path / "emerge.sqlite3"
        self.connectors = path / "connectors"
        self.start_failure = path / "start-failure.txt"
        self._token = path / "token"
        self._pointer = path / "shared-home"
        self._address = path / "daemon.json"

    @classmethod
    def from_environment(cls) -> "Home":
        return cls(environment.path("EMERGE_HOME", Path("~/.emerge")))

    def prepare(self) -> None:
        """Make what is missing, and close the folder and its token to other users."""
        from filelock import FileLock  # Slow to import, and no client command needs it.

        try:
            self.path.mkdir(parents=True, exist_ok=True)
            self.path.chmod(0o700)
            self.connectors.mkdir(exist_ok=True)
            with FileLock(self.path / "token.lock"):
                if not self.token():
                    self._token.write_text(secrets.token_hex(32), encoding="ascii")
            self._token.chmod(0o600)
        except OSError as error:
            raise EmergeError(
                f"{self.path} cannot be Emerge's home: {error.strerror}. "
                "Set EMERGE_HOME to a folder of your own."
            ) from None

    def token(self) -> str:
        """The bearer token, or an empty string while the home has none."""
        try:
            return self._token.read_text(encoding="ascii").strip()
        except (FileNotFoundError, NotADirectoryError):
            return ""
        except (OSError, UnicodeDecodeError) as error:
            raise EmergeError(
                f"{self._token} cannot be read: {error}. "
                "Delete it, and `emerge serve` makes another."
            ) from None

    def shared(self) -> "Home":
        """The home whose files its daemon uses: that of its PostgreSQL database, or itself."""
        if environment.text("EMERGE_DATABASE_URL") and self._pointer.is_file():
            return Home(Path(self._pointer.read_text(encoding="utf-8")))
        return self

    def share(self, other: "Home") -> None:
        """Use that home's files. The commands and the plugin find its token here too."""
        if other.path.samefile(self.path):
            self._pointer.unlink(missing_ok=True)
        else:
            other.prepare()
            self._pointer.write_text(str(other.path), encoding="utf-8")
            self._token.write_text(other.token(), encoding="ascii")

    @contextmanager
    def locked(self, *, seats: int = 1) -> Iterator[int]:
        """Take the first free seat of this home. The system frees it however the process ends."""
        from filelock import FileLock, Timeout

        for seat in range(1, seats + 1):
            name = "daemon" if seat == 1 else f"daemon-{seat}"
            try:
                held = FileLock(self.path / f"{name}.lock").acquire(timeout=_LOOK_S)
            except Timeout:
                continue
            self._address = self.path / f"{name}.json"
            with held:
                self._address.unlink(missing_ok=True)
                try:
                    yield seat
                finally:
                    self._address.unlink(missing_ok=True)
            return
        address = self.address()
        where = f" at {address.url} (pid {address.pid})" if address else ""
        raise ConflictError(
            f"Emerge is already running on {self.path}{where}. "
            "Run `emerge stop`, or set EMERGE_HOME to another folder."
        )

    def publish(self, address: Address) -> None:
        draft = self._address.with_suffix(".draft")
        draft.write_text(json.dumps({"url": address.url, **asdict(address)}), encoding="utf-8")
        self.start_failure.unlink(missing_ok=True)
        draft.replace(self._address)

    def address(self) -> Address | None:
        return next(iter(self.addresses().values()), None)

    def addresses(self) -> dict[Path, Address]:
        """Where each seat's last daemon said that it listens, by its lock. It may have died."""
        found = {}
        for path in sorted(self.path.glob("daemon*.json"), key=lambda path: path.stem):
            with suppress(OSError, ValueError, KeyError, TypeError):
                note = json.loads(path.read_bytes())
                found[path.with_suffix(".lock")] = Address(
                    str(note["host"]), int(note["port"]), int(note["pid"]), note["instance"]
                )
        return found

    def daemon_process(self) -> "psutil.Process | None":
        return next(self.daemon_processes(), None)

    def daemon_processes(self) -> Iterator["psutil.Process"]:
        """Healthy or not. Pids are reused, so a process must have its seat's lock open."""
        # Slow to import, and most commands have no use for it.
        import psutil

        for lock, address in self.addresses().items():
            with suppress(psutil.Error, ValueError):
                process = psutil.Process(address.pid)
                if lock.resolve() in {Path(file.path) for file in process.open_files()}:
                    yield process
