"""A home that Emerge 0.3 really wrote, from another folder and in place."""

import socket

from tests.agent import Agent
from tests.connectors.legacy.homes import (
    SAMPLE_SESSION,
    OldHome,
    contents,
    copy_sample,
    import_legacy,
    lines_about,
)
from tests.daemon import wait_until
from tests.pipelines.shop import Shop, rows_of

TOTAL = "shop.read.region-total"
UNUSABLE = {
    "crm.read.handmade": "run_read is a stub",
    "crm.read.report": "It calls itself",
    "crm.write.empty": "run_write is a stub",
}


def shop_of(agent):
    agent.connector = "shop"
    shop = Shop(agent)
    shop.sql("alter table orders rename total to amount")
    return shop


def check_that_only_sound_pipelines_serve(shop, report):
    for signature, words in UNUSABLE.items():
        (line,) = lines_about(report, signature)
        assert (line["state"], words in line["reason"]) == ("none", True)
        assert shop.states(signature) == []
        assert not shop.attempt(signature)["ok"]
    assert "waits for a person" in shop.attempt(TOTAL, region="west")["error"]
    assert shop.states(TOTAL) == ["pending"]
    assert shop.payments == []

    shop.decide("approve", TOTAL)
    shop.decide("approve", "shop.write.pay-lit")

    assert shop.span(TOTAL, {"region": "west"})["result"]["rows"] == rows_of("west")
    assert "`region` is missing" in shop.attempt(TOTAL)["error"]
    shop.agent.run("shop.write.pay-lit", who="carol", amount=7)
    assert shop.payments == [("carol", 7)]
    assert "'east'" not in shop.file(TOTAL).read_text().replace('"', "'")


def test_a_home_elsewhere_is_only_read_and_west_gives_west(start_daemon, tmp_path):
    daemon, old = start_daemon(), copy_sample(tmp_path / "old")
    before = contents(old)

    printed = daemon.cli("import-legacy", old).stdout
    assert "Brought in 35 intents, 163 runs and 49 spans." in printed
    assert f"--project {SAMPLE_SESSION}=FOLDER" in printed
    assert f"{TOTAL}: learned from its runs in {SAMPLE_SESSION}, to run in any project" in printed
    assert "shop/.env: left out" in printed
    assert "emerge connector-approve --connector shop" in printed

    report = import_legacy(daemon, old, "--project", ".")
    assert (report["runs"], report["spans"]["added"]) == ({"added": 0, "already_here": 163}, 0)
    with Agent(daemon) as agent:
        shop = shop_of(agent)
        sales = agent.intent("shop.read.sales")
        assert (sales["attempts"], sales["description"]) == (20, "Sales by region")
        assert (agent.intent(TOTAL)["stage"], agent.intent(TOTAL)["frozen"]) == ("stable", True)
        assert shop.standing("shop.read.by-region") == ("stable", "stable_threshold_met")
        assert shop.standing("crm.write.empty") == ("canary", "imported_without_pipeline")
        assert agent.intent("shop.workflow.both")["composed_from"] == [
            TOTAL,
            "shop.read.sales-default",
        ]
        history = daemon.http.get(
            "/api/control-plane/intent-history", params={"intent": "shop.read.sales"}
        )
        assert len(history.json()["transition_history"]) == 11
        check_that_only_sound_pipelines_serve(shop, report)

    assert str(daemon.project) in daemon.http.get("/sessions").text
    again = import_legacy(daemon, old)
    assert (again["intents"]["already_here"], lines_about(again, TOTAL)[0]["state"]) == (
        35,
        "active",
    )
    assert contents(old) == before
    here = daemon.home / "connectors/shop"
    assert sorted(path.name for path in here.iterdir()) == [
        "NOTES.md",
        "_pending",
        "pipelines",
        "synthesis_hints.yaml",
    ]
    assert daemon.http.get("/api/settings").json()["settings"]["policy"]["stable_min_attempts"] == 3
    assert f"0.3-{SAMPLE_SESSION}" in daemon.http.get("/sessions").text
    assert "crm.write.empty" in daemon.http.get("/sessions/spans?session_id=0.3-spans").text
    state = daemon.http.get(f"/api/control-plane/state?session_id=0.3-{SAMPLE_SESSION}").json()
    assert (state["deltas"], state["risks"]) == ([], [])
    assert "163 runs" in daemon.http.get("/audit").text


