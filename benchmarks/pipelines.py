"""Times the classifier of examples/pipeline.py as a pipeline, beside the same stages one after another."""

import argparse
import functools
import time
from collections.abc import Callable, Iterable
from typing import Any

import torch

import suture
from benchmarks.__main__ import describe_machine
from benchmarks.table import Table
from benchmarks.units import duration, times
from examples.pipeline import camera, classifier

FRAMES, TURNS = 300, 7


def seconds_per_frame(results: Iterable[Any]) -> float:
    start = time.perf_counter()
    count = sum(1 for _ in results)
    return (time.perf_counter() - start) / count


def in_turn(stages: list[Callable[[Any], Any]], frames: list[Any], threads: int) -> float:
    usual = suture.get_num_threads()
    suture.set_num_threads(threads)
    seconds = seconds_per_frame(functools.reduce(lambda x, stage: stage(x), stages, frame) for frame in frames)
    suture.set_num_threads(usual)
    return seconds


def measure(name: str, layers: Iterable[Any], frames: list[Any], expected: Any) -> list[str]:
    stages = [suture.compile(layer, fullgraph=True) for layer in layers]
    pipeline = suture.pipeline(*stages)
    torch.testing.assert_close(torch.stack(list(pipeline.map(frames))), expected)
    turns = []
    for _ in range(TURNS):
        sequential = in_turn(stages, frames, 1), in_turn(stages, frames, suture.get_num_threads())
        turns.append((*sequential, (seconds_per_frame(pipeline.map(frames)), pipeline.report().predicted_speedup)))
    one_thread, all_threads, (piped, predicted) = map(min, zip(*turns, strict=True))
    measured = one_thread / piped
    seconds = map(duration, (one_thread, all_threads, piped))
    return [name, *seconds, times(measured), times(predicted), f"{measured / predicted:.0%}"]


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench-pipeline", description=__doc__)
    parser.add_argument("--markdown", action="store_true", help="print the table as Markdown")
    args = parser.parse_args()
    model, frames = classifier(), list(camera(FRAMES))
    expected = torch.stack([model(frame) for frame in frames])
    rows = [measure("one for each layer", model, frames, expected), measure("cut by suture", [model], frames, expected)]
    header = ["Stages", "In turn, one thread", "In turn, all threads", "Pipeline", "Speed-up", "Predicted", "Reached"]
    table = Table("Time for each frame", header, rows)
    print(describe_machine(), table.markdown() if args.markdown else table.text(), sep="\n\n")


if __name__ == "__main__":
    main()
