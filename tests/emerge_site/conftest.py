import subprocess
import sys

import pytest

from tests.daemon import REPOSITORY


def python_module(*args):
    subprocess.run([sys.executable, "-m", *args], check=True, capture_output=True)


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    """The folder that the wheel was installed into. Put it on PYTHONPATH, and run bin/emerge."""
    folder = tmp_path_factory.mktemp("wheel")
    python_module("build", "--wheel", "--no-isolation", "--outdir", folder, REPOSITORY)
    (wheel,) = folder.glob("*.whl")
    target = folder / "installed"
    python_module("pip", "install", "--no-index", "--no-deps", "--target", target, wheel)
    return target
