import json
import shutil

import pytest

from pipelines import mcp_servers

FILES = ["NOTES.md", "mcp_servers.yaml", "synthesis_hints.yaml"]


def create(daemon, name, **more):
    return daemon.http.post("/api/connectors", json={"connector": name, **more})


@pytest.fixture
def folder(daemon, agent):
    """Not made yet. It goes afterwards, or other tests' searches would find its notes."""
    yield (path := daemon.home / "connectors" / agent.connector)
    shutil.rmtree(path, ignore_errors=True)


def test_a_new_connector_has_notes_and_no_pipeline(daemon, agent, folder):
    about = "Orders & <refunds> {{ as typed }}"

    made = daemon.cli("connector-init", agent.connector.upper(), "--about", about)

    assert str(folder) in made.stdout
    assert sorted(path.name for path in folder.rglob("*")) == FILES
    brief = agent.ask("read_resource", f"connector://{agent.connector}/synthesis").contents[0].text
    brief = json.loads(brief)
    assert brief["notes"].startswith(f"# {agent.connector}\n\n{about}\n\n")
    assert (brief["jobs"], brief["synthesis_hints"], brief["problems"]) == ([], {}, [])


def test_the_template_declares_no_server_until_its_example_is_uncommented(daemon, agent, folder):
    create(daemon, agent.connector)
    path = folder / mcp_servers.FILE

    assert mcp_servers.read(path) == {}
    path.write_text(path.read_text().partition("#\n")[2].replace("# ", ""))
    assert mcp_servers.read(path)["desk"].only_reads("get_ticket")


def test_starting_a_connector_again_replaces_nothing(daemon, agent, folder, tmp_path):
    folder.mkdir()
    (folder / "NOTES.md").write_text("Mine.")
    (folder / "synthesis_hints.yaml").symlink_to(tmp_path / "elsewhere")

    first, second = (create(daemon, agent.connector, about="Theirs.").json() for _ in range(2))

    assert (first["created"], second["created"], second["kept"]) == ([FILES[1]], [], FILES)
    assert (folder / "NOTES.md").read_text() == "Mine."
    assert not (tmp_path / "elsewhere").exists()


@pytest.mark.parametrize("name", ["", "../up", "a/b", "a.b", "9lives", "shop\n", "x" * 65])
def test_a_name_that_no_signature_could_use_is_refused(daemon, name):
    refusal = create(daemon, name)

    assert refusal.status_code == 400
    assert "cannot name a connector" in refusal.json()["error"]


def test_a_description_with_a_secret_makes_nothing(daemon, agent):
    refusal = create(daemon, agent.connector, about="At postgres://ann:s3cr3t-Pw9@db/shop")

    assert "secret" in refusal.json()["error"]
    assert not (daemon.home / "connectors" / agent.connector).exists()


def test_a_file_in_the_folder_s_place_is_named(daemon, agent):
    (obstacle := daemon.home / "connectors" / agent.connector).touch()

    refusal = create(daemon, agent.connector)
    obstacle.unlink()

    assert refusal.status_code == 409
    assert f"{obstacle} cannot be written" in refusal.json()["error"]
