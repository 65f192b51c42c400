"""Reads what Numba has inferred of one compilation of a helper: the types of its variables, and its frozen globals."""

import collections
import re
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core import ir
from numba.core.errors import NumbaError
from numba.core.registry import CPUDispatcher

from .values import SCALARS, class_of, has_names, has_rank_0

_PLAIN = (
    *SCALARS,
    *(types.NoneType, types.Omitted, types.UnicodeType, types.StringLiteral, types.SliceType, types.EllipsisType),
    *(types.RangeType, types.IteratorType, types.Callable, types.Module, types.DTypeSpec, types.ExceptionInstance),
)
# Numba computes an expression of arrays by its rules for scalars, which widen all but these.
_WIDE = {types.int64, types.float64, types.complex128, types.boolean}
_PURE_PACKAGES = ("builtins", "math", "cmath", "_operator", "_heapq", "numpy", "numba")
# The LLVM IR of two equal compilations differs in these remarks, and in these symbols, which hold serial numbers.
_REMARKS = re.compile(r'^(;|attributes #|@".const.missing Environment).*\n| #\d+| +; preds = .*', re.MULTILINE)
_NUMBERED_SYMBOLS = re.compile(r"_ZN\w*B\d+v\d+\w*|\.const\.pickle\w+\.\d+")


class Untranslatable(Exception):
    """The helper has to be called."""


def twin_of(dispatcher: Any, arguments: tuple[Any, ...]) -> Any:
    """Compiles a helper once more, apart from the program's own dispatcher and from Numba's cache."""
    twin = numba.njit(locals=dispatcher.locals)(dispatcher.py_func)
    twin.compile(arguments)
    return twin.overloads[arguments]


def _code_of(compiled: Any) -> str:
    """Numba's cache keeps this module too."""
    text = _REMARKS.sub("", str(compiled.library._get_module_for_linking()))
    numbers: dict[str, int] = {}
    return _NUMBERED_SYMBOLS.sub(lambda symbol: f"<{numbers.setdefault(symbol[0], len(numbers))}>", text)


def equal_twin_of(dispatcher: Any, compiled: Any) -> Any:
    """Compiles a helper with the globals as they are now, which must give the code that it has.

    That shows that the present values serve for those which Numba has frozen without keeping a record.
    """
    if type(dispatcher) is not CPUDispatcher:
        raise Untranslatable
    twin = numba.jit(locals=dispatcher.locals, **dispatcher.targetoptions)(dispatcher.py_func)
    try:
        twin.compile(compiled.signature)
    except NumbaError:
        raise Untranslatable from None
    if _code_of(again := twin.overloads[compiled.signature.args]) != _code_of(compiled):
        raise Untranslatable
    return again


def _typing_of(dispatcher: Any, compiled: Any) -> Any:
    """Code from Numba's cache has lost its types, and parallel code has been rewritten."""
    is_intact = hasattr(compiled.type_annotation, "typemap") and not dispatcher.targetoptions.get("parallel")
    return (compiled if is_intact else twin_of(dispatcher, compiled.signature.args)).type_annotation


def _narrowed(declared: Any, returned: list[Any]) -> Any:
    if isinstance(declared, types.BaseTuple) and all(isinstance(kind, types.BaseTuple) for kind in returned):
        items = [_narrowed(item, [kind[i] for kind in returned]) for i, item in enumerate(declared)]
        return declared if items == list(declared) else types.BaseTuple.from_types(items, class_of(declared))
    layouts = {getattr(kind, "layout", "A") for kind in returned}
    return declared.copy(layout=layouts.pop()) if isinstance(declared, types.Array) and len(layouts) == 1 else declared


def _has_any_layout(kind: Any) -> bool:
    return any(map(_has_any_layout, kind)) if class_of(kind) else getattr(kind, "layout", None) == "A"


def result_of(dispatcher: Any, compiled: Any) -> Any:
    """Returns the type of a helper's result. Where a signature allows any layout, it has the one that is returned."""
    declared = compiled.signature.return_type
    if not _has_any_layout(declared):
        return declared
    typed = _typing_of(dispatcher, compiled)
    casts = [cast for block in typed.blocks.values() for cast in block.find_exprs("cast")]
    return _narrowed(declared, [typed.typemap[cast.value.name] for cast in casts])


