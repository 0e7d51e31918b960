"""The steps that talk to a server or wait, as a real worker carries them out."""

import pytest


@pytest.mark.usefixtures("anywhere")
def test_an_order_is_posted_awaited_and_deleted_again_when_its_verify_fails(shop, server):
    post = {"type": "http_post", "url": "{{ base }}/orders", "body": {"who": "{{ who }}"}}
    order = shop.write(
        "write.order",
        rollback_or_stop_policy="rollback",
        steps=[
            post | {"extract_json": {"id": "items.0.id"}},
            {"type": "http_poll", "url": "{{ base }}/job", "until_key": "job.done"},
            {"type": "cli_poll", "run": "echo ready", "until": "ready"},
            {"type": "transform", "mapping": {"name": "{{ who | upper }}"}},
        ],
        verify=[{"type": "http_get", "url": "{{ base }}/missing"}],
        rollback=[{"type": "http_delete", "url": "{{ base }}/orders/{{ id }}/{{ name }}"}],
    )

    reply = shop.attempt(order, base=server.base, who='a/"b')

    assert "It was rolled back" in reply["error"]
    assert server.seen[0]["body"] == r'{"who": "a/\"b"}'
    assert [(seen["method"], seen["path"]) for seen in server.seen] == [
        ("POST", "/orders"),
        ("GET", "/job"),
        ("GET", "/job"),
        ("GET", "/missing"),
        ("DELETE", "/orders/7/A%2F%22B"),
    ]
