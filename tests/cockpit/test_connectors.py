import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from cockpit.models import Action
from journal.models import Watcher
from policy.models import Intent
from tests.cockpit.queueing import Connector, submit

KEY = "-----BEGIN PRIVATE KEY-----\n" + "MIIEvQ1b" * 8 + "\n-----END PRIVATE KEY-----"
SECRETS = f"# East\npassword: hunter2east\n\n# West\npassword: hunter2west\n\n{KEY}\n"


def test_saving_over_an_edit_on_disk_is_refused(daemon):
    shop = Connector(daemon, "One\n")
    revision = shop.read_notes()["revision"]
    shop.notes.write_text("Two\n")

    assert shop.save_notes("Three\n", revision).status_code == 409
    assert shop.notes.read_text() == "Two\n"
    assert shop.save_notes("Three\n", shop.read_notes()["revision"]).json()["content"] == "Three\n"


def test_each_secret_is_hidden_and_goes_back_where_its_mark_now_stands(daemon):
    shop = Connector(daemon, SECRETS)
    shown = shop.read_notes()
    east, west, key = shown["content"].split("\n\n")
    pages = ("/api/assets", "/connectors", f"/connectors/{shop.name}")
    for path in (*pages, f"/connectors/{shop.name}/notes"):
        assert not re.search("hunter2|MIIE", daemon.http.get(path).raise_for_status().text)

    edit = {"type": "notes.edit", "connector": shop.name, "content": f"{west} (new)\n{east}\n{key}"}
    reply = submit(daemon, edit).raise_for_status()

    assert shop.notes.read_text() == (
        f"# West\npassword: hunter2west (new)\n# East\npassword: hunter2east\n{KEY}\n"
    )
    assert "hunter2" not in reply.text


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda text: text + "token: [REDACTED:secret]", "stands for no secret"),
        (lambda text: text.replace("password: ", "Log in with ", 1), "no longer be recognised"),
        (lambda text: text + "\0", "NUL"),
        (lambda text: "a " * 2**20, "over 1 MiB"),
    ],
)
def test_an_edit_that_would_spoil_or_reveal_something_is_refused(daemon, edit, cause):
    shop = Connector(daemon, SECRETS)
    shown = shop.read_notes()

    reply = shop.save_notes(edit(shown["content"]), shown["revision"])

    assert (reply.status_code, cause in reply.json()["error"]) == (400, True)
    assert shop.notes.read_text() == SECRETS


def test_the_file_keeps_its_line_ends_its_mode_and_its_link(daemon, tmp_path):
    shop, real = Connector(daemon), tmp_path / "notes.md"
    real.write_bytes(b"\xef\xbb\xbfOne\r\n")
    real.chmod(0o600)
    shop.notes.symlink_to(real)
    shown = shop.read_notes()

    shop.save_notes(shown["content"] + "Twö\n", shown["revision"]).raise_for_status()

    assert real.read_bytes() == "\ufeffOne\r\nTwö\r\n".encode()
    assert (real.stat().st_mode & 0o777, shop.notes.is_symlink()) == (0o600, True)


def test_notes_that_cannot_be_read_are_named_and_never_overwritten(daemon):
    shop = Connector(daemon, "Café".encode("utf-16"))

    assert "not UTF-8" in daemon.http.get(f"/connectors/{shop.name}").text
    assert "not UTF-8" in shop.save_notes("", "").json()["error"]
    assert shop.notes.read_bytes() == "Café".encode("utf-16")


