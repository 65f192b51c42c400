"""The programs that are timed. To add one, write a module in this folder with a list called WORKLOADS."""

import dataclasses
import enum
import importlib
import pkgutil
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

Function = Callable[..., Any]


class Kind(enum.Enum):
    ARRAY = "array program"  # Held against the fastest peer.
    SCALAR = "scalar loop"  # Held against the same source under Numba.
    OVERHEAD = "overhead"  # Held against a limit of its own.


@dataclasses.dataclass(frozen=True)
class Work:
    """What a call cannot do without."""

    bytes: int  # Each input read once and each result written once.
    flops: int  # A division, a root or an exponential counts as one.
    dtype: str = "float64"


@dataclasses.dataclass(frozen=True)
class Workload:
    """A NumPy function with its inputs, and its best form in other libraries."""

    name: str
    description: str
    kind: Kind
    function: Function  # NumPy and suture both run this.
    inputs: Callable[..., tuple[Any, ...]]  # Takes a random generator.
    small: Mapping[str, int] = dataclasses.field(default_factory=dict)  # Keywords of `inputs`, for a quick test.
    work: Work | None = None

    # Ports import their library when called, so that a process loads only one. A peer without a port sits out.
    numba: Callable[[Function], Function] | None = None  # Takes the `njit` to apply: serial or parallel.
    has_prange: bool = True  # Or else parallel Numba sits out, since it would run the serial code.
    jax: Callable[[], Function] | None = None
    torch: Callable[[Function], Function] | None = None  # Takes the `compile` to apply, to the whole or to a step.

    tolerance: float = 1e-9  # Relative to an element plus the mean magnitude of its array.
    in_place: bool = False  # Updates its first argument and returns it. Each call goes on from the one before.
    target_seconds: float | None = None  # For a warm call of suture.
    target_slowdown: float | None = None  # For a warm call of suture, as a multiple of NumPy's.

    fullgraph: bool = True  # False for a function that breaks.
    runs_regions: bool = True  # False for a function that suture should hand back to CPython.
    options: Mapping[str, Any] | None = None  # For `suture.compile`.

    def arguments(self, **sizes: int) -> tuple[Any, ...]:
        """New arrays, with the same contents each time."""
        return self.inputs(np.random.default_rng(0), **sizes)


def all_workloads() -> dict[str, Workload]:
    modules = [importlib.import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__)]
    workloads = [workload for module in modules for workload in module.WORKLOADS]
    return {workload.name: workload for kind in Kind for workload in workloads if workload.kind is kind}
