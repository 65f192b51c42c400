"""A table of text, for a terminal or as Markdown."""

import dataclasses


@dataclasses.dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]
    note: str = ""

    def text(self) -> str:
        rows = [[self.title, *self.header[1:]], *self.rows]
        first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
        lines = ["  ".join([label.ljust(first), *map(str.rjust, cells, widths)]) for label, *cells in rows]
        return "\n".join([*lines, self.note]).rstrip()

    def markdown_grid(self) -> str:
        header, *rows = (f"| {' | '.join(row)} |" for row in [self.header, *self.rows])
        return "\n".join([header, "|---" * len(self.header) + "|", *rows])

    def markdown(self) -> str:
        return f"### {self.title}\n\n{self.markdown_grid()}\n\n{self.note}".rstrip()
