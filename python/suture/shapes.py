"""The compiler's reasoning about symbolic sizes, for custom backends.

A `ShapeEnv` makes symbols, which Python's operators combine. It answers a question about them from what it knows, or
else from the symbols' hints, and then records a guard: the answer holds for the arguments that pass the guards.
"""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar, overload

import numpy as np

from . import _core
from ._marks import NO_MAX, NO_MIN, POLICIES, Policy, integer
from .errors import CompileError, ShapeError

__all__ = [
    "DataDependentError",
    "Layout",
    "NewGuardError",
    "Policy",
    "ShapeEnv",
    "SymBool",
    "SymFloat",
    "SymInt",
    "Symbolic",
    "maximum",
    "minimum",
]

_Value = TypeVar("_Value", bound="Symbolic")
_DROP, _THROW = 1, 2  # In these modes of the native ShapeEnv, a new guard is dropped or raises.


class DataDependentError(ShapeError):
    """The answer depends on the value of an unbacked symbol."""

    code = "B017"


class NewGuardError(CompileError):
    """A question needs a guard inside `ShapeEnv.forbid_guards`."""


def _operator(name: str, reflected: bool = False) -> Callable[["Symbolic", Any], Any]:
    def apply(self: "Symbolic", other: Any) -> Any:
        if not isinstance(other, Symbolic | int | float | np.integer | np.floating | np.bool_):
            return NotImplemented
        if isinstance(other, bool | np.bool_) and not isinstance(self, SymBool):
            other = int(other)
        left, right = self._native, self.env._unwrap(other)
        if reflected:
            left, right = right, left
        if name in ("/", "//", "%") and not right.symbols() and self.env._native.hint(right) == 0:
            raise ZeroDivisionError("division by zero")
        return self.env._wrap(left.apply(name, right))

    return apply


def _operators(name: str) -> tuple[Callable[["Symbolic", Any], Any], Callable[["Symbolic", Any], Any]]:
    return _operator(name), _operator(name, reflected=True)


class Symbolic:
    """An expression in the symbols of `env`. `bool`, `int` and `float` give its value, and add the guard for that."""

    __slots__ = ("_native", "env")
    __array_ufunc__ = None  # This makes a NumPy scalar on the left defer to our reflected operators.

    def __init__(self, env: "ShapeEnv", native: _core.Symbolic) -> None:
        self.env = env
        self._native = native

    def __repr__(self) -> str:
        return self.env._native.text(self._native)

    def __bool__(self) -> bool:
        return self.env.decide(self if isinstance(self, SymBool) else self != 0)

    def _apply(self, name: str) -> Any:
        return self.env._wrap(self._native.apply(name, None))

    __eq__ = _operator("==")
    __ne__ = _operator("!=")


class _Number(Symbolic):
    __slots__ = ()

    __add__, __radd__ = _operators("+")
    __sub__, __rsub__ = _operators("-")
    __mul__, __rmul__ = _operators("*")
    __truediv__, __rtruediv__ = _operators("/")
    __floordiv__, __rfloordiv__ = _operators("//")
    __mod__, __rmod__ = _operators("%")
    __lt__, __gt__ = _operators("<")
    __le__, __ge__ = _operators("<=")

    def __pos__(self: _Value) -> _Value:
        return self

    def __neg__(self: _Value) -> _Value:
        result: _Value = self._apply("-")
        return result

    def __abs__(self: _Value) -> _Value:
        result: _Value = self._apply("abs")
        return result

    def __int__(self) -> int:
        return int(self.env.specialize(self))

    def __float__(self) -> float:
        return float(self.env.specialize(self))


class SymInt(_Number):
    """A symbolic int. Its constants and values have 64 bits."""

    __slots__ = ()

    def __index__(self) -> int:
        return self.env.specialize(self)


class SymFloat(_Number):
    """A symbolic float."""

    __slots__ = ()


class SymBool(Symbolic):
    """A symbolic bool. `&`, `|` and `~` combine such values without deciding them."""

    __slots__ = ()

    __and__, __rand__ = _operators("and")
    __or__, __ror__ = _operators("or")

    def __invert__(self) -> "SymBool":
        result: SymBool = self._apply("not")
        return result


