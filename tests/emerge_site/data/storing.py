"""Uses Emerge for a while, and stores the home for every later release to open.

    python -m tests.emerge_site.data.storing 1.1

Add a home at each release that changes what is stored, and never replace one.
"""

import json
import shutil
import sys
import zipfile
from pathlib import Path

from tests.agent import Agent
from tests.daemon import Daemon
from tests.memory.evolution.project import Project
from tests.memory.person import Person
from tests.pipelines.shop import PAY, SALES, Shop
from tests.pipelines.spans import worker
from tests.runner import Runner

STORED = Path(__file__).with_name("stored")
PASSWORD = "an example, and no secret"
NOTE = "Keep the totals in cents."
# The home records its folders, so they are given a name that says nothing of a machine.
_FOLDER = Path("/tmp/emerge-stored-home")


def use(daemon):
    def post(route, **body):
        return daemon.http.post(route, json=body).raise_for_status().json()

    with Agent(daemon) as agent, Runner(daemon, _FOLDER, profile="till") as runner:
        agent.connector = "shop"
        shop = Shop(agent)
        shop.write("read.totals", SALES)
        shop.write("write.pay", PAY)
        assert shop.attempt(shop.pay, key="paid-once", who="carol", amount=7)["ok"]
        assert shop.attempt(shop.pay, who="crash", amount=1)["outcome"] == "unknown"
        # A runner's profile is a place that is the same on every machine.
        runner.stand_in(agent.project)
        agent.profile = runner.profile
        for _ in range(3):
            shop.teach_sales()
        assert agent.intent(shop.sales)["stage"] == "stable"
    (daemon.project / "sales.csv").write_text(worker.SALES)
    with worker.Worker(daemon, daemon.project) as session:
        session.connector = "desk"
        work = lambda region: session.bash(f"grep '^{region},' sales.csv")  # noqa: E731
        assert session.teach("read.lines", work, worker.REGIONS)["ok"]
    with Person(daemon) as person:
        person.has_said().mine()
    project = Project(daemon, daemon.project)
    project.take(current_goal="Close the books", done=[NOTE])
    assert NOTE in project.notes()
    post("/api/users", name="ada", password=PASSWORD, staff=True)
    (daemon.home / "connectors/shop/NOTES.md").write_text("# Shop\n\nRegions are lower case.\n")
    (daemon.home / "settings.json").write_text(json.dumps({"policy": {"window_size": 30}}))
    worker.sh(_FOLDER, "git init -q --bare hub.git")
    author = "Ada <ada@example.com>"
    post("/api/hub/configure", remote=str(_FOLDER / "hub.git"), author=author)


def store(release):
    _FOLDER.mkdir()
    try:
        daemon = Daemon(_FOLDER, EMERGE_DATABASE_URL="", EMERGE_PYTHON="python3")
        with daemon:
            use(daemon)
        daemon.sql("UPDATE runners_runner SET hostname = 'till', platform = 'Linux'")
        daemon.sql("VACUUM")
        with zipfile.ZipFile(STORED / f"{release}-home.zip", "x", zipfile.ZIP_DEFLATED) as packed:
            for part in ("emerge.sqlite3", "s*.json", "connectors/**/*"):
                for path in sorted(daemon.home.glob(part)):
                    if "__pycache__" not in path.parts:
                        packed.write(path, path.relative_to(daemon.home))
        saved = daemon.cli("backup", STORED / f"{release}-backup.zip")
        assert saved.returncode == 0, saved.stderr
    finally:
        shutil.rmtree(_FOLDER)


if __name__ == "__main__":
    store(sys.argv[1])
