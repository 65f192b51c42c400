"""Finds the methods of a module that its twin must not simply inherit."""

import dis
import functools
import inspect
from types import CodeType, FunctionType
from typing import Any

from ._escapes import attributes_of, identifies_self

_IS_RESUMABLE = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR


def _code_of(function: object) -> CodeType | None:
    return getattr(inspect.unwrap(function), "__code__", None) if type(function) is FunctionType else None


def _codes_in(code: CodeType) -> list[CodeType]:
    return [code, *(inner for each in code.co_consts if type(each) is CodeType for inner in _codes_in(each))]


def _names_in(code: CodeType) -> list[str]:
    return [name for each in _codes_in(code) for name in each.co_names]


def _is_getter(function: FunctionType) -> bool:
    """It only chooses among attributes, so it has nothing to compile, and its caller may want a part."""
    plain = ("RESUME", "LOAD_", "TO_BOOL", "POP_JUMP_", "JUMP_", "NOT_TAKEN", "NOP", "RETURN_")
    return all(each.opname.startswith(plain) for each in dis.get_instructions(function))


def _names_of_every_module(cls: type) -> set[str]:
    return {name for base in cls.__mro__ if base.__module__ == "torch.nn.modules.module" for name in vars(base)}


def steps_of_forward(cls: type) -> list[str]:
    """`forward`, and the methods that it names directly or through others, such as an autoencoder's `decode`.

    Whatever suits `forward` suits them, `fullgraph` too. That does not hold for a driver such as `generate`.
    """
    inherited = _names_of_every_module(cls)
    steps = ["forward"]
    for step in steps:
        for base in cls.__mro__:  # It may call the one that it overrides.
            code = _code_of(vars(base).get(step))
            for name in _names_in(code) if code else ():
                is_method = type(inspect.getattr_static(cls, name, None)) is FunctionType
                if is_method and name not in inherited and name not in steps and not name.startswith("_"):
                    steps.append(name)
    return ["forward", *(step for step in steps[1:] if not _is_getter(inspect.getattr_static(cls, step)))]


def _code_of_method(value: Any) -> CodeType | None:
    if type(value) is functools.cached_property:
        return _code_of(value.func)
    return _code_of(value.fget if type(value) is property else value)


def _reaches(cls: type, name: str, targets: set[str]) -> bool:
    """Says whether the method, or another that it calls, may use one of these attributes of `self`."""
    reached = [name]
    for each in reached:
        # It may call the one that it overrides, and its decorator may use `self` too.
        methods = [vars(base)[each] for base in cls.__mro__ if each in vars(base)]
        decorators = [method.__code__ for method in methods if type(method) is FunctionType]
        for code in {*map(_code_of_method, methods), *decorators}:
            for attribute in attributes_of(code, code.co_varnames[0]) if code and code.co_argcount else ():
                if attribute is None or attribute in targets:
                    return True
                if attribute not in reached:
                    reached.append(attribute)
    return False


def _takes_arguments(code: CodeType) -> bool:
    return code.co_argcount > 1 or bool(code.co_flags & inspect.CO_VARARGS)


def standalone_methods(module: Any) -> frozenset[str]:
    """The public methods that work on an argument with no help from `forward` or a submodule, as a CRF's `decode` does.

    Left to CPython as a driver is, they would run no compiled code at all.
    """
    cls = module.__class__
    inherited = _names_of_every_module(cls)
    submodules = vars(module).get("_modules", {}).keys()  # The mapping of a scripted module cannot be iterated.
    helpers = {*steps_of_forward(cls), *inherited, "_modules", *submodules}
    own = {name for base in cls.__mro__ if not base.__module__.startswith("torch.nn.") for name in vars(base)}
    codes = {name: _code_of(inspect.getattr_static(cls, name)) for name in own - helpers if not name.startswith("_")}
    return frozenset(
        name
        for name, code in codes.items()
        if code and _takes_arguments(code) and not code.co_flags & _IS_RESUMABLE and not _reaches(cls, name, helpers)
    )


def methods_of_identity(cls: type) -> set[str]:
    """The methods and properties that ask which object `self` is, as `type(self) is Model` does."""
    return {
        name
        for base in cls.__mro__
        if not base.__module__.startswith("torch.nn.")
        for name, value in vars(base).items()
        if (code := _code_of_method(value)) and identifies_self(code)
        if _code_of_method(inspect.getattr_static(cls, name))
    }
