"""Times suture beside NumPy, Numba, JAX and torch.compile, and checks every answer against NumPy's.

The exit status is 1 if a run failed or gave a wrong answer. A missed target is only reported.
"""

import argparse
import importlib.metadata
import importlib.util
import os
import platform
import re
import sys
import tempfile
import tomllib
from collections.abc import Callable, Collection
from pathlib import Path

from benchmarks.measure import measure, measure_peaks
from benchmarks.peers import PEERS
from benchmarks.results import Results
from benchmarks.summary import Summary
from benchmarks.workloads import all_workloads


def names_among(known: Collection[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        names = text.split(",")
        if unknown := [name for name in names if name not in known]:
            raise argparse.ArgumentTypeError(f"unknown: {', '.join(unknown)} (known: {', '.join(known)})")
        return names

    return parse


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__, allow_abbrev=False)
    selections = {"workloads": all_workloads(), "peers": PEERS}
    for name, known in selections.items():
        choices = f"of {', '.join(known)} (all)"
        parser.add_argument(f"--{name}", type=names_among(known), nargs="+", metavar="NAME", help=choices)
    parser.add_argument("--seconds", type=float, default=0.6, help="how long to time each peer's warm calls (0.6)")
    parser.add_argument("--cold", action="store_true", help="empty torch.compile's caches for every workload")
    parser.add_argument("--no-peaks", action="store_true", help="do not measure the machine's bandwidth and FLOP rate")
    parser.add_argument("--json", type=Path, metavar="FILE", help="save the results here")
    parser.add_argument("--merge", type=Path, nargs="+", default=[], metavar="FILE", help="start from saved results")
    parser.add_argument("--no-run", action="store_true", help="only summarise the saved results")
    parser.add_argument("--markdown", action="store_true", help="also print the tables as Markdown")
    args = parser.parse_args()
    if args.no_run and not args.merge:
        parser.error("--no-run needs --merge")
    for name, known in selections.items():
        chosen = {item for items in getattr(args, name) or [known] for item in items}
        setattr(args, name, [item for item in known if item in chosen])
    return args


def describe_machine() -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    cpu = model[1] if model else platform.machine()
    return f"{cpu}, {len(os.sched_getaffinity(0))} cores, CPython {platform.python_version()}"


def version(package: str) -> str:
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:  # suture, run from its checkout.
        return tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text())["project"]["version"]


def installed(peers: list[str]) -> list[str]:
    found = [peer for peer in peers if importlib.util.find_spec(PEERS[peer].package)]
    if missing := [peer for peer in peers if peer not in found]:
        print(f"leaving out what is not installed: {', '.join(missing)}", file=sys.stderr)
    return found


def run(args: argparse.Namespace) -> Results:
    peers = installed(list(dict.fromkeys(["numpy", *args.peers])))  # NumPy gives the answers, so it always runs.
    # Threads that spin lose whole time slices to other work, so a busy machine distorts the comparison.
    machine = f"{describe_machine()}, load average {os.getloadavg()[0]:.1f} at the start"
    results = Results([machine], {peer: version(PEERS[peer].package) for peer in peers})

    def record(part: Results) -> None:
        results.merge(part)
        for (name, peer), error in part.failures.items():
            print(f"{name} failed on {peer}:\n{error}", file=sys.stderr)

    if not args.no_peaks:
        print("probing the machine", file=sys.stderr)
        record(measure_peaks(peers))
    with tempfile.TemporaryDirectory(prefix="suture-bench-") as shared_caches:
        for name in args.workloads:
            print(f"timing {name}", file=sys.stderr)
            record(measure(all_workloads()[name], peers, args.seconds, None if args.cold else Path(shared_caches)))
    return results


def main() -> int:
    args = parse_arguments()
    results = Results()
    for path in args.merge:
        results.merge(Results.from_json(path.read_text()))
    if not args.no_run:
        results.merge(run(args))
    if args.json:
        args.json.write_text(results.to_json())
    summary = Summary(results)
    print(f"\n{summary.text()}")
    if args.markdown:
        print(f"\n{summary.markdown()}")
    return 1 if results.failures else 0


if __name__ == "__main__":
    sys.exit(main())
