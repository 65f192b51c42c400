"""This is how tests compare a compiled function with the plain one.

`observe` records what a call does, and `assert_same` compares two records. The functions here put the two together.
"""

import functools

import suture
from tests.support.compiling import compile_always
from tests.support.outcomes import observe
from tests.support.sameness import assert_same
from tests.support.tolerances import ROUNDING


def assert_like_plain(
    compiled, plain, arguments=(), tolerance=None, *, through=None, strides=True, elements=True, **watching
):
    """Both functions must do the same to copies of the arguments. This gives the plain function's `Outcome`.

    through: `through(function, *arguments)` is called instead, to take gradients or to make several calls in a row.
    The other parameters are those of `assert_same` and `observe`.
    """
    got, want = (
        observe(functools.partial(through, function) if through else function, arguments, **watching)
        for function in (compiled, plain)
    )
    assert_same(got, want, tolerance, strides=strides, elements=elements)
    return want


def compare(function, *calls, tolerance=None, **settings):
    """This compiles the function, compares it on each tuple of arguments, and gives its report."""
    compiled = compile_always(function, **settings)
    for arguments in calls:
        assert_like_plain(compiled, function, arguments, tolerance)
    return suture.report(compiled)


def compare_whole(function, *calls, **settings):
    """This is `compare` for a NumPy function that must have no break, and may round differently."""
    return compare(function, *calls, tolerance=ROUNDING, fullgraph=True, **settings)


def assert_native(function, *arguments, **settings):
    """The call must be one region, which calls no library and runs to its end. This gives that region."""
    [region] = compare(function, arguments, fullgraph=True, **settings).regions
    counts = region.library_calls, region.runs, region.side_exits
    assert counts == ([], 1, 0), f"library calls, runs and side exits: {counts}"
    return region
