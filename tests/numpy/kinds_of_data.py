"""These compare programs on data that `tests.support` cannot copy or tell apart, such as records and `long long`.

The arguments are made afresh for each call, by a function for each name.
"""

import warnings

import numpy as np

import suture
from tests.numpy.snippets import MODES, define
from tests.support.compiling import assert_no_internal_failure, break_codes, compile_always, side_exits
from tests.support.seeds import noting


def _elements(x):
    """The padding between fields is left out, and floats may round differently."""
    if x.dtype.names:
        return [_elements(x[name]) for name in x.dtype.names]
    return [f"{number:.9g}" for number in x.ravel().tolist()] if x.dtype.kind in "fc" else x.tobytes()


def _describe(value, arrays):
    if isinstance(value, tuple | list):
        return type(value), [_describe(item, arrays) for item in value]
    if isinstance(value, np.flatiter):
        return value.index, list(value)
    if not isinstance(value, np.ndarray | np.generic):
        return type(value), value
    x = np.asarray(value)
    facts = [type(value), repr(value.dtype), value.dtype.type, x.shape, _elements(x)]
    if isinstance(value, np.ndarray):
        facts += [[stride for extent, stride in zip(x.shape, x.strides) if extent > 1 and x.size], x.flags.writeable]
        facts += [x.flags.aligned, getattr(value, "mode", None)]
    if isinstance(value, np.ndarray | np.void):
        facts.append([np.shares_memory(x, other) for other in arrays])
        arrays.append(x)
    return facts


def _outcome(function, arguments):
    result = raised = None
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            result = function(*arguments)
        except suture.Error:
            raise
        except Exception as error:
            raised = type(error), str(error)
    return _describe([arguments, result], []), [str(each.message) for each in caught], raised


def compare_on(source, makers, **settings):
    """This gives the compiled function, and what the program raised."""
    function, parameters = define(source, makers)
    suture.reset()
    compiled = compile_always(function, **settings)
    with noting(f"{source}\n{settings}"):
        want = _outcome(function, [makers[name]() for name in parameters])
        for _ in range(2):
            got = _outcome(compiled, [makers[name]() for name in parameters])
            assert got == want
        assert_no_internal_failure()
    return compiled, want[-1]


def assert_whole(source, makers):
    """The program is one region, which runs to its end."""
    for mode in (MODES[0], MODES[2], {}):
        compiled, raised = compare_on(source, makers, fullgraph=True, **mode)
        assert not raised
        assert suture.report(compiled).regions[0].runs == 2
        assert not break_codes(compiled)
        # The reference evaluator is so slow that a loop may pause for other threads.
        assert mode is MODES[0] or side_exits(compiled) == 0
    return suture.report(compiled)


def assert_native_loop(source, makers):
    [region] = assert_whole(source, makers).regions
    assert "loop" in [node.op for node in region.graph.nodes]


def assert_right(source, makers):
    """The program may break, take a side exit or raise."""
    for mode in (MODES[0], {}):
        compare_on(source, makers, **mode)
