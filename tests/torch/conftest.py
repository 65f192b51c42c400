"""These tests are left out where PyTorch is not installed, and each starts from the same seed."""

import importlib.util

import pytest

from tests.support import own_process

collect_ignore_glob = [] if importlib.util.find_spec("torch") else ["*.py"]


@pytest.fixture(autouse=True)
def seeded():
    importlib.import_module("torch").manual_seed(0)


@pytest.fixture
def late():
    """This gives the module `torch.late`, with no work pending and an empty log. Mark the test `own_process`."""
    assert own_process.is_apart(), "the late device would change PyTorch for all later tests"
    device = importlib.import_module("tests.torch.late_device")
    device.install()
    device.reset()
    return device
