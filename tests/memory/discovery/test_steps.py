import json
import subprocess

import pytest

from pipelines import definitions
from pipelines.yaml_text import dump_metadata
from policy.signatures import Signature
from tests.benchmarks import planted
from tests.memory.discovery.past import EXPORT, REGIONS, SALES

TOKEN = "ghp_" + "a1B2c3D4e5" * 4
FETCH = "curl -s -H 'Authorization: Bearer {}' http://localhost:8000/api/regions/<>/sales/summary"


def text_of(routine):
    return dump_metadata({"intent_signature": routine.signature} | routine.metadata)


def loaded(routine):
    text = definitions.Text("", text_of(routine))
    return definitions.load(Signature.parse(routine.signature), text)


def test_each_pipeline_loads_and_asks_for_exactly_its_examples_calls(past):
    planted.write(past.home, 3000, seed=9)
    routines = past.routines()
    assert len(routines) > 10
    for routine in routines:
        definition = loaded(routine)
        assert bool(definition.change) == routine.writes
        for example in routine.examples:
            assert not definition.parameters.problems(example.args)
            asked = [step.request(example.args)["run"] for step in definition.steps.steps]
            assert asked == example.calls


def test_a_found_pipeline_gives_what_the_commands_give_for_a_new_value(past, daemon, tmp_path):
    project = tmp_path / "ledger"
    project.mkdir()
    (project / "sales.csv").write_text("east,1\nsouth,20\nsouth,3\nsouth,20\n")
    lines = ["grep '^<>,' sales.csv | cut -d, -f2 > <>.txt", "sort -n <>.txt | uniq -c"]
    past.repeat(*lines, folder=project)
    [routine] = past.routines()
    connector, mode, name = routine.signature.split(".")
    path = daemon.home / "connectors" / connector / "pipelines" / mode / f"{name}.yaml"
    path.parent.mkdir(parents=True)
    path.write_text(text_of(routine))
    [parameter] = routine.parameters["properties"]

    def run(value):
        words = ["run", routine.signature, "--arg", f"{parameter}={value}", "--json"]
        return daemon.cli(*words, cwd=project)

    done = run("south")
    assert done.returncode == 0, done.stdout + done.stderr
    written = (project / "south.txt").read_text()
    (project / "south.txt").unlink()
    long_way = [
        subprocess.check_output(["bash", "-c", line.replace("<>", "south")], cwd=project, text=True)
        for line in lines
    ]
    results = json.loads(done.stdout)["action_result"]["steps"]
    assert [result["stdout"] for result in results] == [text.rstrip() for text in long_way]
    assert written == (project / "south.txt").read_text() == "20\n3\n20\n"
    assert run("../south").returncode != 0


@pytest.mark.parametrize("value", ["x' OR '1'='1", "a; rm b", "-delete", "$(id)", ""])
def test_an_argument_cannot_change_a_commands_meaning(past, value):
    past.repeat(SALES)
    assert loaded(past.routines()[0]).parameters.problems({"region": value})


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("npm run <>", ["lint", "seed", "nuke"]),
        ("python manage.py <>", ["flushall", "shell", "seed"]),
        ("uv run --with rich <> src", ["mypy", "black", "isort"]),
        ("make clean <>", ["docs", "dist", "lint"]),
        ("docker run --rm -e A=1 tools <>", ["seed", "nuke", "lint"]),
        ("kubectl get <> -o wide", ["pods", "secrets", "jobs"]),
        ("./accounts.sh --all <>", ["list", "delete", "show"]),
        ("./accounts.sh --action=<>", ["list", "delete", "show"]),
        ("docker compose -f dev.yml <> web", ["logs", "top", "images"]),
        ("gcloud compute instances <> web", ["suspend", "resize", "ssh"]),
        ("redis-cli -n 2 --raw <> jobs:7", ["llen", "lpop", "RPOP"]),
        ('sqlite3 shop.db "PRAGMA <>"', ["table_list", "optimize", "integrity_check"]),
        ('sqlite3 shop.db ".<>"', ["tables", "schema", "indexes"]),
        ("jq '.<>' report.json", ["total", "count", "rows"]),
    ],
)
def test_a_word_that_chooses_what_is_done_is_never_a_parameter(past, line, words):
    past.repeat("./prepare.sh", line, values=words)
    assert past.steps() == []


def test_a_write_is_never_folded_into_a_read(past):
    line = "git config --file settings/of/the/shop/for/every/region/in/the/world.ini <> region"
    past.repeat(line, values=["get"] * 3 + ["shop.east", "shop.west", "shop.north"])
    assert {(r.writes, r.occurrences) for r in past.routines()} == {(False, 3), (True, 3)}


