"""Which machine a call runs on, and what it is told where there is none."""

import json

import pytest

from tests.daemon import wait_until
from tests.pipelines.shop import QUERY, Shop, rows_of
from tests.runner import Runner

WHERE = "import os\ndef run_read(metadata, args):\n    return [os.getcwd()]\n"
CWD = "import os; __result = os.getcwd()"


@pytest.fixture
def shop(agent):
    return Shop(agent)


@pytest.fixture(scope="module")
def twins(daemon, tmp_path_factory):
    """Two runners with one profile and one tag in common, of which the second has a GPU."""
    folder = tmp_path_factory.mktemp("twins")
    with (
        Runner(daemon, folder, tags=["twin", "plain"], SECRET="of the runner") as plain,
        Runner(daemon, folder, profile=plain.profile, tags=["twin", "CUDA12"]) as gpu,
    ):
        yield plain, gpu


def test_a_profile_keeps_to_one_runner_and_a_runner_id_names_its_own(agent, twins):
    plain, gpu = twins
    folders = {agent.exec(CWD, target_profile=plain.profile)["result"] for _ in range(3)}

    assert len(folders) == 1
    assert agent.exec(CWD, runner_id=plain.name)["result"] == str(plain.work)
    assert agent.exec(CWD, runner_id=gpu.name)["result"] == str(gpu.work)
    assert agent.exec(CWD, target_profile="local")["result"] == str(agent.project)


def test_a_mistyped_profile_runs_nowhere(agent, twins):
    error = agent.fails("icc_exec", code=CWD, target_profile=twins[0].profile + "x")["error"]

    assert "nothing ran" in error
    assert twins[0].profile in error.partition("Known profiles")[2]


def test_a_pipeline_runs_where_its_tags_are(shop, twins):
    plain, gpu = twins
    needy = shop.write("read.gpu", WHERE, requires=["twin", "cuda12"])
    impossible = shop.write("read.cad", WHERE, requires=["zwcad"])

    assert shop.agent.run(needy)["rows"] == [str(gpu.work)]
    assert "requires zwcad, and no runner has" in shop.attempt(impossible)["error"]
    assert shop.agent.intent(impossible)["attempts"] == 0
    shop.agent.profile = plain.profile
    assert shop.agent.run(needy)["rows"] == [str(gpu.work)]
    shop.agent.profile = plain.name
    assert f"no runner of the profile {plain.name}" in shop.attempt(needy)["error"]


def test_tags_that_are_no_list_are_refused(shop):
    assert "such as [cuda12]" in shop.propose(shop.sales, WHERE, requires="cuda12")["error"]


def test_a_real_failure_on_a_runner_demotes_everywhere(shop, twins):
    source = "def run_read(metadata, args):\n    return [open('only-here').read()]\n"
    (shop.agent.project / "only-here").write_text("found")
    signature = shop.write("read.file", source, stage="stable")
    assert shop.agent.run(signature)["rows"] == ["found"]

    for runner in twins:
        shop.agent.fails("icc_run", intent_signature=signature, target_profile=runner.name)

    assert shop.standing(signature) == ("canary", "bridge_broken")
    assert "suspended" in shop.attempt(signature)["error"]


def test_successes_elsewhere_do_not_make_up_for_one_machines_failures(shop, twins):
    source = "def run_read(metadata, args):\n    return [open('only-here').read()]\n"
    (shop.agent.project / "only-here").write_text("found")
    signature = shop.write("read.file", source, stage="stable")

    for _ in range(2):
        shop.agent.run(signature)
        shop.agent.fails("icc_run", intent_signature=signature, target_profile=twins[0].name)

    assert shop.standing(signature) == ("canary", "bridge_broken")


def calling(shop, name, *children):
    """A write that leaves a file of its name where it runs, and then calls these."""
    calls = [{"type": "connector_call", "intent": child} for child in children]
    return shop.write(f"write.{name}", steps=[{"type": "bash", "run": f"touch {name}"}, *calls])


def test_a_write_does_not_start_unless_all_that_it_calls_can_run(shop):
    impossible = shop.write("read.cad", WHERE, requires=["zwcad"])
    between = shop.write("read.between", steps=[{"type": "connector_call", "intent": impossible}])

    assert "requires zwcad" in shop.attempt(calling(shop, "half", between))["error"]
    assert not (shop.agent.project / "half").exists()


