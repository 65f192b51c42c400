"""Finds from a function's bytecode how large its arguments may be if it is to meet no floating-point error.

Python's arithmetic is silent about an overflow or a NaN, but leaves the processor's flags set, of which `np.vectorize`
then warns. If no number that a function reads is above some B >= 2, a sum or product of k of them is at most B ** k.
That k is the *degree*. A loop, a division by a variable or an unknown call has none.
"""

import dis
import math
import re
from collections.abc import Iterator
from types import CodeType
from typing import Any

# On finite numbers, these raise or give no more than `_LEAST_BOUND` or the size of an argument.
TAME_BUILTINS = {each.__name__: each for each in (abs, bool, float, int, max, min)}
_TAME_MATH = ("acos", "asin", "atan", "ceil", "cos", "erf", "fabs", "floor", "log10", "log2", "sin", "sqrt", "tanh")
_MATH_CONSTANTS = ("e", "pi", "tau")
_LEAST_BOUND = 2048.0

_INERT = re.compile(
    "RESUME|NOP|NOT_TAKEN|POP_TOP|PUSH_NULL|PRECALL|CALL|COPY|SWAP|BUILD_TUPLE|COMPARE_OP|TO_BOOL|UNARY_(NOT|NEGATIVE)"
)
_FORWARD_JUMP = re.compile("JUMP_FORWARD|(POP_)?JUMP(_FORWARD)?_IF_(TRUE|FALSE)(_OR_POP)?")
_LOCAL_ACCESS = re.compile("(LOAD|STORE)_FAST")


def _steps(code: CodeType) -> Iterator[tuple[str, Any]]:
    """Yields the instructions in a form that every version of Python shares."""
    for each in dis.get_instructions(code):
        if each.is_jump_target:
            yield "LABEL", each.offset
        if _FORWARD_JUMP.fullmatch(each.opname) and each.argval > each.offset:
            yield "JUMP", each.argval
        elif (accesses := _LOCAL_ACCESS.findall(each.opname)) and "CHECK" not in each.opname:
            yield from zip(accesses, each.argval if len(accesses) > 1 else [each.argval], strict=True)
        elif each.opname in ("LOAD_CONST", "LOAD_SMALL_INT", "RETURN_CONST"):
            yield "CONSTANT", each.argval
        elif each.opname == "BINARY_OP":
            yield each.argrepr.rstrip("="), None
        else:
            yield each.opname, each.argval


def growth_of(code: CodeType) -> tuple[int, float, tuple[str, ...]] | None:
    """Returns a function's degree, its largest constant and the globals that it reads, or None if it has no degree."""
    if code.co_exceptiontable or code.co_kwonlyargcount:
        return None
    degrees = dict.fromkeys(code.co_varnames, 1)
    at_labels: dict[int, int] = {}
    names: dict[str, None] = {}
    degree, highest, largest = 0, 1, _LEAST_BOUND
    before = ""
    operand: Any = None
    for step, argument in _steps(code):
        if before in ("STORE", "RETURN_VALUE") and step != "STORE":
            degree = 0  # A new statement starts.
        if step == "JUMP":
            at_labels[argument] = max(at_labels.get(argument, 0), degree)
        elif step == "LABEL":
            degree = max(at_labels.get(argument, 0), degree)
        elif step == "LOAD":
            degree += degrees[argument]
        elif step == "STORE" and before != "COPY":
            degrees[argument] = max(degrees[argument], degree)
        elif step == "CONSTANT" and type(argument) in (bool, int, float) and abs(argument) < math.inf:
            degree, largest = degree + 1, max(largest, abs(argument))
        elif step == "LOAD_GLOBAL":
            degree, names[argument] = degree + 1, None
        elif (
            step in ("LOAD_ATTR", "LOAD_METHOD")
            and (before, operand) == ("LOAD_GLOBAL", "math")
            and argument in _TAME_MATH + _MATH_CONSTANTS
        ):
            pass
        elif step == "/" and before == "CONSTANT" and operand:
            largest = max(largest, 1 / abs(operand))
        elif step == "**" and before == "CONSTANT" and type(operand) is int and operand > 0:
            degree *= operand
        elif step not in ("+", "-", "*", "RETURN_VALUE") and not _INERT.fullmatch(step):
            return None
        before, operand, highest = step, argument, max(highest, degree)
    return highest, largest, tuple(names)