def test_our_own_home_loses_no_byte_and_runs_nothing_unapproved(new_daemon):
    daemon = new_daemon()
    copy_sample(daemon.home)
    ran = daemon.project / "ran"
    profile = daemon.home / "connectors/shop/watcher_profile.yaml"
    source = f"{{type: command, run: touch {ran}}}"
    profile.write_text(f"connector: shop\nrunners: [local]\nsources: [{source}]\n")
    (profile.parent / "mcp_servers.yaml").write_text("desk: {command: desk-mcp}\n")
    before = contents(daemon.home)

    assert "copied it from one run" in daemon.start().http.get(f"/intents/{TOTAL}").text
    report = import_legacy(daemon, daemon.home)

    held = {line["name"] for line in report["files"] if line["outcome"] == "held"}
    assert held == {"watcher_profile.yaml", "mcp_servers.yaml", "cockpit/panel.html"}
    assert daemon.http.get("/api/components/shop/panel.html").status_code == 404
    assert "Its runs are those of the project" in daemon.http.get(f"/intents/{TOTAL}").text
    with Agent(daemon) as agent:
        shop = shop_of(agent)
        check_that_only_sound_pipelines_serve(shop, report)
        shop.decide("reject", "shop.write.pay")
    now, backups = contents(daemon.home), contents(daemon.home / "backup-0.3")
    assert [name for name in before if before[name] not in (now.get(name), backups.get(name))] == []

    daemon.stop()
    again = import_legacy(daemon.start(), daemon.home)
    assert [(line["found"], line["state"]) for line in lines_about(again, TOTAL)] == [
        ("one_run_copy", "active")
    ]
    assert (again["runs"]["added"], again["intents"]["added"]) == (0, 0)
    assert lines_about(again, "crm.read.report")[0]["state"] == "none"
    assert lines_about(again, "shop.write.pay")[0]["state"] == "rejected"
    assert not ran.exists()
    assert daemon.cli("connector-approve", "--connector", "shop").returncode == 0
    wait_until(ran.exists)


def test_runners_are_added_beside_ours_and_the_hub_is_only_named(start_daemon, tmp_path):
    daemon, old = start_daemon(), OldHome(tmp_path / "old")
    with socket.socket() as reserved, socket.create_server(("127.0.0.1", 0)) as hub:
        reserved.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{reserved.getsockname()[1]}"
        remote = f"http://127.0.0.1:{hub.getsockname()[1]}/hub.git"
        ours = f'{{"map": {{"cad": "{url}/ours"}}}}'
        (daemon.home / "runner-map.json").write_text(ours)
        old.write("runner-map.json", {"default_url": "", "map": {"cad": url, "gpu": url}})
        old.write("settings.json", {"policy": {"promote_min_attempts": 2}})
        old.write(
            "hub-config.json",
            {"remote": remote, "author": "Ann <a@b.c>", "selected_verticals": ["shop", "crm"]},
        )
        daemon.cli("threshold-set", "promote_min_attempts=9")

        report = import_legacy(daemon, old.path)

        endpoints = daemon.cli("runner-status", "--json").stdout
        assert f"{url}/ours" in endpoints and "gpu" in endpoints
        hub.setblocking(False)
        assert not _was_dialled(hub)
    assert (daemon.home / "backup-0.3/runner-map.json").read_text() == ours
    thresholds, taken, left = report["settings"]
    assert thresholds.endswith("emerge threshold-set promote_min_attempts=2")
    assert f"gpu at {url}" in taken and f"cad at {url}" in left
    assert report["hub_command"] == (
        f"emerge hub configure --remote {remote} --author 'Ann <a@b.c>' --branch emerge-hub "
        "--connector shop --connector crm"
    )


def _was_dialled(server):
    try:
        server.accept()[0].close()
    except BlockingIOError:
        return False
    return True
