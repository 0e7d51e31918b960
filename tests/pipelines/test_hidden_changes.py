"""A change that the code's text does not show still makes it a write, which nothing repeats."""

import socketserver
import textwrap
import threading
import venv

import pytest

SQLITE = "import sqlite3\ncon = sqlite3.connect('shop.db')\n"
SOCKET = "import socket\nlink = socket.create_connection(('127.0.0.1', PORT))\n"
STREAMS = """
import asyncio
async def talk():
    reader, writer = await asyncio.open_connection('127.0.0.1', PORT)
    writer.write({!r})
    await reader.read()
    writer.close()
asyncio.run(talk())
"""
CHANGES = {
    "pragma": SQLITE + "con.execute('pragma user_version = 3')",
    "alter": SQLITE + "con.execute('alter table orders add column note')",
    "vacuum": SQLITE + "con.execute(\"vacuum into 'copy.db'\")",
    "backup": SQLITE + "con.backup(sqlite3.connect('copy.db'))",
    "attach": "import sqlite3\nsqlite3.connect(':memory:').executescript("
    "\"attach 'shop.db' as s; insert into s.payments values (1, 1)\")",
    "authorizer": SQLITE + "con.set_authorizer(lambda *a: 0)\n"
    "con.executescript('delete from orders')",
    "unwrapped": "import _sqlite3\n_sqlite3.connect('shop.db').executescript('delete from orders')",
    "socket": SOCKET + "link.sendall(b'INCR visits\\r\\n')",
    "socket-file": SOCKET + "link.makefile('wb', 0).write(b'INCR visits\\r\\n')",
    "datagram": "import socket\n"
    "socket.socket(type=socket.SOCK_DGRAM).sendto(b'visits:1|c', ('127.0.0.1', PORT))",
    "asyncio": STREAMS.format(b"POST / HTTP/1.0\r\n\r\n"),
    "fork": "import os\nos.waitpid(os.fork() or os._exit(0), 0)",
    "spawn": "import multiprocessing\n"
    "child = multiprocessing.get_context('spawn').Process(target=int)\nchild.start()\nchild.join()",
    "ctypes": "import ctypes\nctypes.CDLL(None).mkdir(b'made', 0o700)",
    "dbm": "if PORT is None:\n    import dbm",
    "create": "import os\nos.close(os.open('lock', os.O_CREAT))",
    "thread": "import threading\nthreading.Timer(60, lambda: None).start()",
}
READS = {
    "select": SQLITE + "con.execute('pragma table_info(orders)')\n"
    "con.execute('pragma user_version')\ncon.execute('select * from json_each(1)')",
    "scratch": SQLITE + "memory = sqlite3.connect(':memory:')\ncon.backup(memory)\n"
    "memory.execute('delete from orders')\ncon.execute('create temp table t (a)')\n"
    "con.execute('insert into t values (1)')\nassert isinstance(con, sqlite3.Connection)",
    "get": "import urllib.request\n"
    "urllib.request.build_opener(urllib.request.ProxyHandler({}))"
    ".open(f'http://127.0.0.1:{PORT}').read()",
    "asyncio": STREAMS.format(b"GET / HTTP/1.0\r\n\r\n"),
    "threads": "from concurrent.futures import ThreadPoolExecutor\n"
    "with ThreadPoolExecutor() as pool: pool.submit(int)",
    "program": "import subprocess\ncat = subprocess.Popen(['cat'], stdin=-1)\n"
    "cat.kill()\ncat.wait()",
}


@pytest.fixture(scope="module")
def port():
    class Service(socketserver.BaseRequestHandler):
        def handle(self):
            self.request.recv(4096)
            self.request.sendall(b"HTTP/1.0 200 OK\r\n\r\n")

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Service) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.server_address[1]
        server.shutdown()


def write_helper(shop, body, port=0, top=""):
    source = f"PORT = {port}\n{top}\ndef work(key):\n{textwrap.indent(body, '    ')}\n"
    (shop.agent.project / "store.py").write_text(source + "    return [key]\n")


def counts_as_a_write(shop):
    source = "import store\ndef run_read(metadata, args):\n    return store.work(1)"
    return "outcome" in shop.agent.run(shop.write("read.hidden", source))


@pytest.mark.parametrize("kind", CHANGES)
def test_a_helpers_change_is_noticed(shop, port, kind):
    write_helper(shop, CHANGES[kind], port)

    assert counts_as_a_write(shop)


@pytest.mark.parametrize("kind", READS)
def test_a_helpers_read_stays_a_read(shop, port, kind):
    write_helper(shop, READS[kind], port)

    assert not counts_as_a_write(shop)


@pytest.mark.parametrize(
    "count",
    [
        "n = con.execute('pragma user_version').fetchone()[0] + 1\n"
        "con.execute(f'pragma user_version = {n}')",
        "con = sqlite3.Connection('shop.db')\n"
        "with con: n = con.execute('insert into payments values (1, 1)').lastrowid",
        "import ctypes, os\nn = len(os.listdir()) - 1\nctypes.CDLL(None).mkdir(b'%d' % n)",
    ],
)
def test_no_shadow_repeats_a_helpers_write(shop, count):
    write_helper(shop, f"{SQLITE}{count}\nreturn [key, n]")

    asked = [f"import store\n__result = store.work('key{i}')" for i in range(12)]

    assert [shop.agent.exec(code, shop.sales)["result"][1] for code in asked] == [*range(1, 13)]


def test_a_statement_that_a_lasting_connection_has_cached_is_noticed_again(shop):
    insert = "con.execute('insert into payments values (?, 1)', [key])"
    write_helper(shop, insert, top=SQLITE + "con.isolation_level = None")
    shop.agent.exec("import store\nstore.work(0)")
    shop.agent.exec(
        "import store\n__result = store.work(__args['n'])", shop.sales, script_args={"n": 1}
    )

    source = "def run_read(metadata, args):\n    return [args['n']]"

    assert shop.propose(shop.sales, source)["verdict"] == "pending"
    assert shop.payments == [(0, 1), (1, 1)]


def test_a_helper_that_dies_on_its_first_run_is_not_run_again(shop):
    write_helper(shop, "import os\nwith open('log', 'a') as log: log.write('x')\nos._exit(1)")
    source = "import store\ndef run_read(metadata, args):\n    return store.work(1)"
    read = shop.write("read.hidden", source)

    first = shop.agent.fails("icc_exec", code="import store; store.work(1)", base_pipeline_id=read)

    assert (first["outcome"], "Nothing was changed" in first["error"]) == ("unknown", False)
    assert "unknown outcome" in shop.attempt(read)["error"]
    assert (shop.agent.project / "log").read_text() == "x"


def test_a_connection_made_before_the_watch_started_is_in_doubt(shop):
    venv.create(shop.agent.project / ".venv", symlinks=True)
    [packages] = shop.agent.project.glob(".venv/lib/*/site-packages")
    (packages / "early.py").write_text(SQLITE)
    (packages / "early.pth").write_text("import early\n")
    write_helper(shop, "import early\nearly.con.executescript('delete from orders')")

    assert counts_as_a_write(shop)
