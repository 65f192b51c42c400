"""Renders a report as HTML that has no scripts and fetches nothing."""

import importlib.resources
import uuid
from collections.abc import Sequence

from ... import codes
from ..._records import Break, Fallback, Location, Recompile, Region, Stage, location_of
from ...errors import CompileError
from . import flow, listing, quantities, wording
from .contents import ReportContents
from .diagnostic import callers_of
from .links import Links, hue_of
from .markup import Content, Markup, join, prose, tag

_MOST_LINES = 2000  # A graph, a list of guards or a listing of LLVM IR is cut off after this many lines.
_MOST_REGIONS_WITH_IR = 50  # The IR is not stored, so it must be generated again for each region.
_HEAD = """\
<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>html { color-scheme: light dark } body { margin: 0 } .suture-report { min-height: 100vh }</style>
"""


def _quote(label: str, at: Location) -> Markup:
    before, inside, after = at.split()
    code = tag("pre", before.lstrip(), tag("mark", inside) if at.column >= 0 else inside, after)
    return tag("div.place", tag("p.faint", label, str(at)), code if at.source.strip() else None)


def _remedy(item: Break | Fallback) -> Markup:
    entry = codes.lookup(item.code)
    forms = (("Example", entry.example), ("Mended", entry.mended))
    programs = [tag("div", tag("p.faint", name), tag("pre", text.partition("\n\n")[2])) for name, text in forms]
    return join(
        tag("p.hint", tag("b", "Hint: "), prose(item.hint)),
        tag("details", tag("summary", "An example, and its mended form"), tag("div.pair", programs))
        if entry.example
        else None,
    )


def _break(position: int, item: Break, links: Links) -> Markup:
    count = tag("span.aside", quantities.times(item.count))
    return tag(
        "article.card.break",
        tag("h3", tag("span.tag", item.code), tag("span", prose(item.reason)), count),
        _quote("", item.stack[-1]),
        _quote("the value is computed at ", item.origin) if item.origin else None,
        [
            _quote(f"called {times} deep from " if times > 1 else "called from ", caller)
            for caller, times in callers_of(item.stack)
        ],
        _remedy(item),
        id=links.id(Stage("break", position)),
    )


def _fallback(item: Fallback) -> Markup:
    heading = tag("h3", tag("span.tag", item.code), tag("span", prose(item.reason)))
    return tag("article.card.fallback", heading, _quote("", location_of(item)), _remedy(item))


def _recompile(item: Recompile) -> Markup:
    heading = tag("h3", tag("span", "A guard failed: ", tag("code", item.guard)))
    return tag("article.card.recompile", heading, _quote("", location_of(item)))


def _fold(title: str, lines: Sequence[str], size: str) -> Markup | None:
    left_out = [f"... and {len(lines) - _MOST_LINES:,} more lines"] if len(lines) > _MOST_LINES else []
    text = "\n".join([*lines[:_MOST_LINES], *left_out])
    return tag("details", tag("summary", title, " ", tag("span.faint", size)), tag("pre", text)) if lines else None


def _llvm_ir(position: int, region: Region) -> list[str]:
    if not region.kernels:
        return []
    if position >= _MOST_REGIONS_WITH_IR:
        return [f"Left out, for size. See report.regions[{position}].llvm_ir()."]
    try:
        return region.llvm_ir().splitlines()
    except CompileError as error:
        return [str(error)]


def _region(position: int, region: Region, links: Links) -> Markup:
    facts = {
        "Starts at": str(location_of(region)),
        "Lines": wording.lines_of(region),
        "Library calls": wording.library_calls_of(region),
        "Notes": " ".join(region.notes),
        "Side exits to": "; ".join(map(str, region.exited_at)),
    }
    fusion = tag("ul", [tag("li", prose(sentence)) for sentence in region.fusion])
    llvm_ir = _llvm_ir(position, region)
    return tag(
        "article.card.region",
        tag(
            "h3",
            tag("span.tag", f"Region {position + 1}"),
            tag("span", wording.work_of(region)),
            tag("span.aside", wording.cost_of(region)),
        ),
        tag("dl", [join(tag("dt", name), tag("dd", value)) for name, value in facts.items() if value]),
        _fold("Graph", str(region.graph).splitlines(), quantities.counted(len(region.graph.nodes), "node")),
        _fold("Guards", region.guards, f"{len(region.guards):,}"),
        tag("details", tag("summary", "Fusion"), fusion) if region.fusion else None,
        _fold("LLVM IR", llvm_ir, quantities.counted(len(llvm_ir), "line")),
        id=links.id(Stage("region", position)),
        style=hue_of(position),
    )


def _header(report: ReportContents) -> Markup:
    figures = [
        ("region", len(report.regions), ""),
        ("break", len(report.breaks), ".warn"),
        ("recompile", len(report.recompiles), ".warn"),
        ("fallback", len(report.fallbacks), ".bad"),
    ]
    tiles = [
        tag(f"li{style if count else ''}", tag("b", f"{count:,}"), quantities.plural(count, noun))
        for noun, count, style in figures
    ]
    for label, field in (("in regions", "run_seconds"), ("to compile", "compile_seconds")):
        seconds = sum(getattr(region, field) for region in report.regions)
        tiles += [tag("li", tag("b", quantities.duration(seconds)), label)] if report.regions else []
    outcome = report.outcome
    return tag(
        "header",
        tag("h1", "suture report"),
        tag(f"p.outcome.{outcome.kind}", str(outcome)) if outcome else None,
        tag("ul.figures", tiles),
        tag("p.settings", [tag("span", f"{name}=", tag("b", str(value))) for name, value in report.settings.items()]),
    )


def _section(title: str, cards: Sequence[Content]) -> Markup | None:
    return tag("section", tag("h2", title), cards) if cards else None


def _body(report: ReportContents, links: Links) -> Markup:
    style = importlib.resources.files(__package__).joinpath("report.css").read_text(encoding="utf-8")
    no_source = tag("p.card.faint", "The source cannot be shown: it has no file, or its file has changed.")
    has_lines = report.breaks or any(region.lines for region in report.regions)
    source = list(listing.listings(report, links)) or [no_source] * bool(has_lines)
    is_empty = not (report.regions or report.breaks or report.fallbacks)
    content = tag(
        "div.content",
        _header(report),
        tag("p.card.faint", "Nothing was compiled: no compiled function has done array work.") if is_empty else None,
        tag("div.overview", _section("Source", source), _section("Flow", list(flow.pictures(report, links)))),
        _section("Breaks", [_break(position, item, links) for position, item in enumerate(report.breaks)]),
        _section("Fallbacks", [_fallback(item) for item in report.fallbacks]),
        _section("Recompiles", [_recompile(item) for item in report.recompiles]),
        _section("Regions", [_region(position, item, links) for position, item in enumerate(report.regions)]),
    )
    # Jupyter would otherwise typeset what lies between dollar signs.
    return join(tag("style", Markup(style)), tag("div.suture-report.tex2jax_ignore.mathjax_ignore", content))


def document(report: ReportContents) -> str:
    title = tag("title", f"suture: {wording.summary(report)}")
    return f"{_HEAD}{title}\n{_body(report, Links())}\n</html>\n"


def fragment(report: ReportContents) -> str:
    """Renders the report for embedding in another page, such as a notebook."""
    return str(_body(report, Links(f"suture-{uuid.uuid4().hex[:8]}-")))
