"""Following the files and commands of watcher profiles, and emitting their lines as events."""

from __future__ import annotations

import contextlib
import hashlib
import json
import logging
import os
import re
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import IO, Any

from . import event_form, shaping
from .home import Home, RunnerError, write_whole
from .tails import LONGEST_LINE, Line, Splitter, Tail

logger = logging.getLogger(__name__)

Emit = Callable[[dict[str, Any]], None]
_POLL_S = 0.25
_FIRST_BACK_OFF_S, _LONGEST_BACK_OFF_S = 1.0, 60.0
_LONGEST_END_S = 5.0
_CHUNK = 2**16
# What a command prints this soon may be history, as the first lines of `tail -f` are.
_OPENING_S = 3.0


class _Follower:
    """One source, in a thread of its own."""

    def __init__(self, profile: shaping.Profile, source: Mapping[str, Any], emit: Emit) -> None:
        # An edit of the parser changes these, and leaves the source running.
        self.profile, self.source = profile, source
        self.problem = ""
        # How many lines the parser has passed over, until it matches one.
        self._unmatched: int | None = 0
        self._refusal = ""
        self._emit = emit
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="source", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()

    def join(self) -> None:
        self._thread.join(_LONGEST_END_S)

    def problems(self) -> list[str]:
        found = [self.problem] if self.problem else []
        name = self.source["path"] or self.source["run"][:100]
        if self._refusal:
            found.append(f"A line of `{name}` was passed over. {self._refusal}")
        if count := self._unmatched:
            found.append(f"The parser has matched no line of `{name}` yet, out of {count}.")
        return [f"{self.profile['connector']}: {problem}" for problem in found]

    def _run(self) -> None:
        raise NotImplementedError

    def _tell(self, text: str, **known: object) -> None:
        try:
            event = shaping.event_of(self.profile, self.source, text)
        except re.error as error:
            raise RunnerError(f"This machine's Python cannot use the parser: {error}.") from None
        except RecursionError:
            return
        if event:
            self._unmatched = None
            event.update(known)
            try:
                event_form.check(event)
            except event_form.MalformedError as error:
                self._refusal = str(error)
            else:
                self._emit(event)
        elif self._unmatched is not None:
            self._unmatched += 1


class _File(_Follower):
    def __init__(
        self, profile: shaping.Profile, source: Mapping[str, Any], emit: Emit, state: Path
    ) -> None:
        super().__init__(profile, source, emit)
        self._tail = Tail(_path_of(source), state, source["encoding"])

    def start(self) -> None:
        # Whatever is written once `follow` has returned is read.
        with contextlib.suppress(RunnerError, LookupError):
            self._tail.begin()
        super().start()

    def _run(self) -> None:
        pause = 0.0
        while not self._stopping.wait(pause):
            try:
                pause = 0.0 if self._tail.poll(self._take) else _POLL_S
            except (RunnerError, LookupError) as error:
                self.problem, pause = str(error), _FIRST_BACK_OFF_S
            else:
                self.problem = self._notice()
        self._tail.close()

    def _take(self, line: Line) -> None:
        self._tell(
            line.text, message_id=line.id, ts_ms=line.latest_ms, earliest_ms=line.earliest_ms
        )

    def _notice(self) -> str:
        path = self._tail.path
        if not path.exists():
            return f"{path} does not exist yet."
        if count := self._tail.overlong:
            return f"Lines of {path} over {LONGEST_LINE} characters were passed over: {count}."
        return ""


