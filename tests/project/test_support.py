"""The comparison that the other tests rely on must notice each kind of difference."""

import sys
import threading
import types
import warnings

import numpy as np
import pytest

from tests.support.compare import assert_like_plain
from tests.support.memory import clone
from tests.support.sameness import assert_same
from tests.support.tolerances import FEW_ULPS, ROUNDING, TRAINING


def nothing(x):
    pass


def read_only(x):
    return np.broadcast_to(x + 1, x.shape)


# Each pair of functions differs in one way, on a view of some columns of a matrix.
ARRAY_PAIRS = {
    "element": (lambda x: x + 1, lambda x: np.nextafter(x + 1, 9)),
    "sign of zero": (lambda x: x * 0, lambda x: x * -0.0),
    "type": (lambda x: 1.0, lambda x: np.float64(1)),
    "dtype": (lambda x: x + 1, lambda x: x.astype("f4") + 1),
    "shape": (lambda x: x + 1, lambda x: x[None] + 1),
    "strides": (lambda x: x.copy(), lambda x: x.copy("F")),
    "writeable": (lambda x: x + 1, read_only),
    "container": (lambda x: [1], lambda x: (1,)),
    "length": (lambda x: [1], lambda x: [1, 1]),
    "order of keys": (lambda x: {1: 0, 2: 0}, lambda x: {2: 0, 1: 0}),
    "attribute": (lambda x: types.SimpleNamespace(a=1), lambda x: types.SimpleNamespace(a=2)),
    "identity": (lambda x: x, lambda x: x[:]),
    "shared memory": (lambda x: x[0], lambda x: x[0].copy()),
    "offset": (lambda x: x[0], lambda x: x[1]),
    "write": (nothing, lambda x: x.fill(2)),
    "stray write": (nothing, lambda x: x.base[:, 0].fill(2)),
    "error": (nothing, lambda x: int("a")),
    "message": (lambda x: int("b"), lambda x: int("a")),
    "warning": (nothing, lambda x: warnings.warn("a", stacklevel=1)),
    "printed": (nothing, lambda x: print()),
}
TENSOR_PAIRS = {
    "element": (lambda x: x + 1, lambda x: x + 1.001),
    "strides": (lambda x: x + 1, lambda x: x.T.contiguous().T + 1),
    "requires_grad": (lambda x: x + 1, lambda x: (x + 1).requires_grad_()),
    "identity": (lambda x: x, lambda x: x[:]),
    "shared memory": (lambda x: x[0], lambda x: x[0].clone()),
    "version": (lambda x: x, lambda x: x.mul_(1)),
    "generator": (lambda x: x * 0, lambda x: x.clone().uniform_() * 0),
}


def assert_told_apart(pair, argument):
    for function in pair:
        assert_like_plain(function, function, [argument], warnings="always")
    for first, second in pair, pair[::-1]:
        with pytest.raises(AssertionError):
            assert_like_plain(first, second, [argument], warnings="always")


@pytest.mark.parametrize("name", ARRAY_PAIRS)
def test_a_difference_on_arrays_is_noticed(name):
    assert_told_apart(ARRAY_PAIRS[name], np.ones((3, 4))[:, 1:])


@pytest.mark.parametrize("name", TENSOR_PAIRS)
def test_a_difference_on_tensors_is_noticed(name):
    assert_told_apart(TENSOR_PAIRS[name], pytest.importorskip("torch").ones(3, 4))


@pytest.mark.parametrize(
    ("tolerance", "want", "near", "far"),
    [
        (FEW_ULPS, 1.0, 1 + 4 * 2.0**-52, 1 + 5 * 2.0**-52),
        (ROUNDING, np.float64(1), np.float64(1 + 5e-11), np.float64(1 + 2e-10)),
        (ROUNDING, np.float32(1), np.float32(1 + 5e-6), np.float32(1 + 2e-5)),
        (ROUNDING, 10**12, 10**12, 10**12 + 1),
        (TRAINING, 1.0, 1.001, 1.002),
    ],
    ids=["ulps", "float64", "float32", "int", "training"],
)
def test_a_tolerance_has_its_bound(tolerance, want, near, far):
    assert_same(near, want, tolerance)
    with pytest.raises(AssertionError):
        assert_same(far, want, tolerance)


def test_copies_of_arguments_overlap_as_the_originals_do():
    x = np.arange(6.0)
    whole, [backwards] = clone((x, [x[::-2]]))
    backwards[0] = 9
    assert (whole[5], x[5], backwards.strides, whole.flags.owndata) == (9, 5, (-16,), True)


def test_a_test_has_no_other_thread_beside_it():
    """With one, suture would take its cautious paths in all tests. A worker of pytest-xdist must not bring its own."""
    assert list(sys._current_frames()) == [threading.get_ident()]
