"""This keeps each test apart from the others and from the user's cache, also under pytest-xdist."""

import os
import tempfile
import threading

import numpy as np
import pytest

import suture
from tests.support import own_process
from tests.support.arrays import RNG
from tests.support.compiling import assert_no_internal_failure
from tests.support.lone_thread import fork_worker
from tests.support.schedules import schedules as schedules


def pytest_configure(config):
    """These tests break graphs on purpose, so the plugin's summary would be noise. Each worker has its own cache."""
    config.option.suture_summary = 0
    config.addinivalue_line("markers", "own_process(group): run the test apart from those of other modules and groups")
    config.pluginmanager.register(own_process)
    cache = tempfile.TemporaryDirectory(prefix="suture-cache-")
    config.add_cleanup(cache.cleanup)
    os.environ["SUTURE_CACHE_DIR"] = cache.name
    if config.getoption("numprocesses", None):
        # The workers inherit these. A thread that spins as it waits would take a core from another worker.
        os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
        os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    if hasattr(config, "workerinput"):
        fork_worker(config)


def pytest_collection_modifyitems(items):
    """torch.compile patches PyTorch's optimizers and distributions for good, so the tests that call it go last.

    Each worker keeps this order under `--dist load`, but not under `worksteal` or `loadfile`. PyTorch's samples take
    the longest, so they go first, and no worker is left with them when the others have finished.
    """
    items.sort(key=lambda item: "test_operator_samples" not in item.nodeid)
    items.sort(key=lambda item: "test_torch_compile" in item.nodeid or "torch_neighbours" in item.nodeid)


@pytest.fixture(autouse=True, scope="module")
def idle_queue_threads_end():
    """Such a thread stays for a while, and suture would compile the next tests as for a program with threads."""
    yield
    for thread in threading.enumerate():
        if thread.name == "suture-queue":
            thread.join(10)


@pytest.fixture(autouse=True)
def fresh_compiler():
    suture.reset()
    yield
    assert_no_internal_failure()


@pytest.fixture(autouse=True)
def same_numbers():
    """A test must draw the same numbers whichever tests its worker has run before."""
    RNG.bit_generator.state = np.random.PCG64(0).state
