"""deploy/nginx.conf in front of two daemons, with only its names, ports and paths changed."""

import re
import ssl
import subprocess
from contextlib import contextmanager, suppress

import httpx2
from playwright.sync_api import expect, sync_playwright

from tests import services
from tests.conftest import require
from tests.daemon import REPOSITORY, wait_until
from tests.mcp_endpoint import wire
from tests.runner import Runner
from tests.runners.test_tls import self_signed

AROUND = """
daemon off; master_process off; pid pid; error_log stderr crit;
events {{}}
http {{
    client_body_temp_path body; proxy_temp_path proxy; fastcgi_temp_path fastcgi;
    uwsgi_temp_path uwsgi; scgi_temp_path scgi;
    {site}
}}
"""


class Proxy:
    """It is called as a daemon is."""

    def __init__(self, pair, folder):
        self.certificate, key = self_signed(folder, "proxy")
        port = services.free_port()
        self.url, self._folder = f"https://127.0.0.1:{port}", folder
        site = (REPOSITORY / "deploy/nginx.conf").read_text()
        ours = {
            "8789": pair.a.port,
            "8791": pair.b.port,
            "443": f"127.0.0.1:{port}",
            "/etc/ssl/emerge.crt": self.certificate,
            "/etc/ssl/private/emerge.key": key,
        }
        site = re.sub("|".join(ours), lambda found: str(ours[found[0]]), site)
        (folder / "nginx.conf").write_text(AROUND.format(site=site))
        self.http = httpx2.Client(
            base_url=self.url,
            headers={"Authorization": f"Bearer {pair.a.token}"},
            verify=ssl.create_default_context(cafile=self.certificate),
            trust_env=False,
            timeout=60,
        )

    @contextmanager
    def running(self):
        command = [require("nginx"), "-e", "stderr", "-p", self._folder, "-c", "nginx.conf"]
        with subprocess.Popen(command) as nginx, self.http:
            try:
                wait_until(self._answers)
                yield self
            finally:
                nginx.terminate()

    def _answers(self):
        with suppress(httpx2.ConnectError):
            return self.http.get("/health").is_success


def test_an_agent_a_runner_and_a_browser_work_through_it_and_outlive_a_daemon(pair, tmp_path):
    chromium = require("chromium")
    with Proxy(pair, tmp_path).running() as proxy, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page(
            ignore_https_errors=True
        )
        link = httpx2.URL(proxy.http.post("/api/sign-in-link").json()["link"])
        page.goto(str(link.copy_with(scheme="https")))
        page.goto(f"{proxy.url}/intents")
        runner = Runner(proxy, tmp_path)
        runner.config["certificate"] = proxy.certificate.read_text()

        def run(name):
            given = {"intent_signature": f"shop.read.{name}", "target_profile": runner.profile}
            reply = wire.call(proxy, "icc_exec", code="__result = 7", **given)["result"]
            return reply.get("structuredContent", {}).get("result") == 7

        with runner:
            assert all(run("before") for _ in range(4))
            expect(page.locator("main")).to_contain_text("shop.read.before", timeout=30_000)

            pair.a.kill()

            wait_until(lambda: run("after"))
            expect(page.locator("main")).to_contain_text("shop.read.after", timeout=30_000)
