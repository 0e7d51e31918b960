"""Whatever a parser of ours is given, it answers or refuses. What it can write, it reads back."""

import contextlib
import io
import json
import re
import shlex
import sqlite3
from datetime import date

import yaml
from hypothesis import example, given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from connectors.packages import archive, layout
from connectors.packages.archive import Member
from journal.errors import EmergeError, InvalidInputError
from journal.json_text import parse_json
from memory.evolution import archives, classifying, note_text
from memory.files import blocks, reading
from memory.files.documents import Document
from memory.models.notes import Note, Scope
from pipelines import definitions
from pipelines.crystallizer import command_text, sql_text
from pipelines.crystallizer.pieces import Piece
from pipelines.effects import UNSEEN, change_in_sql
from pipelines.effects.shell_syntax import read_script
from pipelines.steps.conditions import Condition
from pipelines.steps.host import StepError
from pipelines.steps.shell_lines import ShellLine
from pipelines.steps.templates import Template
from pipelines.steps.urls import Url
from pipelines.yaml_text import dump_metadata, parse_yaml
from policy.signatures import Signature
from runners import route_map
from runners.kernel import frames
from runners.operators.profiles import WatcherProfile

quickly = settings(max_examples=100)


def made_of(pieces):
    """Text from the pieces of a syntax, which `¦` parts, and from a few that trouble any."""
    odd = ["\n", " ", "\t", "\r", "\xa0", "é", "İ", "٣", "²", "語", "📈"]
    return st.lists(st.sampled_from([*pieces.split("¦"), *odd]), min_size=1, max_size=14).map(
        "".join
    )


def json_of(texts, keys):
    leaves = (
        st.none()
        | st.booleans()
        | st.integers()
        | st.floats(allow_nan=False, allow_infinity=False)
        | texts
    )
    return st.recursive(
        leaves,
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3),
        max_leaves=6,
    )


def spoilt(document, values):
    """The document with one of these values in the place of any one part."""

    def places(node):
        yield ()
        if isinstance(node, dict | list):
            for key in node if isinstance(node, dict) else range(len(node)):
                yield from ((key, *rest) for rest in places(node[key]))

    def put(node, place, value):
        if not place:
            return value
        changed = node.copy()
        changed[place[0]] = put(node[place[0]], place[1:], value)
        return changed

    return st.builds(put, st.just(document), st.sampled_from([*places(document)]), values)


def refusal():
    return contextlib.suppress(EmergeError, StepError)


