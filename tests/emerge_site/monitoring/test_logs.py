import json
import os
import sys
from pathlib import Path

import pytest

from tests.agent import Agent
from tests.daemon import EMERGE
from tests.emerge_site.monitoring.reading import Scrape, log_file, logged
from tests.pipelines.shop import Shop

LARGEST = 2000
TELLTALE = """
import django, logging
django.setup()
try:
    raise OSError("cannot reach postgres://shop:quince-orchard@db/shop")
except OSError:
    logging.getLogger("runners").exception("sshpass -p %s ssh web failed", "quince-orchard")
"""


def test_a_change_of_stage_is_a_line_of_json_and_a_call_is_not(agent, daemon):
    shop = Shop(agent)

    shop.teach_sales()

    (line,) = logged(daemon, event="stage_changed", subject=shop.sales)
    assert (line["level"], line["pid"]) == ("info", daemon.pid)
    assert {"explore", "canary"} <= set(map(str, line["data"].values()))
    assert not logged(daemon, event="code_ran")
    assert logged(daemon, event="daemon_started")
    assert shop.sales not in daemon.output


@pytest.mark.parametrize("form", ["text", "JSON"])
def test_a_secret_reaches_no_log_and_only_a_daemon_writes_the_file(new_daemon, form):
    idle = new_daemon(EMERGE_LOG_FORMAT=form, EMERGE_DATABASE_URL="")

    done = idle.run(sys.executable, "-c", TELLTALE, DJANGO_SETTINGS_MODULE="emerge_site.settings")

    said = json.loads(done.stderr)["traceback"] if form == "JSON" else done.stderr
    assert "OSError: cannot reach postgres://shop:[REDACTED:secret]@db/shop" in said
    assert "sshpass -p [REDACTED:secret] ssh web failed" in done.stderr
    assert not idle.home.exists()


def test_a_bad_setting_is_refused_by_name(new_daemon):
    refused = new_daemon(EMERGE_LOG_LEVEL="loud", EMERGE_DATABASE_URL="").cli("serve")

    (line,) = refused.stderr.splitlines()
    assert "EMERGE_LOG_LEVEL is 'loud'. Set it to one of debug, info" in line


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="It needs a device that is always full.")
def test_the_files_stay_bounded_and_a_full_disk_breaks_no_call(new_daemon):
    daemon = new_daemon(
        EMERGE_LOG_LEVEL="debug",
        EMERGE_LOG_STDERR_LEVEL="debug",
        EMERGE_LOG_MAX_BYTES=LARGEST,
        EMERGE_LOG_KEEP_FILES=2,
    )
    # As the plugin's launcher starts it.
    daemon.home.mkdir()
    output = daemon.home / "daemon.log"
    daemon.start(command=["sh", "-c", 'exec "$0" serve 2>>"$1"', EMERGE, output])
    with Agent(daemon) as agent:

        def call():
            agent.exec("1", agent.signature("read.one"))

        os.truncate(output, 3 * 2**20)
        for _ in range(25):
            call()
        current = log_file(daemon)
        sizes = {path.name: path.stat().st_size for path in current.parent.iterdir()}
        assert sizes.keys() == {current.name, f"{current.name}.1", f"{current.name}.2"}
        assert max(sizes.values()) <= LARGEST
        assert "code_ran" in output.read_text()
        assert output.stat().st_size < output.with_suffix(".log.1").stat().st_size == 2**20

        current.unlink()
        call()
        assert logged(daemon, event="code_ran")

        current.parent.rename(daemon.home / "older logs")
        current.parent.symlink_to(daemon.home / "gone")
        call()
        current.parent.unlink()
        current.parent.mkdir()
        current.symlink_to("/dev/full")
        call()
        assert Scrape(daemon)("log_lines_lost_total") >= 2

        current.unlink()
        call()
    assert daemon.stop() == 0
    assert logged(daemon, event="daemon_stopped")
    assert "Traceback" not in output.read_text()
