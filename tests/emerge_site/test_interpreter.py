import ast
import gc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from emerge_site.interpreter import parse_one_at_a_time


def test_threads_can_parse_code_while_the_collector_switches_between_them(monkeypatch, request):
    def let_another_thread_run(phase, details):
        Path.cwd().stat()

    monkeypatch.setattr(ast, "parse", ast.parse)
    gc.callbacks.append(let_another_thread_run)
    request.addfinalizer(lambda: gc.callbacks.remove(let_another_thread_run))

    parse_one_at_a_time()
    with ThreadPoolExecutor(4) as threads:
        trees = list(threads.map(ast.parse, ["f(g([a, b + 1]))\n" * 300] * 20))

    assert {len(tree.body) for tree in trees} == {300}
