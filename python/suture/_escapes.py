"""Reads in a method's bytecode what it does with a value, so that a twin knows where it may hand out a part.

A value *escapes* if it reaches anything that could keep it, or tell it from a stand-in. It does not escape by being
called, by having an attribute read or set, or by passing through a local variable. The items of a value count as the
value itself. An instruction that is not known here is an escape, so a gap costs speed and never changes a result.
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
# The instructions that start with these either only push or only pop, so their effect says whether they take a value.
_ONE_WAY = (
    *("LOAD_FAST", "LOAD_DEREF", "LOAD_CLOSURE", "LOAD_GLOBAL", "LOAD_CONST", "LOAD_SMALL_INT", "LOAD_COMMON_CONSTANT"),
    *("PUSH_NULL", "COPY", "POP_", "STORE_", "JUMP_", "END_FOR", "LIST_APPEND", "LIST_EXTEND", "SET_ADD", "MAP_ADD"),
    *("DICT_", "KW_NAMES", "PRECALL", "EXTENDED_ARG", "NOP", "NOT_TAKEN", "RESUME", "RETURN_GENERATOR"),
)
_EACH = -1

# A path leads from a value to the module in it: `_EACH` to the items of an iterator, and an index to a tuple's item.
_Path = tuple[int, ...]


class Fate(enum.IntEnum):
    """The furthest that a value can get from the function that holds it."""

    STAYS = enum.auto()
    IS_RETURNED = enum.auto()
    ESCAPES = enum.auto()


class _Step(NamedTuple):
    """An instruction, in the same terms for each version of CPython."""

    offset: int
    name: str
    argument: Any
    effect: int  # The change in the height of the stack.
    effect_of_jump: int | None = None


def _steps_in(code: CodeType) -> Iterator[_Step]:
    for each in dis.get_instructions(code):
        name = each.opname.replace("_BORROW", "").removesuffix("_CHECK")
        effect = dis.stack_effect(each.opcode, each.arg, jump=False)
        if name.count("_FAST") == 2:
            for half, variable in zip(name.split("_")[::2], each.argval, strict=True):
                yield _Step(each.offset, f"{half}_FAST", variable, 1 if half == "LOAD" else -1)
        elif name in ("PRECALL", "CALL"):  # CPython 3.11 divides the effect of a call between the two.
            yield _Step(each.offset, name, each.argval, -1 - each.argval if name == "CALL" else 0)
        elif each.opcode in dis.hasjrel:
            yield _Step(each.offset, name, each.argval, effect, dis.stack_effect(each.opcode, each.arg, jump=True))
        else:
            is_subscript = name == "BINARY_OP" and each.argrepr == "[]"
            yield _Step(each.offset, "BINARY_SUBSCR" if is_subscript else name, each.argval, effect)


def _takes(step: _Step, depth: int) -> bool:
    """Says whether the step may use the value that has `depth` others above it on the stack."""
    if step.name == "COPY":
        return bool(depth == step.argument - 1)
    if step.name.startswith(_ONE_WAY) or (step.name.startswith("BUILD_") and step.effect == 1):
        return depth + step.effect < 0
    return depth == 0 or depth + step.effect <= 0


def _is_callee(step: _Step, depth: int) -> bool:
    """The lowest two operands of a call are the callable and the slot for `self`."""
    return step.name in _CALLS and depth + step.effect >= -1


def _passes_on(step: _Step, callee: Any) -> bool:
    """The result is the operand, or it holds or is an item or attribute of that."""
    functions = ("getattr", "reversed", "enumerate", "zip")
    return step.name in (*_SUBSCRIPTS, "COPY", "GET_ITER", "FOR_ITER") or callee in functions


class _Flows:
    """Where the values of one code object go."""

    def __init__(self, code: CodeType) -> None:
        self.steps = list(_steps_in(code))
        self.offsets = [step.offset for step in self.steps]
        self.cells, self.free = code.co_cellvars, code.co_freevars
        self.inner = [each for each in code.co_consts if type(each) is CodeType]
        self.exposes_variables = any(step[1:3] in _READS_OF_ALL_VARIABLES for step in self.steps)
        self.callees: dict[int, Any] = {}
        for index, callee in self._find_callees():
            # A comprehension comes before its iterable, which is passed as `self`. Two names mean a conditional callee.
            known = self.callees.setdefault(index, callee)
            if known != callee and type(known) is not CodeType:
                self.callees[index] = None
        self.fates: dict[Any, Fate] = {}

    def _find_callees(self) -> Iterator[tuple[int, Any]]:
        """Gives for each call its global's name, its attribute's name after a dot, or its comprehension's code."""
        code = None
        for index, step in enumerate(self.steps):
            code = step.argument if type(step.argument) is CodeType else code
            if step.name in ("MAKE_FUNCTION", "SET_FUNCTION_ATTRIBUTE") and code and code.co_name in _COMPREHENSIONS:
                callee: Any = code
            elif step.name == "LOAD_GLOBAL" or step.name in _ATTRIBUTES:
                callee = step.argument if step.name == "LOAD_GLOBAL" else f".{step.argument}"
            else:
                continue
            yield from ((at, callee) for at, depth in self._users(index, 0) if _is_callee(self.steps[at], depth))

    def _users(self, index: int, depth: int) -> Iterator[tuple[int, int]]:
        """Follows a value that is at `depth` after a step. Gives the steps that take it, with its depth at each."""
        pending, seen = [(index + 1, depth)], set()
        while pending:
            index, depth = place = pending.pop()
            if place in seen:
                continue
            seen.add(place)
            step = self.steps[index]
            if step.name == "SWAP":
                pending.append((index + 1, {0: step.argument - 1, step.argument - 1: 0}.get(depth, depth)))
            elif _takes(step, depth):
                yield place
            else:
                if step.effect_of_jump is not None:
                    pending.append((bisect.bisect_left(self.offsets, step.argument), depth + step.effect_of_jump))
                if not step.name.startswith(_NEVER_FALL_THROUGH):
                    pending.append((index + 1, depth + step.effect))

    def of_result(self, index: int, path: _Path = (), depth: int = 0) -> Fate:
        if (key := (index, path, depth)) not in self.fates:
            self.fates[key] = Fate.ESCAPES  # This is the answer for a value that flows in a circle.
            uses = [self._of_use(at, depth_there, path) for at, depth_there in self._users(index, depth)]
            self.fates[key] = max(uses, default=Fate.STAYS)
        return self.fates[key]

    def _loads_of(self, name: str) -> list[int]:
        load = "LOAD_DEREF" if name in self.cells + self.free else "LOAD_FAST"
        return [index for index, step in enumerate(self.steps) if step.name == load and step.argument == name]

    def of_variable(self, name: str, path: _Path = ()) -> Fate:
        fates = [self.of_result(index, path) for index in self._loads_of(name)]
        fates += [_of_inner_variable(code, name, path) for code in self.inner if name in code.co_freevars]
        return Fate.ESCAPES if self.exposes_variables else max(fates, default=Fate.STAYS)

    def _of_use(self, index: int, depth: int, path: _Path) -> Fate:
        step = self.steps[index]
        if step.name in _CALLS:
            return self._of_call(index, depth, path)
        if step.name == "COPY":
            return max(self.of_result(index, path), self.of_result(index, path, depth + 1))
        if step.name in ("STORE_FAST", "STORE_DEREF") and (step.name == "STORE_DEREF") == (step.argument in self.cells):
            return self.of_variable(step.argument, path)
        if step.name == "GET_ITER" and path[:1] in ((), (_EACH,)):
            return self.of_result(index, path or (_EACH,))
        if step.name == "FOR_ITER" and path[:1] == (_EACH,):
            return self.of_result(index, path[1:])
        if step.name == "UNPACK_SEQUENCE" and path and path[0] != _EACH:
            return self.of_result(index, path[1:], path[0])
        if path:
            return Fate.ESCAPES
        if step.name in _SUBSCRIPTS and depth + step.effect == 0:
            return self.of_result(index)
        if step.name == "RETURN_VALUE":
            return Fate.IS_RETURNED
        is_harmless = depth == 0 and (step.name in _HARMLESS or step.name.endswith("_NONE"))
        return Fate.STAYS if is_harmless else Fate.ESCAPES

    def _of_call(self, index: int, depth: int, path: _Path) -> Fate:
        step, callee = self.steps[index], self.callees.get(index)
        if type(callee) is CodeType:
            return _of_inner_variable(callee, ".0", path)
        if _is_callee(step, depth):
            return Fate.ESCAPES if path else Fate.STAYS
        if step.name == "CALL_FUNCTION_EX" or path[:1] not in ((), (_EACH,)):
            return Fate.ESCAPES
        position = -2 - step.effect - depth
        if callee in _HARMLESS_FUNCTIONS and position == 0 and not path:
            return Fate.STAYS
        within = {"reversed": (), "enumerate": (1,), "zip": (position,)}.get(callee or "")
        return Fate.ESCAPES if within is None else self.of_result(index, (_EACH, *within, *path[1:]))

    def is_identified(self, name: str) -> bool:
        """Says whether the code shows the variable to `is` or `id`, or its type to `is` or `super`."""

        def is_shown(index: int, functions: tuple[str, ...], variables: tuple[str, ...]) -> bool:
            for at, _ in self._users(index, 0):
                step, callee = self.steps[at], self.callees.get(at)
                if step.name == "IS_OP" or callee in functions:
                    return True
                if callee == "type" and is_shown(at, ("id", "super"), variables):
                    return True
                is_copied = step.name in ("STORE_FAST", "STORE_DEREF") and step.argument not in variables
                loads = self._loads_of(step.argument) if is_copied else []
                if any(is_shown(load, functions, (*variables, step.argument)) for load in loads):
                    return True
            return False

        inner = [code for code in self.inner if name in code.co_freevars]
        is_shown_here = any(is_shown(index, ("id",), (name,)) for index in self._loads_of(name))
        return is_shown_here or any(_flows_of(code).is_identified(name) for code in inner)

    def is_called(self, starts: list[int], followed: Container[str]) -> bool:
        """Says whether a result of these steps, an item of it, or one of these attributes of either may be called."""
        places = [(index, 0) for index in starts]
        for place in places:
            for at, depth in self._users(*place):
                step, callee, onward = self.steps[at], self.callees.get(at), []
                if type(callee) is CodeType:
                    if _flows_of(callee).is_variable_called(".0", followed):
                        return True
                elif _is_callee(step, depth) or step.name == "RETURN_VALUE":
                    return True
                elif step.name in ("STORE_FAST", "STORE_DEREF"):
                    if self._is_called_inside(step.argument, followed):
                        return True
                    onward = [(load, 0) for load in self._loads_of(step.argument)]
                elif step.name == "UNPACK_SEQUENCE":
                    onward = [(at, each) for each in range(step.argument)]
                elif step.argument in followed if step.name in _ATTRIBUTES else _passes_on(step, callee):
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
        """CPython 3.11 makes some calls one instruction early."""
        index = bisect.bisect_right(self.offsets, frame.f_lasti) - 1
        return index + (self.steps[index].name == "PRECALL")


