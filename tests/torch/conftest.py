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


# The ids must not depend on when this file is loaded, since `own_process` sends them to another pytest.
@pytest.hookimpl(tryfirst=True)
def pytest_generate_tests(metafunc):
    if "device" in metafunc.fixturenames:
        devices = importlib.import_module("tests.torch.devices")
        cases = [pytest.param("late", marks=devices.on_late), pytest.param("cuda", marks=devices.on_cuda)]
        metafunc.parametrize("device", cases, indirect=True)


@pytest.fixture
def device(request):
    """This gives a `Device` of `devices.py`, and runs the test once for each."""
    if request.param == "late":
        request.getfixturevalue("late")
    made = importlib.import_module("tests.torch.devices").Device(request.param)
    made.warm_up()
    yield made
    made.module.synchronize()
