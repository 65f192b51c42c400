"""Times suture beside eager PyTorch and torch.compile (Inductor), and checks answers against eager's."""

import argparse
import dataclasses
import json
import statistics
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.__main__ import describe_machine
from benchmarks.measure import measure_peaks
from benchmarks.peers import BenchmarkError
from benchmarks.results import Results
from benchmarks.table import Table
from benchmarks.tensors.timing import Timing, measure
from benchmarks.tensors.worker import PEERS
from benchmarks.tensors.workloads import OVERHEAD, WORKLOADS
from benchmarks.units import duration, share, size, times
from benchmarks.workloads import Work


def warm_calls(timings: dict[str, Timing], peers: list[str], machine: Results) -> Table:
    rows = []
    for kind in dict.fromkeys(WORKLOADS[name].kind for name in timings):
        of_kind = {name: timing for name, timing in timings.items() if WORKLOADS[name].kind == kind}
        for name, timing in of_kind.items():
            of_peak = machine.share_of_peak(Work(**timing.work), timing.warm_call["suture"])
            warm = [duration(timing.warm_call[peer]) for peer in peers]
            standing = [times(timing.speed_up()), share(None if kind == OVERHEAD else of_peak)]
            rows.append([name, WORKLOADS[name].description, *warm, *standing])
        if kind != OVERHEAD:
            mean = statistics.geometric_mean(timing.speed_up() for timing in of_kind.values())
            rows.append([kind, "geometric mean", *[""] * len(peers), times(mean), ""])
    outside = [f"{name} {duration(t.outside_the_graph)}" for name, t in timings.items() if t.outside_the_graph]
    note = f"Of suture's time, outside the graph: {', '.join(outside)}." if outside else ""
    return Table("Warm call", ["Workload", "Size", *peers, "Over the faster peer", "Share"], rows, note)


def tabulate(timings: dict[str, Timing], peers: list[str], machine: Results) -> Iterator[Table]:
    yield warm_calls(timings, peers, machine)
    rows = [
        [name, *(duration(t.first_call[peer]) for peer in peers), times(t.first_call_speed_up()), duration(t.restart)]
        for name, t in timings.items()
    ]
    yield Table("First call", ["Workload", *peers, "inductor / suture", "suture, warm disk cache"], rows)
    if rows := [[name, *map(size, t.peak_bytes.values())] for name, t in timings.items() if t.peak_bytes]:
        yield Table("Peak memory of a step", ["Workload", "eager", "suture"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench-torch", description=__doc__)
    parser.add_argument(
        "--workloads", nargs="+", choices=WORKLOADS, default=WORKLOADS, metavar="NAME", help=", ".join(WORKLOADS)
    )
    parser.add_argument(
        "--no-inductor", action="store_true", help="leave out torch.compile, which takes most of the time"
    )
    parser.add_argument("--no-peaks", action="store_true", help="do not measure the machine's bandwidth and FLOP rate")
    parser.add_argument("--json", type=Path, metavar="FILE", help="save the results here")
    parser.add_argument("--markdown", action="store_true", help="print the tables as Markdown")
    args = parser.parse_args()
    peers = [peer for peer in PEERS if peer != "inductor" or not args.no_inductor]
    machine = Results() if args.no_peaks else measure_peaks(["numpy", "suture", "numba-parallel"])
    timings = {}
    with tempfile.TemporaryDirectory(prefix="suture-bench-") as caches:
        for name in args.workloads:
            try:
                timings[name] = measure(name, peers, Path(caches))
                print(f"{name}: {times(timings[name].speed_up())}", file=sys.stderr)
            except BenchmarkError as error:
                print(f"{name} FAILED: {error}", file=sys.stderr)
    if args.json:
        args.json.write_text(json.dumps({name: dataclasses.asdict(t) for name, t in timings.items()}, indent=2) + "\n")
    tables = [table.markdown() if args.markdown else table.text() for table in tabulate(timings, peers, machine)]
    print(describe_machine(), *tables, sep="\n\n")
    sys.exit(any(name not in timings for name in args.workloads))


if __name__ == "__main__":
    main()
