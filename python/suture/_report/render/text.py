"""Renders a report as text: a summary, and then one diagnostic for each record."""

from ..._records import Recompile, Region, location_of
from ..terminal import Painter, printable
from . import wording
from .contents import ReportContents
from .diagnostic import Note, Writer, position


def _recompile(writer: Writer, item: Recompile) -> str:
    return writer.block("hint", "recompile", f"a guard failed: {item.guard}", location_of(item), [])


def _region(writer: Writer, number: int, item: Region) -> str:
    notes = [Note("lines:", wording.lines_of(item))] if item.lines else []
    notes += [Note("library calls:", wording.library_calls_of(item))] if item.library_calls else []
    notes += [Note("note:", text) for text in item.notes]
    notes.append(Note("time:", wording.cost_of(item)))
    notes += [Note("after a failed check, interpreted from", position(at), at) for at in item.exited_at]
    start = location_of(item)._replace(source="")
    return writer.block("good", f"region {number}", wording.work_of(item), start, notes)


def to_text(report: ReportContents, color: bool) -> str:
    settings = ", ".join(f"{name}={value}" for name, value in report.settings.items())
    head = [Painter(color)("strong", printable(wording.summary(report))), f"settings: {printable(settings)}"]
    if report.outcome:
        head.append("outcome: " + "\n  ".join(map(printable, str(report.outcome).split("\n"))))
    writer = Writer(color)
    return "\n\n".join(
        [
            "\n".join(head),
            *(item.diagnostic(color=color) for item in report.breaks),
            *(item.diagnostic(color=color) for item in report.fallbacks),
            *(_recompile(writer, item) for item in report.recompiles),
            *(_region(writer, number, item) for number, item in enumerate(report.regions, 1)),
        ]
    )
