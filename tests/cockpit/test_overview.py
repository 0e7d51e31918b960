"""The overview and the list of intents, in a real browser."""

import json

from playwright.sync_api import expect

from tests.agent import Agent
from tests.cockpit.browsing import check_it_suits_everyone, sign_in, visit
from tests.cockpit.seeding import seed
from tests.conftest import require
from tests.connectors.hub.team import Mate, Remote
from tests.pipelines.shop import PAY, QUERY, TAUGHT, Shop


def test_a_new_user_is_told_how_to_start_and_then_sees_what_needs_them(
    page, complaints, start_daemon
):
    daemon = start_daemon()
    page.goto(daemon.url)
    expect(page.locator("main")).to_contain_text("emerge open")
    page.goto(daemon.sign_in_link)
    expect(page.locator("main")).to_contain_text(f"emerge {daemon.url}/mcp")
    expect(page.locator("main")).to_contain_text("emerge demo")
    assert daemon.token not in page.content()
    check_it_suits_everyone(page)
    needs = page.get_by_role("region", name="Needs you")

    with Agent(daemon) as agent:
        shop = Shop(agent)
        shop.teach_sales()
        for region in ("coast", "north"):
            agent.run(shop.sales, region=region)
        expect(needs).to_contain_text("Nothing right now")
        expect(page.locator("#stages")).to_contain_text("On trial canary 1")
        expect(page.get_by_role("img", name="2 without the model and 5 with it")).to_be_visible()
        sizes = sorted(len(QUERY.format(region=region)) for region in TAUGHT)
        saved = 2 * (sizes[2] - len(json.dumps({"region": "coast"})))
        expect(page.get_by_role("region", name="Saved so far")).to_contain_text(f"arguments{saved}")
        assert daemon.http.get("/api/overview").json()["saved"]["characters"] == saved

        shop.attempt(shop.write("write.pay", PAY), who="crash", amount="<b>1</b>")
        shop.propose(agent.signature("write.refund"), PAY)
        for _ in range(2):
            agent.fails("icc_exec", code="1 / 0", intent_signature=shop.sales)
        shop.write("read.broken", "def run_read(:")
    dead = "Job.objects.create(kind='errand', key='one', state='dead', error='<i>No disk</i>')"
    seed(daemon, f"from journal.models import Job; {dead}")
    visit(page, daemon, "/")

    for words in (
        'may or may not have happened: who="crash" amount="<b>1</b>"',
        "Waits for approval",
        "Down to “Learning”, because it failed repeatedly",
        "<i>No disk</i>",
        "syntax error",
    ):
        expect(needs).to_contain_text(words)
    expect(page).to_have_title("(5) Overview · Emerge")
    check_it_suits_everyone(page)
    needs.get_by_role("button", name="Dismiss").click()
    expect(needs).not_to_contain_text("Demoted")
    assert complaints == []


def test_the_search_filters_order_and_page_are_kept_in_the_address(page, complaints, daemon, agent):
    name = agent.connector
    seed(
        daemon,
        f"""
        for n in range(30):
            attempt(f"{name}.read.n{{n:02}}_" + "long" * 30, "+" * (n // 5), f"<b>Task</b> {{n}}%")
        """,
    )
    rows = page.locator("tbody tr")
    sign_in(page, daemon, f"/intents?connector={name}&sort=name")
    expect(rows).to_have_count(25)
    expect(rows.first).to_contain_text("<b>Task</b> 0%")
    check_it_suits_everyone(page)

    page.get_by_role("link", name="Next").click()
    expect(rows).to_have_count(5)
    page.get_by_role("searchbox").press_sequentially("TASK 7%")
    expect(rows).to_have_count(3)
    expect(page.get_by_role("searchbox")).to_be_focused()
    page.get_by_label("Stage").select_option("On trial")
    expect(rows).to_have_count(1)

    page.reload()
    expect(rows).to_contain_text([f"{name}.read.n27_"])
    expect(page.get_by_role("searchbox")).to_have_value("TASK 7%")
    found = daemon.http.get(f"/api/control-plane/intents?{page.url.partition('?')[2]}").json()
    assert [intent["description"] for intent in found["intents"]] == ["<b>Task</b> 27%"]
    assert complaints == []


def test_an_address_that_is_wrong_says_how(daemon):
    assert "sort" in daemon.http.get("/intents?sort=colour").text
    for path, status in {
        "/intents?sort=colour": 400,
        "/intents?page=minus": 200,
        "/intents/nonsense": 400,
        "/intents/no.read.such": 404,
        f"/intents/runs/{10**30}": 404,
        f"/intents/versions/{10**30}": 404,
    }.items():
        assert daemon.http.get(path).status_code == status, path


def test_a_hub_conflict_and_a_failing_hub_need_you_until_they_are_mended(
    page, complaints, start_daemon, tmp_path
):
    require("git")
    daemon, remote = start_daemon(), Remote(tmp_path / "remote")
    ann = Mate(daemon, "Ann", remote, "shop")
    ann.notes = "Ours\n"
    ann.join()
    ann.sync()
    with ann.offline():
        remote.put({"shop/NOTES.md": "Theirs\n"})
        ann.notes = "Ours, edited\n"
        sign_in(page, daemon)
        needs = page.get_by_role("region", name="Needs you")
        failing = needs.locator("li", has_text="Hub cannot sync")
        expect(failing.get_by_role("link", name="Look")).to_have_attribute("href", "/hub")

    conflict = ann.conflict()
    expect(failing).to_have_count(0)
    row = needs.locator("li", has_text="Hub conflict")
    expect(row).to_contain_text("NOTES.md")
    expect(row.get_by_role("link", name="Resolve")).to_have_attribute(
        "href", f"/hub/conflicts/{conflict['conflict_id']}"
    )
    expect(page).to_have_title("(1) Overview · Emerge")

    ann.resolve("theirs", conflict)
    expect(row).to_have_count(0)
    assert complaints == []
