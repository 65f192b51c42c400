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


def pytest_collection_modifyitems(items):
    """torch.compile patches PyTorch's optimizers and distributions for good, so the tests that call it go last."""
    items.sort(key=lambda item: "test_torch_compile" in item.nodeid or "torch_neighbours" in item.nodeid)


@pytest.fixture(autouse=True)
def fresh_compiler():
    """A failure of the compiler is only a break for users, but it fails a test."""
    suture.reset()
    yield
    assert [item for item in suture.report().breaks if item.code == INTERNAL_FAILURE] == []
