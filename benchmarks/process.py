"""Starts a worker in a clean environment, and sends it requests."""

import contextlib
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from benchmarks.errors import BenchmarkError

ROOT = Path(__file__).parent.parent


def environment(caches: Path, build: Path | None) -> dict[str, str]:
    # Overrides of OpenBLAS's own detection can hold it to slower kernels.
    env = {name: value for name, value in os.environ.items() if name not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")}
    # Inductor keeps its precompiled headers under TMPDIR, wherever its cache is.
    env |= dict.fromkeys(["SUTURE_CACHE_DIR", "NUMBA_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "TMPDIR"], str(caches))
    if build:
        env["PYTHONPATH"] = os.pathsep.join(filter(None, [str(build), env.get("PYTHONPATH")]))
    return env | {"JAX_PLATFORMS": "cpu", "JAX_ENABLE_COMPILATION_CACHE": "false"}


class WorkerProcess:
    """The workers of one workload share `folder`. With `build`, the worker must import suture from that folder."""

    def __init__(self, workload: str, peer: str, folder: Path, caches: Path, build: Path | None = None) -> None:
        caches.mkdir(mode=0o700, exist_ok=True)  # suture ignores a cache that others can write to.
        self.caches_were_empty = not any(caches.iterdir())
        self._build = build
        self._log = folder / f"{peer}.log"
        command = [sys.executable, "-m", "benchmarks.worker", workload, peer, str(folder / "answer.pickle")]
        with self._log.open("w") as log:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": log}
            self._process = subprocess.Popen(command, cwd=ROOT, env=environment(caches, build), text=True, **pipes)

    def wait_until_ready(self) -> None:
        extension = self.ask("ready")
        if self._build and not (extension and Path(extension).is_relative_to(self._build)):
            raise BenchmarkError(f"suture's extension came from {extension}, and not from the build in {self._build}")

    def ask(self, *request: Any) -> Any:
        with contextlib.suppress(BrokenPipeError):
            print(json.dumps(request), file=self._process.stdin, flush=True)
        if reply := self._process.stdout.readline():
            return json.loads(reply)
        status = self._process.wait()
        raise BenchmarkError(self._log.read_text().strip() or f"exit status {status}")

    def close(self) -> None:
        if not self._process.stdout.closed:
            self._process.communicate()
