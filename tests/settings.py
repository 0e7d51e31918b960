"""The product's settings, on a scratch home."""

import atexit
import os
import shutil
import tempfile

for name in [name for name in os.environ if name.startswith("EMERGE_")]:
    del os.environ[name]
os.environ["EMERGE_HOME"] = tempfile.mkdtemp(prefix="emerge-tests-")
atexit.register(shutil.rmtree, os.environ["EMERGE_HOME"], ignore_errors=True)

from emerge_site.home import Home  # noqa: E402
from tests import services  # noqa: E402

if os.environ.get("TEST_DATABASE") == "postgresql":
    services.serve_the_suite()
    os.environ["EMERGE_DATABASE_URL"] = services.new_database(services.SUITES_POSTGRESQL)

Home.from_environment().prepare()

from emerge_site.settings import *  # noqa: E402, F403
from emerge_site.settings import DATABASES, EMERGE_HOME, EMERGE_USER_ENVIRONMENT  # noqa: E402

if not services.SUITES_POSTGRESQL:
    # A file, as in the product: an in-memory database locks differently between threads.
    DATABASES["default"]["TEST"] = {"NAME": str(EMERGE_HOME / "test.sqlite3")}
EMERGE_USER_ENVIRONMENT.pop("DJANGO_SETTINGS_MODULE", None)
