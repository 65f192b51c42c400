"""Escape analysis on a method's bytecode, which tells a proxy where it may hand out a submodule proxy.

A value *escapes* if it reaches anything that could keep it, or that could tell a proxy from the original. It does not
escape by being called, by having an attribute read or set, or by passing through a local variable. The items of a value
count as the value itself. An unknown instruction counts as an escape, so a gap in this analysis costs speed and never
changes a result.
"""

import bisect
import dis
import enum
import itertools
import weakref
from collections.abc import Container, Iterator
from types import CodeType, FrameType
from typing import Any, NamedTuple

_CALLS = ("CALL", "CALL_KW", "CALL_FUNCTION_EX")
_ATTRIBUTES = ("LOAD_ATTR", "LOAD_METHOD")
_SUBSCRIPTS = ("BINARY_SUBSCR", "BINARY_SLICE")
_HARMLESS = (*_ATTRIBUTES, "STORE_ATTR", "DELETE_ATTR", "POP_TOP")
_HARMLESS_FUNCTIONS = ("getattr", "hasattr", "isinstance", "len")
_READS_OF_ALL_VARIABLES = [("LOAD_GLOBAL", name) for name in ("locals", "eval", "exec")]
_COMPREHENSIONS = ("<listcomp>", "<setcomp>", "<dictcomp>", "<genexpr>")
_NEVER_FALL_THROUGH = ("JUMP_FORWARD", "JUMP_BACKWARD", "RETURN_VALUE", "RETURN_CONST", "RAISE_", "RERAISE")
# Instructions with these prefixes either only push or only pop, so their stack effect says which values they consume.
_ONE_WAY = (
    *("LOAD_FAST", "LOAD_DEREF", "LOAD_CLOSURE", "LOAD_GLOBAL", "LOAD_CONST", "LOAD_SMALL_INT", "LOAD_COMMON_CONSTANT"),
    *("PUSH_NULL", "COPY", "POP_", "STORE_", "JUMP_", "END_FOR", "LIST_APPEND", "LIST_EXTEND", "SET_ADD", "MAP_ADD"),
    *("DICT_", "KW_NAMES", "PRECALL", "EXTENDED_ARG", "NOP", "NOT_TAKEN", "RESUME", "RETURN_GENERATOR"),
)
_EACH = -1

# A path leads from a value to the module inside it. `_EACH` selects an iterator's items, and an index selects one item
# of a tuple.
_Path = tuple[int, ...]


class Fate(enum.IntEnum):
    """The furthest that a value can get from the function that holds it."""

    STAYS = enum.auto()
    IS_RETURNED = enum.auto()
    ESCAPES = enum.auto()


class _Instruction(NamedTuple):
    """A bytecode instruction, in a form that is the same for all versions of CPython."""

    offset: int
    name: str
    argument: Any
    effect: int  # This is the change in the stack's height if the instruction does not jump.
    effect_of_jump: int | None = None


def _instructions_in(code: CodeType) -> Iterator[_Instruction]:
    for each in dis.get_instructions(code):
        name = each.opname.replace("_BORROW", "").removesuffix("_CHECK")
        effect = dis.stack_effect(each.opcode, each.arg, jump=False)
        if name.count("_FAST") == 2:
            for half, variable in zip(name.split("_")[::2], each.argval, strict=True):
                yield _Instruction(each.offset, f"{half}_FAST", variable, 1 if half == "LOAD" else -1)
        elif name in ("PRECALL", "CALL"):  # CPython 3.11 divides the effect of a call between the two.
            yield _Instruction(each.offset, name, each.argval, -1 - each.argval if name == "CALL" else 0)
        elif each.opcode in dis.hasjrel:
            yield _Instruction(
                each.offset, name, each.argval, effect, dis.stack_effect(each.opcode, each.arg, jump=True)
            )
        else:
            is_subscript = name == "BINARY_OP" and each.argrepr == "[]"
            yield _Instruction(each.offset, "BINARY_SUBSCR" if is_subscript else name, each.argval, effect)


def _takes(instruction: _Instruction, depth: int) -> bool:
    """Returns whether the instruction may consume the value that has `depth` others above it on the stack."""
    if instruction.name == "COPY":
        return bool(depth == instruction.argument - 1)
    if instruction.name.startswith(_ONE_WAY) or (instruction.name.startswith("BUILD_") and instruction.effect == 1):
        return depth + instruction.effect < 0
    return depth == 0 or depth + instruction.effect <= 0


