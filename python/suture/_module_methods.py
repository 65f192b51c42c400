"""Reads the code of a module's class, to choose how a compiled module runs each method."""

import dis
import inspect
import itertools
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import Any

from ._prelude import LIBRARY_FOLDERS


def _codes_in(code: CodeType) -> list[CodeType]:
    return [code, *(inner for each in code.co_consts if type(each) is CodeType for inner in _codes_in(each))]


def _names_in(code: CodeType) -> list[str]:
    return [name for each in _codes_in(code) for name in each.co_names]


def steps_of_forward(cls: type) -> list[str]:
    """`forward`, and the methods that it names directly or through others, such as an autoencoder's `decode`.

    Whatever suits `forward` suits them, `fullgraph` too. That does not hold for a driver such as `generate`.
    """
    inherited = {name for base in cls.__mro__ if base.__module__ == "torch.nn.modules.module" for name in vars(base)}
    steps = ["forward"]
    for step in steps:
        for base in cls.__mro__:  # It may call the one that it overrides.
            function = vars(base).get(step)
            code = getattr(inspect.unwrap(function), "__code__", None) if type(function) is FunctionType else None
            for name in _names_in(code) if code else ():
                is_method = type(inspect.getattr_static(cls, name, None)) is FunctionType
                if is_method and name not in inherited and name not in steps and not name.startswith("_"):
                    steps.append(name)
    return steps


def _own_functions(candidates: list[Any]) -> Iterator[FunctionType]:
    """Gives those that the program itself has written, without their decorators."""
    for candidate in candidates:
        is_descriptor = type(candidate) in (staticmethod, classmethod)
        function = candidate.__func__ if is_descriptor else candidate.fget if type(candidate) is property else candidate
        function = inspect.unwrap(function) if type(function) is FunctionType else None
        if type(function) is FunctionType and not function.__code__.co_filename.startswith(LIBRARY_FOLDERS):
            yield function


def _asks_for_identity(code: CodeType) -> bool:
    """Says whether it uses `type` or `id`, or `is` with anything but a constant."""
    return any(
        (step.opname == "LOAD_GLOBAL" and step.argval in ("type", "id"))
        or (step.opname == "IS_OP" and previous.opname != "LOAD_CONST")
        for previous, step in itertools.pairwise(dis.get_instructions(code))
    )


def methods_that_ask_for_identity(cls: type) -> dict[str, set[str]]:
    """Finds the program's own methods and properties that could tell a submodule from its twin, directly or through
    the functions that they name. With each go all the names that this code uses.

    Those of installed packages are left out, since a driver such as `generate` would take too long to trace.
    """
    steps, found = steps_of_forward(cls), {}

    def definitions(name: str) -> list[Any]:
        return [] if name in steps else [vars(base)[name] for base in cls.__mro__ if name in vars(base)]

    for method in {name for base in cls.__mro__ for name in vars(base) if not name.startswith("__")}:
        functions = list(_own_functions(definitions(method)[:1]))
        names: set[str] = set()
        for function in functions:
            for name in _names_in(function.__code__):
                names.add(name)
                named = _own_functions([*definitions(name), function.__globals__.get(name)])
                functions += [each for each in named if each not in functions]
        if any(_asks_for_identity(code) for function in functions for code in _codes_in(function.__code__)):
            found[method] = names
    return found
