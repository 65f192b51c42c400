"""The benchmark's one command: it measures what the options select, saves the results and reports them."""

import argparse
import importlib.metadata
import os
import platform
import re
import sys
import tempfile
import tomllib
from collections.abc import Iterator
from pathlib import Path

from benchmarks.builds import copy_build, prepare_installed_build
from benchmarks.errors import BenchmarkError
from benchmarks.measure import Conditions, measure
from benchmarks.options import parse_arguments
from benchmarks.peaks import measure_peaks
from benchmarks.peers import BASELINE, peers_of
from benchmarks.process import ROOT
from benchmarks.reporting.page import update_docs
from benchmarks.reporting.summary import summarise
from benchmarks.results import Results
from benchmarks.selection import Selection, choose_workloads


def say(message: str) -> None:
    print(message, file=sys.stderr)


def describe_machine() -> str:
    from suture import _core  # The rest of this command must work without a build.

    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    # A virtual machine may give only the name of a family, so LLVM's name for the processor is added.
    cpu = f"{model[1] if model else platform.machine()} ({_core.target_cpu()})"
    machine = f"{cpu}, {len(os.sched_getaffinity(0))} cores, CPython {platform.python_version()}"
    # Threads that spin lose whole time slices to other work, so a busy machine distorts the comparison.
    return f"{machine}, load average {os.getloadavg()[0]:.1f} at the start"


def version(package: str) -> str:
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:  # suture has no metadata when it runs from its checkout.
        return tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]


def installed(selection: Selection) -> Selection:
    missing = selection.missing_packages()
    remaining = selection.without(missing)
    if not remaining.entries:
        raise BenchmarkError(f"the selected workloads need packages that are not installed: {', '.join(missing)}")
    if missing:
        say(f"leaving out what needs packages that are not installed: {', '.join(missing)}")
    return remaining


def peaks(args: argparse.Namespace) -> Iterator[Results]:
    if not args.no_peaks:
        say("measuring the machine's peaks")
        part = Results()
        part.add_peaks(measure_peaks())
        yield part


def run(selection: Selection, args: argparse.Namespace) -> Iterator[Results]:
    """Gives the results part by part."""
    prepare_installed_build()
    with tempfile.TemporaryDirectory(prefix="suture-bench-") as folder:
        baseline = copy_build(args.against, Path(folder, BASELINE)) if args.against else None
        conditions = Conditions(args.seconds, None if args.cold else Path(folder), baseline)
        packages = {peers_of(workload)[peer].package for workload, peers in selection.entries for peer in peers}
        start = Results([describe_machine()], {package: version(package) for package in sorted(packages)})
        if args.against:
            start.versions[BASELINE] = str(args.against.resolve())
        yield start
        yield from peaks(args)
        for workload, peers in selection.entries:
            say(f"timing {workload.name}")
            part = measure(workload, peers, conditions, args.repeats)
            for (name, peer), error in part.failures.items():
                say(f"{name} failed on {peer}:\n{error}")
            yield part
        yield from peaks(args)  # One slow spell of the machine is unlikely to cover both ends of the run.


def load(path: Path) -> Results:
    try:
        return Results.from_json(path.read_text())
    except (OSError, ValueError, BenchmarkError) as error:
        raise BenchmarkError(f"cannot merge {path}: {error}") from error
    except (KeyError, TypeError) as error:
        raise BenchmarkError(f"cannot merge {path}: a field is missing or malformed: {error}") from error


def main(args: argparse.Namespace) -> int:
    workloads = [] if args.no_run else choose_workloads(args.suites, args.kinds, args.workloads)
    selection = Selection.of(workloads, args.peers, races=args.against is not None)
    if args.packages:
        sys.stdout.writelines(f"{package}\n" for package in selection.packages())
        return 0
    results = Results()
    for path in args.merge:
        results.merge(load(path))
    for part in [Results()] if args.no_run else run(installed(selection), args):
        results.merge(part)
        if args.json:  # The file is written after each workload, so that an interrupted run keeps what it has.
            args.json.write_text(results.to_json())
    print(f"\n{summarise(results, args.markdown)}")
    if args.update_docs:
        update_docs(results, ROOT / "docs")
    return 1 if results.failures else 0


if __name__ == "__main__":
    try:
        sys.exit(main(parse_arguments()))
    except BenchmarkError as error:
        say(f"./dev bench: error: {error}")
        sys.exit(2)
