"""Classifies the methods of a module, to find those that its proxy must not simply inherit."""

import dis
import functools
import inspect
from types import CodeType, FunctionType
from typing import Any

from .escape_analysis import attributes_of, calls_attribute, identifies_self

_IS_RESUMABLE = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
# The methods in `_IDLE` lead to no compiled code: they list the tensors and submodules themselves, or set a flag.
_LISTINGS = {prefix + name for prefix in ("", "named_") for name in ("parameters", "buffers", "children", "modules")}
_IDLE = {*_LISTINGS, "eval", "train"}


def _code_of(function: object) -> CodeType | None:
    return getattr(inspect.unwrap(function), "__code__", None) if type(function) is FunctionType else None


def _codes_in(code: CodeType) -> list[CodeType]:
    return [code, *(inner for each in code.co_consts if type(each) is CodeType for inner in _codes_in(each))]


def _names_in(code: CodeType) -> list[str]:
    return [name for each in _codes_in(code) for name in each.co_names]


def _is_getter(function: FunctionType) -> bool:
    """Returns whether the function only chooses among attributes.

    Such a method has nothing to compile. It is left to CPython, where it can give its caller a submodule proxy.
    """
    plain = ("RESUME", "LOAD_", "TO_BOOL", "POP_JUMP_", "JUMP_", "NOT_TAKEN", "NOP", "RETURN_")
    return all(each.opname.startswith(plain) for each in dis.get_instructions(function))


def _names_of_every_module(cls: type) -> set[str]:
    return {name for base in cls.__mro__ if base.__module__ == "torch.nn.modules.module" for name in vars(base)}


def forward_methods(cls: type) -> list[str]:
    """Returns `forward` and the public methods that it refers to, even indirectly, such as an autoencoder's `decode`.

    Settings that suit `forward`, including `fullgraph`, suit these too. That does not hold for a method that calls
    `forward`, such as `generate`.
    """
    inherited = _names_of_every_module(cls)
    methods = ["forward"]
    for method in methods:
        for base in cls.__mro__:  # A method may call the one that it overrides.
            code = _code_of(vars(base).get(method))
            for name in _names_in(code) if code else ():
                is_method = type(inspect.getattr_static(cls, name, None)) is FunctionType
                if is_method and name not in inherited and name not in methods and not name.startswith("_"):
                    methods.append(name)
    return ["forward", *(method for method in methods[1:] if not _is_getter(inspect.getattr_static(cls, method)))]


def _code_of_method(value: Any) -> CodeType | None:
    if type(value) is functools.cached_property:
        return _code_of(value.func)
    return _code_of(value.fget if type(value) is property else value)


def _own_names(cls: type) -> set[str]:
    return {name for base in cls.__mro__ if not base.__module__.startswith("torch.nn.") for name in vars(base)}


def public_methods(cls: type) -> set[str]:
    """Returns the public methods that the class adds to `torch.nn.Module`, except generators and coroutines."""
    names = (name for name in _own_names(cls) - _names_of_every_module(cls) - _IDLE if not name.startswith("_"))
    codes = {name: _code_of(inspect.getattr_static(cls, name)) for name in names}
    return {name for name, code in codes.items() if code and not code.co_flags & _IS_RESUMABLE}


def _submodules_of(module: Any) -> dict[str, Any]:
    return dict(vars(module).get("_modules", {}).items())  # The mapping of a scripted module cannot be iterated.


class _Methods:
    """Predicts what the methods of a module would do if they ran in CPython, with the proxy as `self`."""

    def __init__(self, module: Any) -> None:
        self.cls, self.submodules = module.__class__, _submodules_of(module)
        self.helpers = {*forward_methods(self.cls), *_names_of_every_module(self.cls), "_modules"} - _IDLE
        tensors = (vars(module).get(kind, {}).keys() for kind in ("_parameters", "_buffers"))
        self.ways_to_tensors = _LISTINGS.union(self.submodules, *tensors)

    @functools.cached_property
    def ways_to_compiled_code(self) -> set[str]:
        """The names of the attributes through which a submodule may lead to compiled code."""
        names, modules = {"forward", "__call__"}, {id(each): each for each in self.submodules.values()}
        pending = [each for each in modules.values() if each is not None]
        for module in pending:
            children = _submodules_of(module)
            names |= children.keys()
            pending += [
                modules.setdefault(id(x), x) for x in children.values() if x is not None and id(x) not in modules
            ]
        for cls in {type(module) for module in pending}:
            names |= {name for name in _own_names(cls) if _code_of_method(inspect.getattr_static(cls, name))}
        return names

    def attributes_used_by(self, name: str) -> list[str] | None:
        """Returns the attributes of `self` that a method uses, directly or through other methods.

        It returns None if the method may reach compiled code, passes `self` on, or manages the module through the
        methods of `torch.nn.Module`.
        """
        reached = [name]
        for each in reached:
            # A method may call the one that it overrides, and its decorator may use `self` too.
            methods = [vars(base)[each] for base in self.cls.__mro__ if each in vars(base) and each not in _IDLE]
            decorators = [method.__code__ for method in methods if type(method) is FunctionType]
            codes = (*map(_code_of_method, methods), *decorators)
            for code in {code for code in codes if code and code.co_argcount}:
                for attribute in attributes_of(code, code.co_varnames[0]):
                    if attribute is None or attribute in self.helpers:
                        return None
                    if attribute in self.submodules and calls_attribute(code, attribute, self.ways_to_compiled_code):
                        return None
                    if attribute not in reached:
                        reached.append(attribute)
        return reached

    def stands_alone(self, name: str) -> bool:
        method = inspect.getattr_static(self.cls, name)
        code = _code_of(method)
        if not code or (used := self.attributes_used_by(name)) is None:
            return False
        takes_arguments = code.co_argcount > 1 or bool(code.co_flags & inspect.CO_VARARGS)
        return takes_arguments or (not self.ways_to_tensors.isdisjoint(used) and not _is_getter(method))


def standalone_methods(module: Any) -> frozenset[str]:
    """Returns the public methods that compute without calling `forward` or a submodule, as a CRF's `decode` does.

    If they were left to CPython, they would run no compiled code at all.
    """
    methods = _Methods(module)
    return frozenset(filter(methods.stands_alone, public_methods(methods.cls) - methods.helpers))


def identity_methods(cls: type) -> set[str]:
    """Returns the methods and properties that ask which object `self` is, as `type(self) is Model` does."""
    return {
        name
        for base in cls.__mro__
        if not base.__module__.startswith("torch.nn.")
        for name, value in vars(base).items()
        if (code := _code_of_method(value)) and identifies_self(code)
        if _code_of_method(inspect.getattr_static(cls, name))
    }
