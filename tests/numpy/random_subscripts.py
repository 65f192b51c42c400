"""Reads, writes and updates arrays of any layout through subscripts drawn at random.

To try many: python -m tests.numpy.random_subscripts COUNT
"""

import random
import sys

import numpy as np

from tests.numpy.samples import LAYOUTS, WRITEABLE_LAYOUTS, small
from tests.numpy.snippets import compare_snippet
from tests.support.compiling import assert_no_internal_failure
from tests.support.seeds import noting, try_seeds

BASIC = ["0", "-1", ":", ":", "1:", "::-1", ":1", "None", "...", "True", "False", "[0, -1]", "[]", "np.array(0)"]
STATEMENTS = [
    "x[{0}]",
    "x[{0}] = 7",
    "x[{0}] = values",
    "x[{0}] += values",
    "x[{0}] = x[{0}] * 2 + 1",
    "x[{0}] = x.T[::-1][(0,) * (x.ndim - 1)][:1]",
    "np.add.at(x, np.s_[{0}], values)",
    "t = x + 1; t[{0}] *= -1; t, x[{0}].sum()",
]


def random_case(seed):
    """A statement and its arguments."""
    rng = random.Random(seed)

    def laid_out(array, layouts=LAYOUTS):
        return layouts[rng.choice(["row-major", rng.choice(list(layouts))])](array)

    shape = [rng.choice([0, 1, 2, 2, 2, 3, 3, 3, 4, 4, 9]) for _ in range(rng.choice([0, 1, 1, 2, 2, 2, 3, 3, 4]))]
    dtype = rng.choice([np.float64, np.int32, np.complex64])
    call = {"x": laid_out(small(shape, dtype, seed), WRITEABLE_LAYOUTS)}
    common = [rng.choice([1, 2, 3, 5]) for _ in range(rng.choice([1, 1, 2, 3]))]
    items, axis = [], 0
    for name in "abcd"[: rng.randint(1, max(len(shape), 1))]:
        kind = rng.choice(["basic", "integers", "integers", "mask"])
        item = rng.choice(BASIC) if kind == "basic" else name
        rank = rng.choice([1, 1, 2, 4]) if kind == "mask" else item not in ["None", "...", "True", "False"]
        if kind == "mask":
            call[name] = laid_out(small(shape[axis : axis + rank], np.bool, seed + axis))
        elif kind == "integers":
            extent = max([*shape[axis:], 1][0], 1) + (rng.random() < 0.05)
            sizes = [rng.choice([size, size, 1]) for size in common[rng.randrange(len(common)) :]]
            indices = np.random.default_rng(seed + axis).integers(-extent, extent, sizes)
            call[name] = laid_out(indices.astype(rng.choice([np.int64, np.int64, np.int8])))
        items.append(item)
        axis += rank
    subscript = ", ".join(items)
    try:
        picked = eval(f"x[{subscript}]", {"np": np} | call).shape
    except IndexError:
        picked = ()
    sizes = [rng.choice([size, size, size, 1]) for size in picked[rng.choice([0, 0, 0, 1]) :]]
    call["values"] = laid_out(small(sizes, dtype, seed + 1))
    return rng.choice(STATEMENTS).format(subscript), call


def check_seed(seed):
    """Returns whether the statement was compiled."""
    source, call = random_case(seed)
    report, _ = compare_snippet(source, [call], backend="llvm" if seed % 5 == 0 else "reference", dynamic=seed % 2 == 0)
    with noting(source):
        assert_no_internal_failure()
    return bool(report.regions) and not report.breaks


if __name__ == "__main__":
    sys.exit(try_seeds(check_seed, __doc__))
