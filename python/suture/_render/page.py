"""A report as one HTML page."""

import html
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..reports import Report


def document(report: "Report") -> str:
    head = '<!DOCTYPE html>\n<html lang="en">\n<meta charset="utf-8">\n<title>suture report</title>'
    return f"{head}\n<pre>{html.escape(str(report))}</pre>\n</html>\n"
