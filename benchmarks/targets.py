"""Suture's targets, and whether a run meets them."""

import dataclasses
import statistics
from collections.abc import Callable, Iterator

from benchmarks.comparison import Comparison
from benchmarks.memory import RESOLUTION_BYTES
from benchmarks.peers import PEERS
from benchmarks.units import duration, size, times
from benchmarks.workloads import Kind

MEAN_SPEED_UP = 1.5
LEAST_SPEED_UP = 0.9
SCALAR_SLOWDOWN = 1.1
DYNAMIC_SLOWDOWN = 1.15
FIRST_CALL_SPEED_UP = 30
FIRST_CALL_SECONDS = 0.1

Figure = Callable[[Comparison], float | None]


@dataclasses.dataclass(frozen=True)
class Verdict:
    target: str
    measured: str
    met: bool


def figures(comparisons: list[Comparison], figure: Figure) -> dict[str, float]:
    return {c.workload.name: value for c in comparisons if (value := figure(c)) is not None}


def failed(comparisons: list[Comparison]) -> list[str]:
    """The other verdicts leave these out."""
    keys = [(c, (c.workload.name, peer)) for c in comparisons for peer in ("suture", "suture-dynamic")]
    return [f"{key[0]} failed on {key[1]}" for c, key in keys if key in c.results.failures]


def for_each(
    target: str, values: dict[str, float], worst: Callable[..., str], limit: float, show: Callable[[float], str] = times
) -> Iterator[Verdict]:
    """`worst` is min for a floor and max for a ceiling. The verdict names the misses, or else the worst case."""
    if values:
        misses = [name for name, value in values.items() if worst(value, limit) != limit]
        named = ", ".join(f"{name} {show(values[name])}" for name in misses or [worst(values, key=values.get)])
        yield Verdict(f"{target} ({len(values)} measured)", named if misses else f"at worst {named}", not misses)


def slowdown(comparison: Comparison) -> float | None:
    return 1 / ratio if (ratio := comparison.speed_up()) else None


def extra_bytes(comparison: Comparison) -> float | None:
    own, numpy = comparison.peak_bytes("suture"), comparison.peak_bytes("numpy")
    return None if own is None or numpy is None else max(own - numpy, 0)


def verdicts(comparisons: list[Comparison]) -> Iterator[Verdict]:
    arrays, scalars, overheads = ([c for c in comparisons if c.workload.kind is kind] for kind in Kind)
    programs = arrays + scalars
    if failures := failed(comparisons):
        yield Verdict("every program compiles and is right", ", ".join(failures), False)

    if speed_ups := figures(arrays, Comparison.speed_up):
        mean = statistics.geometric_mean(speed_ups.values())
        absent = [p for p in PEERS if any(PEERS[p].runs(c.workload) and not c.on(p) for c in arrays)]
        absent = [peer for peer in absent if PEERS[peer].package != "suture"]
        measured = f"{times(mean)} over {len(speed_ups)}" + (f", lacking {', '.join(absent)}" if absent else "")
        target = f"array programs at least {MEAN_SPEED_UP}x the fastest peer, as a geometric mean"
        yield Verdict(target, measured, mean >= MEAN_SPEED_UP)
    yield from for_each(f"no array program under {LEAST_SPEED_UP}x", speed_ups, min, LEAST_SPEED_UP)

    target = f"scalar loops at most {SCALAR_SLOWDOWN}x Numba's time"
    yield from for_each(target, figures(scalars, slowdown), max, SCALAR_SLOWDOWN)
    target = f"symbolic sizes at most {DYNAMIC_SLOWDOWN}x the time of static ones"
    yield from for_each(target, figures(programs, Comparison.dynamic_slowdown), max, DYNAMIC_SLOWDOWN)
    target = f"first calls at least {FIRST_CALL_SPEED_UP}x as quick as torch.compile's"
    yield from for_each(target, figures(programs, Comparison.first_call_speed_up), min, FIRST_CALL_SPEED_UP)
    first_calls = figures(programs, lambda c: c.first_call_seconds("suture"))
    yield from for_each(
        f"first calls under {duration(FIRST_CALL_SECONDS)}", first_calls, max, FIRST_CALL_SECONDS, duration
    )
    target = f"peak memory at most NumPy's, to within {size(RESOLUTION_BYTES)}"
    yield from for_each(target, figures(programs, extra_bytes), max, RESOLUTION_BYTES, lambda extra: f"+{size(extra)}")

    for comparison in overheads:
        name, seconds = comparison.workload.name, comparison.seconds("suture")
        if (limit := comparison.workload.target_seconds) and seconds:
            yield Verdict(f"warm {name} under {duration(limit)}", duration(seconds), seconds < limit)
        if (limit := comparison.workload.target_slowdown) and (ratio := slowdown(comparison)):
            yield Verdict(f"warm {name} at most {limit:g}x its plain time", times(ratio), ratio <= limit)
