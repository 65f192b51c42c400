"""Writes the guards, graphs, passes and LLVM IR of many programs to a folder, with one file for each program.

The files are the same from run to run on one machine. So `diff -r` of the folders of two commits shows all that a
change does to the compiler's output, and shows nothing for a refactoring.
"""

import argparse
import contextlib
import functools
import os
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

# suture reads these when it is imported. Code from the disk cache would log no LLVM IR.
os.environ |= {"SUTURE_LOG": "guards,graph,passes,llvm", "SUTURE_CACHE_MB": "0", "SUTURE_NUM_THREADS": "2"}
ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT))

import numpy as np
import torch

import suture
from benchmarks.workloads import Kind, Suite, Workload, all_workloads
from tests.numpy import random_programs
from tests.python import compare_programs, loop_programs
from tests.torch import training_programs, transformer_models

Program = Callable[[], object]

# These differ between runs or checkouts, and say nothing about the compiler.
ADDRESS = re.compile(r"(?<= at )0x[0-9a-f]+|(?<=\) == )\d{13,}")
FOLDER = re.compile(r"(?<![\w/])/[\w./-]+/(?=\w+\.py)")


def sizes_from_data(x: np.ndarray) -> Any:
    positive = x[x > 0]
    return np.unique(positive * 2), np.sort(positive)[::2] + 1, np.nonzero(x > 1)


def growing_slices(x: np.ndarray) -> Any:
    total = 0.0
    for i in range(1, len(x)):
        rows = np.exp(x[:i])
        total += (rows @ rows.T).sum() + np.median(rows)
    return total


def converging(x: np.ndarray) -> Any:
    while np.abs(x).max() > 0.1:
        x = np.tanh(x @ x.T * 0.001) * 0.5
    return x


def linear_algebra(x: np.ndarray) -> Any:
    return np.linalg.solve(x @ x.T + np.eye(len(x)), np.cumsum(x, axis=0)) + np.fft.fft(x).real


def run_on_matrix(function: Callable[..., Any], dynamic: bool, **options: Any) -> None:
    compiled = suture.compile(function, dynamic=dynamic, options={"back_off": False, **options})
    compiled(np.random.default_rng(0).standard_normal((256, 256)))


def run_workload(workload: Workload, dynamic: bool) -> None:
    program = workload.build()
    options = {"back_off": False, **(workload.options or {})} if workload.kind.suite is Suite.NUMPY else None
    with program.mode():
        program.step(suture.compile(program.function, dynamic=dynamic, options=options))(*program.arguments())


def run_model(name: str, dynamic: bool) -> None:
    configuration, make_inputs = transformer_models.MODELS[name]
    with torch.no_grad():
        suture.compile(transformer_models.build(name, configuration), dynamic=dynamic)(**make_inputs())


def programs() -> Iterator[tuple[str, Program]]:
    """The benchmark's sizes reach the passes that only large arrays get, and the random programs reach the corners."""
    for shapes, dynamic in ("static", False), ("dynamic", True):
        for function in sizes_from_data, growing_slices, converging, linear_algebra:
            yield f"matrix-{function.__name__}-{shapes}", functools.partial(run_on_matrix, function, dynamic)
        yield f"matrix-blocks-{shapes}", functools.partial(run_on_matrix, converging, dynamic, block=(256, 256))
        for name, workload in all_workloads().items():
            if workload.kind not in (Kind.MODEL, Kind.DECODING, Kind.PIPELINE, Kind.LONG):
                yield f"{workload.kind.suite}-{name}-{shapes}", functools.partial(run_workload, workload, dynamic)
        for name in transformer_models.MODELS:
            yield f"model-{name}-{shapes}", functools.partial(run_model, name, dynamic)
    for seed in range(60):
        yield f"random-python-{seed}", functools.partial(compare_programs.check_seed, seed)
        yield f"random-numpy-{seed}", functools.partial(random_programs.check_seed, seed, "llvm")
    for seed in range(12):
        yield f"random-loops-{seed}", functools.partial(loop_programs.check_seed, seed)
        yield f"random-training-{seed}", functools.partial(training_programs.check_seed, seed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("pattern", nargs="?", default="", help="run only the programs whose names contain this")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore")
    for name, program in programs():
        if arguments.pattern not in name:
            continue
        path = arguments.folder / f"{name}.txt"
        suture.reset()
        with path.open("w", encoding="utf-8") as log, contextlib.redirect_stderr(log):
            program()
        path.write_text(FOLDER.sub("", ADDRESS.sub("ADDRESS", path.read_text("utf-8"))), "utf-8")


if __name__ == "__main__":
    main()
