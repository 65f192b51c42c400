"""Makes a workload of an everyday loop, and gives Numba the same source."""

import types
from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.workloads import Function, Kind, Program, Workload


def jit_together(njit: Function, function: Function, *callees: Function) -> Function:
    """Numba calls only jitted functions, so these get a copy of their globals in which each name is the jitted one."""
    scope = dict(function.__globals__)
    for each in function, *callees:
        scope[each.__name__] = njit(types.FunctionType(each.__code__, scope))
    return scope[function.__name__]


def everyday(
    function: Function,
    description: str,
    inputs: Callable[[np.random.Generator, int], tuple[Any, ...]],
    size: int,
    *,
    small: int = 50,
    callees: tuple[Function, ...] = (),
    numba: Callable[[Function], Function] | None = None,
    **program: Any,
) -> Workload:
    """The size goes to `inputs`, and in the braces of `description`. Any other keyword is a field of `Program`."""
    return Workload(
        function.__name__,
        description.format(f"{size:,}"),
        Kind.EVERYDAY,
        lambda: Program(function, lambda size=size: inputs(np.random.default_rng(0), size), **program),
        small={"size": small},
        numba=numba or (lambda njit: jit_together(njit, function, *callees)),
        has_prange=False,
        # A loop that breaks or falls back is timed all the same, so that it counts against the mean.
        fullgraph=False,
        runs_regions=False,
    )
