"""Generated Claude Code logs, with the shapes and proportions of working sessions."""

import json
import random
import sysconfig
import uuid
from collections import Counter
from datetime import UTC, datetime, timedelta
from pathlib import Path

SESSION_BYTES = (100_000, 2_500_000)
ASKS = [
    "Add a test for {0} before you change {1}.",
    "No, keep {0} as it is. Only rename {1}.",
    "Why does {0} call {1} twice? Look before you answer, and don't guess.",
    "Split {0} into two modules, one small commit for each step. Leave {1} alone.",
    "ok, now the same for {0}",
    "The café page still shows {0} — check it at phone width, and tell me what {1} returns.",
]


def write(home, size):
    """About `size` bytes of logs under `home`. Gives the bytes of each kind, and the prompts."""
    dice, totals = random.Random(0), Counter()
    # Tools mostly print source code, with its many quotes and line ends to escape.
    library = sorted(Path(sysconfig.get_path("stdlib")).glob("[a-h]*.py"))
    source = "".join(file.read_text(encoding="utf-8") for file in library)
    words = sorted({word for word in source.split() if word.isidentifier() and word.isascii()})
    while totals["bytes"] < size:
        session = _Session(dice, source, words, totals["logs"])
        path = home / ".claude/projects" / session.folder.replace("/", "-") / f"{session.id}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        totals["logs"] += 1
        end = min(size, totals["bytes"] + dice.randint(*SESSION_BYTES))
        with path.open("wb") as file:
            while totals["bytes"] < end:
                totals["prompts"] += 1
                for record in session.turn():
                    line = json.dumps(record, ensure_ascii=False, separators=(",", ":"))
                    written = file.write(f"{line}\n".encode())
                    totals["bytes"] += written
                    totals["results"] += written * ("toolUseResult" in record)
    return totals


class _Session:
    def __init__(self, dice, source, words, number):
        self.dice, self.source, self.words = dice, source, words
        self.id, self.last = self._uuid(), None
        self.folder = f"/home/dev/project{number % 12}"
        self.time = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(hours=30 * number)

    def turn(self):
        dice = self.dice
        asks = dice.choices(ASKS, k=dice.choice([1, 1, 1, 2, 3, 8]))
        text = " ".join(ask.format(*dice.sample(self.words, 2)) for ask in asks)
        yield self._user(text, promptSource="typed", origin={"kind": "human"})
        if dice.random() < 0.2:
            yield self._user(f"<system-reminder>{self._code(400)}</system-reminder>", isMeta=True)
        for _ in range(dice.randint(1, 12)):
            call = f"toolu_{dice.getrandbits(96):x}"
            name, given = dice.choice(
                [
                    ("Read", {"file_path": f"{self.folder}/{dice.choice(self.words)}.py"}),
                    ("Bash", {"command": f"pytest -q -k {dice.choice(self.words)}"}),
                    ("Edit", {"old_string": self._code(150), "new_string": self._code(200)}),
                ]
            )
            yield self._assistant({"type": "tool_use", "id": call, "name": name, "input": given})
            output = self._code(min(int(dice.lognormvariate(6.75, 1.2)), 60_000))
            result = {"tool_use_id": call, "type": "tool_result", "content": output}
            yield self._user([result], toolUseResult={"stdout": output, "interrupted": False})
        yield self._assistant({"type": "text", "text": " ".join(dice.sample(self.words, 60))})

    def _user(self, content, **more):
        return self._record("user", {"role": "user", "content": content}) | more

    def _assistant(self, block):
        usage = {"input_tokens": 4, "cache_read_input_tokens": 41_000, "output_tokens": 180}
        message = {"id": f"msg_{self.dice.getrandbits(96):x}", "type": "message", "usage": usage}
        message |= {"role": "assistant", "model": "example-model", "content": [block]}
        return self._record("assistant", message)

    def _record(self, kind, message):
        parent, self.last = self.last, self._uuid()
        self.time += timedelta(seconds=7)
        return {
            "parentUuid": parent,
            "isSidechain": False,
            "userType": "external",
            "cwd": self.folder,
            "sessionId": self.id,
            "version": "2.1.200",
            "gitBranch": "main",
            "entrypoint": "cli",
            "type": kind,
            "message": message,
            "uuid": self.last,
            "timestamp": f"{self.time:%Y-%m-%dT%H:%M:%S}.000Z",
        }

    def _code(self, length):
        start = self.dice.randrange(len(self.source) - length)
        return self.source[start : start + length]

    def _uuid(self):
        return str(uuid.UUID(int=self.dice.getrandbits(128), version=4))
