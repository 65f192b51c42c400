"""What suture costs where it cannot help: code with nothing to compile, and graph breaks."""

import itertools
import zlib
from collections.abc import Iterator

import numpy as np

from benchmarks.workloads import Kind, Workload, numpy_program

BREAKS = 100
SECONDS_FOR_A_BREAK = 1.5e-6


def texts(rng: np.random.Generator) -> tuple[Iterator[str]]:
    """They differ from call to call, or else suture would fold the whole function into its answer."""
    words = "the quick brown fox jumps over the lazy dog and the cat".split()  # noqa: SIM905
    return (itertools.cycle([" ".join(rng.choice(words, 12)) for _ in range(50)]),)


def longest_word(texts: Iterator[str]) -> int:
    counts: dict[str, int] = {}
    for word in next(texts).lower().split():
        counts[word] = counts.get(word, 0) + 1
    return max(len(word) * count for word, count in counts.items())


def checksums(turns: int) -> int:
    total = 0
    for i in range(turns):
        total = (total + zlib.crc32(b"step", i)) % 1009
    return total


def interrupted(x: np.ndarray) -> np.ndarray:
    for i in range(BREAKS):
        x = x * 0.5 + 1
        zlib.crc32(b"", i)
    return x


WORKLOADS = [
    Workload(
        "no_arrays",
        "counting 12 words in a dict",
        Kind.OVERHEAD,
        numpy_program(longest_word, texts),
        target_slowdown=1.2,
        fullgraph=False,
        runs_regions=False,
    ),
    Workload(
        "scalar_breaks",
        "1,000 turns of scalar arithmetic, each with a break",
        Kind.OVERHEAD,
        numpy_program(checksums, lambda rng: (1000,)),
        target_slowdown=1.2,
        fullgraph=False,
        runs_regions=False,
    ),
    # The whole time is held against the breaks, though it includes the regions, the steps and the loop.
    Workload(
        "array_breaks",
        f"{BREAKS} turns of a region on 8 elements, each with a break",
        Kind.OVERHEAD,
        numpy_program(interrupted, lambda rng: (rng.random(8),)),
        target_seconds=BREAKS * SECONDS_FOR_A_BREAK,
        fullgraph=False,
        options={"back_off": False},
    ),
]
