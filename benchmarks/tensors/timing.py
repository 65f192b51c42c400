"""Measures one PyTorch workload, with a process for each peer."""

import contextlib
import dataclasses
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.measure import TURN_SECONDS, WorkerProcess
from benchmarks.tensors.workloads import MODEL, OVERHEAD, TRAINING, WORKLOADS

TURNS = 8


@dataclasses.dataclass
class Timing:
    first_call: dict[str, float]  # By peer, in seconds.
    warm_call: dict[str, float]
    work: dict[str, Any]  # The fields of a `Work`.
    peak_bytes: dict[str, int] = dataclasses.field(default_factory=dict)
    restart: float | None = None  # suture's first call in a second process, which finds the disk cache warm.
    outside_the_graph: float | None = None

    def rival(self) -> str:
        return min((peer for peer in self.warm_call if peer != "suture"), key=self.warm_call.get)

    def speed_up(self) -> float:
        return self.warm_call[self.rival()] / self.warm_call["suture"]

    def first_call_speed_up(self) -> float | None:
        return self.first_call["inductor"] / self.first_call["suture"] if "inductor" in self.first_call else None


def measure(name: str, peers: list[str], caches: Path) -> Timing:
    kind = WORKLOADS[name].kind
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="suture-bench-")))

        def start(peer: str) -> WorkerProcess:
            own = (caches if peer == "inductor" else folder) / peer
            process = WorkerProcess(name, peer, folder, own, "benchmarks.tensors.worker")
            return stack.enter_context(contextlib.closing(process))

        def ask_each(*request: object) -> dict[str, Any]:
            return {peer: worker.ask(*request) for peer, worker in workers.items()}

        workers = {peer: start(peer) for peer in peers}
        ask_each("ready")
        first_calls = ask_each("first_call")
        turns = [ask_each("take_turn", TURN_SECONDS) for _ in range(TURNS)]
        ask_each("verify")
        warm_calls = {peer: min(sample for turn in turns for sample in turn[peer]) for peer in peers}
        timing = Timing(first_calls, warm_calls, workers["eager"].ask("work"))
        if kind == TRAINING:
            timing.peak_bytes = {peer: workers[peer].ask("peak_bytes") for peer in ("eager", "suture")}
        if kind == MODEL:
            timing.restart = start("suture").ask("first_call")
        if kind == OVERHEAD:
            timing.outside_the_graph = warm_calls["suture"] * workers["suture"].ask("share_outside_the_graph")
    return timing
