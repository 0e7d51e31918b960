import pytest

from pipelines.effects import change_in_code

CONNECT = "import sqlite3\ncon = sqlite3.connect('shop.db')\n"
QUERY_HELPER = CONNECT + "def q(sql, *p):\n    return con.execute(sql, p).fetchall()\n"
GIT_HELPER = "import subprocess as sp\ndef git(*a):\n    return sp.run(['git', *a]).stdout\n"
HTTP_HELPER = """
import json
from urllib.request import Request, urlopen
def api(path, payload=None):
    body = json.dumps(payload).encode() if payload is not None else None
    return json.load(urlopen(Request(BASE + path, data=body)))
"""
CLASS_HELPER = """
class Db:
    def __init__(self, path):
        self.con = sqlite3.connect(path)
    def rows(self, sql):
        return self.con.execute(sql).fetchall()
"""

READS = [
    CONNECT + "con.execute('select * from t where a = ?', (__args['a'],))",
    CONNECT + "con.cursor().execute(f\"select * from {args['t']} where n = 'delete'\")",
    CONNECT + "sql = 'select * from t'\nif a:\n    sql += ' where a = %s' % a\ncon.execute(sql)",
    CONNECT + "con.execute('select {} from {t}'.format(c, t=t))",
    CONNECT + "con.execute('select a from t where a in (' + ','.join('?' * len(x)) + ')', x)",
    CONNECT + "parts = ['select *', 'from t']\nparts.append(w)\ncon.execute(' '.join(parts))",
    CONNECT + "Q = {'a': 'select 1'}\nr = {k: con.execute(s) for k, s in Q.items()}",
    CONNECT + "Q = {'a': 'select 1', 'b': 'drop table t'}\ncon.execute(Q['a'])",
    CONNECT + "import textwrap\ncon.execute(textwrap.dedent('''\n  select 1\n''').strip())",
    CONNECT + "x = 'ls'\nos.system(x)\nx = 'select 1'\ncon.execute(x)",
    QUERY_HELPER + "def run_read(metadata, args):\n    return q('select ?', args['x'])",
    QUERY_HELPER + "def one(sql):\n    return q(sql)[0]\none('select 1')\none(sql='select 2')",
    QUERY_HELPER + "list(map(q, ['select 1', 'select 2']))",
    CLASS_HELPER + "Db('shop.db').rows('select 1')",
    CLASS_HELPER + "Db(':memory:').rows('create table t(a)')",
    "import sqlite3\nwith sqlite3.connect(':memory:') as c:\n    c.cursor().execute('drop t')",
    GIT_HELPER + "def run_read(metadata, args):\n    return git('-C', args['repo'], 'log')",
    "import subprocess\ncmd = ['git', 'log']\ncmd += [f'-n{n}']\nsubprocess.check_output(cmd)",
    "import subprocess\nsubprocess.run(['grep', '-c', args['w']] + args['files'])",
    "import subprocess, shlex\nsubprocess.run(f'wc -l {shlex.quote(p)} | sort', shell=True)",
    "import subprocess, shlex\nsubprocess.run(shlex.split(f'git log -n {n}'))",
    "import subprocess\nsubprocess.run(['sqlite3', db], input='select 1', text=True)",
    HTTP_HELPER + "api(f'/orders/{n}')",
    "import requests\nrequests.Session().get(url, params=p).json().get('a')",
    "import http.client\nhttp.client.HTTPConnection(h).request('GET', '/')",
    "open(p).read(); open(p, 'rb'); open(p, newline=''); Path(p).open(encoding='utf-8')",
    "name.replace('a', 'b'); items.remove(1); day.replace(hour=0); seen.copy(); d.update(a=1)",
    "import io, csv\nb = io.StringIO()\nb.write('a')\ncsv.writer(b).writerow([1])",
    "import sys, json\nsys.stdout.write('a'); json.dump(1, sys.stdout); print(1, file=sys.stderr)",
    "import pandas as pd\nd = pd.read_csv(p)\nd['a'].rename('b'); d.to_csv(index=False)",
    "import zipfile, tarfile\nzipfile.ZipFile(p).open(name); tarfile.open(p, 'r:xz')",
    "import socket, queue\nsocket.gethostname(); queue.Queue().put(1)",
    "def walk(n):\n    return [walk(c) for c in n]\nwalk(tree)",
    "def remove(x):\n    return x\nremove(1)",
]
CHANGES = [
    (CONNECT + "con.execute('insert into t values (?)', (1,))", "the SQL statement INSERT"),
    (CONNECT + "verb = 'DELETE'\ncon.execute(f'{verb} from t')", "DELETE"),
    (CONNECT + "con.execute('%s t set a = 1' % 'update')", "UPDATE"),
    (CONNECT + "con.execute('{} table t'.format('drop'))", "DROP"),
    (CONNECT + "con.execute(args['sql'])", "cannot be seen"),
    (CONNECT + "con.execute(f'with a as (select 1) {rest}')", "cannot be seen"),
    (CONNECT + "con.executescript('select 1; drop table t')", "DROP"),
    (CONNECT + "s = 'select 1'\nif a:\n    s = 'delete from t'\ncon.execute(s)", "DELETE"),
    (CONNECT + "s = 'select 1'\nwhile a:\n    con.execute(s)\n    s = 'drop table t'", "DROP"),
    (CONNECT + "for s in ('select 1', 'drop table t'):\n    con.execute(s)", "DROP"),
    (CONNECT + "m = sqlite3.connect(':memory:')\ncon.execute('drop table t')", "DROP"),
    (
        "c = sqlite3.connect(':memory:')\nc.execute('attach \"a.db\" as a')\n"
        "c.execute('delete from a.t')",
        "DELETE",
    ),
    (QUERY_HELPER + "q('select 1')\nq('delete from t')", "DELETE"),
    (CONNECT + "def f():\n    con.execute(S)\nS = 'select 1'\nf()\nS = 'drop t'\nf()", "DROP"),
    (CLASS_HELPER + "Db('shop.db').rows('delete from t')", "DELETE"),
    (GIT_HELPER + "git('status')\ngit('push')", "git push"),
    (GIT_HELPER + "git(*args['words'])", "cannot be seen"),
    ("from subprocess import run as r\nr(['rm', p])", "`rm`"),
    ("c = ['sed']\nif a:\n    c.append('-i')\nsubprocess.run([*c, 's/a/b/', f])", "-i"),
    ("import os\nos.popen(f'ls > {out}')", "redirects"),
    ("import subprocess\nsubprocess.run(args['argv'])", "cannot be seen"),
    ("def run_write(metadata, args):\n    open(args['p'], 'a')", "for writing"),
    ("open(p, mode=m)", "cannot be seen"),
    ("from pathlib import Path\n(Path(d) / 'a').open('w')", "for writing"),
    ("from pathlib import Path\nPath(a).replace(b)", "`replace`"),
    ("for p in folder.glob('*'):\n    p.unlink()", "`unlink`"),
    ("from os import *\nremove(p)", "`os.remove`"),
    ("import shutil as s\ns.rmtree(p)", "`shutil.rmtree`"),
    ("import os\nlist(map(os.remove, paths))", "`os.remove`"),
    ("import os\nsorted(paths, key=lambda p: os.rmdir(p))", "`os.rmdir`"),
    ("log.write('a')", "`write`"),
    ("frame.to_csv('out.csv')", "`to_csv`"),
    ("frame.to_sql('t', con)", "`to_sql`"),
    (HTTP_HELPER + "api('/a')\napi('/a', {'n': 1})", "POST"),
    ("import urllib.request as u\nu.urlopen(u.Request(url, method='DELETE'))", "DELETE"),
    ("import urllib.request\nurllib.request.urlopen(url, b'a')", "POST"),
    ("import urllib.request as u\nr = u.Request(url)\nr.method = 'PUT'", "PUT"),
    ("import http.client\nhttp.client.HTTPConnection(h).request('PUT', '/')", "PUT"),
    ("import httpx\nwith httpx.Client() as c:\n    c.delete(url)", "DELETE"),
    ("import requests\nrequests.request(method, url)", "cannot be seen"),
    ("import smtplib\nsmtplib.SMTP(host)", "mail"),
    ("import socket\nsocket.create_connection(address)", "raw connection"),
    ("exec(source)", "cannot be seen"),
]


@pytest.mark.parametrize("source", READS)
def test_an_ordinary_read_is_no_change(source):
    assert change_in_code(source) == ""


@pytest.mark.parametrize(("source", "named"), CHANGES)
def test_a_change_is_found_and_named(source, named):
    assert named in change_in_code(source)


@pytest.mark.parametrize(
    "growth",
    [
        "".join(f"if a{n}:\n    sql += ' and c{n} = 1'\n" for n in range(80)),
        "sql = sql" + " + ' '" * 900 + "\n",
        "a = 'x'\nb = [a]\n" + "a = a + a\nb = [b, b] + b + b\n" * 80,
        "def f0(s):\n    return s\n"
        + "".join(f"def f{n + 1}(s):\n    f{n}(s)\n    return f{n}(s)\n" for n in range(40))
        + "sql = f40(sql)\n",
    ],
    ids=["optional clauses", "a long sum", "doubling values", "doubling calls"],
)
def test_source_whose_paths_multiply_still_gets_the_right_answer(growth):
    assert change_in_code(f"sql = 'select 1'\n{growth}con.execute(sql)") == ""
    assert "DELETE" in change_in_code(f"sql = 'delete from t'\n{growth}con.execute(sql)")
