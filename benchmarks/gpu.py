"""Times first and warm calls of models on a GPU: eager, through suture, and through torch.compile.

Each measurement has a process and empty compiler caches of its own. A warm call is the median of timed batches, each of
which ends by waiting for the device.
"""

import argparse
import concurrent.futures
import multiprocessing
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
import transformers

import suture

BATCHES, CALLS_IN_A_BATCH = 9, 20
COMPILERS: dict[str, Callable[[Any], Any]] = {
    "eager": lambda model: model,
    "suture": lambda model: suture.compile(model, fullgraph=True),
    "suture, inductor": lambda model: suture.compile(model, fullgraph=True, backend="inductor"),
    "torch.compile": lambda model: torch.compile(model, fullgraph=True),
}


class Workload(NamedTuple):
    build: Callable[[], Any]
    make_input: Callable[[], Any]
    trains: bool = False


WORKLOADS = {
    "BERT-base, 1 x 128 tokens": Workload(
        lambda: transformers.BertForSequenceClassification(transformers.BertConfig()),
        lambda: torch.randint(30_000, (1, 128)),
    ),
    "ResNet-50, 8 images": Workload(
        lambda: transformers.ResNetForImageClassification(transformers.ResNetConfig()),
        lambda: torch.randn(8, 3, 224, 224),
    ),
    "GPT-2 of 4 layers, training on 4 x 128 tokens": Workload(
        lambda: transformers.GPT2LMHeadModel(transformers.GPT2Config(n_layer=4, use_cache=False)),
        lambda: torch.randint(50_000, (4, 128)),
        trains=True,
    ),
}


class Timing(NamedTuple):
    first_seconds: float
    warm_seconds: float
    answer: list[float]


def measure(name: str, compiler: str, device: str, cache: str) -> Timing:
    os.environ.update(TORCHINDUCTOR_CACHE_DIR=cache, TRITON_CACHE_DIR=cache, SUTURE_CACHE_DIR=cache)
    workload, synchronize = WORKLOADS[name], torch.get_device_module(device).synchronize
    torch.manual_seed(0)
    model, x = workload.build().eval().to(device), workload.make_input().to(device)
    torch.set_grad_enabled(workload.trains)

    def seconds_per_call(function: Any, calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            logits = function(x).logits
            if workload.trains:
                model.zero_grad()
                logits.mean().backward()
        synchronize()
        return (time.perf_counter() - start) / calls

    seconds_per_call(model, 1)  # This loads the device's libraries, which every compiler needs.
    compiled = COMPILERS[compiler](model)
    first = seconds_per_call(compiled, 1)
    warm = statistics.median(seconds_per_call(compiled, CALLS_IN_A_BATCH) for _ in range(BATCHES))
    return Timing(first, warm, compiled(x).logits.flatten()[:64].tolist())


def measure_apart(name: str, compiler: str, device: str) -> Timing:
    # This process never touches the GPU, so it may fork, and its children need not import anything again.
    context = multiprocessing.get_context("fork")
    with tempfile.TemporaryDirectory() as cache, concurrent.futures.ProcessPoolExecutor(1, context) as pool:
        return pool.submit(measure, name, compiler, device, cache).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    device = parser.parse_args().device
    print(f"PyTorch {torch.__version__}, transformers {transformers.__version__}: first call, and warm call\n")
    print(f"| Model | {' | '.join(COMPILERS)} |\n|---|{'---|' * len(COMPILERS)}")
    for name in WORKLOADS:
        timings = [measure_apart(name, compiler, device) for compiler in COMPILERS]
        for timing in timings:
            torch.testing.assert_close(
                timing.answer, timings[0].answer, rtol=0.02, atol=0.02 * max(map(abs, timings[0].answer))
            )
        cells = [f"{timing.first_seconds:.2f} s, {timing.warm_seconds * 1e3:.2f} ms" for timing in timings]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