def test_notes_are_rendered_without_anything_that_runs_or_loads(daemon):
    shop = Connector(
        daemon,
        "# Title\n<script>x</script>\n\n[a](javascript:x) [b](JAVA&#x73;cript:x) <vbscript:x> "
        "[c](data:image/png;base64,AA) ![chart](http://127.0.0.1:1/a.png) [d](/intents)\n\n"
        "| n |\n|--:|\n| 1 |\n",
    )

    page = daemon.http.get(f"/connectors/{shop.name}").text
    notes = page.partition('class="body prose">')[2].partition("</div>")[0]

    assert re.findall(r'href="(.*?)"', notes) == ["http://127.0.0.1:1/a.png", "/intents"]
    assert not re.search("<script|<img|style=", notes)
    assert "<h3>Title</h3>" in notes and '<td class="right">1</td>' in notes


def test_long_notes_leave_the_page_light_and_can_be_read_whole(daemon):
    shop = Connector(daemon, "- a\n" * 9000 + "\nThe end")
    page = f"/connectors/{shop.name}"

    assert len(daemon.http.get(page).content) < 60_000
    assert "The end" in daemon.http.get(page, params={"notes": "all"}).text


def test_panels_are_listed_and_served_sandboxed_and_nothing_else_is(daemon):
    shop, http = Connector(daemon, "Notes"), daemon.http
    shop.write("cockpit/my tools.html", '<script src="/api/cockpit-sdk.js"></script><p>Tools</p>')
    shop.write("cockpit/my tools.context.md", "For refunds")
    (shop.folder / "cockpit/link.html").symlink_to(shop.notes.parent.parent.parent / "daemon.json")
    base = f"/api/components/{shop.name}"

    asset = http.get("/api/assets").json()["connectors"][shop.name]
    panel = http.get(f"{base}/my tools.html")

    assert asset["components"] == [{"filename": "my tools.html", "context": "For refunds"}]
    assert "leaves the connector" in asset["problems"][0]
    assert panel.text.endswith(f"{http.get('/api/cockpit-sdk.js').text}</script><p>Tools</p>")
    assert panel.headers["content-security-policy"].startswith("sandbox allow-scripts allow-forms;")
    others = ("link.html", "my tools.context.md", "..%2FNOTES.md", "%00.html")
    assert [http.get(f"{base}/{name}").status_code for name in others] == [400, 404, 404, 404]


def test_an_injected_panel_is_renewed_or_replaced_but_never_a_hand_written_one(daemon):
    shop, http = Connector(daemon), daemon.http
    shop.write("cockpit/a.html", "By hand")

    def inject(html, **more):
        return http.post(
            "/api/inject-component", json={"connector": shop.name, "html": html} | more
        )

    def panels():
        return {path.name: data.decode() for path, data in shop.files().items()}

    for html, name in (("One", "a"), ("Two", "a"), ("Three", "b")):
        inject(html, id=name).raise_for_status()
    assert panels() == {"a.html": "By hand", "injected-a.html": "Two", "injected-b.html": "Three"}
    last = inject("Four", replace=True).json()["filename"]
    assert panels() == {"a.html": "By hand", last: "Four"}
    assert inject("x" * 65537).status_code == inject("x", id="../x").status_code == 400
    assert http.delete(f"/api/components/{shop.name}/a.html").status_code == 409
    http.delete(f"/api/components/{shop.name}/{last}").raise_for_status()
    assert panels() == {"a.html": "By hand"}


@pytest.mark.django_db
@pytest.mark.parametrize("path", ["/connectors", "/connectors/shop", "/queue", "/watchers"])
def test_a_page_makes_the_same_number_of_queries_whatever_it_shows(client, path):
    def queries_with(numbers):
        for n in numbers:
            for connector in ("shop", f"shop{n}"):
                Intent.objects.create(signature=f"{connector}.read.n{n}", connector=connector)
            Watcher.objects.create(name=f"w{n}", target="global", instance=str(n))
            for state in ("staged", "queued"):
                Action.objects.create(payload={}, for_agent=True, owner="cockpit", state=state)
        with CaptureQueriesContext(connection) as queries:
            assert client.get(path).status_code == 200
        return len(queries)

    assert queries_with(range(1)) == queries_with(range(1, 40)) <= 8
