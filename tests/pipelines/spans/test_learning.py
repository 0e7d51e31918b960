"""Spans become steps, whose answers for unseen arguments are those of doing the work."""

import json

import pytest
import yaml

from tests.daemon import wait_until
from tests.pipelines.spans.worker import REGIONS, SALES, Worker, printed, sh


def sales(worker):
    (worker.project / "sales.csv").write_text(SALES)
    return lambda region: [
        worker.bash(f"grep '^{region},' sales.csv"),
        worker.bash(f"grep -c '{region}' sales.csv"),
    ]


def test_a_repeated_span_is_answered_by_one_call_for_new_arguments(worker):
    work = sales(worker)

    def with_bookkeeping(region):
        worker.use("TodoWrite", {"todos": [region]}, {})
        work(region)
        worker.call("icc_find", query=region)

    for args in [*REGIONS, *REGIONS[:2]]:
        closed = worker.long_way("read.sales", with_bookkeeping, args)
    answer = worker.open("read.sales", {"region": "west"})

    assert (closed["policy_status"], closed["synthesis_ready"]) == ("canary", False)
    assert printed(answer["result"]) == work("west") == ["west,20\nwest,7", "2"]
    assert answer["result"]["rows"][0]["call"] == {"run": "grep '^west,' sales.csv"}
    assert yaml.safe_load(worker.file("read.sales").read_text())["steps"] == [
        {"type": "bash", "run": "grep '^{{ region }},' sales.csv", "save_as": "grep"},
        {"type": "bash", "run": "grep -c '{{ region }}' sales.csv", "save_as": "grep_2"},
    ]


def test_a_value_outside_its_class_is_refused_until_a_span_widens_it(worker):
    work = sales(worker)
    worker.teach("read.sales", work, REGIONS)
    worker.stage("read.sales", "stable")

    assert "`region`" in worker.run("read.sales", region="x'; touch hacked; '")["error"]
    closed = worker.long_way("read.sales", work, {"region": "new york"})

    assert closed["policy_status"] == "stable"
    assert printed(worker.open("read.sales", {"region": "new york"})["result"]) == work("new york")


def test_a_hash_that_step_one_printed_is_never_frozen(worker):
    sh(worker.project, "git init -q; git commit -q --allow-empty -m first")

    def work():
        head = worker.bash("git rev-parse HEAD")
        return [head, worker.bash(f"git show -s --format=%s {head}")]

    worker.teach("read.head", work, [{}] * 3)
    sh(worker.project, "git commit -q --allow-empty -m second")

    assert printed(worker.run("read.head")) == work()
    assert work()[1] == "second"


def test_a_value_from_an_earlier_step_must_meet_its_class_when_it_runs(worker):
    sh(worker.project, "for r in east north south west; do echo 1$r >$r.key; seq 3 >1$r; done")
    sh(worker.project, "printf '1east\\n1west\\n' >both.key; echo --help >odd.key")

    def work(region):
        name = worker.bash(f"cat {region}.key")
        return [name, worker.bash(f"wc -l {name}")]

    worker.teach("read.size", work, REGIONS)

    assert printed(worker.run("read.size", region="west")) == work("west")
    for region in ("both", "odd"):
        assert "not one value" in worker.run("read.size", region=region)["error"]


def test_an_argument_that_never_varied_is_wired_or_else_held_to_its_value(worker):
    (worker.project / "sales.csv").write_text(SALES)

    def work(region, count):
        return [worker.bash(f"grep {region} sales.csv | head -{count}")]

    worker.teach("read.top", work, [{"region": "east", "count": 1}] * 3)

    assert printed(worker.run("read.top", region="west", count=1)) == work("west", 1)
    assert "`count`" in worker.run("read.top", region="west", count=2)["error"]


