import re
import signal
import subprocess

import httpx2
import psutil
import pytest

from tests.daemon import EMERGE, PATIENCE_S
from tests.emerge_site.processes import wait_until_gone
from tests.memory.logs.homes import Logs, tool_result, tool_use


def test_the_installed_demo_learns_answers_demotes_and_leaves_nothing(
    new_daemon, installed, tmp_path
):
    user = new_daemon(
        PYTHONPATH=installed,
        TMPDIR=tmp_path,
        EMERGE_CONNECTOR_ROOT=tmp_path / "real connectors",
        EMERGE_REQUIRE_APPROVE=1,
    )
    (user.project / "policy.py").write_text("raise SystemExit('the wrong policy')")

    demo = user.run(installed / "bin/emerge", "demo", "--exit")

    assert (demo.returncode, demo.stderr) == (0, "")
    told = " ".join(demo.stdout.split())
    assert "stable shop.read.sales region=central" in told
    assert 'region=islands [{"product": "cocoa", "total": 126},' in told
    assert "gives the same rows" in told
    assert 'shop.read.refunds customer=carol [{"refund_id": 6, "amount": 7}]' in told
    assert "stable -> canary bridge_broken" in told
    assert "Seen 7 times in 5 sessions. It waits under Suggestions" in told
    assert list(tmp_path.iterdir()) == list(user.user_home.iterdir()) == []
    assert not user.home.exists()


@pytest.mark.parametrize(("ending", "code"), [(signal.SIGTERM, 0), (signal.SIGKILL, -9)])
def test_the_demo_leaves_the_cockpit_open_until_it_is_ended(new_daemon, tmp_path, ending, code):
    user = new_daemon(TMPDIR=tmp_path)
    real = Logs(user)
    real.claude("real", tool_use("1", "Bash", {"command": "make"}), tool_result("1"))
    user.env["CLAUDE_CONFIG_DIR"] = str(real.home / ".claude")
    with subprocess.Popen(
        [EMERGE, "demo"], cwd=user.project, env=user.env, stdout=subprocess.PIPE, text=True
    ) as demo:
        try:
            link = next(found[0] for line in demo.stdout if (found := re.search("http.*", line)))
            with httpx2.Client(follow_redirects=True, trust_env=False) as browser:
                overview = browser.get(link)
                assert "shop.write.refund" in overview.text
                token = re.search(r'"X-CSRFToken": "(\w+)"', overview.text)[1]
                # The invented history alone, and not the user's own log.
                search = overview.url.join("/suggestions/search")
                origin = f"http://{search.host}:{search.port}"
                found = browser.post(search, headers={"X-CSRFToken": token, "Origin": origin})
                assert "Read 19 tool calls" in found.text
            children = psutil.Process(demo.pid).children(recursive=True)
        finally:
            demo.send_signal(ending)

        assert demo.wait(PATIENCE_S) == code
    wait_until_gone(children)
    assert list(tmp_path.iterdir()) == []