def minimum(a: _Number | float, b: _Number | float) -> Any:
    """Return `min(a, b)`, without the guard that comparing them would add."""
    return _extreme("min", a, b) if isinstance(a, Symbolic) or isinstance(b, Symbolic) else min(a, b)


def maximum(a: _Number | float, b: _Number | float) -> Any:
    """Return `max(a, b)`, without the guard that comparing them would add."""
    return _extreme("max", a, b) if isinstance(a, Symbolic) or isinstance(b, Symbolic) else max(a, b)


def _extreme(name: str, a: Any, b: Any) -> Any:
    env = a.env if isinstance(a, Symbolic) else b.env
    return env._wrap(env._unwrap(a).apply(name, env._unwrap(b)))


class Layout(NamedTuple):
    """Where the elements of an array lie. Strides and the offset count elements, not bytes."""

    shape: tuple[SymInt, ...]
    strides: tuple[SymInt, ...]
    offset: SymInt


class ShapeEnv:
    """A set of symbols, the facts known about them, and the guards that earlier answers depend on.

    A symbol is named by its source, such as `n` or `x.shape[0]`, which also says which argument it stands for. Its
    *hint* is its value in the example. An *unbacked* symbol depends on data, and so has no hint to guard on.

    A `ShapeEnv` is not thread-safe.
    """

    def __init__(self) -> None:
        self._native = _core.ShapeEnv()

    @classmethod
    def _of(cls, native: _core.ShapeEnv) -> "ShapeEnv":
        env = cls.__new__(cls)
        env._native = native
        return env

    # These methods add and list symbols.

    def size(
        self, source: str, hint: int, *, policy: Policy = "dynamic", min: int | None = None, max: int | None = None
    ) -> SymInt:
        """Add a size. Unless it is unbacked, 0 and 1 stay constants and a symbol is at least 2."""
        native = self._native.add_size(_text(source), _int64("hint", hint), _policy(policy), _range(min, max))
        return SymInt(self, native)

    def integer(self, source: str, hint: int, *, min: int | None = None, max: int | None = None) -> SymInt:
        """Add a symbol for a plain int, which may be negative, 0 or 1."""
        return SymInt(self, self._native.add_integer(_text(source), _int64("hint", hint), _range(min, max), True))

    def floating(self, source: str, hint: float) -> SymFloat:
        """Add a symbol for a plain float."""
        return SymFloat(self, self._native.add_float(_text(source), _float("hint", hint), True))

    def unbacked(
        self, source: str, *, min: int | None = None, max: int | None = None, typical: int | None = None
    ) -> SymInt:
        """Add a symbol for an int that is known only at run time. `hint` takes its value to be `typical`."""
        low, high = _range(min, max)
        typical = sorted((low, 64, high))[1] if typical is None else _int64("typical", typical)
        return SymInt(self, self._native.add_integer(_text(source), typical, (low, high), False))

    def unbacked_float(self, source: str, *, typical: float = 1.0) -> SymFloat:
        """Add a symbol for a float that is known only at run time."""
        return SymFloat(self, self._native.add_float(_text(source), _float("typical", typical), False))

    def array(self, name: str, example: np.ndarray, policy: Policy | Sequence[Policy] = "dynamic") -> Layout:
        """Add symbols for the layout of the argument `name`, with one policy for all dimensions or one for each."""
        if not isinstance(example, np.ndarray):
            raise TypeError(f"example must be a numpy.ndarray, not {type(example).__name__}")
        policies = [_policy(one) for one in (policy if isinstance(policy, list | tuple) else [policy] * example.ndim)]
        shape, strides, offset = self._native.add_array(_text(name), example.shape, *_address(example), policies)
        return Layout(tuple(map(self._wrap, shape)), tuple(map(self._wrap, strides)), self._wrap(offset))

    @property
    def symbols(self) -> dict[str, SymInt | SymFloat]:
        """All symbols by source, oldest first."""
        return {source: self.parse(source) for source in self._native.sources()}

    def parse(self, text: str) -> Any:
        """Return the `SymInt`, `SymFloat` or `SymBool` that prints as `text`."""
        try:
            return self._wrap(self._native.parse(_text(text, "text")))
        except RuntimeError as error:
            raise ValueError(f"cannot parse {text[:80]!r}: {error}") from None

    # These queries may add guards.

    def decide(self, condition: SymBool | bool, *, fallback: bool | None = None, size_oblivious: bool = False) -> bool:
        """Return whether `condition` holds, and add a guard if the answer rests on hints.

        If the answer depends on data, return `fallback`, or raise `DataDependentError` if there is none. With
        `size_oblivious`, unbacked ints that cannot be negative are taken to be at least 2.
        """
        answer = self._native.decide(self._condition(condition), bool(size_oblivious))
        if answer is None and fallback is None:
            raise DataDependentError(f"whether `{condition}` holds depends on data")
        return bool(fallback) if answer is None else answer

    def prove(self, condition: SymBool | bool) -> bool:
        """Return whether `condition` provably holds for all values of unbacked symbols. Only success adds guards."""
        return self._native.prove(self._condition(condition))

    def expect(self, condition: SymBool | bool) -> bool:
        """Like `decide`, but a condition that depends on data is taken as true and added to the `assertions`."""
        return self._native.expect(self._condition(condition))

    @overload
    def specialize(self, value: SymInt) -> int: ...
    @overload
    def specialize(self, value: Symbolic | float) -> int | float: ...
    def specialize(self, value: Symbolic | float) -> float:
        """Guard that `value` keeps its present value, and return that. Raise `DataDependentError` if no guard can."""
        answer = self._native.specialize(self._unwrap(value))
        if answer is None:
            raise DataDependentError(f"the value of `{value}` depends on data")
        return answer

    # These queries never add guards.

    def decide_statically(self, condition: SymBool | bool) -> bool | None:
        """Return whether `condition` holds, or None if the known facts do not settle it."""
        return self._native.decide_statically(self._condition(condition))

    def is_backed(self, value: Symbolic | float) -> bool:
        """Return whether `value` is free of unbacked symbols."""
        return self._native.is_backed(self._unwrap(value))

    @overload
    def hint(self, value: SymInt) -> int: ...
    @overload
    def hint(self, value: Symbolic | float) -> int | float: ...
    def hint(self, value: Symbolic | float) -> float:
        """Return a likely value, for choices that affect only speed."""
        return _evaluated(value, self._native.hint(self._unwrap(value)))

    def bounds(self, value: SymInt | int) -> tuple[int | None, int | None]:
        """Return inclusive lower and upper bounds. A bound that is unknown or beyond 64 bits is `None`."""
        low, high = self._native.bounds(self._unwrap(value, SymInt))
        return None if low == NO_MIN else low, None if high == NO_MAX else high

    def simplify(self, value: _Value) -> _Value:
        """Return a simplified expression that equals `value` under the guards and axioms."""
        result: _Value = self._wrap(self._native.simplify(self._unwrap(value)))
        return result

    @property
    def replacements(self) -> dict[str, SymInt]:
        """The symbols that equalities have eliminated, and their values."""
        sources = self._native.sources()
        return {sources[symbol]: self._wrap(value) for symbol, value in self._native.replacements().items()}

    # These methods list and add axioms, the facts that are taken as true.

    def axioms(self) -> list[SymBool]:
        """Return the facts that have been learnt from guards, assertions and assumptions."""
        return [self._wrap(axiom) for axiom in self._native.axioms()]

    def implications(self, condition: SymBool | bool) -> list[SymBool]:
        """Return `condition` and the weaker comparisons of the same ints: `a < b` gives `a <= b` and `a != b`."""
        return [self._wrap(implied) for implied in self._condition(condition).implications()]

    def assume(self, axiom: SymBool | bool) -> None:
        """Take `axiom` as true without a guard. It must consist of comparisons of ints, joined by `&`."""
        if self.decide_statically(axiom) is False:
            raise ValueError(f"`{axiom}` is known to be false")
        if not self._native.assume(self._condition(axiom)):
            raise ValueError(f"only comparisons of ints joined by `&` can be assumed, not `{axiom}`")

    @contextlib.contextmanager
    def assuming(self, *axioms: SymBool | bool) -> Iterator[None]:
        """Assume `axioms` within a `with` block, as for a specialised variant. Guards added in the block remain."""
        before = self._native.assumptions()
        try:
            for axiom in axioms:
                self.assume(axiom)
            yield
        finally:
            self._native.restore(before)

    # These methods list, check and control the guards.

    def guards(self, *, verbose: bool = False, symbols: Iterable[Symbolic] | None = None) -> list[str]:
        """Return the guards that the others do not imply. `verbose` adds the source line that caused each.

        With `symbols`, return only the guards whose symbols all occur in those values.
        """
        wanted = None if symbols is None else [symbol for value in symbols for symbol in self._unwrap(value).symbols()]
        return _lines(self._native.guards(wanted), verbose)

    def assertions(self, *, verbose: bool = False) -> list[str]:
        """Return the conditions that `expect` has left to be checked at run time."""
        return _lines(self._native.logged(True, False), verbose)

    def failed_guard(self, /, **arguments: Any) -> str | None:
        """Return the first guard that these arrays and numbers fail, or None."""
        return self._native.failed_guard(_inputs(arguments))

    def accepts(self, /, **arguments: Any) -> bool:
        """Return whether these arrays and numbers pass all guards."""
        return self.failed_guard(**arguments) is None

    def bind(self, /, **arguments: Any) -> dict[str, int | float]:
        """Return the value of each symbol that comes from these arguments."""
        return self._native.bind(_inputs(arguments))

    def evaluate(self, value: Symbolic | float, /, **arguments: Any) -> float:
        """Compute `value` for these arguments. Pass the value of an unbacked symbol under the name of its source."""
        return _evaluated(value, self._native.evaluate(self._unwrap(value), _inputs(arguments)))

    def freeze(self) -> None:
        """Record no more guards. Answers still follow the hints, and `ignored` lists the guards that they need."""
        self._native.freeze(False)

    def freeze_assertions(self) -> None:
        """Record no more assertions from `expect`. `ignored` lists them instead."""
        self._native.freeze(True)

    def ignored(self, *, verbose: bool = False) -> list[str]:
        """Return the guards and assertions that were not recorded because they came after freezing."""
        return _lines(self._native.logged(False, True) + self._native.logged(True, True), verbose)

    def suppress_guards(self) -> contextlib.AbstractContextManager[None]:
        """Within a block, answer from the hints and neither record nor learn anything."""
        return self._in_mode(_DROP)

    def forbid_guards(self) -> contextlib.AbstractContextManager[None]:
        """Within a block, raise `NewGuardError` for a question that needs a guard."""
        return self._in_mode(_THROW)

    # These methods work with other environments.

    def differences(self, other: "ShapeEnv") -> list[str]:
        """List the symbols, guards and assertions that only this (`-`) or only `other` (`+`) has. Hints are ignored."""
        return self._native.differences(_environment(other))

    def import_symbols(self, other: "ShapeEnv") -> None:
        """Add the symbols of `other`, with its guards and assertions. Symbols with the same source are merged."""
        self._native.import_from(_environment(other))

    def import_value(self, value: _Value) -> _Value:
        """Return `value` as an expression in this environment, after importing the symbols of its own."""
        if not isinstance(value, Symbolic):
            raise TypeError(f"expected a symbolic value, not {type(value).__name__}")
        if value.env is not self:
            self.import_symbols(value.env)
        result: _Value = self.parse(repr(value))
        return result

    @contextlib.contextmanager
    def _in_mode(self, mode: int) -> Iterator[None]:
        before = self._native.swap_mode(mode)
        try:
            yield
        finally:
            self._native.swap_mode(before)

    def _wrap(self, native: _core.Symbolic) -> Any:
        return _CLASSES[native.kind()](self, native)

    def _unwrap(self, value: Any, expected: type[Symbolic] = Symbolic) -> _core.Symbolic:
        if isinstance(value, Symbolic):
            if value.env is not self:
                raise ValueError(f"`{value}` belongs to another ShapeEnv; `import_value` brings it into this one")
            native = value._native
        elif isinstance(value, bool | np.bool_):
            native = _core.Symbolic.of_bool(bool(value))
        elif isinstance(value, int | np.integer):
            native = _core.Symbolic.of_int(_int64("a constant", value))
        elif isinstance(value, float | np.floating):
            native = _core.Symbolic.of_float(float(value))
        else:
            raise TypeError(f"expected a symbolic value or a number, not {type(value).__name__}")
        if not issubclass(_CLASSES[native.kind()], expected):
            raise TypeError(f"expected a {expected.__name__}, not {type(value).__name__}")
        return native

    def _condition(self, value: Any) -> _core.Symbolic:
        return self._unwrap(value, SymBool)


