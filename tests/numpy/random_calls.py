"""Calls each modelled function with arguments drawn at random, most of them wrong.

A model must not accept what NumPy refuses, nor read a parameter in another way. To try many:
python -m tests.numpy.random_calls COUNT
"""

import random
import re
import sys

import numpy as np

from tests.numpy.samples import vocabulary
from tests.numpy.snippets import compare_snippet, observe_snippet
from tests.support.compiling import assert_no_internal_failure
from tests.support.seeds import noting, try_seeds
from tests.support.tolerances import Tolerance

# With the keywords that each takes, or might be thought to.
FUNCTIONS = {
    "add less power negative floor_divide maximum logical_or sqrt ldexp": "out where dtype casting order",
    "add.reduce maximum.reduce logical_and.reduce": "axis dtype out keepdims initial where",
    "subtract.reduce fmax.reduce bitwise_or.reduce nansum nanprod nanmax": "axis dtype out keepdims initial where",
    "add.accumulate minimum.accumulate cumsum cumprod nancumsum cumulative_sum": "axis dtype out include_initial",
    "nanmean nanvar nanstd nanargmax average": "axis dtype out keepdims ddof weights returned",
    "allclose array_equal": "atol equal_nan",
    "tensordot cross kron linalg.multi_dot linalg.vector_norm": "axes axis ord keepdims",
    "gradient trapezoid polyval sinc": "axis edge_order dx",
    "indices logspace": "dtype sparse base",
    "rot90 block hsplit vsplit lib.stride_tricks.sliding_window_view": "axes axis k",
    "add.outer divmod modf frexp matmul vecdot matvec vecmat dot inner vdot outer": "out",
    "where isposinf isneginf real imag": "out",
    "angle": "deg",
    "clip": "a_min a_max min max out",
    "round around": "decimals out",
    "nan_to_num": "copy nan posinf neginf",
    "isclose": "rtol atol equal_nan",
    "diff": "n axis prepend append",
    "array asarray asanyarray ascontiguousarray asfortranarray copy astype": "dtype order copy ndmin subok",
    "float16 float32 float64 complex64 int8 int64 uint8 bool": "dtype",
    "zeros ones full zeros_like ones_like full_like": "dtype order shape fill_value device",
    "arange": "start stop step dtype",
    "linspace": "num endpoint dtype retstep",
    "meshgrid": "indexing sparse",
    "eye identity tri triu tril diag": "k M dtype",
    "diagonal trace fill_diagonal": "offset axis1 axis2 dtype out wrap",
    "copyto": "casting where",
    "take take_along_axis compress extract choose select": "axis mode default",
    "put put_along_axis putmask place add.at negative.at bincount": "axis mode weights minlength",
    "nonzero flatnonzero argwhere ix_ triu_indices tril_indices diag_indices": "k m ndim",
    "unravel_index ravel_multi_index": "order mode",
    "concatenate stack hstack vstack dstack column_stack append": "axis out dtype casting",
    "split array_split roll repeat tile pad": "axis constant_values",
    "sum prod max min any all": "axis dtype out keepdims initial where",
    "mean var std ptp argmax argmin count_nonzero": "axis dtype out keepdims ddof",
    "linalg.norm": "ord axis keepdims",
    "reshape ravel transpose swapaxes moveaxis matrix_transpose squeeze expand_dims": "order axis axes shape copy",
    "flip flipud fliplr broadcast_to atleast_1d atleast_2d atleast_3d": "axis",
    "shape ndim size isscalar iscomplexobj result_type can_cast broadcast_shapes": "axis",
}
METHODS = {
    "sum prod max min any all mean var std argmax argmin": "axis dtype out keepdims initial where ddof",
    "cumsum cumprod": "axis dtype out",
    "astype copy view conj fill": "order casting copy",
    "reshape ravel flatten transpose swapaxes squeeze repeat diagonal trace": "order axis",
    "take put compress choose nonzero": "axis mode",
    "clip round dot": "min max out decimals",
    "__getitem__ __setitem__ __iadd__ __eq__ __imatmul__": "out",
}
ARRAYS = """v x x x.T y column square cube single ints narrow unsigned mask mask[0] empty point frozen x[0,0] ints[0,0]
    half z z.imag phasor (ints%2) (narrow[0]%3)"""
NUMBERS = """0 0 1 1 2 -1 -1 -2 3 4 6 300 n -n 0.5 2.0 real True False flag None scalar count np.int8(2) np.True_
    c complex_scalar"""
OTHERS = """() (0,) (0,1) (1,0) (2,n) (-1,2) [] [1] [0,1] [1.5,2] [[1,2],[3,4]] [x,y] (v,w) [v,x] (x,) x.shape ...
    slice(1,n) float int bool complex np.float16 np.float32 np.uint8 'i1' x.dtype
    'C' 'F' 'A' 'K' 'f' 'unsafe' 'safe' 'no' 'ij'"""
CALLS = [vocabulary(), vocabulary(6, 4, 2)]


def random_call(seed):
    rng = random.Random(seed)
    is_method = rng.random() < 0.25
    table = METHODS if is_method else FUNCTIONS
    name, keywords = rng.choice([(name, keywords) for names, keywords in table.items() for name in names.split()])
    # Mostly the first that NumPy accepts.
    for _ in range(rng.choice([1, 30, 30])):
        anything = lambda: rng.choice(rng.choice([ARRAYS, NUMBERS, NUMBERS, OTHERS]).split())
        first = rng.choice(ARRAYS.split()) if is_method or rng.random() < 0.5 else anything()
        rest = [anything() for _ in range(rng.choice([0, 1, 1, 1, 2, 2, 3]))]
        rest += [f"{key}={anything()}" for key in keywords.split() if rng.random() < 0.2]
        source = f"{first}.{name}({', '.join(rest)})" if is_method else f"np.{name}({', '.join([first, *rest])})"
        if observe_snippet(source, CALLS[0]).error is None:
            break
    return source


def is_defined(source):
    """False for uninitialized memory, a float cast out of an integer's range, and a message of CPython's own."""
    if "where=" in source and not any(name in source for name in ["out=", "sum", "prod", "max(", "min(", "copyto"]):
        return False
    with np.errstate(invalid="raise"):
        errors = [observe_snippet(source, call).error for call in CALLS]
    return not any(error and re.search("in cast|takes no keyword|returned a result", error.message) for error in errors)


def check_seed(seed):
    """Returns whether the call was compiled."""
    source = random_call(seed)
    if not is_defined(source):
        return False
    report, _ = compare_snippet(source, CALLS, Tolerance(ulps=16, scale=1), dynamic=[None, True][seed % 2])
    with noting(source):
        assert_no_internal_failure()
    return bool(report.regions) and not report.breaks


if __name__ == "__main__":
    sys.exit(try_seeds(check_seed, __doc__))
