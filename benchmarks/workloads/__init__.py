"""The programs that are timed. To add one, write a module in this folder with a list called WORKLOADS.

No module here imports an optional package until its program is built, so listing the workloads needs only NumPy.
"""

import contextlib
import dataclasses
import enum
import functools
import importlib
import pkgutil
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

Function = Callable[..., Any]


class Suite(enum.StrEnum):
    """The workloads of a suite have the same peers, and their answers are checked in the same way."""

    NUMPY = "numpy"
    TORCH = "torch"
    PIPELINE = "pipeline"
    SCALING = "scaling"


class Extra(enum.StrEnum):
    """A figure that some kinds of workload have beside their first call and their warm call."""

    PEAK_BYTES = "peak_bytes"
    RESTART_SECONDS = "restart_seconds"  # This is the first call of a second process, which finds the disk cache warm.
    SHARE_OUTSIDE_GRAPH = "share_outside_graph"
    PREDICTED_SPEED_UP = "predicted_speed_up"
    BREAKS = "breaks"  # This counts the graph breaks and the fallbacks that suture reports.


class Kind(enum.Enum):
    """The workloads of a kind share their targets and a geometric mean.

    suture is held against the peer that `rival` names, or else against the fastest peer on each workload.
    """

    ARRAY = "arrays", Suite.NUMPY, Extra.PEAK_BYTES
    SCALAR = "scalar-loops", Suite.NUMPY, Extra.PEAK_BYTES, "numba"
    EVERYDAY = "everyday-loops", Suite.NUMPY, Extra.BREAKS, "numba"
    OVERHEAD = "overhead", Suite.NUMPY, None, "numpy"
    BLOCK = "blocks", Suite.TORCH
    LAYER = "layers", Suite.TORCH
    MODEL = "models", Suite.TORCH, Extra.RESTART_SECONDS
    DECODING = "decoding", Suite.TORCH
    TRAINING = "training", Suite.TORCH, Extra.PEAK_BYTES
    TENSOR_OVERHEAD = "tensor-overhead", Suite.TORCH, Extra.SHARE_OUTSIDE_GRAPH
    PIPELINE = "pipelines", Suite.PIPELINE, Extra.PREDICTED_SPEED_UP, "suture-one-thread"
    LONG = "long-programs", Suite.SCALING

    def __init__(self, label: str, suite: Suite, extra: Extra | None = None, rival: str | None = None) -> None:
        self.label, self.suite, self.extra, self.rival = label, suite, extra, rival

    @property
    def is_overhead(self) -> bool:
        """Such workloads do next to no work, and each has a limit of its own, so a mean of them says nothing."""
        return self in (Kind.OVERHEAD, Kind.TENSOR_OVERHEAD)


@dataclasses.dataclass(frozen=True)
class Work:
    """What a call cannot do without."""

    bytes: int  # Each input is read once and each result is written once.
    flops: int  # A division, a root or an exponential counts as one.
    dtype: str = "float64"


@dataclasses.dataclass(frozen=True)
class Program:
    """A workload once it is built. The timed call is `step(compile(function))(*arguments())`, inside `mode()`."""

    function: Function
    arguments: Callable[..., tuple[Any, ...]]  # They have the same contents each time, and in every process.
    step: Callable[[Function], Function] = lambda function: function  # Training adds the backward pass here.
    mode: Callable[[], contextlib.AbstractContextManager[Any]] = contextlib.nullcontext


@dataclasses.dataclass(frozen=True)
class Workload:
    """A program with its inputs, and its best form in other libraries."""

    name: str
    description: str
    kind: Kind
    build: Callable[[], Program]
    packages: tuple[str, ...] = ()  # `build` imports these optional packages.
    small: Mapping[str, int] = dataclasses.field(default_factory=dict)  # A quick test passes these to `arguments`.
    work: Work | None = None  # A PyTorch workload has none, since its work is counted as it runs.

    # Ports import their library when called, so that a process loads only one. A peer without a port sits out.
    numba: Callable[[Function], Function] | None = None  # It takes the `njit` to apply: serial or parallel.
    has_prange: bool = True  # Or else parallel Numba sits out, since it would run the serial code.
    jax: Callable[[], Function] | None = None
    torch: Callable[[Function], Function] | None = None  # It takes the `compile` to apply, to the whole or to a step.

    tolerance: float = 1e-9  # The suite's check in `benchmarks.answers` says what it is relative to.
    in_place: bool = False  # The function updates and returns its first argument, so each call goes on from the last.
    target_seconds: float | None = None  # A warm call of suture should take less.
    target_slowdown: float | None = None  # A warm call of suture should take at most this multiple of its rival's time.
    target_seconds_outside_graph: float | None = None

    fullgraph: bool = True  # It is false for a function that breaks.
    runs_regions: bool = True  # It is false for a function that suture should hand back to CPython.
    options: Mapping[str, Any] | None = None  # They go to `suture.compile`.


def numpy_program(function: Function, inputs: Callable[..., tuple[Any, ...]]) -> Callable[[], Program]:
    """`inputs` takes a random generator. It makes new arrays each time, since a function may write to them."""
    return lambda: Program(function, lambda **sizes: inputs(np.random.default_rng(0), **sizes))


@functools.cache
def all_workloads() -> Mapping[str, Workload]:
    modules = [importlib.import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__)]
    workloads = [
        workload for kind in Kind for module in modules for workload in module.WORKLOADS if workload.kind is kind
    ]
    names = [workload.name for workload in workloads]
    if repeated := sorted({name for name in names if names.count(name) > 1}):
        raise ValueError(f"more than one workload is called {', '.join(repeated)}")
    return dict(zip(names, workloads, strict=True))
