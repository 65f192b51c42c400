"""Measures one workload: each peer gets a process of its own, and they take turns, so that noise meets them alike."""

import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from benchmarks.peers import PEERS, BenchmarkError
from benchmarks.probes import PROBES
from benchmarks.results import Measurement, Peak, Results
from benchmarks.workloads import Workload

ROOT = Path(__file__).parent.parent
TURN_SECONDS = 0.1


def environment(caches: Path) -> dict[str, str]:
    # Overrides of OpenBLAS's own detection can hold it to slower kernels.
    env = {name: value for name, value in os.environ.items() if name not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")}
    # Inductor keeps its precompiled headers under TMPDIR, wherever its cache is.
    env |= dict.fromkeys(["SUTURE_CACHE_DIR", "NUMBA_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "TMPDIR"], str(caches))
    return env | {"JAX_PLATFORMS": "cpu", "JAX_ENABLE_COMPILATION_CACHE": "false"}


class WorkerProcess:
    def __init__(self, workload: str, peer: str, folder: Path, caches: Path, module: str = "benchmarks.worker") -> None:
        caches.mkdir(exist_ok=True)
        self.caches_were_empty = not any(caches.iterdir())
        self._log = folder / f"{peer}.log"
        command = [sys.executable, "-m", module, workload, peer, str(folder / "answer.pickle")]
        with self._log.open("w") as log:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": log}
            self._process = subprocess.Popen(command, cwd=ROOT, env=environment(caches), text=True, **pipes)

    def ask(self, *request: Any) -> Any:
        with contextlib.suppress(BrokenPipeError):
            print(json.dumps(request), file=self._process.stdin, flush=True)
        if reply := self._process.stdout.readline():
            return json.loads(reply)
        status = self._process.wait()
        raise BenchmarkError(self._log.read_text().strip() or f"exit status {status}")

    def close(self) -> None:
        self._process.communicate()


def measure(workload: Workload, peers: Iterable[str], seconds: float, shared_caches: Path | None) -> Results:
    """`peers` starts with NumPy, whose answer the others are held to."""
    results = Results()
    workers: dict[str, WorkerProcess] = {}

    def ask_each(*request: Any) -> dict[str, Any]:
        replies = {}
        for peer, worker in list(workers.items()):
            try:
                replies[peer] = worker.ask(*request)
            except BenchmarkError as error:
                results.failures[workload.name, peer] = str(error)
                del workers[peer]
        return replies

    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="suture-bench-")))
        for peer in peers:
            if PEERS[peer].runs(workload):
                caches = (shared_caches if shared_caches and PEERS[peer].slow_set_up else folder) / peer
                process = WorkerProcess(workload.name, peer, folder, caches)
                workers[peer] = stack.enter_context(contextlib.closing(process))
        ask_each("ready")
        first_calls = ask_each("first_call")
        turns = [ask_each("take_turn", TURN_SECONDS) for _ in range(max(round(seconds / TURN_SECONDS), 1))]
        setups = ask_each("verify")
        for peer, peak_bytes in ask_each("peak_bytes").items():
            samples = [sample for turn in turns for sample in turn[peer]]
            results.measurements[workload.name, peer] = Measurement(
                first_call_seconds=first_calls[peer],
                caches_were_empty=workers[peer].caches_were_empty,
                seconds=min(samples),
                median_seconds=statistics.median(samples),
                peak_bytes=peak_bytes,
                setup=setups[peer],
            )
    return results


def measure_peaks(peers: Iterable[str]) -> Results:
    """Probes the machine with each of these peers that has a means to."""
    results = Results()
    with tempfile.TemporaryDirectory(prefix="suture-bench-") as folder:
        for peer in (peer for peer in peers if peer in PROBES):
            command = [sys.executable, "-m", "benchmarks.probes", peer]
            child = subprocess.run(command, cwd=ROOT, env=environment(Path(folder)), capture_output=True, text=True)
            if child.returncode == 0:
                results.add_peaks(Peak(**peak) for peak in json.loads(child.stdout))
            else:
                results.failures["peaks", peer] = child.stderr.strip()
    return results
