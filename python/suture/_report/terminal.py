"""Prepares text for a terminal: colours it, measures it, and escapes control characters."""

import contextlib
import dataclasses
import os
import sys
import unicodedata
from typing import Any

_STYLES = {"strong": "1", "error": "1;31", "good": "1;32", "warning": "1;33", "margin": "1;34", "hint": "1;36"}


def wants_color(stream: Any) -> bool:
    """Return whether `stream` is a terminal that shows colour, and `NO_COLOR` does not forbid it."""
    if os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb":
        return False
    try:
        return bool(stream.isatty())
    except (AttributeError, OSError, ValueError):  # The stream is None, or is closed.
        return False


@dataclasses.dataclass(frozen=True)
class Painter:
    color: bool

    def __call__(self, style: str, text: str) -> str:
        return f"\x1b[{_STYLES[style]}m{text}\x1b[0m" if self.color and text else text


def printable(text: str) -> str:
    """Replaces tabs by spaces, and escapes whatever could move the cursor, reorder text or fail to encode."""
    if text.isprintable():
        return text
    return "".join(
        char if char.isprintable() or unicodedata.category(char) == "Zs" else ascii(char)[1:-1]
        for char in text.replace("\t", "    ")
    )


def width(text: str) -> int:
    """Returns the number of terminal cells that printable text takes."""
    spacing = [char for char in text if unicodedata.category(char) not in ("Mn", "Me")]
    return len(spacing) + sum(unicodedata.east_asian_width(char) in ("W", "F") for char in spacing)


def show_tuning(done: int, total: int) -> None:
    """Shows the autotuner's progress on one line of a terminal, and clears the line when all kernels are done."""
    with contextlib.suppress(AttributeError, OSError, ValueError):  # The stream is None, or is closed.
        if sys.stderr.isatty():
            line = f"suture: tuning kernel {done + 1} of {total}"
            sys.stderr.write(f"\r{line}" if done < total else f"\r{' ' * len(line)}\r")
            sys.stderr.flush()