TEXT = st.text(st.characters(codec="utf-8"), max_size=12) | made_of(
    "no¦1¦: ¦#¦-¦'¦\"¦\\¦\x85¦\u2028"
)
VALUES = json_of(TEXT, TEXT)
TEMPLATES = made_of("{{¦}}¦{{ a }}¦{{ a.0 }}¦a¦.b¦[-1]¦|¦| int¦| float¦{{ a | int }}¦{{ range ¦end")
SHELL = made_of(
    "{{ a }}¦{{ a }}¦'¦\"¦`¦$¦$(¦(¦)¦${¦}¦\\¦<<E¦<<'E'¦\nE\n¦|¦;¦#¦>¦echo ¦sqlite3 d ¦sh -c ¦case "
    "¦ in ¦--to=¦-n¦https://h/¦?k=¦.."
)
SQL = made_of(
    "select ¦ from t¦ where a = ¦ IN (¦1¦-2¦1.50¦'x'¦'¦\"¦, ¦)¦(¦?¦%s¦:n¦--¦/*¦*/¦;¦ limit "
    "¦insert into t (a) values (¦ between ¦ and "
)
MARKDOWN = made_of(
    "- ¦\n- ¦\n  - ¦\n1. ¦\n# ¦\n> ¦Never¦Design¦:¦ push¦Action: ¦Evidence: ¦\n```\n¦---\n¦<!--¦-->"
    "¦\ufeff¦**¦(in this project)¦\n" + blocks.block_of("- Test first\n").decode() + "\n"
)
STEPS = {
    "args": {"type": "object", "properties": {"a": {"pattern": "x"}}, "required": ["a"]},
    "requires": ["gpu"],
    "trigger": {"app": "shop", "event_type": "sold", "args": {"a": "payload.a"}},
    "steps": [
        {"type": "cli_poll", "run": "echo {{ a }}", "until": "x", "timeout_s": 1},
        {"type": "branch", "condition": "a > 1", "when": [{"type": "derive", "set": {"b": 1}}]},
        {
            "type": "http_post",
            "url": "{{ a }}",
            "headers": {"a": "b"},
            "body": {},
            "expect_status": 200,
        },
        {
            "type": "connector_call",
            "args": {"connector": "a", "pipeline": "b"},
            "extract": {"a": "b"},
        },
        {"type": "bash", "run": "ls", "shell": "bash", "needs": ["A"], "exit_codes": [0]},
        {"type": "grep", "pattern": "a", "output_mode": "content", "head_limit": 3},
        {"type": "take", "from": "a", "save_as": "b", "pattern": "a", "path": "a", "prefix": "a"},
        {"type": "python", "code": "1", "args": {"a": 1}},
    ],
    "verify": [{"type": "expect", "value": "a", "equals": 1}],
}
ARCHIVE = {
    "archive_id": "RC-1",
    "created_at": "2026-03-10T17:15:00Z",
    "state": {"current_goal": "Ship", "done": ["Lesson: test"], "blockers": ["The key"]},
}
PACKAGE = layout.write("shop", {"shop.read.a": layout.Entry()}, {"NOTES.md": Member(b"Cents")})


@quickly
@given(TEMPLATES, VALUES)
def test_any_template_is_filled_or_refused(source, value):
    with refusal():
        template = Template.parse(source)
        assert template.references or template.text({}) == source
        template.value({"a": value})


@quickly
@given(TEMPLATES | TEXT)
def test_a_value_is_never_read_as_a_template(value):
    assert Template.parse("<{{ a }}|{{ b }}>").text({"a": value, "b": 1}) == f"<{value}|1>"


OPERANDS = made_of("a¦'¦1¦.¦e999¦-¦{{¦}}¦|") | st.sampled_from(
    ["a", "a.0", "{{ a }}", "1e999", "''", "null"]
)


@quickly
@given(OPERANDS, st.sampled_from(["==", "!=", "<", ">=", "="]), OPERANDS, VALUES)
def test_any_condition_is_decided_or_refused(left, sign, right, value):
    with refusal():
        assert Condition.parse(f"{left} {sign} {right}").holds({"a": value}) in (True, False)


@quickly
@given(st.integers(), st.integers(), st.sampled_from([int, str, "{}.0".format]))
def test_numbers_compare_as_numbers_however_they_arrive(left, right, spelled):
    for sign, wanted in (("<", left < right), ("==", left == right), (">=", left >= right)):
        assert Condition.parse(f"a {sign} {right}").holds({"a": spelled(left)}) == wanted


@quickly
@given(made_of("{{ a }}¦/¦?¦=¦#¦%¦..¦@¦:"), TEXT)
def test_no_value_moves_a_url_to_another_host(rest, value):
    with refusal():
        url = Url.parse(f"https://shop.example/{rest}").text({"a": value})
        assert re.fullmatch(r"https://shop\.example/[!-~]*", url)


@settings(max_examples=300)
@given(SHELL)
def test_each_template_in_any_shell_line_is_placed_or_refused(source):
    with refusal():
        line = ShellLine.parse(source)
        assert UNSEEN not in line.command
        assert all(name in line.command for name in line.environment({"a": "1"}))


@quickly
@given(st.lists(SHELL, max_size=4))
def test_quoted_words_are_read_back_as_they_were(words):
    (command,) = read_script(shlex.join(["echo", *words])).commands

    assert [word.text for word in command.words] == ["echo", *words]


def spelled(tokens):
    return "".join(t.spelling or t.text if isinstance(t, Piece) else t for t in tokens)


