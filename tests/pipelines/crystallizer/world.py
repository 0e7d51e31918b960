"""A small shop for code to work on: a database, files, a git repository and a web service."""

import csv
import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl, urlsplit

REGIONS = ["east", "west", "north", "south", "central", "new york", "O'Hare", "Zürich"]
PEOPLE = ["alice", "bob", "carol", "dave", "erin", "frank", "grace"]
ORDER_COLUMNS = ["id", "region", "customer", "amount", "day", "status"]
ORDERS = [
    (
        number,
        REGIONS[number % 8],
        PEOPLE[number % 7],
        number * 37 % 200 + 0.5,
        f"2026-{number % 8 + 1:02}-{number % 27 + 1:02}",
        ["open", "paid", "shipped"][number % 3],
    )
    for number in range(1, 121)
]
CONFIG = {
    "services": {
        name: {"port": 8000 + index, "replicas": index + 1, "debug": False, "tags": [name[0]]}
        for index, name in enumerate(["api", "web", "worker", "cache", "search", "billing"])
    }
}
_RUN_AND_REPORT = """
import json, sys
code, args, name = json.load(sys.stdin)
namespace = {"__name__": "__main__", "__args": args}
try:
    exec(code, namespace)
finally:
    print(json.dumps(namespace.get(name), default=str), file=sys.stderr)
"""


def build(folder):
    with closing(sqlite3.connect(folder / "shop.db")) as shop, shop:
        shop.execute(f"create table orders ({', '.join(ORDER_COLUMNS)})")
        shop.executemany("insert into orders values (?, ?, ?, ?, ?, ?)", ORDERS)
        shop.execute("create table payments (payee, amount, note)")
        for size, table in enumerate(["customers", "products", "refunds", "stores", "coupons"], 2):
            shop.execute(f"create table {table} as select id from orders limit {size}")
    for name in ("data", "logs", "notes", "inbox", "done", "reports"):
        (folder / name).mkdir()
    _write_csv(folder / "orders.csv", ORDERS)
    for month in range(1, 9):
        rows = [order for order in ORDERS if order[4].startswith(f"2026-{month:02}")]
        _write_csv(folder / "data" / f"sales_2026-{month:02}.csv", rows)
    (folder / "config.json").write_text(json.dumps(CONFIG))
    events = (json.dumps(dict(zip(ORDER_COLUMNS, order, strict=True))) for order in ORDERS)
    (folder / "events.jsonl").write_text("\n".join(events))
    for index, service in enumerate(CONFIG["services"]):
        levels = ["INFO", "WARN", "ERROR"]
        lines = (f"{o[4]} {levels[(o[0] + index) % 3]} {o[2]} {o[5]}\n" for o in ORDERS[index:])
        (folder / "logs" / f"{service}.log").write_text("".join(lines))
    for person in PEOPLE:
        (folder / "inbox" / f"{person}.txt").write_text(f"Dear {person},\nthanks.\n")


def build_repository(folder):
    git(folder, "init", "-q", "-b", "main")
    git(folder, "config", "user.name", "shop")
    git(folder, "config", "user.email", "shop@example.com")
    for number, person in enumerate(PEOPLE * 2):
        (folder / f"{person}.md").write_text(f"version {number}\n")
        git(folder, "add", f"{person}.md")
        git(
            folder, "commit", "-qm", f"Change {number}", f"--author={person} <{person}@example.com>"
        )
        git(folder, "tag", f"v1.{number}")


def git(folder, *words):
    environment = {"GIT_CONFIG_GLOBAL": "/dev/null", "GIT_CONFIG_NOSYSTEM": "1"}
    return subprocess.check_output(["git", *words], cwd=folder, env=environment, text=True)


def run_directly(folder, code, args, result_name):
    """What plain Python prints for this code, and the value that it leaves."""
    done = subprocess.run(
        [sys.executable, "-c", _RUN_AND_REPORT],
        input=json.dumps([code, args, result_name]),
        cwd=folder,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout, json.loads(done.stderr.splitlines()[-1])


def state_of(folder):
    state = {}
    for path in folder.rglob("*"):
        name = path.relative_to(folder)
        if path.suffix == ".db":
            with closing(sqlite3.connect(path)) as database:
                state[name] = list(database.iterdump())
        elif path.name == ".git":
            state[name] = git(folder, "log", "--all", "--format=%T %an %D %B")
        elif ".git" not in name.parts:
            state[name] = path.is_dir() or path.read_bytes()
    return state


def _write_csv(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([ORDER_COLUMNS, *rows])


class Service(BaseHTTPRequestHandler):
    """Answers with what it was asked, and keeps each change in `server.changes`."""

    def answer(self):
        url = urlsplit(self.path)
        request = {
            "method": self.command,
            "path": url.path,
            "query": dict(parse_qsl(url.query)),
            "tenant": self.headers["X-Tenant"],
            "body": self.rfile.read(int(self.headers.get("Content-Length", 0))).decode(),
        }
        if self.command != "GET":
            self.server.changes.append(request)
        body = json.dumps(request).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PUT = do_DELETE = answer

    def log_message(self, *arguments):
        pass
