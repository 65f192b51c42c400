"""Times suture beside eager PyTorch and torch.compile (Inductor with freezing), and checks answers against eager's."""

import argparse
import contextlib
import dataclasses
import statistics
import sys
import tempfile
from pathlib import Path

from benchmarks.__main__ import describe_machine
from benchmarks.measure import TURN_SECONDS, WorkerProcess
from benchmarks.table import Table
from benchmarks.tensors.worker import PEERS
from benchmarks.tensors.workloads import BLOCK, LAYER, MODEL, WORKLOADS
from benchmarks.units import duration, times

TURNS = 8


@dataclasses.dataclass(frozen=True)
class Timing:
    first_call: dict[str, float]  # By peer, in seconds.
    warm_call: dict[str, float]

    def speed_up(self) -> float:
        return min(seconds for peer, seconds in self.warm_call.items() if peer != "suture") / self.warm_call["suture"]

    def first_call_speed_up(self) -> float | None:
        return self.first_call["inductor"] / self.first_call["suture"] if "inductor" in self.first_call else None


def measure(name: str, peers: list[str], caches: Path) -> Timing:
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="suture-bench-")))
        workers = {}
        for peer in peers:
            worker = WorkerProcess(
                name, peer, folder, (caches if peer == "inductor" else folder) / peer, "benchmarks.tensors.worker"
            )
            workers[peer] = stack.enter_context(contextlib.closing(worker))

        def ask_each(*request: object) -> dict:
            return {peer: worker.ask(*request) for peer, worker in workers.items()}

        ask_each("ready")
        first_calls = ask_each("first_call")
        turns = [ask_each("take_turn", TURN_SECONDS) for _ in range(TURNS)]
        ask_each("verify")
    return Timing(first_calls, {peer: min(sample for turn in turns for sample in turn[peer]) for peer in peers})


def tabulate(timings: dict[str, Timing], peers: list[str]) -> Table:
    rows = []
    for name, timing in timings.items():
        warm = [duration(timing.warm_call[peer]) for peer in peers]
        first = [duration(timing.first_call["suture"]), times(timing.first_call_speed_up())]
        rows.append([name, WORKLOADS[name].description, *warm, times(timing.speed_up()), *first])
    for kind in BLOCK, LAYER, MODEL:
        if speed_ups := [timing.speed_up() for name, timing in timings.items() if WORKLOADS[name].kind == kind]:
            rows.append(
                [f"{kind}s", "geometric mean", *[""] * len(peers), times(statistics.geometric_mean(speed_ups)), "", ""]
            )
    return Table(
        "PyTorch", ["Workload", "Size", *peers, "Over the faster peer", "First call", "Inductor's / suture's"], rows
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench-torch", description=__doc__)
    parser.add_argument(
        "--workloads", nargs="+", choices=WORKLOADS, default=WORKLOADS, metavar="NAME", help=", ".join(WORKLOADS)
    )
    parser.add_argument(
        "--no-inductor", action="store_true", help="leave out torch.compile, which takes most of the time"
    )
    parser.add_argument("--markdown", action="store_true", help="print the table as Markdown")
    args = parser.parse_args()
    peers = [peer for peer in PEERS if peer != "inductor" or not args.no_inductor]
    timings = {}
    with tempfile.TemporaryDirectory(prefix="suture-bench-") as caches:
        for name in args.workloads:
            timings[name] = measure(name, peers, Path(caches))
            print(f"{name}: {times(timings[name].speed_up())}", file=sys.stderr)
    table = tabulate(timings, peers)
    print(describe_machine(), table.markdown() if args.markdown else table.text(), sep="\n\n")


if __name__ == "__main__":
    main()
