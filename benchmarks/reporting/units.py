"""Figures as text. A missing one is a dash."""


def _scaled(value: float | None, units: list[tuple[str, float]]) -> str:
    if value is None:
        return "-"
    # The margin keeps a value from rounding to 1e+03 of the next unit.
    unit, scale = next(((unit, scale) for unit, scale in units if value >= scale * 0.9995), units[-1])
    return f"{value / scale:.3g} {unit}"


def duration(seconds: float | None) -> str:
    return _scaled(seconds, [("s", 1.0), ("ms", 1e-3), ("µs", 1e-6), ("ns", 1e-9)])


def size(count: float | None) -> str:
    return _scaled(count, [("GB", 1e9), ("MB", 1e6), ("kB", 1e3)])


def share(of_peak: tuple[float, str] | None) -> str:
    return f"{of_peak[0]:.0%} of {of_peak[1]}" if of_peak else "-"


def times(ratio: float | None) -> str:
    if ratio is None:
        return "-"
    return f"{ratio:.0f}x" if ratio >= 10 else f"{ratio:.2f}x" if ratio >= 0.1 else f"{ratio:.2g}x"


def percent(ratio: float | None) -> str:
    return "-" if ratio is None else f"{ratio:.0%}"


def close_ratio(ratio: float | None) -> str:
    """Two builds often differ by a few percent, so their ratio gets more digits than `times` gives."""
    return "-" if ratio is None else f"{ratio:.3f}"