def _is_pure(kind: Any, callers: tuple[Any, ...]) -> bool:
    if type(kind) is types.Dispatcher:
        try:
            callee = kind.dispatcher
        except ReferenceError:  # It was passed to another compilation, and can never be passed again.
            return True
        return callee in callers or not any(may_have_effect(callee, x, callers) for x in [*callee.overloads.values()])
    if isinstance(kind, types.Function):
        module = getattr(kind.typing_key, "__module__", None) or ""
        is_standard = module.split(".")[0] in _PURE_PACKAGES and "random" not in module
        return isinstance(kind.typing_key, np.ufunc) or (is_standard and kind.typing_key is not print)
    if isinstance(kind, types.BoundFunction):
        return isinstance(kind.this, (*SCALARS, types.Array, types.Container, types.DictType, types.UnicodeType))
    is_class = isinstance(kind, types.NumberClass | types.ExceptionClass | types.NamedTupleClass)
    return is_class or not isinstance(kind, types.Callable)


def may_have_effect(dispatcher: Any, compiled: Any, callers: tuple[Any, ...] = ()) -> bool:
    """Returns whether a helper may do more than write to its arguments: draw, print, or call unknown code."""
    typed = _typing_of(dispatcher, compiled)
    prints = any(isinstance(statement, ir.Print) for block in typed.blocks.values() for statement in block.body)
    return prints or not all(_is_pure(kind, (*callers, dispatcher)) for kind in typed.typemap.values())


def _is_integral(kind: Any) -> bool:
    if isinstance(kind, types.Function):
        return kind.typing_key in (abs, bool, divmod, int, max, min, range)
    if isinstance(kind, types.BaseTuple):
        return all(map(_is_integral, kind))
    return isinstance(kind, types.Integer | types.Boolean | types.RangeType | types.RangeIteratorType | types.Pair)


def uses_only_integers(dispatcher: Any, compiled: Any) -> bool:
    """Returns false also for a helper that calls another."""
    return all(map(_is_integral, _typing_of(dispatcher, compiled).typemap.values()))


def _is_plain(kind: Any) -> bool:
    if isinstance(kind, types.Array):
        return type(kind) is types.Array and isinstance(kind.dtype, SCALARS)
    if isinstance(kind, types.Pair):
        return _is_plain(kind.first_type)
    if isinstance(kind, types.List):  # The translation allows only those that `np.array` takes at once.
        return _is_plain(kind.dtype)
    return all(map(_is_plain, kind)) if class_of(kind) else isinstance(kind, _PLAIN)


def _has_stale_callee(compiled: Any) -> bool:
    """A helper keeps the code that it was linked with, even if a function that it calls is recompiled."""
    typed, linked = compiled.type_annotation, compiled.library._linking_libraries
    for block in typed.blocks.values():
        for call in block.find_exprs("call"):
            if type(kind := typed.typemap[call.func.name]) is types.Dispatcher:
                callee = kind.dispatcher.overloads.get(typed.calltypes[call].args)
                if callee is None or callee.library not in linked:
                    return True
    return False


