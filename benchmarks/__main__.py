"""Times suture beside NumPy, Numba, JAX and torch.compile, and checks every answer against NumPy's.

The exit status is 1 if a run failed or gave a wrong answer. A missed target is only reported.
"""

import argparse
import dataclasses
import importlib.metadata
import importlib.util
import json
import os
import platform
import re
import sys
import tomllib
from collections.abc import Callable, Collection
from pathlib import Path

from benchmarks.measure import measure_in_new_process
from benchmarks.peers import PEERS, BenchmarkError
from benchmarks.summary import Summary
from benchmarks.workloads import all_workloads


def subset_of(known: Collection[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        names = text.split(",")
        if unknown := [name for name in names if name not in known]:
            raise argparse.ArgumentTypeError(f"unknown: {', '.join(unknown)} (known: {', '.join(known)})")
        return [name for name in known if name in names]

    return parse


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__, allow_abbrev=False)
    for flag, known in [("--workloads", all_workloads()), ("--peers", PEERS)]:
        parser.add_argument(
            flag, type=subset_of(known), default=list(known), metavar="A,B", help=f"of {', '.join(known)} (all)"
        )
    parser.add_argument("--seconds", type=float, default=2.0, help="how long to time each steady state (2)")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the results here")
    return parser.parse_args()


def describe_machine() -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    cpu = model[1] if model else platform.machine()
    return f"{cpu}, {len(os.sched_getaffinity(0))} cores, CPython {platform.python_version()}"


def version(package: str) -> str:
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:  # suture, run from its checkout.
        return tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text())["project"]["version"]


def run(summary: Summary, seconds: float) -> None:
    for workload in summary.workloads:
        for peer in summary.peers:
            if not PEERS[peer].runs(workload):
                continue
            print(f"timing {workload.name} on {peer}", file=sys.stderr)
            try:
                summary.measurements[workload.name, peer] = measure_in_new_process(workload.name, peer, seconds)
            except BenchmarkError as error:
                summary.failures[workload.name, peer] = str(error)
                print(error, file=sys.stderr)


def to_json(summary: Summary) -> str:
    results = {key: dataclasses.asdict(measured) for key, measured in summary.measurements.items()}
    results |= {key: {"error": error} for key, error in summary.failures.items()}
    document = {
        "machine": describe_machine(),
        "versions": {peer: version(PEERS[peer].package) for peer in summary.peers},
        "results": [{"workload": workload, "peer": peer, **result} for (workload, peer), result in results.items()],
        "geometric_mean_speed_up": {peer: summary.mean_speed_up(peer) for peer in summary.peers},
        "targets": [dataclasses.asdict(verdict) for verdict in summary.verdicts()],
    }
    return json.dumps(document, indent=2) + "\n"


def main() -> int:
    args = parse_arguments()
    peers = []
    for peer in dict.fromkeys(["numpy", *args.peers]):  # NumPy is the baseline, so it always runs.
        if importlib.util.find_spec(PEERS[peer].package):
            peers.append(peer)
        else:
            print(f"leaving out {peer}, which is not installed", file=sys.stderr)
    summary = Summary([all_workloads()[name] for name in args.workloads], peers)
    load = os.getloadavg()[0]
    run(summary, args.seconds)

    # Threads that spin lose whole time slices to other work, so a busy machine distorts the comparison.
    print(f"\n{describe_machine()}, load average {load:.1f} at the start\n")
    setups = {peer: measured.setup for (_, peer), measured in summary.measurements.items()}
    for peer in peers:
        print(f"{peer:<16}{version(PEERS[peer].package):<12}{setups.get(peer, '')}".rstrip())
    print()
    for workload in summary.workloads:
        print(f"{workload.name:<16}{workload.description}")
    print(f"\n{summary}")
    if args.json:
        args.json.write_text(to_json(summary))
    return 1 if summary.failures else 0


if __name__ == "__main__":
    sys.exit(main())