def _is_callee(instruction: _Instruction, depth: int) -> bool:
    """Returns whether the value at `depth` is one of a call's two lowest operands: the callable, or `self`."""
    return instruction.name in _CALLS and depth + instruction.effect >= -1


def _passes_on(instruction: _Instruction, callee: Any) -> bool:
    """Returns whether the instruction's result is its operand, holds it, or is an item or attribute of it."""
    functions = ("getattr", "reversed", "enumerate", "zip")
    return instruction.name in (*_SUBSCRIPTS, "COPY", "GET_ITER", "FOR_ITER") or callee in functions


class _DataFlow:
    """Follows the values of one code object from the instructions that produce them to those that use them."""

    def __init__(self, code: CodeType) -> None:
        self.instructions = list(_instructions_in(code))
        self.offsets = [instruction.offset for instruction in self.instructions]
        self.cells, self.free = code.co_cellvars, code.co_freevars
        self.inner = [each for each in code.co_consts if type(each) is CodeType]
        self.exposes_variables = any(instruction[1:3] in _READS_OF_ALL_VARIABLES for instruction in self.instructions)
        self.callees: dict[int, Any] = {}
        for index, callee in self._find_callees():
            # A comprehension's function comes before its iterable, which is passed in the slot for `self`, so the first
            # callee stands. Otherwise two callees mean that the call is conditional.
            known = self.callees.setdefault(index, callee)
            if known != callee and type(known) is not CodeType:
                self.callees[index] = None
        self.fates: dict[Any, Fate] = {}

    def _find_callees(self) -> Iterator[tuple[int, Any]]:
        """Yields the index of each call with its callee: a global's name, ".attribute", or a comprehension's code."""
        code = None
        for index, instruction in enumerate(self.instructions):
            code = instruction.argument if type(instruction.argument) is CodeType else code
            if (
                instruction.name in ("MAKE_FUNCTION", "SET_FUNCTION_ATTRIBUTE")
                and code
                and code.co_name in _COMPREHENSIONS
            ):
                callee: Any = code
            elif instruction.name == "LOAD_GLOBAL" or instruction.name in _ATTRIBUTES:
                callee = instruction.argument if instruction.name == "LOAD_GLOBAL" else f".{instruction.argument}"
            else:
                continue
            yield from ((at, callee) for at, depth in self._users(index, 0) if _is_callee(self.instructions[at], depth))

    def _users(self, index: int, depth: int) -> Iterator[tuple[int, int]]:
        """Yields the index and stack depth of each use of the value that is at `depth` after instruction `index`."""
        pending, seen = [(index + 1, depth)], set()
        while pending:
            index, depth = place = pending.pop()
            if place in seen:
                continue
            seen.add(place)
            instruction = self.instructions[index]
            if instruction.name == "SWAP":
                pending.append(
                    (index + 1, {0: instruction.argument - 1, instruction.argument - 1: 0}.get(depth, depth))
                )
            elif _takes(instruction, depth):
                yield place
            else:
                if instruction.effect_of_jump is not None:
                    pending.append(
                        (bisect.bisect_left(self.offsets, instruction.argument), depth + instruction.effect_of_jump)
                    )
                if not instruction.name.startswith(_NEVER_FALL_THROUGH):
                    pending.append((index + 1, depth + instruction.effect))

    def of_result(self, index: int, path: _Path = (), depth: int = 0) -> Fate:
        if (key := (index, path, depth)) not in self.fates:
            self.fates[key] = Fate.ESCAPES  # A value that flows in a cycle finds this conservative answer.
            uses = [self._of_use(at, depth_there, path) for at, depth_there in self._users(index, depth)]
            self.fates[key] = max(uses, default=Fate.STAYS)
        return self.fates[key]

    def _loads_of(self, name: str) -> list[int]:
        load = "LOAD_DEREF" if name in self.cells + self.free else "LOAD_FAST"
        return [
            index
            for index, instruction in enumerate(self.instructions)
            if instruction.name == load and instruction.argument == name
        ]

    def of_variable(self, name: str, path: _Path = ()) -> Fate:
        fates = [self.of_result(index, path) for index in self._loads_of(name)]
        fates += [_of_inner_variable(code, name, path) for code in self.inner if name in code.co_freevars]
        return Fate.ESCAPES if self.exposes_variables else max(fates, default=Fate.STAYS)

    def _of_use(self, index: int, depth: int, path: _Path) -> Fate:
        instruction = self.instructions[index]
        if instruction.name in _CALLS:
            return self._of_call(index, depth, path)
        if instruction.name == "COPY":
            return max(self.of_result(index, path), self.of_result(index, path, depth + 1))
        if instruction.name in ("STORE_FAST", "STORE_DEREF") and (instruction.name == "STORE_DEREF") == (
            instruction.argument in self.cells
        ):
            return self.of_variable(instruction.argument, path)
        if instruction.name == "GET_ITER" and path[:1] in ((), (_EACH,)):
            return self.of_result(index, path or (_EACH,))
        if instruction.name == "FOR_ITER" and path[:1] == (_EACH,):
            return self.of_result(index, path[1:])
        if instruction.name == "UNPACK_SEQUENCE" and path and path[0] != _EACH:
            return self.of_result(index, path[1:], path[0])
        if path:
            return Fate.ESCAPES
        if instruction.name in _SUBSCRIPTS and depth + instruction.effect == 0:
            return self.of_result(index)
        if instruction.name == "RETURN_VALUE":
            return Fate.IS_RETURNED
        is_harmless = depth == 0 and (instruction.name in _HARMLESS or instruction.name.endswith("_NONE"))
        return Fate.STAYS if is_harmless else Fate.ESCAPES

    def _of_call(self, index: int, depth: int, path: _Path) -> Fate:
        instruction, callee = self.instructions[index], self.callees.get(index)
        if type(callee) is CodeType:
            return _of_inner_variable(callee, ".0", path)
        if _is_callee(instruction, depth):
            return Fate.ESCAPES if path else Fate.STAYS
        if instruction.name == "CALL_FUNCTION_EX" or path[:1] not in ((), (_EACH,)):
            return Fate.ESCAPES
        position = -2 - instruction.effect - depth
        if callee in _HARMLESS_FUNCTIONS and position == 0 and not path:
            return Fate.STAYS
        within = {"reversed": (), "enumerate": (1,), "zip": (position,)}.get(callee or "")
        return Fate.ESCAPES if within is None else self.of_result(index, (_EACH, *within, *path[1:]))

    def is_identified(self, name: str) -> bool:
        """Returns whether the code passes the variable to `is` or `id`, or its type to `is`, `id` or `super`."""

        def is_shown(index: int, functions: tuple[str, ...], variables: tuple[str, ...]) -> bool:
            for at, _ in self._users(index, 0):
                instruction, callee = self.instructions[at], self.callees.get(at)
                if instruction.name == "IS_OP" or callee in functions:
                    return True
                if callee == "type" and is_shown(at, ("id", "super"), variables):
                    return True
                is_copied = instruction.name in ("STORE_FAST", "STORE_DEREF") and instruction.argument not in variables
                loads = self._loads_of(instruction.argument) if is_copied else []
                if any(is_shown(load, functions, (*variables, instruction.argument)) for load in loads):
                    return True
            return False

        inner = [code for code in self.inner if name in code.co_freevars]
        is_shown_here = any(is_shown(index, ("id",), (name,)) for index in self._loads_of(name))
        return is_shown_here or any(_flows_of(code).is_identified(name) for code in inner)

    def is_called(self, starts: list[int], followed: Container[str]) -> bool:
        """Returns whether a result of `starts`, an item of it, or a `followed` attribute of either may be called."""
        places = [(index, 0) for index in starts]
        for place in places:
            for at, depth in self._users(*place):
                instruction, callee, onward = self.instructions[at], self.callees.get(at), []
                if type(callee) is CodeType:
                    if _flows_of(callee).is_variable_called(".0", followed):
                        return True
                elif _is_callee(instruction, depth) or instruction.name == "RETURN_VALUE":
                    return True
                elif instruction.name in ("STORE_FAST", "STORE_DEREF"):
                    if self._is_called_inside(instruction.argument, followed):
                        return True
                    onward = [(load, 0) for load in self._loads_of(instruction.argument)]
                elif instruction.name == "UNPACK_SEQUENCE":
                    onward = [(at, each) for each in range(instruction.argument)]
                elif (
                    instruction.argument in followed
                    if instruction.name in _ATTRIBUTES
                    else _passes_on(instruction, callee)
                ):
                    onward = [(at, 0)]
                places += [each for each in onward if each not in places]
        return False

    def _is_called_inside(self, name: str, followed: Container[str]) -> bool:
        return any(
            _flows_of(code).is_variable_called(name, followed) for code in self.inner if name in code.co_freevars
        )

    def is_variable_called(self, name: str, followed: Container[str]) -> bool:
        return self.is_called(self._loads_of(name), followed) or self._is_called_inside(name, followed)

    def running(self, frame: FrameType) -> int:
        """Returns the index of the frame's current instruction. CPython 3.11 makes some calls early, in PRECALL."""
        index = bisect.bisect_right(self.offsets, frame.f_lasti) - 1
        return index + (self.instructions[index].name == "PRECALL")


