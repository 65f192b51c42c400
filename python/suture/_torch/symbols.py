"""Presents the tracer's symbolic sizes and floats in the form that `torch.SymInt`, `SymBool` and `SymFloat` wrap."""

from __future__ import annotations

import contextvars
import math
import operator
from collections.abc import Callable
from typing import Any

import torch

from .._core import Question, tracer

SYMBOLS = (torch.SymInt, torch.SymBool, torch.SymFloat)  # The order is that of `ProbeCall::Symbol`.
_KINDS = (int, bool, float)
# While this holds a dict, the tracer is asked each thing about symbols only once. Its keys have `Node.key`.
ANSWERS: contextvars.ContextVar[dict[Any, Any] | None] = contextvars.ContextVar("answers", default=None)


def _ask(request: Callable[..., Any], subject: Any, *nodes: Node) -> Any:
    if (answers := ANSWERS.get()) is None:
        return request(subject, *nodes)
    if (key := (subject, *[node.key for node in nodes])) not in answers:
        answers[key] = request(subject, *nodes)
    return answers[key]


def make(kind: int, handle: int) -> Any:
    return SYMBOLS[kind](Node(_KINDS[kind], handle))


def _node(value: Any) -> Node:
    return value.node if isinstance(value, SYMBOLS) else Node(type(value), constant=value)


def _operation(function: Callable[..., Any], name: str | None = None) -> Callable[..., Node]:
    """Makes a method of `Node`. Without a `name`, or on floats, the method specialises its operands."""

    def method(*operands: Node) -> Node:
        if name is None or any(x.kind is float for x in operands) or all(x.is_constant() for x in operands):
            return _node(function(*[x.fix() for x in operands]))
        return _node(_ask(tracer.compute, name, *operands))

    return method


def _question(question: Question) -> Callable[..., Any]:
    def method(self: Node, *location: Any) -> Any:
        return _ask(tracer.decide, question, self) if self.constant is None else self.constant

    return method


def _layout(test: Callable[[list[Any], list[Any]], bool]) -> Callable[..., Node]:
    def method(_: Node, sizes: list[Node], strides: list[Node]) -> Node:
        return _node(test([size.wrapped() for size in sizes], [stride.wrapped() for stride in strides]))

    return method


def is_dense(sizes: list[Any], strides: list[Any], fastest_first: Any) -> bool:
    span = 1
    for axis in fastest_first:
        if _node(sizes[axis] == 1).guard_or_false():
            continue
        if not _node(strides[axis] == span).guard_or_false():
            return False
        span *= sizes[axis]
    return True


def _is_contiguous(sizes: list[Any], strides: list[Any]) -> bool:
    return is_dense(sizes, strides, reversed(range(len(sizes))))


def _is_channels_last(sizes: list[Any], strides: list[Any]) -> bool:
    return len(sizes) in (4, 5) and is_dense(sizes, strides, [1, *range(len(sizes) - 1, 1, -1), 0])


def _is_like_channels_last(sizes: list[Any], strides: list[Any]) -> bool:
    """Mirrors `SuggestedOrder` in `ops/torch/order.cc`."""
    if len(sizes) not in (4, 5) or any(_node(each == 0).guard_or_false() for each in (strides[1], *sizes)):
        return False
    span = 0
    for axis in (1, *range(len(sizes) - 1, 1, -1), 0):
        if _node(strides[axis] < span).guard_or_false() or (axis == 0 and _node(span == strides[1]).guard_or_false()):
            return False
        span = strides[axis] * sizes[axis]
    return True


def _is_dense_in_some_order(sizes: list[Any], strides: list[Any]) -> bool:
    return _is_contiguous(sizes, strides) or is_dense(
        sizes, strides, sorted(range(len(sizes)), key=strides.__getitem__)
    )


def _mode_fixes_sizes() -> bool:
    """Whether the active `dispatch._Dispatcher` would give plain sizes. Shape probing runs under none."""
    depth = torch._C._len_torch_dispatch_stack()
    mode: Any = torch._C._get_dispatch_stack_at(depth - 1) if depth else None
    return hasattr(mode, "fixes_sizes") and bool(mode.fixes_sizes or tracer.has_had_effects())


class _ShapeEnv:
    """Has the little of PyTorch's `ShapeEnv` that fake tensors need for sizes which depend on data."""

    @staticmethod
    def evaluate_sym_node(node: Node, size_oblivious: bool = False, fallback_value: bool | None = None) -> Any:
        return (
            node.fix() if fallback_value is None else node.guard_or_true() if fallback_value else node.guard_or_false()
        )

    @staticmethod
    def _maybe_evaluate_static(expr: Any) -> bool | None:
        node: Node = (ANSWERS.get() or {})[expr]
        return True if node.statically_known_true() else False if node.sym_not().statically_known_true() else None


