import pytest


@pytest.fixture(autouse=True)
def _no_bytecode(monkeypatch):
    """Python would take a file with its old size and date for the one that it has compiled."""
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty cache of the test's own."""
    monkeypatch.setenv("OPMATRIX_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache" / "entries"