_CLASSES = (SymInt, SymFloat, SymBool)


def _environment(other: Any) -> _core.ShapeEnv:
    if not isinstance(other, ShapeEnv):
        raise TypeError(f"expected a ShapeEnv, not {type(other).__name__}")
    return other._native


def _text(value: Any, name: str = "a source") -> str:
    if not isinstance(value, str):
        raise TypeError(f"{name} must be a str, not {type(value).__name__}")
    return value.encode().decode()  # A lone surrogate raises here.


def _int64(name: str, value: Any) -> int:
    number = integer(name, value)
    if not NO_MIN <= number <= NO_MAX:
        raise OverflowError(f"{name} does not fit in 64 bits")
    return number


def _float(name: str, value: Any) -> float:
    if not isinstance(value, int | float | np.integer | np.floating):
        raise TypeError(f"{name} must be a float, not {type(value).__name__}")
    return float(value)


def _range(low: int | None, high: int | None) -> tuple[int, int]:
    low, high = NO_MIN if low is None else _int64("min", low), NO_MAX if high is None else _int64("max", high)
    if low > high:
        raise ValueError(f"min must not exceed max, but they are {low} and {high}")
    return low, high


def _policy(name: Any) -> int:
    if not isinstance(name, str) or name not in POLICIES:
        raise ValueError(f"policy must be one of {', '.join(POLICIES)}, not {name!r}")
    return POLICIES.index(name)


