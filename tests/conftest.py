import os
import tempfile

import pytest

import suture
from tests.support.compiling import assert_no_internal_failure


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
    suture.reset()
    yield
    assert_no_internal_failure()