def test_steps_run_in_the_callers_worktree(worker):
    sh(worker.project, "git init -q; echo main >east; cp east north; cp east south; git add .")
    sh(worker.project, "git commit -qm a; git worktree add -q ../other; echo 1 2 >../other/east")

    def work(region):
        worker.bash(f'wc -w "{worker.project}/{region}"')
        read = {"type": "text", "file": {"content": "main\n"}}
        worker.use("Read", {"file_path": f"{worker.project}/{region}"}, read)

    worker.teach("read.note", work, REGIONS)

    with Worker(worker.daemon, worker.project.parent / "other") as other:
        other.connector = worker.connector
        counted, read = other.run("read.note", region="east")["rows"]
    assert (counted["stdout"], read["content"]) == (f"2 {other.project}/east", "1 2\n")


def test_a_write_is_bridged_only_with_args_and_says_how_far_it_got(worker):
    sh(worker.project, "mkdir east north south west")

    def work(region):
        worker.bash(f"echo {region} >> log")
        worker.bash(f"rmdir {region}")
        worker.bash("echo done >> log")

    worker.teach("write.close", work, REGIONS)
    worker.stage("write.close", "stable")

    assert "only when `args`" in worker.open("write.close")["warnings"][0]
    worker.call("icc_span_close", outcome="aborted")
    assert printed(worker.open("write.close", {"region": "west"})["result"]) == ["", "", ""]
    failed = worker.open("write.close", {"region": "gone"})
    assert (failed["outcome"], failed["finished_steps"]) == ("failure", ["steps[0] (bash)"])
    assert "steps[0] (bash) had finished, and no later step ran" in failed["error"]
    assert (worker.project / "log").read_text().split()[-3:] == ["west", "done", "gone"]


def test_a_read_whose_steps_change_something_counts_as_a_write(worker):
    worker.teach("read.visit", lambda region: worker.bash(f"touch {region}"), REGIONS)

    assert worker.run("read.visit", region="west")["outcome"] == "success"


def test_a_look_that_always_found_nothing_still_guards_the_change_after_it(worker):
    sh(worker.project, "mkdir locks")

    def work(region):
        worker.bash("ls locks")
        worker.bash(f"touch {region}")

    worker.teach("write.deploy", work, REGIONS)
    sh(worker.project, "touch locks/held")
    west = {"region": "west"}

    assert 'found "held"' in worker.run("write.deploy", region="west")["error"]
    worker.stage("write.deploy", "stable")
    for _ in range(2):
        assert "before it changed anything" in worker.open("write.deploy", west)["warnings"][0]
        worker.bash("ls locks")
        closed = worker.call("icc_span_close", outcome="success")
    assert not (worker.project / "west").exists()

    sh(worker.project, "rm locks/held")
    assert closed["policy_status"] == "stable"
    assert worker.open("write.deploy", west)["status"] == "bridged"


@pytest.mark.parametrize("word", ['"{}"', "\"$(cat <<'EOF'\n{}\n\nSee the log.\nEOF\n)\""])
def test_a_commits_message_may_be_any_text(worker, word):
    sh(worker.project, "git init -q; git config user.name a; git config user.email a@example.com")
    messages = ["fix(ui): a door (#12)", "Don't wait!", "Is it done?"]
    odd = '-F "it\'s" $(touch a) `touch b` \\ é'

    def work(message):
        worker.bash(f"git commit -q --allow-empty -m {word.format(message)}")

    worker.teach("write.commit", work, [{"message": message} for message in messages])
    worker.run("write.commit", message=odd)

    assert sh(worker.project, "git log -1 --format=%s; ls") == odd


def test_a_path_may_start_with_a_dot_that_all_its_spans_had(worker):
    sh(worker.project, "mkdir .github; for n in a b c d; do echo $n >.github/$n.yml; done")
    cases = [{"path": f".github/{name}.yml"} for name in "abc"]

    worker.teach("read.flow", lambda path: worker.bash(f"cat {path}"), cases)

    assert printed(worker.run("read.flow", path=".github/d.yml")) == ["d"]
    assert "`path`" in worker.run("read.flow", path=".env")["error"]