def _evaluated(value: Symbolic | float, result: float | None) -> float:
    if result is None:
        raise OverflowError(f"`{value}` does not fit in 64 bits, or divides by zero")
    return result


def _lines(conditions: list[tuple[str, str]], verbose: bool) -> list[str]:
    return [f"{text}  # {origin}" if verbose and origin else text for text, origin in conditions]


def _address(array: np.ndarray) -> tuple[list[int], int]:
    """Returns the array's strides, and its offset from the start of its base array, both in elements."""
    owner = array
    while isinstance(owner.base, np.ndarray):
        owner = owner.base
    offset = array.__array_interface__["data"][0] - np.lib.array_utils.byte_bounds(owner)[0] if array.size else 0
    if array.itemsize == 0 or any(stride % array.itemsize for stride in array.strides):
        raise ValueError("the strides of an array must be whole elements")
    return [stride // array.itemsize for stride in array.strides], offset // array.itemsize


def _inputs(arguments: dict[str, Any]) -> dict[str, int | float | None]:
    values: dict[str, int | float | None] = {}
    for name, value in arguments.items():
        if isinstance(value, np.ndarray):
            strides, values[f"{name}.offset"] = _address(value)
            values[f"{name}.ndim"] = value.ndim
            for axis, (extent, stride) in enumerate(zip(value.shape, strides, strict=True)):
                values[f"{name}.shape[{axis}]"] = extent
                values[f"{name}.stride[{axis}]"] = stride if extent > 1 and value.size else None
        elif isinstance(value, float | np.floating):
            values[name] = float(value)
        elif isinstance(value, int | np.integer):
            values[name] = _int64(name, value)
        else:
            raise TypeError(f"{name} must be an ndarray, an int or a float, not {type(value).__name__}")
    return values
