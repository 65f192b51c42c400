"""These fixtures are for the tests of Python's semantics."""

import gc

import pytest


@pytest.fixture
def small_heap():
    """The collector skips what existed before the test, since a pass over PyTorch's objects takes half a second."""
    gc.freeze()
    yield
    gc.unfreeze()
