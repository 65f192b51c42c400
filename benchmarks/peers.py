"""How each library runs a workload at its best. Making a peer imports its library, which is never timed."""

import functools
import importlib
from typing import Any, ClassVar

import numpy as np

from benchmarks.workloads import Function, Kind, Workload


class BenchmarkError(Exception):
    """The measurement would not mean what it claims to."""


class Peer:
    """The steps of running a workload, which each library overrides as it needs."""

    package: ClassVar[str]
    is_reference: ClassVar[bool] = False  # Its answer is the right one.
    survives_fork: ClassVar[bool] = False  # Its threads do, which the measurement of memory needs.
    slow_set_up: ClassVar[bool] = False  # It spends many seconds on an empty cache, whatever it compiles.

    def __init__(self, workload: Workload) -> None:
        self.workload = workload
        self.library = importlib.import_module(self.package)

    @classmethod
    def runs(cls, workload: Workload) -> bool:
        return True

    def to_native(self, array: np.ndarray) -> Any:
        return array

    def compile(self) -> Function:
        """The function to time. It returns only once its results are ready."""
        return self.workload.function

    def verify(self, calls: int) -> str:
        """Checks, after that many calls, that the library ran as intended, and says how it was set up."""
        return ""


class NumPy(Peer):
    package = "numpy"
    is_reference = True
    survives_fork = True


class Suture(Peer):
    package = "suture"
    survives_fork = True
    dynamic: ClassVar[bool | None] = None

    def compile(self) -> Function:
        workload = self.workload
        self.compiled = self.library.compile(
            workload.function, fullgraph=workload.fullgraph, dynamic=self.dynamic, options=workload.options
        )
        return self.compiled

    def verify(self, calls: int) -> str:
        report = self.library.report(self.compiled)
        runs = sum(region.runs - region.side_exits for region in report.regions)
        if self.workload.runs_regions and (runs < calls or report.fallbacks):
            raise BenchmarkError(f"{calls} calls completed only {runs} compiled regions:\n{report}")
        if self.workload.fullgraph and (report.breaks or report.recompiles):
            raise BenchmarkError(f"the function did not stay one region:\n{report}")
        if any(region.cached for region in report.regions):
            raise BenchmarkError("the first call found its code in a cache")
        return f"{self.library.get_num_threads()} threads"


class DynamicSuture(Suture):
    dynamic = True

    @classmethod
    def runs(cls, workload: Workload) -> bool:
        return workload.kind is not Kind.OVERHEAD


class Numba(Peer):
    package = "numba"
    parallel = False

    @classmethod
    def runs(cls, workload: Workload) -> bool:
        return workload.numba is not None

    def compile(self) -> Function:
        if self.workload.kind is Kind.SCALAR:
            return self.workload.numba(self.library.njit)
        # Without fastmath, Numba does not vectorise a reduction.
        return self.workload.numba(self.library.njit(parallel=self.parallel, fastmath=True, error_model="numpy"))

    def verify(self, calls: int) -> str:
        return f"{'with' if self.library.config.USING_SVML else 'no'} SVML"


class ParallelNumba(Numba):
    parallel = True

    @classmethod
    def runs(cls, workload: Workload) -> bool:
        return super().runs(workload) and workload.has_prange

    def verify(self, calls: int) -> str:
        return f"{super().verify(calls)}, {self.library.get_num_threads()} threads ({self.library.threading_layer()})"


class Jax(Peer):
    package = "jax"

    def __init__(self, workload: Workload) -> None:
        super().__init__(workload)
        self.library.config.update("jax_enable_x64", True)
        self.counts = [i for i, argument in enumerate(workload.arguments()) if isinstance(argument, int)]

    @classmethod
    def runs(cls, workload: Workload) -> bool:
        return workload.jax is not None

    def to_native(self, array: np.ndarray) -> Any:
        return self.library.numpy.array(array).block_until_ready()  # A copy, which JAX owns and so can donate.

    def compile(self) -> Function:
        donated = [0] if self.workload.in_place else []
        jitted = self.library.jit(self.workload.jax(), static_argnums=self.counts, donate_argnums=donated)

        # jax.block_until_ready walks a pytree, which would add microseconds to a tiny call.
        def call(*args: Any) -> Any:
            result = jitted(*args)
            for array in result if type(result) is tuple else (result,):
                array.block_until_ready()
            return result

        return call

    def verify(self, calls: int) -> str:
        return "jit, inputs already on the device"


class Torch(Peer):
    package = "torch"
    slow_set_up = True

    def __init__(self, workload: Workload) -> None:
        super().__init__(workload)
        importlib.import_module("torch._inductor.compile_fx")  # The first call would import it, for seconds.
        self.library.set_grad_enabled(False)

    @classmethod
    def runs(cls, workload: Workload) -> bool:
        return workload.torch is not None

    def to_native(self, array: np.ndarray) -> Any:
        return self.library.tensor(array)  # A copy has PyTorch's own alignment.

    def compile(self) -> Function:
        return self.workload.torch(functools.partial(self.library.compile, fullgraph=True, dynamic=False))

    def verify(self, calls: int) -> str:
        from torch._inductor import cpu_vec_isa

        # Inductor silently emits scalar code if its probe of the compiler fails.
        isa = cpu_vec_isa.pick_vec_isa()
        if not isa:
            raise BenchmarkError("Inductor found no vector ISA, so it would be timed on scalar code")
        return f"Inductor on tensors, {str(isa).split()[0]}, {self.library.get_num_threads()} threads"


PEERS: dict[str, type[Peer]] = {
    "numpy": NumPy,
    "suture": Suture,
    "suture-dynamic": DynamicSuture,
    "numba": Numba,
    "numba-parallel": ParallelNumba,
    "jax": Jax,
    "torch": Torch,
}