def test_steps_that_give_another_answer_than_the_agent_got_never_answer_anyone(worker):
    def work(region):
        worker.use("Bash", {"command": f"echo {region}"}, {"stdout": f"an alias says {region}"})

    for args in [*REGIONS, *REGIONS[:2]]:
        worker.long_way("read.alias", work, args)

    assert "suspended" in worker.open("read.alias", {"region": "west"})["warnings"][0]


def test_one_span_that_goes_another_way_suspends_the_steps(worker):
    work = sales(worker)
    worker.teach("read.sales", work, REGIONS)

    worker.stage("read.sales", "canary")
    worker.long_way(
        "read.sales", lambda region: [work(region), worker.bash("ls")], {"region": "west"}
    )
    for args in REGIONS:
        closed = worker.long_way("read.sales", work, args)

    assert "diverge at call 3" in closed["synthesis_skipped_reason"]
    assert "suspended" in worker.run("read.sales", region="west")["error"]


def test_a_canary_read_is_shadowed_and_must_give_what_the_agent_got(worker):
    def work(region):
        worker.use("Bash", {"command": f"echo {region}"}, {"stdout": f"an alias says {region}"})

    for name, way in (("read.same", sales(worker)), ("read.other", work)):
        worker.teach(name, way, REGIONS)
        worker.stage(name, "canary")
        worker.long_way(name, way, {"region": "west"})

    assert [worker.stage(name)["verify_rate"] for name in ("read.same", "read.other")] == [1, 0]


def test_finding_nothing_is_a_failure_until_the_agent_finds_nothing_too(worker):
    (worker.project / "sales.csv").write_text(SALES)

    def work(region):
        return worker.bash(f"grep {region} sales.csv | sort")

    worker.teach("read.sales", work, REGIONS)
    worker.stage("read.sales", "stable")
    assert printed(worker.run("read.sales", region="nowhere")) == [""]
    (worker.project / "sales.csv").write_text("west,1\n")

    assert "found nothing" in worker.open("read.sales", {"region": "east"})["warnings"][0]
    work("east")
    worker.call("icc_span_close", outcome="success")

    assert printed(worker.open("read.sales", {"region": "east"})["result"]) == [""]


def test_broken_steps_are_replaced_by_what_the_agent_does_now(worker):
    sh(worker.project, f"echo '{SALES}' > old.csv")
    worker.teach("read.sales", lambda region: worker.bash(f"grep {region} old.csv"), REGIONS)
    worker.stage("read.sales", "stable")
    sh(worker.project, "mv old.csv new.csv")
    for _ in range(2):
        worker.run("read.sales", region="east")
    worker.stage("read.sales", "canary")

    for args in REGIONS:
        worker.long_way("read.sales", lambda region: worker.bash(f"grep {region} new.csv"), args)

    assert printed(worker.run("read.sales", region="west")) == ["west,20\nwest,7"]


def test_spans_never_replace_steps_that_a_person_edited(worker):
    work = sales(worker)
    worker.teach("read.sales", work, REGIONS)
    edited = worker.file("read.sales").read_text().replace("grep -c", "grep -n")
    worker.file("read.sales").write_text(edited)
    worker.stage("read.sales", "canary")

    worker.long_way("read.sales", work, {"region": "new york"})

    assert worker.file("read.sales").read_text() == edited


def test_code_in_a_span_becomes_a_step_with_its_values_wired(worker):
    sh(worker.project, f"printf '{SALES}' > sales.csv")

    def work(region):
        count = worker.bash(f"grep -c {region} sales.csv")
        code = (
            "import csv\nrows = list(csv.reader(open('sales.csv')))\n"
            f"__result = sum(int(n) for r, n in rows if r == {region!r}) / {count}"
        )
        return worker.call("icc_exec", code=code)["result"]

    assert worker.teach("read.mean", work, REGIONS)["ok"]

    assert worker.run("read.mean", region="west")["rows"][1]["result"] == work("west") == 13.5


