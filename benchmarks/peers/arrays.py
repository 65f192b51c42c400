"""How each library runs a NumPy workload at its best."""

import os
from typing import Any, ClassVar

import numpy as np

from benchmarks.errors import BenchmarkError
from benchmarks.peers.peer import Peer
from benchmarks.peers.tensors import Inductor
from benchmarks.workloads import Extra, Function, Kind, Program, Workload
from benchmarks.workloads.long_programs import straight_line


def convert_arrays(convert: Function, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(convert(argument) if isinstance(argument, np.ndarray) else argument for argument in arguments)


class NumPy(Peer):
    package = "numpy"
    extras = (Extra.PEAK_BYTES,)


class Suture(Peer):
    package = "suture"
    extras = (Extra.PEAK_BYTES, Extra.BREAKS)
    dynamic: ClassVar[bool | None] = None

    def compile(self) -> Function:
        workload = self.workload
        self.compiled = self.library.compile(
            self.program.function, fullgraph=workload.fullgraph, dynamic=self.dynamic, options=workload.options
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

    def breaks(self, call: Function) -> int:
        report = self.library.report(self.compiled)
        return len(report.breaks) + len(report.fallbacks)


class DynamicSuture(Suture):
    dynamic = True

    @classmethod
    def runs(cls, workload: Workload) -> bool:
        return workload.kind not in (Kind.EVERYDAY, Kind.OVERHEAD)


class StartedSuture(Suture):
    """The first call leaves out the compiler's start-up and the disk cache, so it shows the cost of length alone."""

    def __init__(self, workload: Workload, program: Program) -> None:
        os.environ["SUTURE_CACHE_MB"] = "0"
        super().__init__(workload, program)
        short = straight_line("x = x + 1", 2)
        self.library.compile(short.function, fullgraph=True)(*short.arguments())
        self.library.reset()


class Numba(Peer):
    package = "numba"
    also_needs = ("scipy",)  # Its matrix products call SciPy's BLAS.
    parallel = False

    @classmethod
    def runs(cls, workload: Workload) -> bool:
        return workload.numba is not None

    def compile(self) -> Function:
        if self.workload.kind in (Kind.SCALAR, Kind.EVERYDAY):
            return self.workload.numba(self.library.njit)
        # Without fastmath, Numba does not vectorise a reduction.
        return self.workload.numba(self.library.njit(parallel=self.parallel, fastmath=True, error_model="numpy"))

    def verify(self, calls: int) -> str:
        return "SVML" if self.library.config.USING_SVML else "no SVML"


class ParallelNumba(Numba):
    parallel = True

    @classmethod
    def runs(cls, workload: Workload) -> bool:
        return super().runs(workload) and workload.has_prange

    def verify(self, calls: int) -> str:
        return f"{super().verify(calls)}, {self.library.get_num_threads()} threads ({self.library.threading_layer()})"


class Jax(Peer):
    package = "jax"

    def __init__(self, workload: Workload, program: Program) -> None:
        super().__init__(workload, program)
        self.library.config.update("jax_enable_x64", True)
        self.counts = [i for i, argument in enumerate(program.arguments()) if isinstance(argument, int)]

    @classmethod
    def runs(cls, workload: Workload) -> bool:
        return workload.jax is not None

    def arguments(self) -> tuple[Any, ...]:
        # JAX owns a copy, and so can donate it.
        return convert_arrays(lambda array: self.library.numpy.array(array).block_until_ready(), super().arguments())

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


class InductorOnPort(Inductor):
    def __init__(self, workload: Workload, program: Program) -> None:
        super().__init__(workload, program)
        self.library.set_grad_enabled(False)

    @classmethod
    def runs(cls, workload: Workload) -> bool:
        return workload.torch is not None

    def arguments(self) -> tuple[Any, ...]:
        return convert_arrays(self.library.tensor, super().arguments())  # A copy has PyTorch's own alignment.

    def compile(self) -> Function:
        return self.workload.torch(self.torch_compile)
