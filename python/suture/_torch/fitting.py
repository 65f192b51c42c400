"""Finds the extents of an operator's results as expressions in symbolic sizes, from trials with plain sizes.

A fit is a guess, and never decides a value: the region takes a side exit if a result has another shape.
"""

import math
from collections.abc import Callable
from typing import Any

import torch

from .probes import fixed, leaves, replace, tensors_in

Extents = list[int]
Trial = Callable[[dict[int, int]], Extents | None]  # A trial takes how far to move each symbol, by its position.

_PERIOD = 4  # An extent may grow by any number of quarters for each step of a symbol.


def typical(value: Any) -> Any:
    """Replaces symbols with typical plain numbers. This adds no guard on sizes."""
    return replace(value, lambda leaf: leaf.node.typical() if isinstance(leaf, torch.SymInt) else fixed(leaf))


def _position(size: Any, symbols: list[Any]) -> int | None:
    for position, symbol in enumerate(symbols):
        is_same = size == symbol
        if is_same is True or (is_same is not False and is_same.node.statically_known_true()):
            return position
    return None


def _distinct_symbols(arguments: dict[str, Any]) -> list[Any]:
    symbols: list[Any] = []
    for size in leaves([arguments, [x.shape for x in tensors_in(arguments)]]):
        if isinstance(size, torch.SymInt) and _position(size, symbols) is None:
            symbols.append(size)
    return symbols


def _moved(arguments: dict[str, Any], symbols: list[Any], moves: dict[int, int]) -> Any:
    def move(leaf: Any) -> Any:
        if isinstance(leaf, torch.Tensor):
            order = sorted(range(leaf.dim()), key=typical(leaf.stride()).__getitem__, reverse=True)
            return torch.empty_permuted([move(size) for size in leaf.shape], order, dtype=leaf.dtype, device="meta")
        position = _position(leaf, symbols) if isinstance(leaf, torch.SymInt) else None
        return typical(leaf) if position is None else typical(leaf) + moves.get(position, 0)

    return replace(arguments, move)


class _Line:
    """Models how one extent changes with one symbol: `(slope * size + phase) // _PERIOD`, less that at `start`."""

    def __init__(self, start: int, slope: int, phase: int) -> None:
        self.start, self.slope, self.phase = start, slope, phase

    def change(self, size: Any) -> Any:
        common = math.gcd(self.slope, self.phase, _PERIOD)
        scaled, divisor = self.slope // common * size + self.phase // common, _PERIOD // common
        return (scaled if divisor == 1 else scaled // divisor) - (self.slope * self.start + self.phase) // _PERIOD


def _lines(trial: Trial, group: list[int], start: int, base: Extents, reach: int) -> list[_Line] | None:
    """Fits a line to each extent as the symbols of `group` move together. Returns None if some extent has no fit."""
    if (ahead := trial(dict.fromkeys(group, _PERIOD))) is None:
        return None
    # The extreme moves reveal an extent that stops growing. A size that PyTorch refuses is ignored.
    moves = {*range(1, _PERIOD), reach, min(2 - start, 1)} - {0}
    seen = {move: extents for move in moves if (extents := trial(dict.fromkeys(group, move))) is not None}
    lines = []
    for at, extent in enumerate(base):
        for phase in range(_PERIOD):
            line = _Line(start, ahead[at] - extent, phase)
            if all(extent + line.change(start + move) == extents[at] for move, extents in seen.items()):
                lines.append(line)
                break
        else:
            return None
    return lines


def fit(arguments: dict[str, Any], measure: Callable[[Any], Extents | None], base: Extents, reach: int) -> Any:
    """Returns the extents `base` as expressions in the symbols, or None.

    It specialises each symbol that no line fits, unless that is all of them. `measure` returns the extents for plain
    arguments, if PyTorch accepts those. No size is moved by more than `reach`.
    """
    symbols = _distinct_symbols(arguments)
    starts = typical(symbols)

    def trial(moves: dict[int, int]) -> Extents | None:
        extents = measure(_moved(arguments, symbols, moves))
        return extents if extents is not None and len(extents) == len(base) else None

    if trial({}) != base:
        return None
    free: list[tuple[list[int], list[_Line]]] = []
    stuck: dict[int, list[int]] = {}
    for position, start in enumerate(starts):
        if (lines := _lines(trial, [position], start, base, reach)) is None:
            stuck.setdefault(start, []).append(position)
        else:
            free.append(([position], lines))
    for start, group in list(stuck.items()):  # The operator may need these sizes to be equal.
        if len(group) > 1 and (lines := _lines(trial, group, start, base, reach)) is not None:
            free.append((stuck.pop(start), lines))

    def extents_at(sizes: list[Any]) -> list[Any]:
        changes = [[line.change(sizes[group[0]]) if line.slope else 0 for line in lines] for group, lines in free]
        return [sum(terms) for terms in zip(base, *changes, strict=True)]

    # An extent may be a product of sizes, which moving one at a time does not show.
    moves = {position: _PERIOD * count for count, (group, _) in enumerate(free, 1) for position in group}
    if not free or trial(moves) != extents_at([start + moves.get(at, 0) for at, start in enumerate(starts)]):
        return None
    if not all(symbols[position] == symbols[group[0]] for group, _ in free for position in group[1:]):
        return None
    fixed([symbols[position] for group in stuck.values() for position in group])
    return extents_at(symbols)