def test_values_that_are_always_equal_are_one_parameter_and_others_are_not(past):
    for region, month in zip(REGIONS, ["2025-03", "2025-04", "2025-04"], strict=True):
        first = f"./report.sh --region {region} --month {month} --rows 50"
        past.session(first, f"git commit -m 'Add {region}' out/{region}-{month}.csv")
    assert past.steps() == [
        [
            "./report.sh --region {{ region }} --month {{ month }} --rows 50",
            "git commit -m 'Add {{ region }}' out/{{ region }}-{{ month }}.csv",
        ]
    ]


def test_the_steps_accept_every_occurrence_that_is_counted(past):
    values = ["far-west", "st. ives", *REGIONS * 5]
    past.repeat(SALES, values=values)
    [routine] = past.routines()
    assert routine.occurrences == len(values)
    assert not any(loaded(routine).parameters.problems({"region": value}) for value in values)


def test_a_secret_is_read_from_the_environment_or_there_is_no_routine(past):
    past.repeat(FETCH.format(TOKEN))
    assert past.steps() == []
    found = past.discover(environment={"SHOP_TOKEN": TOKEN})
    [routine] = found.routines
    assert "Bearer {{ __env.SHOP_TOKEN }}" in routine.steps[0]
    assert "REDACTED" not in text_of(routine)
    assert TOKEN not in found.model_dump_json()


def test_a_secret_that_varies_is_no_parameter(past):
    past.repeat(FETCH.replace("<>", "east").format(f"{TOKEN}<>"))
    assert past.steps() == []


def test_a_variable_that_is_missing_here_is_needed_and_named(past):
    past.repeat(FETCH.format("$SHOP_TOKEN").replace("'", '"'))
    [routine] = past.routines()
    assert routine.metadata["steps"][0]["needs"] == ["SHOP_TOKEN"]
    assert routine.cautions == [
        "It needs the environment variable SHOP_TOKEN, which is not set here."
    ]


def test_a_personal_detail_is_never_shown(past):
    past.repeat("./invite.sh --email <>@example.com", "./sync.sh")
    past.repeat("./notify.sh --to boss@example.com --about <>", "./archive.sh")
    found = past.discover()
    [routine] = found.routines
    assert routine.examples[0].args == {"email": "[REDACTED:email]"}
    assert "example.com" not in found.model_dump_json()


def test_a_change_after_what_the_agent_may_have_judged_comes_with_a_caution(past):
    past.repeat(EXPORT[0], "head out/<>.csv", EXPORT[1])
    [routine] = past.routines()
    assert routine.writes and "`python`" in routine.change
    judged, looked = routine.cautions
    assert "before step 2" in judged and "3 of 3 runs" in looked


def test_an_id_that_an_earlier_step_may_have_printed_comes_with_a_caution(past):
    past.repeat("gh run list --limit 5", "gh run view <> --log-failed", values=[9001, 9044, 9100])
    [routine] = past.routines()
    assert "first used in step 2" in routine.cautions[0]


def test_the_punctuation_after_a_value_stays_fixed(past):
    line = """curl -s http://localhost:9000/v1/refunds --json '{"invoice": <>, "notify": true}'"""
    past.repeat(line, values=[17, 230, 4])
    [routine] = past.routines()
    assert routine.steps == [line.replace("<>", "{{ invoice }}")]
    assert routine.parameters["properties"]["invoice"]["type"] == "integer"


@pytest.mark.parametrize(
    "line",
    [
        "redis-cli -h cache -a {} hgetall session:<>",
        "sshpass -p {} scp out/<>.csv web:/srv/",
        "mongosh -u app -p {} --file <>.js",
        "sqlcmd -U app -P {} -i <>.sql",
        "http -a admin:{} localhost:8000/<>",
        "openssl enc -d -k {} -in <>.enc",
        "echo {} | sudo -S systemctl restart <>",
        'curl -s -b "sid={}" http://localhost:8000/<>',
    ],
)
def test_a_password_after_an_option_that_does_not_say_so_is_left_out(past, line):
    past.repeat(line.format("plum-tree"), "./next.sh")
    assert past.steps() == []
    past.repeat(line.format("$PHRASE"), "./next.sh", folder="/work/other")
    assert [routine.folder for routine in past.routines()] == ["/work/other"]


def test_what_is_passed_on_to_a_test_runner_may_be_a_parameter(past):
    past.repeat("npm run build", "npm test -- --grep <>")
    assert past.steps() == [["npm run build", "npm test -- --grep {{ grep }}"]]


@pytest.mark.parametrize(
    ("query", "writes"),
    [
        ("SELECT cancel_order(<>)", True),
        ("select * from shop.refund_order(<>);", True),
        ("SELECT group_concat(sku) FROM items WHERE id = <>", False),
    ],
)
def test_a_query_that_only_calls_a_function_looks_like_a_write(past, query, writes):
    past.repeat("gh pr list", f'psql -d shop -c "{query}"', values=[17, 230, 4])
    assert [routine.writes for routine in past.routines()] == [writes]
