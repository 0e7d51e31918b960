import shutil

import pytest

from tests.pipelines.spans.worker import Worker


@pytest.fixture
def worker(daemon, tmp_path):
    project = tmp_path / "my project"
    project.mkdir()
    with Worker(daemon, project) as session:
        yield session
    shutil.rmtree(session.folder, ignore_errors=True)