class Node:
    """Implements PyTorch's `SymNode` interface, whose methods PyTorch calls by name from C++ and from Python."""

    __slots__ = ("constant", "handle", "kind")
    _hint = None

    def __init__(self, kind: type, handle: int = -1, constant: Any = None) -> None:
        self.kind, self.handle, self.constant = kind, handle, constant

    @property
    def shape_env(self) -> type[_ShapeEnv] | None:
        return None if ANSWERS.get() is None else _ShapeEnv

    @property
    def expr(self) -> Any:
        """Fake tensors ask this whether there are symbols in a size, and whether they depend on data."""
        if (answers := ANSWERS.get()) is None:
            raise AttributeError("a symbol of suture has no expression of SymPy")
        import sympy  # Fake tensors have imported it, which takes a second.

        if self.constant is not None:
            return sympy.sympify(self.constant)
        answers[symbol := sympy.Symbol(f"{'s' if self.has_hint() else 'u'}{self.handle}")] = self
        return symbol

    @property
    def key(self) -> tuple[type, int, Any]:
        return self.kind, self.handle, self.constant

    def wrapped(self) -> Any:
        return SYMBOLS[_KINDS.index(self.kind)](self) if self.constant is None else self.constant

    def is_int(self) -> bool:
        return self.kind is int

    def is_float(self) -> bool:
        return self.kind is float

    def is_bool(self) -> bool:
        return self.kind is bool

    def is_constant(self) -> bool:
        return self.constant is not None

    def is_symbolic(self) -> bool:
        return self.constant is None

    def is_nested_int(self) -> bool:
        return False

    typical = _question(Question.TYPICAL)

    def has_hint(self) -> bool:
        return self.constant is not None or bool(_ask(tracer.decide, Question.HAS_HINT, self))

    def maybe_as_int(self) -> Any:
        return self.constant

    def clone(self) -> Node:
        return self

    def wrap_int(self, value: Any) -> Node:
        return _node(value)

    def sym_ite(self, yes: Node, no: Node) -> Node:
        return yes if self.fix() else no

    def sym_sum(self, terms: list[Node]) -> Node:
        return _node(sum(term.wrapped() for term in terms))

    def guard_int(self, file: Any = "", line: int = 0) -> Any:
        """PyTorch 2.14 gets the plain sizes of a symbolic tensor through this, where older releases ask the mode."""
        if self.constant is None and file.endswith("SymbolicShapeMeta.cpp") and not _mode_fixes_sizes():
            raise RuntimeError("a plain size was asked of a symbolic tensor")
        return self.fix()

    def bool_(self) -> bool:
        return bool(self.fix())

    def str(self) -> Any:
        return "<symbol>" if self.constant is None else repr(self.constant)

    _graph_repr = str
    wrap_float = wrap_bool = wrap_int
    maybe_as_bool = maybe_as_float = maybe_as_int

    fix = int_ = guard_float = guard_bool = guard_size_oblivious = _question(Question.EXACTLY)
    guard_or_false, guard_or_true = _question(Question.OR_FALSE), _question(Question.OR_TRUE)
    expect_true, statically_known_true = _question(Question.EXPECT), _question(Question.STATICALLY)

    add, sub, mul = _operation(operator.add, "+"), _operation(operator.sub, "-"), _operation(operator.mul, "*")
    floordiv = int_floordiv = _operation(operator.floordiv, "//")
    mod, neg, abs = _operation(operator.mod, "%"), _operation(operator.neg, "-"), _operation(operator.abs, "abs")
    eq, ne = _operation(operator.eq, "=="), _operation(operator.ne, "!=")
    lt, le = _operation(operator.lt, "<"), _operation(operator.le, "<=")
    gt, ge = _operation(operator.gt, ">"), _operation(operator.ge, ">=")
    sym_min, sym_max = _operation(min, "min"), _operation(max, "max")
    sym_and = and_ = _operation(operator.and_, "and")
    sym_or = or_ = _operation(operator.or_, "or")
    sym_not = _operation(operator.not_, "not")
    truediv = float_truediv = int_truediv = _operation(operator.truediv)
    pow = float_pow = pow_by_natural = _operation(operator.pow)
    ceil, floor, trunc = _operation(math.ceil), _operation(math.floor), _operation(math.trunc)
    sym_float, sym_int = _operation(float), _operation(int)

    is_contiguous = _layout(_is_contiguous)
    is_channels_last_contiguous_2d = is_channels_last_contiguous_3d = _layout(_is_channels_last)
    is_channels_last_strides_2d = is_channels_last_strides_3d = _layout(_is_like_channels_last)
    is_non_overlapping_and_dense = _layout(_is_dense_in_some_order)
