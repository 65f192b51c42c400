"""suture's targets, and whether a run meets them."""

import dataclasses
from collections.abc import Callable, Iterator

from benchmarks.memory import RESOLUTION_BYTES
from benchmarks.peers import BASELINE, peers_of
from benchmarks.reporting.comparison import Comparison, Figure, figures, geometric_mean, of_kinds
from benchmarks.reporting.units import duration, percent, size, times
from benchmarks.workloads import Kind


@dataclasses.dataclass(frozen=True)
class Verdict:
    target: str
    measured: str
    met: bool


@dataclasses.dataclass(frozen=True)
class Target:
    kinds: tuple[Kind, ...]
    text: str  # The limit goes in its braces.
    figure: Figure
    worst: Callable[..., float]  # It is `min` for a floor and `max` for a ceiling.
    limit: float
    show: Callable[[float], str] = times
    of_mean: bool = False  # Or else every workload must meet it.

    def verdicts(self, comparisons: list[Comparison]) -> Iterator[Verdict]:
        """A verdict names the misses, or else the worst case. There is none if nothing was measured."""
        comparisons = of_kinds(comparisons, *self.kinds)
        values = figures(comparisons, self.figure)
        if not values:
            return
        target = f"{self.text.format(self.show(self.limit))} ({len(values)} measured)"
        if self.of_mean:
            mean = geometric_mean(comparisons, self.figure)
            absent = dict.fromkeys(peer for c in comparisons for peer in c.candidate_rivals() if not c.on(peer))
            yield Verdict(
                target, self.show(mean) + (f", lacking {', '.join(absent)}" if absent else ""), self._met(mean)
            )
        else:
            misses = [name for name, value in values.items() if not self._met(value)]
            named = ", ".join(f"{n} {self.show(values[n])}" for n in misses or [self.worst(values, key=values.get)])
            yield Verdict(target, named if misses else f"at worst {named}", not misses)

    def _met(self, value: float) -> bool:
        return self.worst(value, self.limit) == self.limit


def mean_speed_up(kind: Kind, limit: float) -> Target:
    text = f"{kind.label} at least {{}} the fastest peer, as a geometric mean"
    return Target((kind,), text, Comparison.speed_up, min, limit, of_mean=True)


NUMPY_PROGRAMS = Kind.ARRAY, Kind.SCALAR
TARGETS = [
    mean_speed_up(Kind.ARRAY, 1.5),
    Target((Kind.ARRAY,), "no array program under {}", Comparison.speed_up, min, 0.9),
    Target((Kind.SCALAR,), "scalar loops at most {} Numba's time", Comparison.slowdown, max, 1.1),
    Target((Kind.EVERYDAY,), "no everyday loop under {} Numba's speed", Comparison.speed_up, min, 0.7),
    Target(NUMPY_PROGRAMS, "symbolic sizes at most {} the time of static ones", Comparison.dynamic_slowdown, max, 1.15),
    Target(NUMPY_PROGRAMS, "first calls {} as quick as torch.compile's", Comparison.first_call_speed_up, min, 30),
    Target(NUMPY_PROGRAMS, "first calls under {}", Comparison.first_call_seconds, max, 0.1, duration),
    Target(
        NUMPY_PROGRAMS, "peak memory at most {} over NumPy's", Comparison.bytes_over_plain, max, RESOLUTION_BYTES, size
    ),
    mean_speed_up(Kind.BLOCK, 2.5),
    mean_speed_up(Kind.MODEL, 1.7),
    Target((Kind.BLOCK, Kind.LAYER, Kind.MODEL), "no block, layer or model under {}", Comparison.speed_up, min, 0.9),
    mean_speed_up(Kind.DECODING, 1.7),
    mean_speed_up(Kind.TRAINING, 1.5),
    Target(
        (Kind.TRAINING,),
        "peak memory at most {} over eager's",
        Comparison.bytes_over_plain,
        max,
        RESOLUTION_BYTES,
        size,
    ),
    Target(
        (Kind.MODEL,), "models' first calls {} as quick as torch.compile's", Comparison.first_call_speed_up, min, 30
    ),
    Target(
        (Kind.MODEL,), "models' first calls {} as quick with a warm disk cache", Comparison.restart_speed_up, min, 3
    ),
    Target(
        (Kind.PIPELINE,), "pipelines reach {} of their prediction", Comparison.share_of_prediction, min, 0.9, percent
    ),
]


def own_targets(comparison: Comparison) -> list[Target]:
    workload = comparison.workload
    rows = [
        ("under {}", Comparison.seconds, workload.target_seconds, duration),
        ("at most {} its plain time", Comparison.slowdown, workload.target_slowdown, times),
        (
            "under {} outside the graph",
            Comparison.seconds_outside_graph,
            workload.target_seconds_outside_graph,
            duration,
        ),
    ]
    return [
        Target((workload.kind,), f"warm {workload.name} {text}", figure, max, limit, show)
        for text, figure, limit, show in rows
        if limit
    ]


def verdicts(comparisons: list[Comparison]) -> Iterator[Verdict]:
    failures = [
        f"{c.workload.name} failed on {name}"
        for c in comparisons
        for name, peer in peers_of(c.workload).items()
        if peer.package == "suture" and name != BASELINE and c.failed(name)
    ]
    if failures:  # The other verdicts leave these workloads out.
        yield Verdict("every program compiles and is right", ", ".join(failures), False)
    for target in TARGETS:
        yield from target.verdicts(comparisons)
    for comparison in comparisons:
        for target in own_targets(comparison):
            yield from target.verdicts([comparison])
