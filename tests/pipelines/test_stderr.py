"""What a pipeline prints to stderr comes back, as it does from code."""

import pytest

from tests.pipelines.shop import TAUGHT

CAREFUL = """
import sys
region = {region!r}
try:
    print(open(region + ".txt").read())
except OSError as error:
    print("skipped:", error.strerror, file=sys.stderr)
"""
NOISY = """
import sys
print("loading", file=sys.stderr)
def run_read(metadata, args):
    print("running", file=sys.stderr)
    return [1 / args["n"]]
def verify_read(metadata, args, rows):
    print("checking", file=sys.stderr)
    return {"ok": rows == [1]}
"""


def test_a_learned_pipeline_shows_the_error_that_its_code_caught(shop):
    for region in TAUGHT:
        (shop.agent.project / f"{region}.txt").write_text(region)
        shop.ask(region, CAREFUL)

    printed = shop.daemon.cli("run", shop.sales, "--arg", "region=mars", cwd=shop.agent.project)

    assert "skipped: No such file" in printed.stderr
    assert "skipped" not in printed.stdout
    assert shop.attempt(shop.sales, region="mars")["stderr"] == shop.ask("mars", CAREFUL)["stderr"]


@pytest.mark.usefixtures("anywhere")
def test_stderr_comes_from_every_part_of_a_run_and_from_one_that_fails(shop):
    noisy = shop.write("read.noisy", NOISY)

    assert shop.attempt(noisy, n=1)["stderr"] == "loading\nrunning\nchecking\n"
    assert shop.attempt(noisy, n=0)["stderr"] == "loading\nrunning\n"
    printed = shop.daemon.cli("run", noisy, "--args", '{"n": 0}', cwd=shop.agent.project)
    assert printed.returncode == 1
    assert printed.stderr.startswith("loading\nrunning\n")


@pytest.mark.usefixtures("anywhere")
def test_a_steps_stderr_comes_back_through_the_pipeline_that_called_it(shop):
    inner = shop.write("read.inner", steps=[{"type": "cli", "run": "echo careful >&2"}])
    outer = shop.write("read.outer", steps=[{"type": "connector_call", "intent": inner}])

    assert shop.agent.run(outer)["stderr"] == "careful\n"
