import re
import signal
import subprocess

import httpx2
import psutil
import pytest

from tests.daemon import EMERGE, PATIENCE_S
from tests.emerge_site.processes import wait_until_gone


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
    assert list(tmp_path.iterdir()) == list(user.user_home.iterdir()) == []
    assert not user.home.exists()


@pytest.mark.parametrize(("ending", "code"), [(signal.SIGTERM, 0), (signal.SIGKILL, -9)])
def test_the_demo_leaves_the_cockpit_open_until_it_is_ended(new_daemon, tmp_path, ending, code):
    user = new_daemon(TMPDIR=tmp_path)
    with subprocess.Popen(
        [EMERGE, "demo"], cwd=user.project, env=user.env, stdout=subprocess.PIPE, text=True
    ) as demo:
        try:
            link = next(found[0] for line in demo.stdout if (found := re.search("http.*", line)))
            with httpx2.Client(follow_redirects=True, trust_env=False) as browser:
                assert "shop.write.refund" in browser.get(link).text
            children = psutil.Process(demo.pid).children(recursive=True)
        finally:
            demo.send_signal(ending)

        assert demo.wait(PATIENCE_S) == code
    wait_until_gone(children)
    assert list(tmp_path.iterdir()) == []