_flows: dict[int, _Flows] = {}  # It goes by identity, since a code object works out its hash each time.


def _flows_of(code: CodeType) -> _Flows:
    if id(code) not in _flows:
        _flows[id(code)] = _Flows(code)
        weakref.finalize(code, _flows.pop, id(code), None)
    return _flows[id(code)]


def _of_inner_variable(code: CodeType, name: str, path: _Path) -> Fate:
    """Any inner function but a comprehension may be kept, and its variables with it."""
    return _flows_of(code).of_variable(name, path) if code.co_name in _COMPREHENSIONS else Fate.ESCAPES


def fate_of_attribute(frame: FrameType, name: str) -> Fate:
    """What the frame does with the attribute that it is reading now. One that native code reads for it escapes."""
    flows = _flows_of(frame.f_code)
    step = flows.steps[index := flows.running(frame)]
    is_direct = step.argument == name if step.name in _ATTRIBUTES else flows.callees.get(index) == "getattr"
    return flows.of_result(index) if is_direct else Fate.ESCAPES


def fate_of_call(frame: FrameType, name: str) -> Fate:
    """What the frame does with the result of the method that it is calling now."""
    flows = _flows_of(frame.f_code)
    index = flows.running(frame)
    return flows.of_result(index) if flows.callees.get(index) == f".{name}" else Fate.ESCAPES


