import os
import tempfile

import pytest

import suture

INTERNAL_FAILURE = "B015"


def pytest_configure(config):
    """These tests break graphs on purpose, so the plugin's summary would be noise. They keep their own cache."""
    config.option.suture_summary = 0
    cache = tempfile.TemporaryDirectory(prefix="suture-cache-")
    config.add_cleanup(cache.cleanup)
    os.environ["SUTURE_CACHE_DIR"] = cache.name


@pytest.fixture(autouse=True)
def fresh_compiler():
    """A failure of the compiler is only a break for users, but it fails a test."""
    suture.reset()
    yield
    assert [item for item in suture.report().breaks if item.code == INTERNAL_FAILURE] == []
