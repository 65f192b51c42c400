"""A compiled function recurses as deeply as the plain one, although its calls use C stack."""

import pytest
from support import run_python

DEPTH = """
    import signal, sys, threading
    sys.setrecursionlimit(60_000)

    @suture.compile
    def depth(x, n, at_bottom):
        if n == 0:
            return at_bottom(x)
        return depth(x + 1, n - 1, at_bottom)
"""


def output_of(program):
    process = run_python(DEPTH + program)
    assert process.returncode == 0, process.stderr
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


def test_beside_greenlet_the_end_of_the_c_stack_is_an_error_and_no_crash():
    program = """
    sys.modules["greenlet"] = type(sys)("greenlet")
    try:
        depth(np.zeros(2), 50_000, np.sum)
    except RecursionError:
        print("raised")
    """
    assert output_of(program) == ["raised"]