def test_a_write_goes_to_the_runner_that_has_its_childrens_tags(shop, twins):
    shop.agent.profile = twins[0].profile
    tags = ["plain", "cuda12"]
    children = [shop.write(f"read.{tag}", WHERE, requires=[tag]) for tag in tags]

    for runner, tag, child in zip(twins, tags, children, strict=True):
        shop.agent.run(calling(shop, tag, child))
        assert (runner.work / tag).exists()
    assert shop.agent.run(calling(shop, "both", *children))["outcome"] == "success"


def test_an_offline_runner_is_a_clear_error_and_no_evidence(shop, tmp_path):
    write = shop.write("write.x", "def run_write(metadata, args):\n    return {'ok': True}\n")
    read = shop.write("read.where", WHERE)
    caller = shop.write("read.caller", steps=[{"type": "connector_call", "intent": read}])
    with Runner(shop.daemon, tmp_path) as runner:
        shop.agent.profile = runner.profile
        shop.agent.exec("kept = 7")
    wait_until(lambda: not runner.entry["connected"])

    refusals = [shop.attempt(name, key=name) for name in (read, write, caller)]
    refusals.append(shop.agent.fails("icc_exec", code="pass", intent_signature=read))

    assert all(f"{runner.name} is offline, so nothing ran" in each["error"] for each in refusals)
    assert [shop.agent.intent(name)["attempts"] for name in (read, write, caller)] == [0, 0, 0]
    with runner:
        assert "replayed" not in shop.attempt(write, key=write)
        assert shop.agent.exec("__result = kept")["result"] == 7


def test_what_a_runner_taught_answers_only_there_and_from_any_project(shop, tmp_path):
    with Runner(shop.daemon, tmp_path) as runner:
        runner.stand_in(shop.agent.project)
        shop.agent.profile = runner.profile
        shop.teach_sales()

        assert shop.ask("coast", QUERY)["shortcut"]["target_profile"] == runner.profile
        with shop.caller(tmp_path / "other project") as other:
            assert (
                f"runner profile {runner.profile}" in other.attempt(shop.sales, region="x")["error"]
            )
            (found,) = other.agent.call("icc_find", query=shop.agent.connector)["pipelines"]
            assert (found["runnable"], found["target_profile"]) == (True, runner.profile)
            other.agent.profile = runner.profile
            assert other.agent.run(shop.sales, region="coast")["rows"] == rows_of("coast")


def test_steps_get_the_runners_folder_and_environment_and_none_of_the_daemons(shop, twins):
    plain, gpu = twins
    (plain.work / "note.txt").write_text("on the runner")
    steps = [
        {"type": "bash", "run": 'echo "$SECRET $EMERGE_HOME"', "save_as": "said"},
        {"type": "read_file", "path": "{{ __project }}/note.txt", "save_as": "note"},
        {"type": "bash", "run": "echo {{ __env.SECRET }}", "save_as": "again"},
    ]
    signature = shop.write("read.steps", steps=steps, result_from="steps")

    shop.agent.profile = plain.name
    said, note, again = shop.agent.run(signature)["rows"]

    assert said["stdout"].strip() == again["stdout"].strip() == "of the runner"
    assert "on the runner" in json.dumps(note)
    shop.agent.profile = gpu.name
    assert f"$SECRET, which the runner {gpu.name} lacks" in shop.attempt(signature)["error"]
    assert shop.agent.intent(signature)["attempts"] == 1
    assert not [*plain.home.rglob("*.yaml")]


def test_a_python_that_a_runner_cannot_start_is_no_evidence_and_a_read_goes_on(shop, tmp_path):
    read, runner = shop.write("read.where", WHERE), Runner(shop.daemon, tmp_path)
    runner.config["python"] = str(tmp_path / "missing")
    with runner:
        shop.agent.profile = runner.profile

        assert "runner-config.json" in shop.attempt(read)["error"]
        assert shop.agent.intent(read)["attempts"] == 0

        with Runner(shop.daemon, tmp_path, profile=runner.profile) as sound:
            assert shop.agent.run(read)["rows"] == [str(sound.work)]
            # Either may be the profile's first choice.
            runner.stop()
            sound.stop()
            wait_until(lambda: not (runner.entry["connected"] or sound.entry["connected"]))
            sound.config["python"] = runner.config.pop("python")
            runner.start()
            sound.start()
            assert shop.agent.run(read)["rows"] == [str(runner.work)]


def test_runner_status_lists_tags_and_health(agent, twins):
    status = json.loads(agent.ask("read_resource", "runner://status").contents[0].text)

    (entry,) = [each for each in status["runners"] if each["runner_id"] == twins[1].name]
    assert (status["configured"], status["any_reachable"]) == (True, True)
    assert (entry["connected"], entry["tags"]) == (True, ["cuda12", "twin"])
    assert twins[1].token not in json.dumps(status)
