"""The programs that are timed. To add one, write a module in this folder with a list called WORKLOADS."""

import dataclasses
import importlib
import pkgutil
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

Function = Callable[..., Any]


@dataclasses.dataclass(frozen=True)
class Workload:
    """A NumPy function with its inputs, and its best form in other libraries."""

    name: str
    description: str
    function: Function  # NumPy and suture both run this.
    inputs: Callable[[np.random.Generator], tuple[Any, ...]]
    # Ports import their library when called, so that a process loads only one. A peer without a port sits out.
    numba: Callable[[Function], Function] | None = None  # Takes the `njit` to apply: serial or parallel.
    jax: Callable[[], Function] | None = None
    torch: Callable[[], Function] | None = None

    tolerance: float = 1e-9  # Relative to an element plus the mean magnitude of its array.
    headline: bool = False  # Counts in the geometric means, and in the targets for speed-up and first call.
    target_seconds: float | None = None  # For a warm call of suture.
    target_slowdown: float | None = None  # For a warm call of suture, as a multiple of NumPy's.

    fullgraph: bool = True  # False for a function that breaks.
    runs_regions: bool = True  # False for a function that suture should hand back to CPython.
    options: Mapping[str, Any] | None = None  # For `suture.compile`.


def all_workloads() -> dict[str, Workload]:
    modules = [importlib.import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__)]
    workloads = [workload for module in modules for workload in module.WORKLOADS]
    return {workload.name: workload for workload in sorted(workloads, key=lambda workload: not workload.headline)}
