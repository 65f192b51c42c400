"""The code of the frames that stand in for suture's own."""

import functools
import inspect
import opcode
from types import CodeType

_AFTER_YIELD_FROM = 2


@functools.cache
def _template(cell_count: int) -> CodeType:
    cells = "".join(f"c{i}, " for i in range(cell_count))
    code = compile(f"lambda {cells}: lambda: +'callback' if True else ({cells})", "", "eval")
    for _ in range(2):
        code = next(constant for constant in code.co_consts if isinstance(constant, CodeType))
    # With this argument RESUME runs no signal handler, which CPython would not do before most steps either.
    units = bytearray(code.co_code)
    units[2 * units[::2].index(opcode.opmap["RESUME"]) + 1] = _AFTER_YIELD_FROM
    return code.replace(co_code=bytes(units))


def pause() -> None:
    """Calling any Python function gives signal handlers and other threads their turn."""


def _varint(value: int) -> bytes:
    return bytes([64 | value & 63]) + _varint(value >> 6) if value >= 64 else bytes([value])


def _line_table(unit_count: int, line_change: int, more_lines: int, column: int, end_column: int) -> bytes:
    """Gives every instruction one position, in the long form of CPython's location table."""

    def entry(change: int) -> bytes:
        signed = -change << 1 | 1 if change < 0 else change << 1
        return b"\xf0" + b"".join(map(_varint, (signed, more_lines, column + 1, end_column + 1)))

    return entry(line_change) + entry(0) * (unit_count - 1)


def make_stub(
    code: CodeType,
    cells: tuple[str, ...],
    callback: object,
    line: int,
    end_line: int,
    column: int,
    end_column: int,
) -> CodeType:
    """Code like `code` at this position, with its signature and these free variables, that evaluates `+callback`."""
    template = _template(len(cells))
    return template.replace(
        co_consts=tuple(callback if constant == "callback" else constant for constant in template.co_consts),
        co_argcount=code.co_argcount,
        co_posonlyargcount=code.co_posonlyargcount,
        co_kwonlyargcount=code.co_kwonlyargcount,
        co_flags=template.co_flags | code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS),
        co_varnames=code.co_varnames,
        co_nlocals=code.co_nlocals,
        co_freevars=cells,
        co_filename=code.co_filename,
        co_name=code.co_name,
        co_qualname=code.co_qualname,
        co_firstlineno=code.co_firstlineno,
        co_linetable=_line_table(
            len(template.co_code) // 2, line - code.co_firstlineno, max(end_line - line, 0), column, end_column
        ),
    )
