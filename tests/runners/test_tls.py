import re
import ssl
import subprocess

import httpx2
import pytest

from emerge_site.tls import Tls
from journal.errors import InvalidInputError
from tests.agent import Agent
from tests.conftest import require
from tests.daemon import EMERGE, Daemon
from tests.runner import free_port
from tests.runners.machine import POWERSHELL, Machine, invite, state_of


def self_signed(folder, name):
    certificate, key = folder / f"{name}.crt", folder / f"{name}.key"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=emerge"
    options = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key]
    subprocess.run(
        [require("openssl"), *request.split(), *options], check=True, capture_output=True
    )
    return certificate, key


@pytest.fixture(scope="module")
def secure(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    certificate, key = self_signed(folder, "own")
    daemon = Daemon(folder, EMERGE_TLS_KEY=key)
    yield daemon.start(command=[EMERGE, "serve", "--tls-cert", certificate, "--tls-port", "0"])
    assert daemon.stop() == 0


def test_a_runner_installs_and_works_over_https_with_a_self_signed_certificate(secure, tmp_path):
    invitation = invite(secure)
    assert invitation["team_lead_url"] == re.search(r"HTTPS: +(https://\S+)", secure.output)[1]

    with Machine(tmp_path / "machine") as machine, Agent(secure) as agent:
        machine.install(invitation["bash"])

        assert machine.config["team_lead_url"] == invitation["team_lead_url"]
        assert "BEGIN CERTIFICATE" in machine.config["certificate"]
        assert agent.exec("__result = 1", target_profile=invitation["profile"])["result"] == 1


def test_a_new_line_moves_a_runner_to_its_daemons_new_certificate_and_address(new_daemon, tmp_path):
    daemon, port = new_daemon(), free_port()

    def serve(name, port):
        certificate, key = self_signed(tmp_path, name)
        daemon.stop()
        daemon.start(EMERGE_TLS_CERT=certificate, EMERGE_TLS_KEY=key, EMERGE_TLS_PORT=port)

    with Machine(tmp_path / "machine") as machine:
        serve("old", port)
        machine.install(invite(daemon)["bash"])
        first = machine.config
        serve("new", port)
        assert "paste a new line" in machine.launcher("status").stdout

        machine.install(invite(daemon)["bash"])
        assert machine.config["certificate"] != first["certificate"]

        program, code = machine.unpack(daemon), invite(daemon)["code"]
        moved = machine.run(*program, "install", "--url", daemon.url, EMERGE_ENROLMENT_CODE=code)
        assert (moved.returncode, machine.config["team_lead_url"]) == (0, daemon.url), moved.stderr
        assert (machine.config["runner_id"], machine.config["token"]) == (
            first["runner_id"],
            first["token"],
        )


def test_neither_line_trusts_a_daemon_with_another_key(secure, tmp_path):
    invitation = invite(secure)
    bash, powershell = (
        re.sub(r"sha256//[\w+/]+", "sha256//" + "A" * 43, invitation[shell])
        for shell in ("bash", "powershell")
    )
    session = f'try {{ {powershell} }} catch {{ "$_" }}; {invitation["powershell"]}'

    with Machine(tmp_path / "machine") as machine:
        assert re.match(r"\[Install]\[download] .*pinned", machine.paste(bash).stderr)
        assert state_of(secure, invitation) == "waiting"

        done = machine.run(require("pwsh"), "-NoProfile", "-Command", session, **POWERSHELL)
        assert re.match(r"\[Install]\[download] .*pinned", done.stdout), done.stdout + done.stderr
        assert state_of(secure, invitation) == "online"


def test_an_address_that_the_certificate_does_not_name_is_warned_of(secure):
    port = invite(secure)["team_lead_url"].rpartition(":")[2]
    trust = ssl.create_default_context(cafile=secure.folder / "own.crt")
    headers = {"Authorization": f"Bearer {secure.token}", "Host": f"localhost:{port}"}

    with httpx2.Client(verify=trust, trust_env=False, headers=headers) as http:
        reply = http.post(f"https://127.0.0.1:{port}/api/runners/enrolments", json={}).json()

    assert reply["team_lead_url"] == f"https://localhost:{port}"
    assert "certificate is not for localhost" in reply["warnings"][-1]


def test_a_bad_certificate_or_key_is_one_line(new_daemon, tmp_path):
    (certificate, key), (_, other_key) = self_signed(tmp_path, "a"), self_signed(tmp_path, "b")

    done = new_daemon().cli("serve", "--tls-cert", certificate, "--tls-key", other_key)

    assert (done.returncode, done.stderr) == (
        1,
        f"Error: {other_key} is not the key of {certificate}.\n",
    )
    for files, words in [
        ((certificate, None), "needs both"),
        ((key, key), "is not a certificate"),
        ((certificate, certificate), "is not a private key"),
        ((certificate, tmp_path / "none"), "cannot be read"),
    ]:
        with pytest.raises(InvalidInputError, match=words):
            Tls.load(*files, port=0)