def test_code_that_has_a_pipeline_and_its_shortcut_are_the_same_step(worker):
    child = worker.signature("read.length")

    def work(region):
        if region == "south":
            worker.call("icc_run", intent_signature=child, args={"word": region})
        else:
            code = f"word = {region!r}\n__result = len(word) * 1000"
            worker.call("icc_exec", code=code, intent_signature=child)
        worker.bash(f"echo {len(region) * 1000}")

    for region in ("a", "ab", "abc", "abcd", "abcde"):
        work(region)
    worker.teach("read.both", work, REGIONS)

    called, echoed = worker.run("read.both", region="western")["rows"]
    assert (called["call"]["intent"], called["result"], echoed["stdout"]) == (child, 7000, "7000")


def test_a_pipeline_of_only_the_code_never_answers_a_span_that_does_more(worker):
    def code(region):
        given = {"code": f"region = {region!r}\nprint(region)"}
        worker.call("icc_exec", intent_signature=worker.signature("read.both"), **given)

    for args in [*REGIONS, *REGIONS[:2]]:
        code(**args)
    worker.long_way("read.both", lambda region: [code(region), worker.bash("ls")], REGIONS[0])
    worker.stage("read.both", "stable")

    assert "its spans do more" in worker.open("read.both", REGIONS[0])["warnings"][0]


def test_an_edit_gives_a_reason_and_a_job_with_the_calls_but_no_steps(worker):
    def work(region):
        worker.bash(f"echo {region}")
        worker.use("Edit", {"file_path": "a", "new_string": "password = 'hunter2-hunter2'"}, {})

    for args in [*REGIONS, *REGIONS[:2]]:
        closed = worker.long_way("write.fix", work, args)

    (job,) = worker.jobs()
    assert "Call 2 of its spans, Edit," in job["reason"] == closed["synthesis_skipped_reason"]
    assert [call["tool"] for call in job["spans"][0]["calls"]] == ["Bash", "Edit"]
    assert "echo north" in job["spans"][0]["calls"][0]["input"]
    assert "hunter2" not in json.dumps(job)
    assert not worker.folder.exists()


def test_a_call_too_large_to_keep_is_a_gap(worker):
    refused = worker.teach("read.big", lambda: worker.bash(f": {'x' * 70_000}"), [{}])

    assert "over 64,000 characters" in refused["error"]


def test_secrets_come_from_the_environment_and_a_restart_is_a_gap(start_daemon, tmp_path):
    secret = "s3cr3t-0123456789-abcdefgh"
    daemon = start_daemon(SHOP_TOKEN=secret)
    with Worker(daemon, tmp_path) as worker:

        def work(region):
            return [worker.bash(f'echo "Authorization: Bearer {secret}" {region} | cksum')]

        worker.teach("read.sum", work, REGIONS)
        reply = worker.run("read.sum", region="west")
        assert printed(reply) == work("west")
        assert secret not in worker.file("read.sum").read_text() + json.dumps(reply)

        worker.open("read.cut", {})
        daemon.stop()
        del daemon.env["SHOP_TOKEN"]
        daemon.start()
        worker.call("icc_span_close", outcome="success")

        assert "restarted" in worker.teach("read.cut", None, [])["error"]
        worker.hook("SessionStart", source="resume", environment=daemon.env)
        assert "$SHOP_TOKEN" in worker.run("read.sum", region="west")["error"]


def test_an_intent_that_a_person_promotes_learns_from_the_spans_that_it_has(worker):
    work = sales(worker)
    for args in REGIONS:
        worker.long_way("read.sales", work, args)

    worker.stage("read.sales", "canary")

    wait_until(worker.file("read.sales").exists)
    assert printed(worker.run("read.sales", region="west")) == work("west")


def test_the_spans_of_a_client_with_no_hooks_teach_nothing(shop):
    shop.span(shop.sales, {})
    shop.close()

    assert "no hooks" in shop.agent.fails("icc_crystallize", intent_signature=shop.sales)["error"]
