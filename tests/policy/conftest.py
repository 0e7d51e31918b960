import pytest

from policy import settings_file


@pytest.fixture
def settings_json(settings, tmp_path, monkeypatch):
    """The path of a settings file that this process has never read."""
    settings.EMERGE_SETTINGS_PATH = tmp_path / "settings.json"
    monkeypatch.setattr(settings_file, "_last_read", (b"", ""))
    return settings.EMERGE_SETTINGS_PATH
