"""Writes docs/codes.md from frontend/reports/codes.def. Build first, then run it with .venv/bin/python."""

from pathlib import Path

from suture import codes

PAGE = Path(__file__).parent.parent / "docs" / "codes.md"
INTRODUCTION = """\
<!-- Generated from frontend/reports/codes.def by tools/codes_page.py. -->
# Codes

Every [break](breaks.md) (B), error (E), [fallback](breaks.md#fallbacks) (F) and warning of a race (W) has a code that
never changes. `suture codes CODE` prints its entry, and `suture.codes.lookup(code)` returns it. In a message, `{name}`
stands for a fact about your program. The examples assume `import numpy as np, suture`.

| Code | Category | Meaning |
|---|---|---|"""


def section(entry: codes.Entry) -> str:
    parts = [f"## {entry.code}", f"**{entry.title}**", f"> {entry.message}", entry.hint]
    for heading, program in (("Example:", entry.example), ("Mended:", entry.mended)):
        _imports, _, body = program.partition("\n\n")
        parts += [heading, f"```python\n{body}```"] if program else []
    return "\n\n".join(parts)


def page() -> str:
    rows = [f"| [{each.code}](#{each.code.lower()}) | {each.category} | {each.title} |" for each in codes.entries()]
    return "\n\n".join(["\n".join([INTRODUCTION, *rows]), *map(section, codes.entries())]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
