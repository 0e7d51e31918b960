import re
import shlex
import sys

from tests.memory.suggestions.past import ARCHIVE, Past


def test_with_no_daemon_it_prints_what_it_finds_and_stores_nothing(new_daemon):
    past = Past(new_daemon())
    past.repeat()
    past.repeat(ARCHIVE)

    listed, printed = past.json(), past.cli("--home", past.logs.home).stdout

    assert [(r["occurrences"], r["sessions"], len(r["steps"])) for r in listed] == [(4, 4, 2)] * 2
    for routine in listed:
        example, name = routine["examples"][0], routine["signature"]
        assert all(text in printed for text in [*routine["steps"], *example["calls"]])
        assert f"{name} ({'looks like a write' if routine['writes'] else 'a read'})" in printed
    assert len(past.json("--limit", "1")) == 1
    assert not past.daemon.home.exists()


def test_what_it_prints_can_be_pasted_to_adopt_and_to_run(past):
    past.repeat()
    signature = f"{past.connector}.read.trace"

    adopt = re.search("emerge discover (adopt .*)", past.cli("--home", past.logs.home).stdout)
    run = re.search("emerge (run .*)", past.cli(*adopt[1].split(), "--as", signature).stdout)
    ran = past.daemon.cli(*shlex.split(run[1]), cwd=past.project)

    assert re.search(r"order=\d+ shipping", ran.stdout), ran.stderr


def test_it_shows_the_steps_and_adopts_nothing_without_a_yes(past):
    suggestion = past.found()

    asked = past.cli("adopt", suggestion["id"])

    assert asked.returncode == 1
    assert suggestion["steps"][0] in asked.stderr
    assert past.now(suggestion)["state"] == "waiting"


def test_a_mistake_gets_one_line(past):
    for words, complaint in [
        (["dismiss", "nothing"], "There is no suggestion 'nothing'"),
        (["--limit", "0"], "--limit"),
        (["--home", past.logs.home, "rerun", "on"], "Put options after `rerun`"),
    ]:
        done = past.cli(*words)
        assert done.returncode and complaint in done.stderr and done.stderr.count("\n") == 1


def test_the_help_loads_neither_django_nor_discovery(new_daemon):
    script = "from emerge_site.cli import main; main(['--help'])"

    done = new_daemon().run(sys.executable, "-X", "importtime", "-c", script)

    assert "discover" in done.stdout
    assert not re.search(r"\| +(django|memory\.discovery)\b", done.stderr)
