"""Decides which peers are timed on which workloads, and which packages that needs."""

import dataclasses
import importlib.util
from collections.abc import Collection
from typing import Self

from benchmarks.peers import BASELINE, PEER_NAMES, peers_of, reference_of
from benchmarks.workloads import Workload, all_workloads

ALWAYS_INSTALLED = {"numpy", "suture"}


def packages_of(workload: Workload, peer: str) -> set[str]:
    """Gives the optional packages that this peer needs for this workload."""
    contender = peers_of(workload)[peer]
    return {*workload.packages, contender.package, *contender.also_needs} - ALWAYS_INSTALLED


def choose_workloads(suites: Collection[str], kinds: Collection[str], names: Collection[str]) -> list[Workload]:
    """A workload is chosen if any of the three lists has it. With nothing in them, all are."""
    workloads = all_workloads().values()
    chosen = [w for w in workloads if w.kind.suite in suites or w.kind.label in kinds or w.name in names]
    return chosen or list(workloads)


@dataclasses.dataclass(frozen=True)
class Selection:
    entries: list[tuple[Workload, list[str]]]  # Each workload comes with the peers to time on it.

    @classmethod
    def of(cls, workloads: list[Workload], peers: Collection[str], races: bool) -> Self:
        """A race times only the two builds and the named peers. Any other run also times the plain function."""

        def timed(workload: Workload) -> list[str]:
            wanted = {"suture", BASELINE, *peers} if races else {reference_of(workload), *(peers or PEER_NAMES)}
            return [peer for peer in peers_of(workload) if peer in wanted]

        return cls([(workload, timed(workload)) for workload in workloads])

    def packages(self) -> list[str]:
        return sorted(
            {name for workload, peers in self.entries for peer in peers for name in packages_of(workload, peer)}
        )

    def missing_packages(self) -> list[str]:
        return [name for name in self.packages() if not importlib.util.find_spec(name)]

    def without(self, packages: Collection[str]) -> Self:
        entries = [(w, [p for p in peers if packages_of(w, p).isdisjoint(packages)]) for w, peers in self.entries]
        return type(self)([(workload, peers) for workload, peers in entries if peers])