_flows: dict[int, _DataFlow] = {}  # The key is the code's id, since a code object recomputes its hash each time.


def _flows_of(code: CodeType) -> _DataFlow:
    if id(code) not in _flows:
        _flows[id(code)] = _DataFlow(code)
        weakref.finalize(code, _flows.pop, id(code), None)
    return _flows[id(code)]


def _of_inner_variable(code: CodeType, name: str, path: _Path) -> Fate:
    """Returns the fate of an inner function's variable. Any such function but a comprehension may be kept."""
    return _flows_of(code).of_variable(name, path) if code.co_name in _COMPREHENSIONS else Fate.ESCAPES


def fate_of_attribute(frame: FrameType, name: str) -> Fate:
    """Returns the fate of the attribute that the frame is reading now. It escapes if native code does the reading."""
    flows = _flows_of(frame.f_code)
    instruction = flows.instructions[index := flows.running(frame)]
    is_direct = (
        instruction.argument == name if instruction.name in _ATTRIBUTES else flows.callees.get(index) == "getattr"
    )
    return flows.of_result(index) if is_direct else Fate.ESCAPES


def fate_of_call(frame: FrameType, name: str) -> Fate:
    """Returns the fate of the result of the method that the frame is calling now."""
    flows = _flows_of(frame.f_code)
    index = flows.running(frame)
    return flows.of_result(index) if flows.callees.get(index) == f".{name}" else Fate.ESCAPES


