import json
from urllib.parse import parse_qs, unquote

import pytest

from journal.errors import InvalidInputError
from pipelines.steps import StepError
from tests.pipelines.steps.hosts import parse

AWKWARD = 'a/b?c=d&e #"\\\n%2F é'


@pytest.fixture
def send(host, server):
    def send(step, **args):
        step = {"type": "http_get", "url": "{{ base }}/", **step}
        return parse(step).run({"base": server.base, **args}, host)

    return send


def test_a_value_stays_inside_its_part_of_the_url(send, server):
    send({"url": "{{ base }}/users/{{ v }}?q={{ v }}&n=1"}, v=AWKWARD, base=server.base + "/")
    path, query = server.seen[0]["path"].split("?")
    assert [unquote(part) for part in path.split("/")] == ["", "users", AWKWARD]
    assert parse_qs(query) == {"q": [AWKWARD], "n": ["1"]}


def test_a_value_may_be_the_port_or_the_whole_url(send, server):
    send({"url": "http://127.0.0.1:{{ port }}/a"}, port=server.server_port)
    send({"url": "{{ url }}"}, url=f"{server.base}/b?c=d")
    assert [request["path"] for request in server.seen] == ["/a", "/b?c=d"]


@pytest.mark.parametrize(
    ("url", "value"),
    [
        ("{{ base }}/a/{{ v }}", ".."),
        ("{{ base }}/a/.{{ v }}/b", "."),
        ("{{ base }}/a/{{ v }}", ""),
        ("{{ v }}/a", "not a url"),
    ],
)
def test_a_value_cannot_point_the_request_at_another_resource(send, server, url, value):
    with pytest.raises(StepError):
        send({"type": "http_delete", "url": url}, v=value)
    assert server.seen == []


def test_a_port_cannot_bring_a_path_with_it(send, server):
    with pytest.raises(StepError, match="a name or a port"):
        send({"url": "http://127.0.0.1:{{ port }}/a"}, port=f"{server.server_port}/b?")


@pytest.mark.parametrize(
    "body",
    [
        {"a": {"b": ["<{{ v }}>", "{{ n }}"]}, "tags": "{{ tags }}"},
        '{"a": {"b": ["<{{ v }}>", {{ n }}]}, "tags": {{ tags }}}',
    ],
)
def test_a_json_body_escapes_text_and_keeps_types(send, server, body):
    send({"type": "http_post", "body": body}, v=AWKWARD, n=10.5, tags=["x"])
    (request,) = server.seen
    assert json.loads(request["body"]) == {"a": {"b": [f"<{AWKWARD}>", 10.5]}, "tags": ["x"]}
    assert (request["method"], request["headers"]["Content-Type"]) == ("POST", "application/json")


def test_form_and_xml_bodies_escape_their_values(send, server):
    send({"type": "http_post", "body": "a={{ v }}&b=1"}, v=AWKWARD)
    send({"type": "http_post", "body": "<a>{{ v }}</a>"}, v="</a>&")
    assert parse_qs(server.seen[0]["body"]) == {"a": [AWKWARD], "b": ["1"]}
    assert server.seen[1]["body"] == "<a>&lt;/a&gt;&amp;</a>"


def test_a_header_value_cannot_add_a_line(send, server):
    step = {"headers": {"X-Who": "I am {{ v }}"}}
    send(step, v="bob")
    with pytest.raises(StepError, match="X-Who header must be one line"):
        send(step, v="bob\r\nX-Other: 1")
    assert [request["headers"]["X-Who"] for request in server.seen] == ["I am bob"]


def test_an_extract_follows_keys_and_indexes(send):
    assert send({"extract_json": {"id": "items.0.id"}})["id"] == 7


def test_a_missing_path_is_an_error_that_keeps_the_other_extracts(send):
    with pytest.raises(StepError, match=r"nothing at `items\.1\.id`") as failure:
        send({"extract_json": {"other": "items.1.id", "id": "items[0].id"}})
    assert failure.value.context["id"] == 7


def test_an_unexpected_reply_fails_the_step(send):
    send({"url": "{{ base }}/missing", "expect_status": [200, 404]})
    with pytest.raises(StepError, match="answered 404, not 200"):
        send({"url": "{{ base }}/missing"})
    with pytest.raises(StepError, match="is not JSON: plain"):
        send({"url": "{{ base }}/plain", "extract_json": {"a": "a"}})


def test_a_poll_waits_through_errors_until_the_value_appears(send, server):
    step = {"type": "http_poll", "url": "{{ base }}/job", "until_key": "job.done"}
    assert send({**step, "until_value": "True", "extract_json": {"id": "items.0.id"}})["id"] == 7
    assert len(server.seen) == 3
    with pytest.raises(StepError, match=r"still waiting.*`job\.done` was: true"):
        send({**step, "until_value": "never", "timeout_s": 1})


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("url", "/orders"),
        ("url", "{{ base }}{{ path }}"),
        ("url", "http://localhost{{ path }}"),
        ("body", '{"a": {{ n }}0}'),
        ("headers", {"A b": "c"}),
        ("expect_status", "fine"),
    ],
)
def test_a_malformed_request_is_refused_when_parsed(key, value):
    with pytest.raises(InvalidInputError, match=rf"^steps\[0\]\.{key}: "):
        parse({"type": "http_post", "url": "{{ base }}/", key: value})
