"""Gives regions and breaks the ids and colours by which the parts of a page refer to them."""

import dataclasses

from ..._records import Stage

_HUES = (215, 150, 280, 180, 325, 95, 250, 195)  # Amber and red are left out, since they mark breaks and errors.


@dataclasses.dataclass(frozen=True)
class Links:
    prefix: str = ""  # The prefix keeps ids distinct when several reports share a page.

    def id(self, stage: Stage) -> str:
        return f"{self.prefix}{stage.kind}-{(stage.position or 0) + 1}"

    def href(self, stage: Stage) -> str:
        return "#" + self.id(stage)


def hue_of(region: int) -> str:
    """Returns the inline style that gives an element the colour of a region."""
    return f"--hue: {_HUES[region % len(_HUES)]}"