@settings(max_examples=200)
@given(SQL, SHELL, st.booleans())
def test_the_pieces_of_sql_or_of_a_command_spell_it_exactly(sql, line, names):
    assert spelled(sql_text.tokens(sql, names=names)) == sql
    assert spelled(command_text.line_tokens(line, names=names)) == line
    sql_text.labels_of_marks(sql), sql_text.squeezed(sql), change_in_sql(sql)


@quickly
@given(
    st.lists(st.sampled_from([" ", "\n ", " /* a */ ", " -- a\n"]), min_size=6, max_size=6),
    st.sampled_from(["1.50", "'A  b'", "'-- a'", "'it''s'", "- -2", "(SELECT  2.0)"]),
)
def test_squeezed_sql_gives_the_same_rows(gaps, value):
    words = [
        f"SELECT {value}, 1  +  1",
        "FROM",
        "(SELECT 1 AS a)",
        "WHERE",
        value,
        f"IN ( {value} )",
    ]
    sql = "".join(word + gap for word, gap in zip(words, gaps, strict=True))

    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        long, short = database.execute(sql), database.execute(sql_text.squeezed(sql))
        assert long.fetchall() == short.fetchall()


@settings(max_examples=300)
@given(
    made_of(
        "a: ¦\n- ¦[¦]¦{¦}¦,¦? ¦&x ¦*x¦<<: ¦!!int ¦!!bool ¦!!timestamp ¦!!binary ¦!!set ¦!!omap ¦|"
        '¦2026-02-30¦0x_¦.inf¦1:1¦=¦"\\ud83d"¦"\\UFFFFFFFF"¦\0¦---¦trigger: ¦when: '
    )
)
def test_any_yaml_gives_json_or_is_refused(text):
    with contextlib.suppress(InvalidInputError):
        json.dumps(parse_yaml(text), ensure_ascii=False).encode()


@quickly
@given(st.dictionaries(TEXT, VALUES, max_size=3))
@example({"\xa0a": "one\x85two", "b\u3000": "one\n\x85"})
def test_the_yaml_that_is_written_is_read_back_the_same(metadata):
    text = definitions.Text.sent("", dump_metadata(metadata)).metadata_text

    assert parse_yaml(text) == metadata


@settings(max_examples=200)
@given(spoilt(STEPS, VALUES))
def test_any_pipeline_loads_or_is_refused(metadata):
    text = definitions.Text("", json.dumps(metadata))

    with contextlib.suppress(InvalidInputError):
        definitions.load(Signature.parse("shop.read.a"), text).parameters.problems({"a": "x"})


def test_the_pipeline_that_is_spoilt_above_loads():
    assert definitions.load(Signature.parse("shop.read.a"), definitions.Text("", json.dumps(STEPS)))


@quickly
@given(
    made_of("shop¦.¦read¦.read.¦a¦A¦/¦-¦1")
    | st.from_regex(r"[aA]\.read\.[a./]{1,5}", fullmatch=True)
)
def test_a_signature_reads_back_from_its_own_text(text):
    with contextlib.suppress(InvalidInputError):
        signature = Signature.parse(text)
        assert str(signature).isascii()
        assert Signature.parse(str(signature)) == signature


@quickly
@given(
    st.lists(st.dictionaries(TEXT, VALUES | st.just("\udcff"), max_size=2), max_size=3), st.data()
)
def test_a_kernels_frames_arrive_whole_or_not_at_all(messages, data):
    encoded = [frames.encode(message) for message in messages]
    cut = data.draw(st.integers(0, sum(map(len, encoded))))
    stream = io.BytesIO(b"".join(encoded)[:cut])

    whole = [m for n, m in enumerate(messages, 1) if sum(map(len, encoded[:n])) <= cut]
    assert list(iter(lambda: frames.receive(stream), None)) == whole


@settings(max_examples=200)
@given(MARKDOWN)
def test_each_rule_in_any_markdown_names_one_of_its_lines(text):
    with refusal():
        found = reading.read(Document(path="you.md", text=text))
        lines = range(1, len(re.split(r"\r\n?|\n", text)) + 1)
        assert all(rule.line in lines and rule.text for rule in found.rules)
        assert all(line in lines for line, _ in found.skipped)


