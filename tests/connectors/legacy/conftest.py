import pytest

from tests.daemon import Daemon


@pytest.fixture(scope="package")
def daemon(tmp_path_factory):
    """Imported intents would turn up in the searches of the tests beside these."""
    with Daemon(tmp_path_factory.mktemp("legacy")) as private:
        yield private
