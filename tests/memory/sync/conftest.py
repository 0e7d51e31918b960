import itertools
import shutil

import pytest

from tests.daemon import Daemon
from tests.memory.person import habit
from tests.memory.sync.machines import Machine, Remote, agree

_numbers = itertools.count()


@pytest.fixture(scope="package")
def synced(tmp_path_factory):
    remote = Remote(tmp_path_factory.mktemp("remote"))
    with (
        Daemon(tmp_path_factory.mktemp("desk")) as one,
        Daemon(tmp_path_factory.mktemp("laptop")) as other,
        Machine(one) as desk,
        Machine(other) as laptop,
    ):
        for machine, action in ((desk, "init"), (laptop, "join")):
            done = machine.plug_into(remote).enter(action)
            assert done.returncode == 0, done.stderr
        yield desk, laptop


@pytest.fixture
def pair(synced):
    """Two machines that agree, and have forgotten all that an earlier test left to forget."""
    for machine in synced:
        machine.post("/forget", everything=True)
        machine.habits = []
        shutil.rmtree(machine.daemon.user_home / ".claude", ignore_errors=True)
    assert not any(reply["conflict"] for reply in [m.sync() for m in (*synced, *synced)])
    return synced


@pytest.fixture
def mined(pair):
    """`mined(machine, count)` gives new habits, which share no words or message with any other."""

    def mine(machine, count=1):
        new = []
        for n in itertools.islice(_numbers, count):
            words = f"alpha{n} beta{n} gamma{n}"
            new.append(
                habit(f"h{n}x", f"Keep {words}", f"Keep {words}.", f"Look at delta{n} twice more.")
            )
            machine.types(f"s-{n}", "2026-03-01", f"Keep {words}, please.")
        machine.habits += new
        machine.memory("ingest")
        machine.mine()
        return new

    return mine


@pytest.fixture
def shared(pair, mined):
    """Three rules that the first machine mined, and that both serve."""
    habits = mined(pair[0], 3)
    assert agree(*pair) == {each["text"] for each in habits}
    return habits
