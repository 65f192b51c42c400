"""The benchmark's command line."""

import argparse
import math
from collections.abc import Callable, Collection
from pathlib import Path

from benchmarks.peers import PEER_NAMES
from benchmarks.workloads import Kind, Suite, all_workloads

DESCRIPTION = """Times suture beside NumPy, Numba, JAX, eager PyTorch and torch.compile, or beside another build of
itself, and checks every answer. The exit status is 1 if a run failed or gave a wrong answer. A missed target is only
reported."""


def names_among(known: Collection[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        names = text.split(",")
        if unknown := [name for name in names if name not in known]:
            raise argparse.ArgumentTypeError(f"unknown: {', '.join(unknown)} (known: {', '.join(known)})")
        return names

    return parse


def positive(convert: type[float]) -> Callable[[str], float]:
    def parse(text: str) -> float:
        if not 0 < convert(text) < math.inf:
            raise ValueError(text)
        return convert(text)

    parse.__name__ = f"positive {convert.__name__}"  # argparse puts this name in its message.
    return parse


def file_to_write(text: str) -> Path:
    """A run is long, so a bad path is refused before it starts."""
    path = Path(text)
    if path.is_dir() or not path.parent.is_dir():
        raise argparse.ArgumentTypeError(f"{path} is not a file in a folder that exists")
    return path


def parse_arguments(arguments: list[str] | None = None) -> argparse.Namespace:
    parser = argparse.ArgumentParser("./dev bench", description=DESCRIPTION, allow_abbrev=False, add_help=False)
    parser.add_argument("-h", "--help", action="store_true", help="show this message")
    parser.add_argument("--packages", action="store_true", help="only list the optional packages that the rest needs")

    group = parser.add_argument_group("what to run", "Suites, kinds and workloads add up. With none, everything runs.")
    lists = {"suites": list(Suite), "kinds": [k.label for k in Kind], "workloads": all_workloads(), "peers": PEER_NAMES}
    for name, known in lists.items():
        choices = f"of {', '.join(known)}"
        group.add_argument(
            f"--{name}", type=names_among(known), nargs="+", action="extend", metavar="NAME", help=choices
        )
    group.add_argument(
        "--against",
        type=Path,
        metavar="PATH",
        help="race the build in this checkout, and no other peer unless --peers names it",
    )

    group = parser.add_argument_group("how to measure")
    group.add_argument(
        "--seconds", type=positive(float), default=0.8, help="how long to time each peer's warm calls (0.8)"
    )
    group.add_argument("--repeats", type=positive(int), default=1, metavar="N", help="keep the best of N processes (1)")
    group.add_argument("--cold", action="store_true", help="empty torch.compile's caches for every workload")
    group.add_argument("--no-peaks", action="store_true", help="do not measure the machine's bandwidth and FLOP rate")

    group = parser.add_argument_group("results")
    group.add_argument("--json", type=file_to_write, metavar="FILE", help="save the results here")
    group.add_argument("--merge", type=Path, nargs="+", default=[], metavar="FILE", help="start from saved results")
    group.add_argument("--no-run", action="store_true", help="only summarise the saved results")
    group.add_argument("--markdown", action="store_true", help="print the tables as Markdown")
    group.add_argument("--update-docs", action="store_true", help="put the figures of a full run in docs/performance.*")

    args = parser.parse_args(arguments)
    if args.help:
        if not args.packages:  # The help needs no package, and must not be taken for a list of them.
            parser.print_help()
        parser.exit()
    if args.no_run and not args.merge:
        parser.error("--no-run needs --merge")
    for name in lists:
        setattr(args, name, [item for items in getattr(args, name) or [] for item in items])
    return args
