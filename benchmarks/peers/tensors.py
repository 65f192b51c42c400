"""How eager PyTorch, suture and torch.compile run a PyTorch workload."""

import importlib
import time

from benchmarks.errors import BenchmarkError
from benchmarks.peers.peer import Peer
from benchmarks.workloads import Extra, Function, Kind, Program, Work, Workload


class TensorPeer(Peer):
    def peak_bytes(self, call: Function) -> int:
        self.program.function.zero_grad()  # Or else the step would free the last gradients, which hides as much.
        return super().peak_bytes(call)


class Eager(TensorPeer):
    package = "torch"
    extras = (Extra.PEAK_BYTES,)

    def count_work(self, call: Function) -> Work:
        """Flops are those of products and convolutions. Of an embedding table, next to nothing is read."""
        from torch import nn
        from torch.nn.attention import SDPBackend, sdpa_kernel
        from torch.utils._pytree import tree_leaves
        from torch.utils.flop_counter import FlopCounterMode

        function, arguments = self.program.function, self.arguments()
        with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
            result = call(*arguments)
        modules = function.modules() if isinstance(function, nn.Module) else []
        weights = {p for module in modules if type(module) is not nn.Embedding for p in module.parameters(False)}
        tensors = [*weights, *tree_leaves((arguments, result))]
        return Work(sum(tensor.nbytes for tensor in tensors), counter.get_total_flops(), "float32")


class SutureOnTensors(TensorPeer):
    package = "suture"
    extras = (Extra.PEAK_BYTES, Extra.RESTART_SECONDS, Extra.SHARE_OUTSIDE_GRAPH)

    def compile(self) -> Function:
        return self.library.compile(self.program.function, fullgraph=True)

    def verify(self, calls: int) -> str:
        report = self.library.report()
        runs = [(region.runs - region.side_exits, region.backward_runs >= calls) for region in report.regions]
        if runs != [(calls, self.workload.kind is Kind.TRAINING)]:
            raise BenchmarkError(f"one region did not do all the work:\n{report}")
        return f"{self.library.get_num_threads()} threads"

    def share_outside_graph(self, call: Function) -> float:
        """The region's own clock does not count the guards, or making the results."""
        arguments = self.arguments()
        [before], start = self.library.report().regions, time.perf_counter()
        for _ in range(50):
            call(*arguments)
        seconds = time.perf_counter() - start
        return 1 - (self.library.report().regions[0].run_seconds - before.run_seconds) / seconds


class Inductor(Peer):
    package = "torch"
    slow_set_up = True

    def __init__(self, workload: Workload, program: Program) -> None:
        super().__init__(workload, program)
        importlib.import_module("torch._inductor.compile_fx")  # The first call would import it, for seconds.

    def torch_compile(self, function: Function) -> Function:
        return self.library.compile(function, fullgraph=True, dynamic=False)

    def verify(self, calls: int) -> str:
        from torch._inductor import cpu_vec_isa

        # Inductor silently emits scalar code if its probe of the compiler fails.
        isa = cpu_vec_isa.pick_vec_isa()
        if not isa:
            raise BenchmarkError("Inductor found no vector ISA, so it would be timed on scalar code")
        return f"on tensors, {str(isa).split()[0]}, {self.library.get_num_threads()} threads"


class InductorOnTensors(Inductor):
    def compile(self) -> Function:
        # Dynamo reads this too, to make parameters constants.
        self.library._inductor.config.freezing = self.workload.kind is not Kind.TRAINING
        return self.torch_compile(self.program.function)
