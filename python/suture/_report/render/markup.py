"""Builds HTML safely: every string is escaped, unless one of these functions has made it."""

import html
from collections.abc import Iterable
from typing import TypeAlias

from ..terminal import printable

Content: TypeAlias = "str | Iterable[Content] | None"


class Markup(str):
    """A string that is already HTML, and so is not escaped again."""


def join(*parts: Content) -> Markup:
    pieces = []
    for part in parts:
        if isinstance(part, Markup):
            pieces.append(str(part))
        elif isinstance(part, str):
            pieces.append(html.escape("\n".join(map(printable, part.split("\n")))))
        elif part is not None:
            pieces.append(join(*part))
    return Markup("".join(pieces))


def tag(selector: str, /, *children: Content, **attributes: str | float | None) -> Markup:
    """Builds an element from a selector such as "div.card.wide". Underscores in attribute names become hyphens."""
    name, *classes = selector.split(".")
    attributes = {"class": " ".join(classes) or None, **attributes}
    written = [
        f' {key.replace("_", "-")}="{join(str(value))}"' for key, value in attributes.items() if value is not None
    ]
    return Markup(f"<{name}{''.join(written)}>{join(*children)}</{name}>")


def prose(text: str) -> Markup:
    """Renders a message, with the text between backticks set as code."""
    parts = text.split("`")
    if len(parts) % 2 == 0:
        return join(text)
    return join(tag("code", part) if position % 2 else part for position, part in enumerate(parts))
