"""Identifies places in source code in a way that survives edits elsewhere in the file.

The unit is the statement, since the lines, columns and frames of its parts differ between versions of Python.
"""

import ast
import linecache
import os
import re
import sys
import warnings
from types import ModuleType
from typing import NamedTuple

from .._records import Location
from .files import in_any_locale

_STRING_OR_COMMENT = re.compile(r"""(("{3}|'{3}|"|')(?:\\.|[^\\])*?\2)|#[^\n]*|\\\n""", re.DOTALL)
_SCOPES = ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef
_Position = tuple[int, int]  # A position is a line, and a column in bytes.


class Statement(NamedTuple):
    file: str  # The path is relative to the import root, as in "package/module.py".
    function: str  # The name includes the enclosing classes and functions.
    source: str  # The text is on one line, without comments or the body of a compound statement.
    start: _Position  # The position tells equal statements apart.


def _import_paths() -> dict[str, str]:
    paths = {}
    for module in list(sys.modules.values()):
        # An ordinary lookup would make a lazy module load.
        spec = (
            object.__getattribute__(module, "__dict__").get("__spec__") if ModuleType in type(module).__mro__ else None
        )
        if isinstance(origin := getattr(spec, "origin", None), str) and spec is not None:
            depth = spec.name.count(".") + (1 if spec.submodule_search_locations is None else 2)
            paths[origin] = "/".join(origin.split(os.sep)[-depth:])
    return paths


def _start(node: ast.stmt | ast.ExceptHandler) -> _Position:
    decorators = node.decorator_list if isinstance(node, _SCOPES) else []
    return decorators[0].lineno if decorators else node.lineno, node.col_offset


def _end(node: ast.stmt | ast.ExceptHandler) -> _Position:
    return node.end_lineno or node.lineno, node.end_col_offset or 0


def _inner_statements(node: ast.AST) -> list[ast.stmt | ast.ExceptHandler]:
    children = list(ast.iter_child_nodes(node))
    children += [statement for child in children if isinstance(child, ast.match_case) for statement in child.body]
    return [child for child in children if isinstance(child, ast.stmt | ast.ExceptHandler)]


def _one_line(lines: list[str], start: _Position, end: _Position) -> str:
    chosen = [line.encode() for line in lines[start[0] - 1 : end[0]]]
    chosen[-1] = chosen[-1][: end[1]]
    text = _STRING_OR_COMMENT.sub(lambda found: found[1] or " ", b"".join(chosen)[start[1] :].decode())
    return " ".join(text.split())


class Statements:
    """Finds statements in the files that this process has run, and parses each file once."""

    def __init__(self) -> None:
        self._import_paths = _import_paths()
        self._trees: dict[str, ast.Module | None] = {}

    def around(self, at: Location) -> Statement:
        file = in_any_locale(self._import_paths.get(at.filename) or os.path.basename(at.filename))
        lines = linecache.getlines(at.filename)
        line = lines[at.lineno - 1] if 0 < at.lineno <= len(lines) else ""
        position = at.lineno, max(at.column, len(line) - len(line.lstrip()))

        path: list[ast.stmt | ast.ExceptHandler] = []
        node: ast.AST | None = self._tree(at.filename)
        while node is not None:
            inner = next((inner for inner in _inner_statements(node) if _start(inner) <= position < _end(inner)), None)
            path += [inner] if inner else []
            node = inner
        if not path:
            return Statement(file, at.function, " ".join(line.split()), (at.lineno, 0))

        *outer, statement = path
        function = ".".join(scope.name for scope in outer if isinstance(scope, _SCOPES)) or "<module>"
        end = min(map(_start, _inner_statements(statement)), default=_end(statement))
        return Statement(file, function, _one_line(lines, _start(statement), end), _start(statement))

    def _tree(self, filename: str) -> ast.Module | None:
        if filename not in self._trees:
            try:
                with warnings.catch_warnings(action="ignore"):  # Python gave these warnings when it ran the file.
                    self._trees[filename] = ast.parse("".join(linecache.getlines(filename)))
            except (SyntaxError, ValueError, RecursionError):
                self._trees[filename] = None
        return self._trees[filename]