class Inference:
    def __init__(self, dispatcher: Any, compiled: Any) -> None:
        # Code from Numba's cache has lost its types, and has frozen the globals of another process.
        self.is_from_cache = not hasattr(compiled.type_annotation, "typemap")
        typed = (twin_of(dispatcher, compiled.signature.args) if self.is_from_cache else compiled).type_annotation
        self._types = {name: types.unliteral(kind) for name, kind in typed.typemap.items()}
        self.frozen: dict[str, Any] = {}
        # These are the variables that hold a value of another type than it was computed in, since paths meet.
        self.unified: set[str] = set(dispatcher.locals)
        # These variables hold named tuples, and hold them stripped of their names.
        self.stripped: set[str] = set()
        # This has the types of the conditional expressions whose sides differ, by line.
        self.unified_temporaries: dict[int, set[Any]] = collections.defaultdict(set)
        self._read: dict[tuple[str, int], set[Any]] = collections.defaultdict(set)
        self._owners: dict[str, set[Any]] = collections.defaultdict(set)
        self.has_ellipsis = False  # `x[0, ...]` may be a scalar, where NumPy gives a view of rank 0.
        self._takes_rank_0 = False
        ranges = [kind for kind in self._types.values() if isinstance(kind, types.RangeType)]
        self.has_narrow_ranges = any(kind.dtype != types.int64 for kind in ranges)
        if not all(map(_is_plain, self._types.values())) or (not self.is_from_cache and _has_stale_callee(compiled)):
            raise Untranslatable
        for block in typed.blocks.values():
            for statement in block.body:
                if not isinstance(statement, ir.Del):
                    self._note(statement)
        if self.has_ellipsis and self._takes_rank_0:  # Such an item would be mistaken for a scalar.
            raise Untranslatable

    def type_read(self, name: str, lines: range) -> Any:
        """Returns the type that a variable has where these lines read it, or None if they are never reached."""
        found = {kind for line in lines for kind in self._read[name, line]}
        if len(found) > 1:
            raise Untranslatable
        return found.pop() if found else None

    def is_jitted(self, name: str, lines: range) -> bool:
        """Returns whether a variable holds one jitted function where these lines read it."""
        return type(self.type_read(name, lines)) is types.Dispatcher

    def is_field(self, attribute: str) -> bool:
        """Returns whether the helper reads an attribute of this name, and only as a field of named tuples."""
        owners = self._owners[attribute]
        return bool(owners) and all(isinstance(kind, types.BaseNamedTuple) for kind in owners)

    def _note(self, statement: Any) -> None:
        source = statement.value if isinstance(statement, ir.Assign) else statement
        if isinstance(statement, ir.Assign) and has_names(self._types[statement.target.name]):
            if statement.target.name.startswith("$phi"):  # It is a side of a conditional expression.
                raise Untranslatable
            self.stripped.add(statement.target.unversioned_name)
        if isinstance(source, ir.Global | ir.FreeVar):
            self.frozen[source.name] = source.value
        elif isinstance(source, ir.Var):
            self._note_copy(source, statement.target, statement.loc.line)
        elif isinstance(source, ir.Inst):
            self._check_arrays(source, statement)
            if getattr(source, "op", None) in ("getitem", "static_getitem"):
                self._note_index(source.index if source.op == "getitem" else source.index_var)
                self._takes_rank_0 |= has_rank_0(self._types[statement.target.name])
            if getattr(source, "op", None) == "getattr":
                self._owners[source.attr].add(self._types[source.value.name])
            for variable in source.list_vars():
                self._read[variable.unversioned_name, statement.loc.line].add(self._types[variable.name])

    def _note_copy(self, source: Any, target: Any, line: int) -> None:
        before, after = self._types[source.name], self._types[target.name]
        if source.unversioned_name != target.unversioned_name:
            self._read[source.unversioned_name, line].add(before)
        if before == after or isinstance(after, types.Array):
            return
        if target.name.startswith("$"):
            self.unified_temporaries[line].add(after)
        else:
            self.unified.add(target.unversioned_name)

    def _note_index(self, index: Any) -> None:
        kind = index and self._types[index.name]
        if has_rank_0(kind):  # It makes a copy in NumPy, and a view in Numba.
            raise Untranslatable
        self.has_ellipsis |= types.ellipsis in (kind if isinstance(kind, types.BaseTuple) else [kind])

    def _check_arrays(self, expression: Any, statement: Any) -> None:
        if getattr(expression, "op", None) != "arrayexpr":
            return
        kinds = [self._types[variable.name] for variable in statement.list_vars()]
        dtypes = {kind.dtype for kind in kinds if isinstance(kind, types.Array)}
        is_single = not any(isinstance(operand, tuple) for operand in expression.expr[1])
        if not (is_single or dtypes <= _WIDE):
            raise Untranslatable
