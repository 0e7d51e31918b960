"""Files as people save them: each reads like a clean one, or the message names the cause."""

import json

import pytest

from journal.errors import InvalidInputError
from memory.evolution import archives
from runners import route_map
from tests.connectors.packages.zips import Connector, zipped
from tests.runners.operators.desk import Desk

WORDS = "Zoë, Вини, 語 📈"
PIPELINE = f"""\
description: Sales
steps:
  - type: derive
    set:
      __rows: ["{WORDS}"]
"""
PROFILE = f"""\
description: {WORDS}
connector: APP
sources:
  - type: event
redaction:
  drop_fields: [user]
"""
ROUTES = json.dumps({"map": {"desk": "http://127.0.0.1:8788"}, "token": "abc"}, indent=2)
ARCHIVE = json.dumps(
    {"archive_id": "RC-1", "state": {"done": [WORDS]}}, indent=2, ensure_ascii=False
)

AS_IF_CLEAN = {
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "BOM": lambda text: text.encode("utf-8-sig"),
    "stray spaces": lambda text: f"\n\n{text}".replace("\n", "  \n").encode(),
}
JSON_AS_IF_CLEAN = AS_IF_CLEAN | {
    "UTF-16": lambda text: text.encode("utf-16"),
    "tabs": lambda text: text.replace("  ", "\t").encode(),
}
YAML_CAUSES = [
    (lambda text: text.encode("utf-16"), "UTF-8"),
    (lambda text: text.encode("ascii", "ignore").decode().encode("utf-16-le"), "UTF-8"),
    (lambda text: text.encode("cp1252", "replace"), "UTF-8"),
    (lambda text: text.replace("  ", "\t").encode(), "Indent with spaces"),
    (lambda text: text.replace("\n", "\t\n").encode(), "tab between or after words"),
    (lambda text: text.replace("  ", "\xa0\xa0").encode(), "no-break space"),
    (lambda text: text.replace("  - ", "\u3000- ").encode(), "U+3000"),
    (lambda text: text.replace("s:", "s\u202f:").encode(), "U+202F"),
    (lambda text: f"# Pasted in below\n\ufeff{text}".encode(), "U+FEFF"),
    (lambda text: f"{text}\x1a".encode(), "U+001A"),
    (lambda text: text.replace(": ", "\uff1a", 1).encode(), "Line 1 has the full-width colon"),
    (lambda text: f"# Ours\n {text}".encode(), "Line 2 starts with a space"),
    (lambda text: f"```yaml\n{text}```\n".encode(), "Markdown fence"),
]
JSON_CAUSES = [
    (lambda text: f"```json\n{text}\n```\n".encode(), "Markdown fence"),
    (lambda text: f"// Ours\n{text}".encode(), "no comments"),
    (lambda text: text.replace("\n}", ",\n}").encode(), "comma after the last item"),
    (lambda text: text.replace('"', "'").encode(), "plain double"),
    (lambda text: text.replace('"', "\u201d").encode(), "plain double"),
    (lambda text: text.replace("  ", "\xa0\xa0").encode(), "unusual space"),
    (lambda text: text.replace("{", r'{"a": "C:\Users",', 1).encode(), "each backslash"),
    (lambda text: text.replace("{", '{"a": "é",', 1).encode("cp1252", "replace"), "UTF-8"),
    (lambda text: text[:-1].encode(), "ends early"),
    (lambda text: b"", "empty"),
]


def each(forms):
    return pytest.mark.parametrize("save", forms.values(), ids=forms.keys())


def run_saved(daemon, data):
    connector = Connector(daemon)
    connector.write({"pipelines/read/sales.yaml": data})
    given = {"intent_signature": f"{connector.name}.read.sales"}
    return daemon.http.post("/api/pipelines/run", json=given).json()


@each(AS_IF_CLEAN)
def test_a_pipeline_reads_like_a_clean_one(daemon, save):
    assert run_saved(daemon, save(PIPELINE))["rows"] == [WORDS]


def test_a_name_in_a_pipelines_data_may_end_in_a_no_break_space(daemon):
    data = "steps: [{type: derive, set: {__rows: [{total\xa0: 1}]}}]"

    assert run_saved(daemon, data)["rows"] == [{"total\xa0": 1}]


@pytest.fixture
def watching(daemon):
    """`watching(save)` gives the profile that is then in force, and the problems with it."""
    desk = Desk(daemon)
    file = desk.folder / "watcher_profile.yaml"

    def watch(save):
        desk.folder.mkdir(parents=True)
        (draft := desk.folder / ".draft").write_bytes(save(PROFILE.replace("APP", desk.app)))
        draft.replace(file)
        found = desk.get("watcher-profiles")
        own = [profile for profile in found["profiles"] if profile["connector"] == desk.app]
        return own, [problem for problem in found["problems"] if desk.app in problem]

    yield watch
    file.unlink()


@each(AS_IF_CLEAN)
def test_a_watcher_profile_reads_like_a_clean_one(watching, save):
    (profile,), problems = watching(save)

    assert (profile["description"], profile["redaction"]) == (WORDS, {"drop_fields": ["user"]})
    assert problems == []


@pytest.mark.parametrize(("save", "cause"), YAML_CAUSES)
def test_yaml_that_cannot_be_read_names_the_cause(daemon, watching, save, cause):
    in_force, (problem,) = watching(save)

    assert cause in problem
    assert in_force == []
    assert cause in run_saved(daemon, save(PIPELINE))["error"]


def read_archive(folder, data):
    (folder / "RC-1.json").write_bytes(data)
    return archives.read(folder / "RC-1.json")


def import_with(daemon, save):
    connector = Connector(daemon)
    members = connector.members({"pipelines/read/sales.yaml": AS_IF_CLEAN["CRLF"](PIPELINE)})
    members["manifest.json"] = save(json.dumps({"name": f" {connector.name} "}, indent=2))
    return connector, connector.send(zipped(members)).json()


@each(JSON_AS_IF_CLEAN)
def test_a_runner_map_an_archive_and_a_package_read_like_clean_ones(daemon, tmp_path, save):
    connector, _ = import_with(daemon, save)
    connector.approve()

    assert connector.answer("sales") == WORDS
    assert route_map.in_file("map", save(ROUTES)).map == {"desk": "http://127.0.0.1:8788"}
    assert read_archive(tmp_path, save(ARCHIVE)).state.done == [WORDS]


def test_spaces_around_a_runner_maps_values_do_not_count():
    spaced = {"map": {"desk ": " http://127.0.0.1:8788/ "}, "token": " abc\n"}

    read = route_map.in_file("map", json.dumps(spaced).encode())

    assert read == route_map.in_file("map", ROUTES.encode())


@pytest.mark.parametrize(("save", "cause"), JSON_CAUSES)
def test_json_that_cannot_be_read_names_the_cause(daemon, tmp_path, save, cause):
    assert cause in import_with(daemon, save)[1]["error"]
    with pytest.raises(InvalidInputError, match=cause):
        route_map.in_file("runner-map.json", save(ROUTES))
    with pytest.raises(InvalidInputError, match=cause):
        read_archive(tmp_path, save(ARCHIVE))
