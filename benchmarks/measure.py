"""Measures one workload: each peer gets a process of its own, and they take turns, so that noise meets them alike."""

import contextlib
import dataclasses
import statistics
import tempfile
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

from benchmarks.errors import BenchmarkError
from benchmarks.peers import BASELINE, peers_of, reference_of
from benchmarks.process import WorkerProcess
from benchmarks.results import Measurement, Results
from benchmarks.workloads import Extra, Work, Workload

TURN_SECONDS = 0.1


@dataclasses.dataclass(frozen=True)
class Conditions:
    """What all the workloads of a run have in common."""

    seconds: float  # Each peer's warm calls are timed for this long, over all its turns.
    shared_caches: Path | None = None  # A peer with a slow set-up keeps its caches here between workloads.
    baseline: Path | None = None  # The baseline imports suture from this folder.


class Contest:
    """The processes of one workload. A peer that fails is recorded and drops out, and the others go on."""

    def __init__(self, workload: Workload, conditions: Conditions, stack: contextlib.ExitStack) -> None:
        self.workload, self.conditions, self.stack = workload, conditions, stack
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="suture-bench-")))
        self.workers: dict[str, WorkerProcess] = {}
        self.results = Results()

    def run(self, timed: Collection[str]) -> Results:
        reference = reference_of(self.workload)
        self.workers = {peer: self._start(peer) for peer in dict.fromkeys([reference, *timed])}
        self._each(lambda peer: self.workers[peer].wait_until_ready())
        first_calls = self._ask_each("first_call")
        if reference not in timed and reference in self.workers:  # It was needed only for its answer.
            self.workers.pop(reference).close()
        rounds = max(round(self.conditions.seconds / TURN_SECONDS), 1)
        turns = [self._ask_each("take_turn", TURN_SECONDS) for _ in range(rounds)]
        setups = self._ask_each("verify")
        works = self._ask_each("count_work")
        for peer, extras in self._each(self._extras).items():
            samples = [sample for turn in turns for sample in turn[peer]]
            self.results.measurements[self.workload.name, peer] = Measurement(
                first_call_seconds=first_calls[peer],
                caches_were_empty=self.workers[peer].caches_were_empty,
                seconds=min(samples),
                median_seconds=statistics.median(samples),
                setup=setups[peer],
                extras=extras,
                work=Work(**works[peer]) if works[peer] else None,
            )
        return self.results

    def _start(self, peer: str) -> WorkerProcess:
        shared = self.conditions.shared_caches if peers_of(self.workload)[peer].slow_set_up else None
        build = self.conditions.baseline if peer == BASELINE else None
        process = WorkerProcess(self.workload.name, peer, self.folder, (shared or self.folder) / peer, build)
        return self.stack.enter_context(contextlib.closing(process))

    def _each(self, action: Callable[[str], Any]) -> dict[str, Any]:
        replies = {}
        for peer in list(self.workers):
            try:
                replies[peer] = action(peer)
            except BenchmarkError as error:
                self.results.failures[self.workload.name, peer] = str(error)
                del self.workers[peer]
                if peer == reference_of(self.workload):  # No answer can be trusted without it.
                    self.workers.clear()
                    return {}
        return replies

    def _ask_each(self, *request: Any) -> dict[str, Any]:
        return self._each(lambda peer: self.workers[peer].ask(*request))

    def _extras(self, peer: str) -> dict[str, float]:
        extra = self.workload.kind.extra
        if extra not in peers_of(self.workload)[peer].extras:
            return {}
        if extra is Extra.RESTART_SECONDS:
            with contextlib.closing(self._start(peer)) as second:
                second.wait_until_ready()
                return {extra: second.ask("first_call")}
        return {extra: self.workers[peer].ask("extra", extra)}


def measure(workload: Workload, peers: Collection[str], conditions: Conditions, repeats: int = 1) -> Results:
    """Each repeat has new processes, since the addresses that a process gets can make it faster or slower for good."""
    results = Results()
    for _ in range(repeats):
        with contextlib.ExitStack() as stack:
            results.add_repeat(Contest(workload, conditions, stack).run(peers))
    return results
