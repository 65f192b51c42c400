"""Formats counts, durations and ranges of numbers for people to read."""

import itertools
import math
from collections.abc import Iterable


def plural(count: int, noun: str) -> str:
    return noun if count == 1 else noun + "s"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {plural(count, noun)}"


def times(count: int) -> str:
    return "once" if count == 1 else counted(count, "time")


def duration(seconds: float) -> str:
    """Formats a time in seconds or milliseconds. It never uses "µs", which some streams cannot encode."""
    number, unit = (seconds, "s") if seconds >= 1 else (seconds * 1e3, "ms")
    decimals = min(4, max(0, 1 - math.floor(math.log10(number)))) if number > 0 else 0
    return f"{number:.{decimals}f} {unit}"


def ranges(numbers: Iterable[int]) -> str:
    """Formats ascending numbers as in "3-5, 9"."""
    groups = itertools.groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])
    runs = [[number for _, number in group] for _, group in groups]
    return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