class _Command(_Follower):
    def __init__(
        self,
        profile: shaping.Profile,
        source: Mapping[str, Any],
        emit: Emit,
        environment: Mapping[str, str] | None,
    ) -> None:
        super().__init__(profile, source, emit)
        self._environment = environment
        self._keeper: subprocess.Popen[bytes] | None = None
        self._complaint = ""
        self._waited_s = 0.0

    def stop(self) -> None:
        super().stop()
        if self._keeper and self._keeper.stdin:
            self._keeper.stdin.close()

    def _run(self) -> None:
        back_off = _FIRST_BACK_OFF_S
        while not self._stopping.is_set():
            started, self._waited_s = time.monotonic(), 0.0
            try:
                ending = f"ended with code {self._run_once()}"
            except (OSError, ValueError, LookupError, RunnerError) as error:
                ending, self._complaint = "could not be followed", str(error)
            if time.monotonic() - started > _LONGEST_BACK_OFF_S:
                back_off = _FIRST_BACK_OFF_S
            again = f"and starts again in {back_off:.0f} s. {self._complaint}"
            self.problem = f"The command `{self.source['run'][:100]}` {ending}, {again}".strip()
            self._stopping.wait(back_off)
            back_off = min(back_off * 2, _LONGEST_BACK_OFF_S)

    def _run_once(self) -> int:
        keeper = self._keeper = subprocess.Popen(
            [sys.executable, "-I", str(Path(__file__).with_name("keeper.py")), self.source["run"]],
            cwd=Path.home(),
            env=self._environment,
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            # What kills the runner's group must leave the keeper to do its work.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        assert keeper.stdin and keeper.stdout
        self.problem = self._complaint = ""
        listener = threading.Thread(target=self._note_complaints, args=[keeper.stderr], daemon=True)
        listener.start()
        try:
            unfinished = [] if self._stopping.is_set() else self._read(keeper.stdout)
        finally:
            keeper.stdin.close()
            keeper.stdout.close()
            keeper.wait()
        # A command that was cut short may have left half a line.
        for text in unfinished if keeper.returncode == 0 else ():
            self._take(text)
        listener.join(_LONGEST_END_S)
        return keeper.returncode

    def _read(self, output: IO[bytes]) -> list[str]:
        """Until it ends. Gives the last line, if that has no line break."""
        splitter, pending, midline = None, b"", False
        # Only waiting counts, since a long history takes a while to pass on.
        asked = time.monotonic()
        while data := output.read(_CHUNK):
            self._waited_s += time.monotonic() - asked
            splitter = splitter or Splitter(self.source["encoding"], data)
            pending += data
            used = splitter.whole(pending)
            for _, text in splitter.lines(pending[:used], skip_first=midline):
                self._take(text)
            pending, midline = pending[used:], midline and not used
            if len(pending) > 4 * LONGEST_LINE:
                pending, midline = pending[len(pending) - len(pending) % splitter.width :], True
            asked = time.monotonic()
        last = splitter.lines(pending + splitter.newline, skip_first=midline) if splitter else ()
        return [text for _, text in last]

    def _take(self, text: str) -> None:
        opening = self._waited_s < _OPENING_S
        self._tell(text, **({"earliest_ms": event_form.UNDATED_MS} if opening else {}))

    def _note_complaints(self, errors: IO[bytes]) -> None:
        with errors:
            while data := errors.read(_CHUNK):
                if lines := data.decode(errors="replace").strip().splitlines():
                    self._complaint = lines[-1][:200]


class Sources:
    """It starts with the profiles that it was last sent, so nothing waits for the daemon."""

    def __init__(
        self, home: Home, emit: Emit, *, environment: Mapping[str, str] | None = None
    ) -> None:
        self._home, self._emit, self._environment = home, emit, environment
        self._offsets = home.path / "offsets"
        self._lock = threading.Lock()
        self._followers: dict[str, _Follower] = {}
        self._profiles: list[dict[str, Any]] = []
        self._stopped = False
        self._problem = ""
        try:
            self._profiles = shaping.saved_profiles(home)
        except RunnerError as error:
            self._problem = str(error)
        self._start()

    def follow(self, profiles: list[dict[str, Any]]) -> None:
        """Follow these and no others."""
        with self._lock:
            if self._stopped or (profiles == self._profiles and not self._problem):
                return
            self._profiles, self._problem = profiles, ""
            self._start()
            try:
                # A source that comes back later starts from the end again.
                for state in self._offsets.glob("*.json"):
                    if state.stem not in self._followers:
                        state.unlink()
                self._home.path.mkdir(mode=0o700, parents=True, exist_ok=True)
                write_whole(shaping.profiles_file(self._home), json.dumps(profiles).encode())
            except OSError as error:
                self._problem = f"The watcher profiles cannot be saved: {error}."
            logger.info("Following %d sources", len(self._followers))

    def problems(self) -> list[str]:
        found = [text for each in list(self._followers.values()) for text in each.problems()]
        return [*filter(None, [self._problem]), *found]

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
            self._end(list(self._followers))

    def _start(self) -> None:
        wanted = {
            _key(profile, source): (profile, source)
            for profile in self._profiles
            for source in profile["sources"]
            if source["type"] in ("file", "command")
        }
        self._end([key for key in self._followers if key not in wanted])
        for key, (profile, source) in wanted.items():
            if follower := self._followers.get(key):
                follower.profile, follower.source = profile, source
                continue
            if source["type"] == "file":
                follower = _File(profile, source, self._emit, self._offsets / f"{key}.json")
            else:
                follower = _Command(profile, source, self._emit, self._environment)
            self._followers[key] = follower
            follower.start()

    def _end(self, keys: list[str]) -> None:
        ending = [self._followers.pop(key) for key in keys]
        for follower in ending:
            with contextlib.suppress(OSError):
                follower.stop()
        for follower in ending:
            follower.join()


def _path_of(source: Mapping[str, Any]) -> Path:
    named: str = os.path.expanduser(source["path"])  # noqa: PTH111 - never raises
    return Path.home() / os.path.expandvars(named)


def _key(profile: shaping.Profile, source: Mapping[str, Any]) -> str:
    path = os.path.normpath(_path_of(source))
    identity = [profile["connector"], path, source["run"], source["encoding"]]
    return hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:16]
