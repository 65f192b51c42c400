"""Makes a function with which CPython goes on in the middle of a loop that suture has begun.

Its code is the original's, between a prologue that fills the frame and jumps to the loop's header, and stubs that raise
`LoopLeft` where the loop ends. All jumps are relative, so the original's stay as they are.
"""

import inspect
import opcode
from collections.abc import Iterator
from types import FunctionType
from typing import Any

from .intrinsics import NOTHING

_PATCH_UNITS = 2
_FARTHEST_JUMP = 0xFFFF
_UNITS_IN_A_LOCATION = 8
_SAME_LINE = 0x80 | 13 << 3  # This starts an entry of the line table that has no columns.
_MORE_BITS = 0x40
_STARTS_ENTRY = 0x80


class LoopLeft(BaseException):
    """Its argument says at which of suture's instructions to go on. Its traceback has the frame, with the locals."""


def _instruction(name: str, argument: int = 0, least_bytes: int = 1) -> bytes:
    *high, low = argument.to_bytes(max(least_bytes, (argument.bit_length() + 7) // 8), "big")
    caches: Any = opcode._inline_cache_entries  # type: ignore[attr-defined]
    count = caches[opcode.opmap[name]] if isinstance(caches, list) else caches.get(name, 0)
    prefix = [byte for part in high for byte in (opcode.EXTENDED_ARG, part)]
    return bytes([*prefix, opcode.opmap[name], low, *(0, 0) * count])


def _with_prefixes(body: bytes | bytearray, unit: int) -> int:
    while unit > 0 and body[2 * unit - 2] == opcode.EXTENDED_ARG:
        unit -= 1
    return unit


def _lines_of(instructions: bytes | bytearray) -> bytes:
    units = len(instructions) // 2
    lengths = [min(_UNITS_IN_A_LOCATION, units - done) for done in range(0, units, _UNITS_IN_A_LOCATION)]
    return b"".join(bytes([_SAME_LINE | length - 1, 0]) for length in lengths)


def _numbers_in(table: bytes) -> Iterator[int]:
    number = 0
    for byte in table:
        number = number << 6 | byte & 0x3F
        if not byte & _MORE_BITS:
            yield number
            number = 0


def _shifted(exception_table: bytes, units: int) -> bytes:
    """Each entry has four numbers: its start, its length, its target and its depth."""
    table = bytearray()
    for position, number in enumerate(_numbers_in(exception_table)):
        number += units if position % 2 == 0 else 0
        digits = [number >> shift & 0x3F | _MORE_BITS for shift in reversed(range(0, number.bit_length() or 1, 6))]
        digits[0] |= _STARTS_ENTRY if position % 4 == 0 else 0
        digits[-1] &= ~_MORE_BITS
        table.extend(digits)
    return bytes(table)


def continuation(
    function: FunctionType, code: Any, header: int, exits: dict[int, int], local_count: int, slots: list[Any]
) -> FunctionType | None:
    """Returns a function without parameters that starts at the code unit `header`, or None if there can be none.

    `exits` maps code units to suture's instructions. `slots` has the locals and then the stack, and `NOTHING` is null.
    """
    body, constants = bytearray(code.co_code), list(code.co_consts)

    def load(constant: Any) -> bytes:
        constants.append(constant)
        return _instruction("LOAD_CONST", len(constants) - 1)

    def push(value: Any) -> bytes:
        # An iterator lets go of the value, which a constant would keep alive.
        return (
            _instruction("PUSH_NULL") if value is NOTHING else load(iter([value])) + _instruction("UNPACK_SEQUENCE", 1)
        )

    prologue = _instruction("RESUME")
    for position, value in enumerate(slots):
        prologue += push(value) + (_instruction("STORE_FAST", position) if position < local_count else b"")
    prologue += _instruction("JUMP_FORWARD", _with_prefixes(body, header))

    stubs = _instruction("NOP") * _PATCH_UNITS
    body += stubs
    for unit, pc in exits.items():
        start = _with_prefixes(code.co_code, unit)
        distance = len(body) // 2 - start - _PATCH_UNITS
        if distance > _FARTHEST_JUMP:
            return None
        body[2 * start : 2 * (start + _PATCH_UNITS)] = _instruction("JUMP_FORWARD", distance, _PATCH_UNITS)
        for cache in range(2 * (start + _PATCH_UNITS), len(body), 2):
            if body[cache] != opcode.opmap["CACHE"]:
                break
            body[cache] = opcode.opmap["NOP"]
        body += load(LoopLeft(pc)) + _instruction("RAISE_VARARGS", 1)

    # The first parameter stays, since `super()` looks for it.
    parameter_count = min(code.co_argcount, 1)
    patched = code.replace(
        co_code=prologue + bytes(body),
        co_consts=tuple(constants),
        co_argcount=parameter_count,
        co_posonlyargcount=0,
        co_kwonlyargcount=0,
        co_flags=code.co_flags & ~(inspect.CO_VARARGS | inspect.CO_VARKEYWORDS),
        co_stacksize=code.co_stacksize + 1,
        co_linetable=_lines_of(prologue) + code.co_linetable + _lines_of(body[len(code.co_code) :]),
        co_exceptiontable=_shifted(code.co_exceptiontable, len(prologue) // 2),
    )
    return FunctionType(patched, function.__globals__, None, (None,) * parameter_count, function.__closure__)
