"""OpenCode: SQLite databases, and before them a JSON file for each session, message and part."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from memory.logs import files
from memory.logs import opencode_stores as stores
from memory.logs.fields import record_of, session_id, text_of, time_of
from memory.logs.reader import Reader, Turns
from memory.logs.records import Prompt, Skipped, ToolCall
from memory.logs.typed import joined

_DATABASE = re.compile(r"opencode(?:-.+)?\.db")


class OpenCode(Reader):
    host = "opencode"

    def find(self, skipped: Skipped) -> Iterator[Path]:
        """The newest store first, since migrations leave copies behind."""
        root = self.places.folder("XDG_DATA_HOME", ".local/share") / "opencode"
        databases = [
            path for path in files.entries(root, skipped) if _DATABASE.fullmatch(path.name)
        ]
        databases.sort(key=lambda path: path.name != "opencode.db")
        if (named := self.places.overrides.get("OPENCODE_DB", ":memory:")) != ":memory:":
            databases.insert(0, root / named)
        yield from dict.fromkeys(databases)
        for project in files.entries(root / "storage" / "session", skipped):
            yield from files.entries(project, skipped, ".json")
        for project in files.entries(root / "project", skipped):
            yield from files.entries(project / "storage" / "session" / "info", skipped, ".json")

    def files_of(self, log: Path) -> Iterable[Path]:
        if log.suffix == ".json":
            return stores.files_of_session(log)
        return [log, stores.journal_of(log)]

    def prompts(self, log: Path, skipped: Skipped) -> Iterator[Prompt]:
        for message, turns in self._messages(log, "user", skipped):
            parts = [part for part in message.parts if part.get("type") == "text"]
            text = joined(
                text_of(part.get("text"))
                for part in parts
                if not part.get("synthetic") and not part.get("ignored")
            )
            yield from turns.prompt(text, message.created, place=message.id)
            if parts and not text and (time := time_of(message.created)):
                key = turns.key_of(message.id)
                yield Prompt(self.host, session_id(turns.session), key, time, "", "")

    def calls(self, log: Path, skipped: Skipped) -> Iterator[ToolCall]:
        for message, turns in self._messages(log, "assistant", skipped):
            tools = (part for part in message.parts if part.get("type") == "tool")
            for number, part in enumerate(tools):
                name, state = part.get("tool", part.get("name")), record_of(part.get("state"))
                place = f"{message.id} {number}"
                if call := turns.call(name, state.get("input"), message.created, place=place):
                    details = record_of(state.get("metadata") or state.get("structured"))
                    ok = state.get("status") == "completed" and not details.get("exit")
                    yield call._replace(ok=ok)

    def _messages(
        self, log: Path, role: str, skipped: Skipped
    ) -> Iterator[tuple[stores.Message, Turns]]:
        read = stores.in_files if log.suffix == ".json" else stores.in_database
        turns = Turns(self.host, "", skipped)
        for message in read(log, skipped):
            session = message.session
            if message.role != role or session.is_child:
                continue
            written, begun = time_of(message.created), time_of(session.created)
            # A fork copies messages under new ids, with their old times.
            if not (written and begun and written < begun):
                turns.session, turns.folder = session.id, session.folder
                yield message, turns
