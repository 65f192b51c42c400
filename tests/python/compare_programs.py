"""Compares random programs under suture and under CPython.

To try many: python -m tests.python.compare_programs COUNT
"""

import contextlib
import functools
import gc
import io
import sys
import warnings

import numpy as np

import suture
from tests.python.program_generator import PRELUDE, program
from tests.support.compiling import assert_no_internal_failure, compile_always, region_runs
from tests.support.outcomes import observe
from tests.support.sameness import assert_same
from tests.support.seeds import noting, try_seeds

FILENAME = "<random program>"
PRELUDE_CODE = compile(PRELUDE, "<prelude of random programs>", "exec")


def arguments(box, call):
    """Each call differs from the one before, in values, lengths, order or aliasing."""
    a = np.array([3, -1, 4]) + call
    b = (np.array([2, 7, 1]), a, np.array([5, 0, 9]), a[::-1])[call]
    d = ({"k": 1, "m": 2}, {"m": 3, "k": 0, 1: 2}, {"k": 1, "m": 2}, {"z": 1})[call]
    return a, b, (2, 1, 2, 0)[call], [1, 0, 2, 2][: 4 - call % 2], d, box(np.array([1, 1, 2]), call % 2)


def shown(main, args):
    """Each run has classes of its own, so results are compared as text."""
    result = main(*args)
    return repr(result), [[part is argument for argument in args] for part in result]


def run(code, decorate):
    """This gives the outcome of each call, and the state of the arguments and the module after it."""
    scope = {"__name__": "random_program"}
    exec(PRELUDE_CODE, scope)
    exec(code, scope)
    main, seen = decorate(scope["main"]), []
    for call in (0, 1, 2, 3, 0):
        args = arguments(scope["Box"], call)
        outcome = observe(functools.partial(shown, main, args), traceback_in=FILENAME)
        seen.append((outcome, repr((args, scope["LOG"], scope["G"], scope["SCALE"], sys.exception()))))
    return seen


@contextlib.contextmanager
def quiet_finalizers():
    """A suspended generator may be in a cycle. When it is collected is not defined, and it may print or raise then."""
    hook, sys.unraisablehook = sys.unraisablehook, lambda _: None
    gc.disable()
    try:
        yield
    finally:
        with contextlib.redirect_stdout(io.StringIO()):
            gc.collect(1)
        gc.enable()
        sys.unraisablehook = hook


def check_seed(seed):
    """This says whether a compiled region ran."""
    source = program(seed)
    # Code generation has its own random tests, and takes most of the time.
    backend = "llvm" if seed % 8 == 0 else "reference"
    suture.reset()
    with noting(f"seed {seed}:\n{source}"), warnings.catch_warnings(action="ignore"), quiet_finalizers():
        code = compile(source, FILENAME, "exec")
        expected = run(code, lambda fn: fn)
        assert_same(run(code, compile_always(backend=backend)), expected)
        assert_no_internal_failure()
    return region_runs() > 0


if __name__ == "__main__":
    sys.exit(try_seeds(check_seed, __doc__))