def fate_of_items(frame: FrameType) -> Fate:
    """Returns the fate of the items of the container that the frame is indexing, or starting to loop over."""
    flows = _flows_of(frame.f_code)
    name = flows.instructions[index := flows.running(frame)].name
    if name == "GET_ITER":
        return flows.of_result(index, (_EACH,))
    return flows.of_result(index) if name in _SUBSCRIPTS else Fate.ESCAPES


def fate_of_self(code: CodeType) -> Fate:
    """Returns the fate of a method's `self`. It escapes if the method uses `super()`, which passes it implicitly."""
    is_named = code.co_argcount and "__class__" not in code.co_freevars
    return _flows_of(code).of_variable(code.co_varnames[0]) if is_named else Fate.ESCAPES


def attributes_of(code: CodeType, variable: str) -> Iterator[str | None]:
    """Yields the name of each attribute that the code reads or sets on the variable, and None for any other use."""
    instructions = (
        instruction for instruction in _instructions_in(code) if instruction.name not in ("EXTENDED_ARG", "COPY")
    )
    for load, use in itertools.pairwise(instructions):
        if load.name in ("LOAD_FAST", "LOAD_DEREF") and load.argument == variable:
            yield use.argument if use.name in (*_ATTRIBUTES, "STORE_ATTR") else None
    for inner in code.co_consts:
        if type(inner) is CodeType and variable in inner.co_freevars:
            yield from attributes_of(inner, variable)


def calls_attribute(code: CodeType, name: str, followed: Container[str]) -> bool:
    """Returns whether the code may call the attribute `name`, or something in it, without letting it escape."""
    flows = _flows_of(code)
    reads = (
        index
        for index, instruction in enumerate(flows.instructions)
        if instruction.name in _ATTRIBUTES and instruction.argument == name
    )
    is_here = any(flows.is_called([index], followed) and flows.of_result(index) < Fate.ESCAPES for index in reads)
    return is_here or any(calls_attribute(inner, name, followed) for inner in flows.inner)


def calls_only_by_name(code: CodeType) -> bool:
    """Returns whether every callee is a global or an attribute, and so is named in `co_names`."""
    flows = _flows_of(code)
    calls = [index for index, instruction in enumerate(flows.instructions) if instruction.name in _CALLS]
    return not flows.inner and all(type(flows.callees.get(index)) is str for index in calls)


def identifies_self(code: CodeType) -> bool:
    """Returns whether the method's own code could tell a proxy from the original module."""
    # This test rules out most methods, and is far quicker than the data-flow analysis.
    may_ask = dis.opmap["IS_OP"] in code.co_code[::2] or {"id", "type"} & {*code.co_names} or code.co_cellvars
    return bool(may_ask and code.co_argcount) and _flows_of(code).is_identified(code.co_varnames[0])
