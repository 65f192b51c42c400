"""A compiled function recurses as deeply as the plain one, although its calls use C stack."""

import re

import numpy as np
import pytest

import suture
from tests.support.processes import run_python

DEPTH = """
    import signal, sys, threading
    sys.setrecursionlimit(60_000)

    @suture.compile
    def depth(x, n, at_bottom):
        if n == 0:
            return at_bottom(x)
        # The dict keeps this recursion out of machine code.
        return {}.setdefault("sum", depth(x + 1, n - 1, at_bottom))
"""
# AddressSanitizer remarks on any switch of stacks. Its reports of errors begin in another way, and end the process.
SANITIZER_REMARK = re.compile(r"==\d+==WARNING: ASan .*\n(False positive .*\nFor details .*\n)?")


def output_of(program):
    process = run_python(DEPTH + program)
    assert (process.returncode, SANITIZER_REMARK.sub("", process.stderr)) == (0, "")
    return process.stdout.split()


@pytest.mark.parametrize("stack_size", [128 << 10, 8 << 20])
def test_recursion_goes_on_past_the_c_stack(stack_size):
    program = f"""
    threading.stack_size({stack_size})
    thread = threading.Thread(target=lambda: [print(depth(np.zeros(2), 50_000, np.sum)) for _ in range(2)])
    thread.start()
    thread.join()
    print(depth(np.zeros(2), 3, np.sum), "F003" in [each.code for each in suture.report(depth).fallbacks])
    print(any(region.runs for region in suture.report(depth).regions))
    """
    assert output_of(program) == ["100000.0", "100000.0", "6.0", "True", "True"]


def test_the_recursion_limit_still_holds():
    program = """
    try:
        depth(np.zeros(2), -1, np.sum)
    except RecursionError as error:
        print(type(error).__name__, depth(np.zeros(2), 50_000, np.sum))
    """
    assert output_of(program) == ["RecursionError", "100000.0"]


def test_a_change_to_the_signal_mask_outlasts_a_deep_recursion():
    program = """
    depth(np.zeros(2), 50_000, lambda x: signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1]))
    print(signal.SIGUSR1 in signal.pthread_sigmask(signal.SIG_BLOCK, []))
    """
    assert output_of(program) == ["True"]


def test_a_disabled_function_recurses_as_deeply():
    program = """
    count = suture.disable(lambda n: n and 1 + count(n - 1))
    print(count(50_000))
    """
    assert output_of(program) == ["50000"]


@pytest.mark.parametrize("stack_size", [128 << 10, 8 << 20])
def test_recursion_goes_on_beside_greenlet_which_allows_no_further_stack(stack_size):
    program = f"""
    sys.modules["greenlet"] = type(sys)("greenlet")

    class Tree:
        @suture.compile
        def height(self, n):
            return n and one() + self.width(n - 1)

        @classmethod
        @suture.compile
        def width(cls, n):
            return n and one() + cls().height(n - 1)

    one = suture.compile(lambda: 1)

    def main():
        is_even = suture.compile(lambda n: n == 0 or is_odd(n - 1))
        is_odd = suture.compile(lambda n: n != 0 and is_even(n - 1))
        before = [*map(id, (depth, Tree.height, is_even, is_odd))]
        print(depth(np.zeros(2), 50_000, np.sum), Tree().height(50_000), is_even(50_000))
        print(before == [*map(id, (depth, Tree.height, is_even, is_odd))])

    threading.stack_size({stack_size})
    threading.Thread(target=main).start()
    """
    assert output_of(program) == ["100000.0", "50000", "True", "True"]


