"""No evidence is lost, no write repeated, no process orphaned, and nothing stays running."""

from tests.faults.storm import Storm
from tests.servers.pair import Pair


def test_a_lone_daemon_keeps_its_promises_through_nine_kills(new_daemon):
    tallies = Storm([new_daemon()], seed=1).rage(kills=9)

    assert tallies["killed"] == {"daemon": 3, "kernels": 3, "runner": 3}


def test_two_daemons_keep_them_through_six_kills(tmp_path, postgresql, redis):
    tallies = Storm([*Pair(tmp_path, postgresql, redis)], seed=2).rage(kills=6)

    assert tallies["killed"] == {"daemon": 2, "kernels": 2, "runner": 2}
