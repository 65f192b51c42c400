"""These compare the floating-point warnings of a compiled function with NumPy's."""

import numpy as np

import suture
from tests.support.compare import assert_like_plain
from tests.support.compiling import compile_always, region_runs
from tests.support.outcomes import observe
from tests.support.sameness import assert_same
from tests.support.seeds import noting
from tests.support.tolerances import FEW_ULPS


def _exact_writes(outcome):
    """Results may be rounded differently, but the text of the arguments must match."""
    return outcome, repr(outcome.arguments)


def _call_thrice(function, *arguments):
    """The calls share one filter, since its default action shows a warning only the first time."""
    return [_exact_writes(observe(function, arguments)) for _ in range(3)]


def check(fn, *args, actions=("default", "always", "error"), warns=True, **options):
    """The warnings must match under each action, in calls that all run compiled. This gives the compiled function."""
    suture.reset()
    compiled = compile_always(fn, fullgraph=True, **options)
    for action in actions:
        with noting(f"under the action {action}"):
            expected = assert_like_plain(compiled, fn, args, FEW_ULPS, through=_call_thrice, warnings=action)
        errors = {call.error.kind for call, _ in expected.result if call.error}
        assert errors <= {"builtins.RuntimeWarning"}
        assert bool(expected.warnings or errors) == warns
    assert region_runs(compiled) == 3 * len(actions)
    return compiled


def assert_warns_in_any_order(compiled, fn, args):
    """A native loop gives its warnings when it ends, in the order of its lines. This gives the plain `Outcome`."""
    got, want = (observe(each, args, warnings="default") for each in (compiled, fn))
    for outcome in got, want:
        outcome.warnings.sort(key=str)
    assert_same(_exact_writes(got), _exact_writes(want), FEW_ULPS)
    assert want.error is None
    return want


def padded(value, size=19, dtype=None):
    x = np.ones(size, dtype or np.asarray(value).dtype)
    x[size // 2] = value
    return x