def test_a_function_keeps_its_identity_in_a_deep_recursion_beside_greenlet():
    program = """
    import gc, weakref
    sys.modules["greenlet"] = type(sys)("greenlet")

    @suture.compile
    def count(n, *, step=1):
        if n == 0:
            gc.collect()
            references.append(weakref.ref(count, id))
            del references[0]
            count.has_ended, count.__doc__ = True, "deep"
            return count
        return steps[count] and table[0](n - step)

    steps, table, references = {count: 1}, (count,), [weakref.ref(count, id)]
    print(count(50_000) is count, references[0]() is count, count.has_ended, count(50_000) is count)
    print(type(count).__name__, count.__wrapped__.__doc__ == "deep")
    del count, steps, table
    gc.collect()
    print(references[0]() is None)
    """
    assert output_of(program) == ["True"] * 4 + ["FunctionWrapper", "True", "True"]


def test_bound_and_special_methods_recurse_beside_greenlet():
    program = """
    sys.modules["greenlet"] = type(sys)("greenlet")

    class Counter:
        def count(self, n):
            return n and steps[self.count] + self.count(n - 1)

        @suture.compile
        def __getitem__(self, n):
            return n and 1 + self[n - 1]

    counter = Counter()
    counter.count = suture.compile(counter.count)
    steps = {counter.count: 1}
    print(counter.count(50_000), repr(counter.count).startswith("<suture.compile"))
    if sys.version_info < (3, 12):  # Later versions limit the calls that they have not yet specialised.
        assert counter[40_000] == counter[40_000]
    """
    assert output_of(program) == ["50000", "True"]


def test_the_end_of_the_c_stack_is_an_error_and_no_crash():
    program = """
    sys.modules["greenlet"] = type(sys)("greenlet")

    class Counter:  # CPython too uses C stack to call such an object.
        def __call__(self, n):
            return n and {}.setdefault("count", 1 + count(n - 1))

    count = suture.compile(Counter())
    try:
        count(29_000)
    except RecursionError:
        print("raised")
    """
    assert output_of(program) == ["raised"]


@pytest.mark.parametrize(("limit", "levels"), [(1000, 950), (60_000, 5000)])
def test_generators_and_coroutines_recurse_as_deeply_as_plain_ones(limit, levels):
    program = f"""
    import asyncio
    sys.setrecursionlimit({limit})

    @suture.compile
    def walk(x, n):
        yield from walk(x + 1, n - 1) if n else [x]

    @suture.compile
    async def wait(x, n):
        return await wait(x + 1, n - 1) if n else x

    print(*next(walk(np.zeros(1), {levels})), *asyncio.run(wait(np.zeros(1), {levels})))
    next(thrown_into := walk(np.zeros(1), {levels}))
    try:
        thrown_into.throw(KeyError())
    except KeyError:
        print(all(any(region.runs for region in suture.report(f).regions) for f in (walk, wait)))
    """
    assert output_of(program) == [f"{levels}.0", f"{levels}.0", "True"]


def test_a_callee_has_most_of_the_stack_at_any_depth():
    program = """
    import functools
    nested = functools.reduce(lambda inner, _: [inner], range(400), [])
    if sys.version_info < (3, 12):  # Later versions limit recursion in C more tightly.
        nested = functools.reduce(lambda inner, _: [inner], range(15_000), nested)
    print({depth(np.zeros(2), n, lambda x: repr(nested)) for n in range(0, 30_000, 1000)} == {repr(nested)})
    """
    assert output_of(program) == ["True"]


@pytest.mark.parametrize("calls_itself_compiled", [True, False])
def test_a_recursion_with_a_break_is_not_compiled_level_by_level(calls_itself_compiled):
    def f(x, n):
        if n == 0:
            return x
        y = f(x + 1, n - 1)
        suture.graph_break()
        return y * 0.5

    compiled = suture.compile(f, options={"back_off": False})
    f = compiled if calls_itself_compiled else f
    assert compiled(np.zeros(1), 40) == 40 * 0.5**40
    report = suture.report(compiled)
    assert 0 < len(report.regions) < 20 and [each.code for each in report.breaks] == ["B001"] and not report.fallbacks
