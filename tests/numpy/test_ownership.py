"""Which results own their memory, and which take writes."""

import numpy as np
import pytest

import suture
from tests.numpy.snippets import assert_breaks, assert_works, compare_snippet

CALL = {"column": np.arange(3.0)[:, None], "row": np.arange(4.0)}


def test_results_own_their_data_where_numpys_do():
    def f(x):
        return x.imag, x.imag[1:], x.T.reshape(-1), x.T.ravel(), x.reshape(-1, order="F")

    def facts(arrays):
        return [(each.flags.owndata, each.flags.writeable, each.base is None) for each in arrays]

    x = np.ones((3, 4))
    assert facts(suture.compile(f, fullgraph=True)(x)) == facts(f(x))


def test_broadcast_arrays_that_are_only_read_compile():
    assert_works("a, b = np.broadcast_arrays(column, row); a * b + a.T.sum()", CALL)


@pytest.mark.parametrize("write", ["a[0, 0] = 7", "a[1][0] = 7", "column[0] = 7"])
def test_broadcast_arrays_take_writes(write):
    assert_breaks(f"a, b = np.broadcast_arrays(column, row); {write}; a + b", CALL, "B004")


def test_broadcast_arrays_that_leave_a_region_are_numpys():
    compare_snippet("np.broadcast_arrays(column + 1, row)", [CALL])
