import json
import os
import tracemalloc

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from memory.logs import history
from memory.logs.files import LONGEST_LINE
from memory.logs.places import Places
from memory.logs.records import Skipped
from tests.memory.logs.homes import SAMPLES, Logs, as_line, user


def test_an_odd_line_loses_no_neighbour(logs):
    logs.claude(
        "s",
        b"\xef\xbb\xbf" + as_line(user("after a BOM")).replace(b"\n", b"\r\n"),
        b"\r\n",
        as_line(user("caf?")).replace(b"?", b"\xe9"),
        as_line(user("one?line")).replace(b"?", "\u2028".encode()),
        b"\0" * 99 + as_line(user("after a crash\0")),
        {"type": "something-new", "message": 7, "uuid": []},
        user("odd fields", cwd=7, sessionId={}, uuid=None, entrypoint=[]),
        user({"text": "no list"}),
        *(b"[1]\n", b'{"type": "assistant", "message": {\n', b"[" * 100_000 + b"\n"),
        user("no time", timestamp="yesterday"),
        user("last"),
        as_line(user("half"))[:40],
    )

    texts = ["after a BOM", "caf\ufffd", "one\u2028line", "after a crash", "odd fields", "last"]
    assert logs.texts() == texts
    assert logs.remarks == "Skipped 5 broken lines.\n"


def test_what_is_no_readable_file_is_named_and_passed_over(logs):
    folder = logs.claude("s", user("kept")).parent
    os.mkfifo(folder / "fifo.jsonl")
    (folder / "folder.jsonl").mkdir()
    (folder / "loop.jsonl").symlink_to("loop.jsonl")
    (folder / "._s.jsonl").write_bytes(b"\0\5\x16\7")
    (folder.parent / "twin").symlink_to(folder)
    (logs.home / ".codex/sessions").mkdir(parents=True)
    (logs.home / ".codex/sessions/up").symlink_to(".")

    assert logs.texts() == ["kept"]
    assert "fifo.jsonl: Not a regular file" in logs.remarks
    assert "loop.jsonl: Too many levels" in logs.remarks


def test_a_session_id_is_one_word_that_fits_and_stays_distinct(logs):
    names = ["a b", "a\tb", "x" * 300, "x" * 301]
    logs.claude("s", *(user("hello", sessionId=name) for name in names))
    logs.claude(os.fsdecode(b"caf\xe9"), user("hello"))

    sessions = {session for session, _ in logs.said()}
    assert len(sessions) == 5
    assert all(len(name.encode()) <= 200 and name.split() == [name] for name in sessions)


def test_a_line_past_the_cap_is_skipped_without_being_held(logs):
    with logs.claude("s", user("before")).open("ab") as file:
        file.truncate(8 * LONGEST_LINE)
    logs.claude("s", b"\n", user("after"))
    skipped = Skipped()

    tracemalloc.start()
    texts = [prompt.text for prompt in history.prompts(Places(logs.home), skipped)]
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert (texts, skipped) == (["before", "after"], Skipped(long_lines=1))
    assert peak < 3 * LONGEST_LINE


LINES = [
    (path.relative_to(SAMPLES).parts[1:], json.loads(line))
    for path in sorted(SAMPLES.rglob("*.json*"))
    if path.suffix != ".zst" and not path.name.startswith("expected")
    for line in path.read_text().splitlines()
]
TEXTS = st.text(st.characters() | st.sampled_from("\0\ud800 {"), max_size=8)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXTS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(TEXTS, inner, max_size=2),
    max_leaves=3,
)


def spoilt(record, value):
    """Each copy of the record that has this value in one place."""
    yield value
    if isinstance(record, dict):
        for name, field in record.items():
            yield from (record | {name: copy} for copy in spoilt(field, value))
    elif isinstance(record, list):
        for number, field in enumerate(record):
            yield from ([*record[:number], copy] for copy in spoilt(field, value))


@settings(max_examples=30, suppress_health_check=list(HealthCheck))
@given(value=VALUES, noise=st.binary(max_size=20))
def test_no_line_can_crash_a_reader(tmp_path_factory, value, noise):
    logs = Logs(tmp_path_factory.mktemp("spoilt"))
    for parts, record in LINES:
        lines = [*spoilt(record, value), noise + b"\n"] if parts[-1].endswith("l") else []
        logs.write("/".join(parts), *lines or [[*spoilt(record, value)][-1 - len(noise) % 5]])

    places = Places(logs.home)
    for turn in (*history.prompts(places, Skipped()), *history.tool_calls(places, Skipped())):
        stored = json.dumps(turn, default=str, ensure_ascii=False, allow_nan=False).encode()
        assert b"\\u0000" not in stored
        assert turn.session.split() == [turn.session]