@quickly
@given(MARKDOWN.map(str.encode))
def test_a_block_that_is_added_and_taken_out_leaves_the_file_as_it_was(data):
    with refusal():
        if marked := blocks.find(data, "AGENTS.md"):
            assert marked.holding(marked.block) == data
        else:
            longer, gap = blocks.append(data, "- Test first\n", "AGENTS.md")
            assert blocks.find(longer, "AGENTS.md").without_block(gap) == data


@quickly
@given(MARKDOWN | TEXT.filter(str.strip), st.sampled_from(Scope.values))
def test_any_note_has_front_matter_that_loads_and_one_line_in_the_index(text, scope):
    note = Note(name="a-note", text=text, scope=scope, field="done", created=date(2026, 3, 10))

    front = yaml.safe_load(re.split(r"(?m)^---$", note_text.file_of(note))[1])

    assert " ".join(text.split()).startswith(front["description"].removesuffix("…"))
    (line,) = note_text.line_of(note).splitlines()
    assert re.match(rf"- \[[^\[\]]*\]\({scope}/a-note\.md\)", line)


@quickly
@given(spoilt(ARCHIVE, VALUES | st.just("\0\ud800")))
def test_any_archive_is_refused_or_can_be_stored_and_read_again(document):
    try:
        read = archives.parse(document, "RC-1.json")
    except InvalidInputError:
        return

    classifying.classify(read.state)
    assert archives.parse(json.loads(read.model_dump_json()), "RC-1.json") == read


@settings(max_examples=300)
@given(st.dictionaries(st.integers(0, len(PACKAGE) - 1), st.integers(0, 255), max_size=4))
def test_a_damaged_zip_is_refused_or_gives_no_changed_file(changes):
    damaged = bytes(changes.get(position, byte) for position, byte in enumerate(PACKAGE))

    with contextlib.suppress(InvalidInputError):
        assert [member.data for member in layout.read(damaged).files.values()] == [b"Cents"]


@quickly
@given(made_of("a¦/¦.¦..¦\\¦C:¦._"), st.binary(max_size=9), st.booleans())
def test_a_packed_file_comes_back_inside_its_folder_or_is_refused(name, data, executable):
    with contextlib.suppress(InvalidInputError):
        for path, member in archive.unpack(archive.pack({name: Member(data, executable)})).items():
            assert member == Member(data, executable)
            assert not {"", ".", ".."} & set(path.split("/"))


@quickly
@given(made_of('{¦}¦[¦]¦,¦"a"¦:¦1¦"¦\\¦//¦\ufeff'), st.sampled_from(["utf-8", "utf-16", "cp1252"]))
def test_any_saved_json_is_read_or_refused(text, encoding):
    with contextlib.suppress(InvalidInputError):
        parse_json("The file", text.encode(encoding, "replace"))


@quickly
@given(
    spoilt(
        {"default_url": "http://a", "map": {"a": "http://a"}, "tokens": {"http://a": "b"}},
        VALUES | made_of("http://¦[¦]¦a¦:¦99999"),
    )
)
def test_any_runner_map_is_read_or_refused(document):
    with contextlib.suppress(InvalidInputError):
        route_map.in_file("runner-map.json", json.dumps(document).encode())


PROFILE = {
    "connector": "shop",
    "sources": [{"type": "file", "path": "orders.log", "encoding": "utf-8"}],
    "parser": {"pattern": "(?P<a>.)"},
    "intent_hints": [{"when": {"a": 1}, "intent": "shop.read.a"}],
    "redaction": {"drop_fields": ["user"]},
}


@quickly
@given(spoilt(PROFILE, VALUES))
def test_any_watcher_profile_is_refused_or_can_be_saved_and_read_again(document):
    try:
        profile = WatcherProfile.model_validate(document)
    except ValidationError:
        return

    assert WatcherProfile.model_validate_json(profile.model_dump_json()) == profile
