"""One person's machines, each with a real daemon, and the bare repository between them."""

import itertools
import json
import lzma
import subprocess
from contextlib import contextmanager

import pyrage

from tests.connectors.hub.team import git
from tests.daemon import EMERGE, PATIENCE_S, wait_until
from tests.memory.person import Person

BRANCH, PASSPHRASE = "emerge-profile", "otter gravel lantern plum viaduct"
_numbers = itertools.count()


class Remote:
    def __init__(self, folder):
        self.path = folder / "my profile.git"
        self.path.mkdir()
        git(self.path, "init", "--bare", "-q")

    @property
    def head(self):
        return git(self.path, "rev-parse", BRANCH).strip()

    def read(self, name, commit=BRANCH):
        return self._bytes("cat-file", "blob", f"{commit}:{name}")

    def every_object(self):
        return self._bytes("cat-file", "--batch-all-objects", "--batch")

    def put(self, name, data):
        """A commit on top, as whoever holds the remote can make."""
        stream = (
            f"commit refs/heads/{BRANCH}\ncommitter X <x@example.com> 1 +0000\ndata 0\n"
            f"from {self.head}\nM 100644 inline {name}\ndata {len(data)}\n"
        )
        git(self.path, "fast-import", "--quiet", given=stream.encode() + data + b"\n")

    def point_at(self, commit):
        git(self.path, "update-ref", f"refs/heads/{BRANCH}", commit)

    def _bytes(self, *words):
        return subprocess.run(["git", *words], cwd=self.path, capture_output=True).stdout


class Machine(Person):
    """It reaches the remote through a link of its own, so that it alone can go offline."""

    def plug_into(self, remote):
        self.remote = remote
        self.link = remote.path.with_name(f"link-{next(_numbers)}.git")
        self.link.symlink_to(remote.path)
        return self

    def enter(self, action, *more, passphrase=PASSPHRASE):
        words = ["profile", "sync", action, "--remote", self.link, "--passphrase-stdin", *more]
        return subprocess.run(
            [EMERGE, *words],
            env=self.daemon.env,
            input=f"{passphrase}\n",
            capture_output=True,
            text=True,
            timeout=PATIENCE_S,
        )

    def start_again(self):
        """It comes back on another port."""
        self.agent.__exit__(None, None, None)
        self.daemon.start()
        self.agent.__enter__()

    def cli(self, *words):
        return self.daemon.cli("profile", "sync", *words)

    def attempt(self, action="now", **body):
        return self.daemon.http.post(f"/api/profile/sync/{action}", json=body).json()

    def sync(self):
        return self.post("/sync/now")

    def served(self):
        """By the generation, which is what an agent is given."""
        texts = (self.get("/text", domain=domain)["text"] for domain in ("design", "write"))
        lines = (line for text in texts for line in text.splitlines() if line.startswith("- "))
        return {line[2:].partition(" (")[0] for line in lines}

    def edit(self, rule, text):
        self.post("/edit", rule_id=self.rule(rule)["rule_id"], text=text)

    @property
    def key(self):
        return self.daemon.home / "profile-sync.key"

    def state(self):
        """What the remote holds, opened with this machine's key."""
        sealed = self.remote.read("profile.age")
        return json.loads(lzma.decompress(pyrage.decrypt(sealed, [self.identity()])))

    def write_state(self, state):
        packed = lzma.compress(json.dumps(state).encode(), preset=0)
        self.remote.put("profile.age", pyrage.encrypt(packed, [self.identity().to_public()]))

    def identity(self):
        return pyrage.x25519.Identity.from_str(self.key.read_text().strip())

    @contextmanager
    def offline(self):
        self.link.unlink()
        # This waits for a sync that had already begun.
        self.attempt()
        try:
            yield
        finally:
            self.link.symlink_to(self.remote.path)


def settle(*machines):
    """Sync in turns until a whole round moves nothing, which must be soon."""
    for _ in range(5):
        before = machines[0].remote.head
        replies = [machine.sync() for machine in machines]
        if machines[0].remote.head == before and not any(reply["pulled"] for reply in replies):
            return replies
    raise AssertionError("The machines never came to rest.")


def agree(*machines):
    """The rules that they all serve, as one and the same generation."""
    assert not any(reply["conflict"] for reply in settle(*machines))
    assert len({machine.get()["generation"] for machine in machines}) == 1
    return machines[0].served()


def soon_serves(machine, text):
    wait_until(lambda: text in machine.served())
