"""Importing, approving and exporting, in a real browser."""

import os

import pytest
from playwright.sync_api import expect

from tests.cockpit.browsing import check_it_suits_everyone, confirm, sign_in, visit
from tests.cockpit.seeding import seed
from tests.connectors.packages.zips import SAMPLE, SECRET, Connector, read, unzipped
from tests.daemon import Daemon


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    """The overview counts what waits in every connector."""
    with Daemon(tmp_path_factory.mktemp("packages")) as private:
        yield private


def preview(page, path):
    page.get_by_label("Package", exact=True).set_input_files(path)
    page.get_by_role("button", name="Preview").click()


def test_a_package_is_previewed_imported_approved_and_exported(page, complaints, daemon):
    shop = Connector(daemon, "shop")
    sign_in(page, daemon, "/connectors")
    page.get_by_role("link", name="Import or export").click()
    preview(page, SAMPLE)
    expect(page.locator("#import-report")).to_contain_text(".envIt is a dotfile")
    copied = "Emerge 0.3 copied it from one run"
    expect(page.locator(".contents > div", has_text=copied).nth(1)).to_contain_text("region-total")
    check_it_suits_everyone(page)
    assert not shop.folder.exists()

    page.get_by_role("button", name="Import", exact=True).click()
    expect(page.get_by_role("link", name="Review what waits")).to_be_visible()
    visit(page, daemon, "/")
    page.locator("#held-shop").get_by_role("link", name="Review").click()
    panel = page.locator("#waiting li", has_text="cockpit/panel.html")
    expect(panel).to_contain_text("<button>hi</button>")
    expect(page.locator("#findings")).to_contain_text(f"shop.read.young: {copied}")
    expect(page.locator("iframe")).to_have_count(0)
    check_it_suits_everyone(page)
    panel.get_by_role("button", name="Reject").click()
    expect(panel).to_have_count(0)
    page.get_by_role("button", name="Approve all").click()
    expect(page.get_by_role("dialog")).to_contain_text(copied)
    confirm(page, "Approve all")
    expect(page.locator("#toasts")).to_contain_text("Approved 10 pipelines and 2 files.")
    expect(page.locator("#waiting")).to_have_count(0)

    shop.write({"keys.txt": SECRET})
    page.get_by_role("link", name="Export").click()
    page.get_by_role("button", name="Make the package").click()
    expect(page.locator("#export-report")).to_contain_text("keys.txt holds a secret on line 1")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download shop.zip").click()
    assert download.value.suggested_filename == "shop.zip"
    assert "connectors/shop/NOTES.md" in unzipped(download.value.path().read_bytes())
    assert complaints == []


def test_what_arrives_on_an_open_page_is_not_approved_with_the_rest(page, daemon):
    connector = Connector(daemon)
    connector.write(read("a", "mine"))
    connector.receive({"tool.sh": "echo first", **read("a", "theirs")})
    seed(
        daemon,
        "from pipelines.models import Version\n"
        "Version.objects.pending().update(team_warning='It broke for <b>Ann</b>.')",
    )
    sign_in(page, daemon, f"/connectors/{connector.name}")
    waiting, toasts = page.locator("#waiting"), page.locator("#toasts")
    expect(waiting).to_contain_text("It broke for <b>Ann</b>.")
    expect(waiting.locator(".removed")).to_contain_text("mine")

    connector.receive(read("late", 1) | {"tool.sh": "echo second"})
    expect(waiting).to_contain_text("echo second")
    page.get_by_role("button", name="Approve all").click()

    expect(toasts).to_contain_text("1 pipeline and 0 files. 2 came after you opened this page")
    assert (connector.answer("a"), connector.answer("late")) == ("theirs", None)
    expect(waiting.locator("li")).to_have_count(2)

    connector.receive({"tool.sh": "echo third"})
    expect(waiting).to_contain_text("echo third")
    approve = waiting.locator("li", has_text="tool.sh").get_by_role("button", name="Approve")
    approve.click()
    expect(toasts).to_contain_text("Nothing was done")
    approve.click()
    expect(toasts).to_contain_text("tool.sh is in use now")
    assert connector.on_disk()["tool.sh"] == b"echo third"


def test_a_large_package_is_shown_again_if_things_changed_since_its_preview(page, daemon, tmp_path):
    connector, long = Connector(daemon), "# padding\n" * 500 + "echo the end"
    files = {"NOTES.md": "theirs", "data.bin": os.urandom(17 * 2**20), "long.sh": long}
    (tmp_path / "big.zip").write_bytes(connector.package(files))
    (tmp_path / "bad.zip").write_text("no zip")
    sign_in(page, daemon, "/packages")
    preview(page, tmp_path / "bad.zip")
    expect(page.locator("#import-report")).to_contain_text("not a zip")
    preview(page, tmp_path / "big.zip")
    expect(page.locator("#import-report")).to_contain_text(f"Preview of {connector.name}")

    connector.write({"NOTES.md": "mine"})
    page.get_by_role("button", name="Import", exact=True).click()

    expect(page.locator("#import-report")).to_contain_text("changed since the preview")
    assert connector.on_disk() == {"NOTES.md": b"mine"}
    page.get_by_role("button", name="Import into your connector").click()
    page.get_by_role("link", name="Review what waits").click()
    expect(page.locator("#waiting")).to_contain_text("cannot be shown as text")
    page.get_by_role("link", name="Read it all").click()
    expect(page.locator("#text")).to_contain_text("echo the end")
    page.get_by_role("button", name="Approve").click()
    expect(page.locator("#waiting li")).to_have_count(1)
    assert connector.on_disk()["long.sh"] == long.encode()
