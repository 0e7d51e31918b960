"""Users, and clients that keep cookies and send what a browser would."""

import re
import secrets

import httpx2

PASSWORD = "plum tree at dusk"


def new_user(daemon, *, staff):
    name = f"{'sam' if staff else 'vic'}-{secrets.token_hex(3)}"
    body = {"name": name, "password": PASSWORD, "staff": staff}
    daemon.http.post("/api/users", json=body).raise_for_status()
    return name


def csrf_token(page):
    return re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', page.text)[1]


class Visitor(httpx2.Client):
    def __init__(self, daemon):
        super().__init__(
            base_url=daemon.url,
            headers={"Origin": daemon.url},
            timeout=60,
            trust_env=False,
            verify=False,
        )

    def try_password(self, name, password=PASSWORD, **query):
        token = csrf_token(self.get("/sign-in"))
        form = {"username": name, "password": password, "csrfmiddlewaretoken": token}
        return self.post("/sign-in", params=query, data=form)

    def sign_in(self, name, password=PASSWORD):
        assert self.try_password(name, password).status_code == 302
        self.headers["X-CSRFToken"] = csrf_token(self.get("/jobs"))
        return self
