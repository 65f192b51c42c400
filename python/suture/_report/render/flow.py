"""Draws the paths that calls took through regions and breaks, as SVG.

The stages form one column, in the order in which they run. An edge that does not lead to the next stage goes around the
column in a track of its own: forward edges on the right and backward edges on the left. So no edge crosses a box.
"""

import collections
import os
from collections.abc import Iterator

from ... import codes
from ..._records import Location, Stage, Transition, location_of
from ..terminal import printable, width
from . import quantities, wording
from .contents import ReportContents
from .links import Links, hue_of
from .markup import Markup, tag

_BOX_WIDTH, _BOX_HEIGHT, _PILL_HEIGHT, _GAP, _TRACK = 236, 48, 28, 26, 18
_WIDEST_LABEL = 32  # This counts terminal cells, so a wide character is two.
_MOST_STAGES = 100
_CALL, _END = Stage("call"), Stage("end")


def _merge_recompiled(
    report: ReportContents, edges: list[Transition]
) -> tuple[list[Transition], dict[Stage, list[int]]]:
    """Merges regions that have the same start and the same neighbours into one box.

    It returns the edges between the boxes, and the positions of the regions in each box.
    """
    neighbours: dict[Stage, set[tuple[str, Stage]]] = collections.defaultdict(set)
    for edge in edges:
        neighbours[edge.source].add(("to", edge.target))
        neighbours[edge.target].add(("from", edge.source))
    groups = collections.defaultdict(list)
    for position in sorted(stage.position or 0 for stage in neighbours if stage.kind == "region"):
        start = location_of(report.regions[position])
        groups[start, frozenset(neighbours[Stage("region", position)])].append(position)
    boxes = {Stage("region", each): Stage("region", group[0]) for group in groups.values() for each in group}
    counts: collections.Counter[tuple[Stage, Stage]] = collections.Counter()
    for edge in edges:
        counts[boxes.get(edge.source, edge.source), boxes.get(edge.target, edge.target)] += edge.count
    merged = [Transition(edges[0].function, *ends, count) for ends, count in counts.items()]
    return merged, {Stage("region", group[0]): group for group in groups.values()}


def _in_running_order(edges: list[Transition]) -> list[Stage]:
    """Sorts the stages in reverse postorder, in which only loops lead backwards. The end of the call comes last."""
    targets = collections.defaultdict(list)
    for edge in edges:
        targets[edge.source].append(edge.target)
    order: list[Stage] = []
    seen = {_END}
    for start in (_CALL, *targets):  # A stage is unreachable from the call only if records have been dropped.
        path, finished = [] if start in seen else [start], []
        seen.add(start)
        while path:
            if onward := next((stage for stage in reversed(targets.get(path[-1], [])) if stage not in seen), None):
                seen.add(onward)
                path.append(onward)
            else:
                finished.append(path.pop())
        order += reversed(finished)
    return [*order, _END]


def _clipped(label: str) -> str:
    label = printable(label)
    if width(label) <= _WIDEST_LABEL:
        return label
    return next(label[:n] for n in range(_WIDEST_LABEL, 0, -1) if width(label[:n]) < _WIDEST_LABEL) + "…"


def _box(report: ReportContents, function: Location, stage: Stage, group: list[int], top: int, links: Links) -> Markup:
    middle = _BOX_WIDTH / 2
    if stage.position is None:
        label = _clipped(f"{function.function}()") if stage == _CALL else "end of the call"
        pill = tag("rect", y=top, width=_BOX_WIDTH, height=_PILL_HEIGHT, rx=_PILL_HEIGHT / 2)
        return tag("g.terminal", pill, tag("text", label, x=middle, y=top + 18))
    if stage.kind == "region":
        region = report.regions[stage.position]
        seconds = sum(report.regions[position].run_seconds for position in group)
        title = f"{quantities.plural(len(group), 'Region')} {quantities.ranges(position + 1 for position in group)}"
        detail, style = f"{wording.work_of(region)}, {quantities.duration(seconds)}", hue_of(stage.position)
        tip = "\n".join(f"Region {position + 1}: {wording.cost_of(report.regions[position])}" for position in group)
    else:
        item = report.breaks[stage.position]
        title, style = f"{item.code} at {os.path.basename(item.filename)}:{item.lineno}", None
        detail, tip = "".join(item.stack[-1].split()[1:]) or codes.lookup(item.code).title, item.reason
    return tag(
        f"a.{stage.kind}",
        tag("title", tip),
        tag("rect", y=top, width=_BOX_WIDTH, height=_BOX_HEIGHT, rx=8),
        tag("text.title", _clipped(title), x=middle, y=top + 20),
        tag("text", _clipped(detail), x=middle, y=top + 37),
        href=links.href(stage),
        style=style,
    )


