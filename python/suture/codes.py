"""The catalogue of the codes, such as B006, that name breaks, fallbacks and errors."""

import dataclasses
import functools
import textwrap

from . import _core
from ._report.terminal import Painter

_IMPORTS = "import numpy as np, suture\n"


@dataclasses.dataclass(frozen=True)
class Entry:
    """The description of one code.

    `example` is a whole program that causes it, and `mended` is the same program put right. Both are empty if no
    program is sure to cause it.
    """

    code: str
    category: str
    title: str
    message: str
    hint: str
    example: str
    mended: str

    @property
    def is_declared(self) -> bool:
        """Whether the program itself asks for this break."""
        return self.category == "declared"


@functools.cache
def _by_code() -> dict[str, Entry]:
    def program(source: str) -> str:
        return source and _IMPORTS + source

    return {
        row.code: Entry(
            code=row.code,
            category=row.category,
            title=row.title,
            message=row.message,
            hint=row.hint,
            example=program(row.example),
            mended=program(row.mended),
        )
        for row in sorted(_core.catalogue(), key=lambda row: row.code)
    }


def entries() -> list[Entry]:
    """Return all entries, sorted by code."""
    return list(_by_code().values())


def lookup(code: str) -> Entry:
    """Return the entry for a code such as "B006", in upper or lower case. Raise `KeyError` if there is none."""
    if not isinstance(code, str):
        raise TypeError(f"a code is a string such as 'B006', not {type(code).__name__}")
    if entry := _by_code().get(code.upper()):
        return entry
    raise KeyError(f"there is no code {code!r}; the codes are {', '.join(_by_code())}")


def describe(entry: Entry, *, color: bool = False) -> str:
    """Return an entry as text for a terminal."""
    paint = Painter(color)
    parts = [
        f"{paint('warning', entry.code)} {paint('strong', entry.title)} [{entry.category}]",
        entry.message,
        f"{paint('hint', 'hint:')} {entry.hint}",
    ]
    for heading, program in (("Example:", entry.example), ("Mended:", entry.mended)):
        parts += [paint("strong", heading), textwrap.indent(program.rstrip(), "    ")] if program else []
    return "\n\n".join(parts)
