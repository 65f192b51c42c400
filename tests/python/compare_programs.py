"""Compares random programs under suture and under CPython.

To try many: python -m tests.python.compare_programs COUNT [FIRST_SEED]
"""

import contextlib
import gc
import io
import sys
import traceback
import warnings

import numpy as np

import suture
from tests.python.program_generator import PRELUDE, program

FILENAME = "<random program>"
PRELUDE_CODE = compile(PRELUDE, "<prelude of random programs>", "exec")


def arguments(box, call):
    """Each call differs from the one before, in values, lengths, order or aliasing."""
    a = np.array([3, -1, 4]) + call
    b = (np.array([2, 7, 1]), a, np.array([5, 0, 9]), a[::-1])[call]
    d = ({"k": 1, "m": 2}, {"m": 3, "k": 0, 1: 2}, {"k": 1, "m": 2}, {"z": 1})[call]
    return a, b, (2, 1, 2, 0)[call], [1, 0, 2, 2][: 4 - call % 2], d, box(np.array([1, 1, 2]), call % 2)


def describe(error):
    if error is None:
        return None
    entries = traceback.extract_tb(error.__traceback__)
    lines = [(entry.name, entry.lineno) for entry in entries if entry.filename == FILENAME]
    return repr(error), lines, describe(error.__cause__), describe(error.__context__), error.__suppress_context__


def observe(code, decorate):
    scope = {"__name__": "random_program"}
    exec(PRELUDE_CODE, scope)
    exec(code, scope)
    main, seen = decorate(scope["main"]), []
    for call in (0, 1, 2, 3, 0):
        args = arguments(scope["Box"], call)
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            try:
                result = main(*args)
                outcome = repr(result), [[part is argument for argument in args] for part in result]
            except Exception as error:
                outcome = describe(error)
            state = repr(args), repr(scope["LOG"]), scope["G"], repr(scope["SCALE"]), sys.exception()
            seen.append((outcome, state, printed.getvalue()))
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


def compare(seed):
    """The first difference, or None; and how often compiled regions ran."""
    with warnings.catch_warnings(), quiet_finalizers():
        warnings.simplefilter("ignore")
        code = compile(program(seed), FILENAME, "exec")
        # Code generation has its own random tests, and takes most of the time.
        backend = "llvm" if seed % 8 == 0 else "reference"
        suture.reset()
        expected = observe(code, lambda fn: fn)
        found = observe(code, suture.compile(backend=backend, options={"back_off": False}))
    report = suture.report()
    differences = [item.reason for item in report.breaks if item.code == "B015"]
    for call, (want, got) in enumerate(zip(expected, found)):
        differences += [f"call {call}:\n  expected {w}\n  found    {g}" for w, g in zip(want, got) if w != g]
    return next(iter(differences), None), sum(region.runs for region in report.regions)


def main(count, first=0):
    failures = runs = 0
    for seed in range(first, first + count):
        difference, more_runs = compare(seed)
        runs += more_runs
        if difference:
            failures += 1
            print(f"seed {seed}: {difference}\n{program(seed)}", flush=True)
    print(f"{count} programs, {runs} runs of compiled regions, {failures} differences")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
