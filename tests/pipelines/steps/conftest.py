import threading
from http.server import HTTPServer

import pytest

from tests.pipelines.steps.hosts import Echo, LocalHost


@pytest.fixture
def host(tmp_path):
    return LocalHost(tmp_path)


@pytest.fixture
def server():
    with HTTPServer(("127.0.0.1", 0), Echo) as server:
        server.seen = []
        server.base = f"http://127.0.0.1:{server.server_port}"
        thread = threading.Thread(target=server.serve_forever, args=(0.005,))
        thread.start()
        yield server
        server.shutdown()
        thread.join()