def _arrow(edge: Transition, path: str, head: str, label: Markup) -> Markup:
    return tag(
        "g.edge",
        tag("title", quantities.times(edge.count)),
        tag("path", d=path),
        tag("path.head", d=head),
        label if edge.count > 1 else None,
    )


def _track_for(span: range, tracks: list[set[int]]) -> int:
    """Reserves the nearest track that is free along these rows, and returns its number, counted from 1."""
    track = next((i for i, rows in enumerate(tracks) if rows.isdisjoint(span)), len(tracks))
    tracks += [set()] if track == len(tracks) else []
    tracks[track].update(span)
    return track + 1


def _picture(report: ReportContents, function: Location, edges: list[Transition], links: Links) -> Markup:
    edges, groups = _merge_recompiled(report, edges)
    stages = _in_running_order(edges)
    rows = {stage: row for row, stage in enumerate(stages[:_MOST_STAGES])}
    tops, bottoms, y = {}, {}, 0
    for stage in rows:
        tops[stage], bottoms[stage] = y, y + (_PILL_HEIGHT if stage.position is None else _BOX_HEIGHT)
        y = bottoms[stage] + _GAP

    arrows = []
    tracks: dict[int, list[set[int]]] = {-1: [], 1: []}
    shown = [edge for edge in edges if edge.source in rows and edge.target in rows]
    for edge in sorted(shown, key=lambda edge: abs(rows[edge.target] - rows[edge.source])):
        source, target, count = rows[edge.source], rows[edge.target], f"{edge.count:,}"
        if target == source + 1:
            x, start, end = _BOX_WIDTH // 2, bottoms[edge.source], tops[edge.target]
            label = tag("text.beside", count, x=x + 8, y=start + 16)
            arrows.append(_arrow(edge, f"M{x} {start}V{end - 6}", f"M{x} {end}l-4 -7h8z", label))
            continue
        side = 1 if target > source else -1
        track = _track_for(range(min(source, target), max(source, target) + 1), tracks[side])
        x, start, end = _BOX_WIDTH * (side > 0), bottoms[edge.source] - 14, tops[edge.target] + 14
        reach, bend = side * (track * _TRACK - 2), 6 * side
        path = f"M{x} {start}h{reach}q{bend} 0 {bend} {bend}V{end - bend}q0 {bend} {-bend} {bend}H{x + bend}"
        turn = f"translate({x + reach + bend + 4 * side} {(start + end) // 2}) rotate({90 * side})"
        arrows.append(_arrow(edge, path, f"M{x} {end}l{7 * side} -4v8z", tag("text", count, transform=turn)))

    left, right = (len(tracks[side]) * _TRACK + 20 for side in (-1, 1))
    wide, high = left + _BOX_WIDTH + right, y - _GAP + 4
    picture = tag(
        "svg",
        arrows,
        [_box(report, function, stage, groups.get(stage, []), tops[stage], links) for stage in rows],
        viewBox=f"{-left} -2 {wide} {high}",
        width=wide,
        aria_label=f"The flow of {function.function}",
    )
    left_out = len(stages) - len(rows)
    return tag("div.card.flow", picture, tag("p.faint", f"and {left_out:,} more") if left_out else None)


def pictures(report: ReportContents, links: Links) -> Iterator[Markup]:
    """Yields one picture for each compiled function."""
    by_function = collections.defaultdict(list)
    for edge in report.flow:
        by_function[edge.function].append(edge)
    for function, edges in by_function.items():
        yield _picture(report, function, edges, links)
