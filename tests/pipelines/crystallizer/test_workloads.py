"""Code as models write it is taught to a real daemon, and then asked something new.

Each entry of workloads/*.yaml has:

    code      One text, or several that take turns. <<x>> is a value, <<x!r>> its repr, and
              <<x!each>> or <<x!tuples>> the reprs of its items.
    taught    The values of the runs that teach, by the name that each parameter must get.
    unseen    New arguments, for which the pipeline must do what plain Python does with the code.
    refused   Arguments that could change the code's meaning, each named first in its mapping.
    before    Earlier calls of the same session.
    among     Failed or unrelated code, sent under the same signature.
    options   Of icc_exec. `script_args: true` sends the values there.
    writes    Whether it changes something.
"""

import re
import shutil
import threading
from http.server import ThreadingHTTPServer
from pathlib import Path

import pytest
import yaml

from tests.conftest import require
from tests.pipelines.crystallizer import world

WORKLOADS = {
    f"{path.stem}: {name}": workload
    for path in sorted(Path(__file__).parent.glob("workloads/*.yaml"))
    for name, workload in yaml.safe_load(path.read_text()).items()
}
_WRITERS = {
    None: str,
    "r": repr,
    "each": lambda items: ", ".join(map(repr, items)),
    "tuples": lambda rows: ", ".join(repr(tuple(row)) for row in rows),
}


@pytest.fixture(scope="module")
def service():
    with ThreadingHTTPServer(("127.0.0.1", 0), world.Service) as server:
        server.changes = []
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("name", WORKLOADS)
def test_the_pipeline_does_what_the_code_would_have(name, agent, service, tmp_path_factory):
    workload, project = WORKLOADS[name], agent.project
    world.build(project)
    if name.startswith("git"):
        require("git")
        world.build_repository(project)
    writes, options = workload.get("writes"), workload.get("options", {})
    signature = agent.signature("write.work" if writes else "read.work")
    styles = workload["code"] if isinstance(workload["code"], list) else [workload["code"]]

    def written(code, values):
        values = {"base": f"http://127.0.0.1:{service.server_port}"} | values
        return re.sub(r"<<(\w+)(?:!(\w+))?>>", lambda m: _WRITERS[m[2]](values[m[1]]), code)

    def send(code, values):
        sent = options | ({"script_args": values} if "script_args" in options else {})
        return agent.exec(written(code, values), signature, **sent)

    before = [written(code, {}) for code in workload.get("before", [])]
    for code in before:
        agent.exec(code)
    columns = workload["taught"]
    runs = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    runs = runs or [{}] * 5
    among = list(workload.get("among", []))
    for index, values in enumerate(runs * 2 if among else runs):
        if among and index % 2:
            agent.attempt("icc_exec", code=among.pop(), intent_signature=signature)
        reply = send(styles[index % len(styles)], values)
    assert reply.get("shortcut") == {"intent_signature": signature, "args": values}, reply

    for args in workload["unseen"]:
        twin = shutil.copytree(project, tmp_path_factory.mktemp("twin"), dirs_exist_ok=True)
        code = "\n".join([*before, written(styles[0], args)])
        result_name = options.get("result_var", "__action" if "__action" in code else "__result")
        service.changes.clear()
        printed, result = world.run_directly(twin, code, args, result_name)
        requests, service.changes = service.changes, []

        answer = agent.run(signature, **args)

        if not writes:
            assert result or printed
            assert answer["rows"] == (result if result_name in code else [{"stdout": printed}])
        elif result_name in code:
            assert answer["action_result"] == result
        assert answer.get("stdout", printed) == printed
        assert world.state_of(project) == world.state_of(twin)
        assert service.changes == requests

    untouched = world.state_of(project)
    for args in workload.get("refused", []):
        refusal = agent.fails("icc_run", intent_signature=signature, args=values | args)
        assert f"`{next(iter(args))}" in refusal["error"]
    assert world.state_of(project) == untouched
