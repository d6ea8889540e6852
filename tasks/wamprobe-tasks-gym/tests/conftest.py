import pytest


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """A truth cache of the test's own."""
    monkeypatch.setenv("WAMPROBE_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("WAMPROBE_CACHE_GB", raising=False)
    return tmp_path / "cache" / "truth"