def fate_of_items(frame: FrameType) -> Fate:
    """What the frame does with the items of the container that it is indexing or starting a loop over."""
    flows = _flows_of(frame.f_code)
    name = flows.steps[index := flows.running(frame)].name
    if name == "GET_ITER":
        return flows.of_result(index, (_EACH,))
    return flows.of_result(index) if name in _SUBSCRIPTS else Fate.ESCAPES


def fate_of_self(code: CodeType) -> Fate:
    """`super()` passes `self` on without naming it."""
    is_named = code.co_argcount and "__class__" not in code.co_freevars
    return _flows_of(code).of_variable(code.co_varnames[0]) if is_named else Fate.ESCAPES


def attributes_of(code: CodeType, variable: str) -> Iterator[str | None]:
    """Gives the name of each attribute that the code reads or sets on the variable, and None for any other use."""
    steps = (step for step in _steps_in(code) if step.name not in ("EXTENDED_ARG", "COPY"))
    for load, use in itertools.pairwise(steps):
        if load.name in ("LOAD_FAST", "LOAD_DEREF") and load.argument == variable:
            yield use.argument if use.name in (*_ATTRIBUTES, "STORE_ATTR") else None
    for inner in code.co_consts:
        if type(inner) is CodeType and variable in inner.co_freevars:
            yield from attributes_of(inner, variable)


def calls_attribute(code: CodeType, name: str, followed: Container[str]) -> bool:
    """Says whether the code may call an attribute of this name, or something in it, while that cannot escape."""
    flows = _flows_of(code)
    reads = (index for index, step in enumerate(flows.steps) if step.name in _ATTRIBUTES and step.argument == name)
    is_here = any(flows.is_called([index], followed) and flows.of_result(index) < Fate.ESCAPES for index in reads)
    return is_here or any(calls_attribute(inner, name, followed) for inner in flows.inner)


def calls_only_by_name(code: CodeType) -> bool:
    """Says whether each callee is a global or an attribute, and so has its name among those of the code."""
    flows = _flows_of(code)
    calls = [index for index, step in enumerate(flows.steps) if step.name in _CALLS]
    return not flows.inner and all(type(flows.callees.get(index)) is str for index in calls)


def identifies_self(code: CodeType) -> bool:
    """Says whether the method's own code could tell a twin from its module."""
    # Most methods are ruled out here, which is far quicker than following their values.
    may_ask = dis.opmap["IS_OP"] in code.co_code[::2] or {"id", "type"} & {*code.co_names} or code.co_cellvars
    return bool(may_ask and code.co_argcount) and _flows_of(code).is_identified(code.co_varnames[0])
