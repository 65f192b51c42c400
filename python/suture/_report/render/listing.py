"""Renders the source of a report's functions as HTML, coloured by region and with the breaks marked in place."""

import ast
import collections
import contextlib
import dataclasses
import itertools
import keyword
import tokenize
import warnings
from collections.abc import Iterator, Sequence

from ..._records import Break, Stage
from .contents import ReportContents
from .links import Links, hue_of
from .markup import Markup, join, prose, tag

_MOST_TAGS = 3  # A line shows the tags of at most this many regions.
_NEAR = 30  # Only the lines within this distance of a marked line are shown.
_TOKEN_STYLES = {"COMMENT": "comment", "NUMBER": "number", "STRING": "string", "FSTRING_MIDDLE": "string"}


@dataclasses.dataclass
class _Line:
    regions: list[int] = dataclasses.field(default_factory=list)
    breaks: list[tuple[int, Break]] = dataclasses.field(default_factory=list)


def _marked_lines(report: ReportContents) -> dict[str, dict[int, _Line]]:
    """Returns the regions and breaks by file and line. It skips records without `source`, whose file has changed."""
    files: dict[str, dict[int, _Line]] = collections.defaultdict(lambda: collections.defaultdict(_Line))
    for position, region in enumerate(report.regions):
        for filename, numbers in region.lines.items():
            for lineno in numbers if region.source or filename != region.filename else ():
                files[filename][lineno].regions.append(position)
    for position, item in enumerate(report.breaks):
        if item.source:
            files[item.filename][item.lineno].breaks.append((position, item))
        for caller in item.stack[:-1]:
            if caller.source:
                files[caller.filename].setdefault(caller.lineno, _Line())
    return files


def _shown_lines(lines: Sequence[str], marked: Sequence[int]) -> list[int]:
    """Returns the numbers of the marked lines, and of the nearby lines in the same functions."""
    spans = []
    with contextlib.suppress(SyntaxError, ValueError, RecursionError), warnings.catch_warnings(action="ignore"):
        spans = [
            range(min(each.lineno for each in (node, *node.decorator_list)), (node.end_lineno or node.lineno) + 1)
            for node in ast.walk(ast.parse("".join(lines)))
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
        ]
    shown: set[int] = set()
    for lineno in marked:
        span = min((span for span in spans if lineno in span), key=len, default=range(lineno, lineno + 1))
        shown.update(range(max(span.start, lineno - _NEAR), min(span.stop, lineno + _NEAR + 1, len(lines) + 1)))
    return sorted(shown)


def _syntax(lines: Sequence[str], shown: Sequence[int]) -> dict[int, list[str]]:
    """Returns the syntax-highlighting style of each character in the shown lines."""
    styles = {lineno: [""] * len(lines[lineno - 1]) for lineno in shown}
    # Highlighting is optional, so it simply stops where the text is not Python.
    with contextlib.suppress(tokenize.TokenError, SyntaxError, ValueError), warnings.catch_warnings(action="ignore"):
        for token in tokenize.generate_tokens(iter(lines).__next__):
            is_keyword = token.type == tokenize.NAME and keyword.iskeyword(token.string)
            style = "keyword" if is_keyword else _TOKEN_STYLES.get(tokenize.tok_name[token.type])
            (first, start), (last, end) = token.start, token.end
            for lineno in range(first, last + 1):
                if style and (row := styles.get(lineno)):
                    part = slice(start if lineno == first else 0, end if lineno == last else None)
                    row[part] = [style] * len(row[part])
    return styles


def _code(text: str, styles: list[str], breaks: list[tuple[int, Break]]) -> Iterator[Markup]:
    broken: set[int] = set()
    for _, item in breaks:
        before, inside, _ = item.stack[-1].split()
        broken.update(range(len(before), len(before) + len(inside)))
    for is_broken, run in itertools.groupby(range(len(text)), broken.__contains__):
        words = [(style, "".join(text[i] for i in word)) for style, word in itertools.groupby(run, styles.__getitem__)]
        styled = join(tag(f"span.{style}", word) if style else word for style, word in words)
        yield tag("mark", styled) if is_broken else styled


def _row(lineno: int, text: str, styles: list[str], line: _Line, links: Links) -> Markup:
    tags = [
        tag("a.tag", f"R{i + 1}", href=links.href(Stage("region", i)), style=hue_of(i), title=f"Region {i + 1}")
        for i in line.regions[:_MOST_TAGS]
    ]
    more = len(line.regions) - len(tags)
    row = tag(
        "div.line.compiled" if line.regions else "div.line",
        tag("span.lineno", str(lineno)),
        tag("span.text", _code(text, styles, line.breaks)),
        tag("span.tags", tags, f"+{more}" if more else None),
        style=hue_of(line.regions[0]) if line.regions else None,
    )
    callouts = [
        tag("a.callout", tag("span.tag", item.code), " ", prose(item.reason), href=links.href(Stage("break", i)))
        for i, item in line.breaks
    ]
    return join(row, callouts)


def listings(report: ReportContents, links: Links) -> Iterator[Markup]:
    """Yields one listing for each file whose source is available."""
    for filename, marked in _marked_lines(report).items():
        lines = report._sources.lines(filename)
        shown = _shown_lines(lines, list(marked))
        styles = _syntax(lines, shown)
        rows: list[Markup] = []
        for lineno in shown:
            rows += [tag("div.gap")] if rows and lineno - 1 not in styles else []
            text = lines[lineno - 1].rstrip("\r\n")
            rows.append(_row(lineno, text, styles[lineno], marked.get(lineno, _Line()), links))
        if rows:
            yield tag("div.card.listing", tag("h3", filename), tag("div.lines", rows))
