"""The product's settings, on a scratch home."""

import atexit
import os
import shutil
import tempfile

for name in [name for name in os.environ if name.startswith("EMERGE_")]:
    del os.environ[name]
os.environ["EMERGE_HOME"] = tempfile.mkdtemp(prefix="emerge-tests-")
atexit.register(shutil.rmtree, os.environ["EMERGE_HOME"], ignore_errors=True)

from emerge_site.settings import *  # noqa: E402, F403
