"""Rewrites the source of a helper as Python that gives what Numba gives.

    def mean(x):                    def mean(x):
        total = 0                       total = 0
        for v in x:                     for v in x:
            total += v * SCALE    =>        total = perform(iadd, convert(total, float64), perform(mul, v, 0.5))
        return total / len(x)           return convert(perform(truediv, convert(total, float64), len(x)), float64)

Control flow, indexing and unpacking stay as they are. Anything that is not known to agree is `Untranslatable`.
Only plain tuples merge where paths meet, so a variable or a result holds a named tuple as one, and each read names it.
"""

import ast
import builtins
import inspect
import operator
from collections.abc import Callable
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core.registry import CPUDispatcher
from numba.np.numpy_support import as_dtype

from ..registry import branches
from .inference import Inference, Untranslatable, equal_twin_of
from .steps import Step, perform, step_for
from .values import convert, has_names, holder_of, is_named_tuple, store, stripped, unwrapped

_OPERATORS: dict[Any, str] = {
    **{ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.FloorDiv: "floordiv", ast.Mod: "mod"},
    **{ast.Pow: "pow", ast.LShift: "lshift", ast.RShift: "rshift", ast.MatMult: "matmul"},
    **{ast.BitAnd: "and", ast.BitOr: "or", ast.BitXor: "xor", ast.USub: "neg", ast.UAdd: "pos", ast.Invert: "invert"},
    **{ast.Lt: "lt", ast.LtE: "le", ast.Eq: "eq", ast.NotEq: "ne", ast.Gt: "gt", ast.GtE: "ge"},
}
_UNCHANGED_NODES = (
    *(ast.If, ast.While, ast.Break, ast.Continue, ast.Pass, ast.Expr, ast.Raise, ast.Assert, ast.Tuple),
    *(ast.Slice, ast.BoolOp, ast.Starred, ast.keyword, ast.expr_context, ast.boolop, ast.unaryop),
)
_UNCHANGED_ATTRIBUTES = ("shape", "size", "ndim", "dtype", "T", "real", "imag")
_UNCHANGED_CALLS = {
    **{each: each for each in (len, range, enumerate, zip, slice, np.array)},
    **{numba.prange: range, numba.literal_unroll: tuple},
}
# Numba freezes the attributes of modules too, but keeps no record of them. Those of these packages never change.
_STEADY_PACKAGES = ("math", "cmath", "numpy", "numba", "operator")
_NOT_STATIC: Any = object()


def _codes_in(code: CodeType) -> list[CodeType]:
    return [code, *(inner for each in code.co_consts if isinstance(each, CodeType) for inner in _codes_in(each))]


def _compiles_to(code: CodeType, statements: list[ast.stmt]) -> bool:
    codes = _codes_in(compile(ast.Module(statements, []), code.co_filename, "exec", dont_inherit=True))
    return any(each.replace(co_flags=code.co_flags) == code for each in codes if each.co_name == code.co_name)


def _lambda_definition(code: CodeType, module: ast.Module) -> ast.FunctionDef:
    """Tells the lambdas on one line apart by the columns of their instructions."""
    starts = [(line, column) for line, _, column, end in code.co_positions() if line and column is not None and end]
    found = [
        node
        for node in ast.walk(module)
        if isinstance(node, ast.Lambda) and node.lineno == code.co_firstlineno
        if all((node.lineno, node.col_offset) <= start < (node.end_lineno, node.end_col_offset) for start in starts)
    ]
    if len(found) != 1:
        raise Untranslatable
    definition: Any = ast.copy_location(ast.parse("def helper(): pass").body[0], found[0])
    definition.args, definition.body = found[0].args, [ast.copy_location(ast.Return(found[0].body), found[0].body)]
    return definition  # type: ignore[no-any-return]


def _definition(function: FunctionType) -> ast.FunctionDef:
    """Finds a function in its file, which must still compile to the code that the function has.

    A notebook compiles each statement apart. That changes the code of `np.f(x)`, since `np` is then no known import.
    """
    code = function.__code__
    try:
        module = ast.parse("".join(inspect.findsource(code)[0]))
        own = [each for each in module.body if _lines(each).stop > code.co_firstlineno][:1]
        if not (_compiles_to(code, own) or _compiles_to(code, module.body)):
            raise Untranslatable
    except (OSError, SyntaxError):
        raise Untranslatable from None
    if code.co_name == "<lambda>":
        return _lambda_definition(code, module)
    for node in ast.walk(module):
        if isinstance(node, ast.FunctionDef) and node.name == code.co_name:
            first_line = node.decorator_list[0].lineno if node.decorator_list else node.lineno
            if first_line == code.co_firstlineno:
                return node
    raise Untranslatable


def _is_frozen_alike(value: Any) -> bool:
    """Numba has copied a global array, which may have changed since."""
    if type(value) is tuple or is_named_tuple(type(value)):
        return all(map(_is_frozen_alike, value))
    if type(value) is np.ndarray:
        return not value.flags.writeable and value.base is None
    return (
        value is None
        or value is ...
        or type(value) in (bool, int, float, complex, str)
        or isinstance(value, np.generic)
    )


def _load(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


def _assign(name: str, value: ast.expr) -> ast.Assign:
    return ast.Assign([ast.Name(name, ast.Store())], value)


def _lines(node: Any) -> range:
    return range(node.lineno, node.end_lineno + 1)


class _Translator(ast.NodeTransformer):
    def __init__(self, dispatcher: Any, compiled: Any, step_of_helper: Callable[[Any], Step | None]) -> None:
        self._function = dispatcher.py_func
        self._signature = compiled.signature
        usual = "python" if isinstance(dispatcher, CPUDispatcher) else "numpy"  # The other is that of a ufunc.
        self._error_model = dispatcher.targetoptions.get("error_model", usual)
        self._step_of_helper = step_of_helper
        self._inference = Inference(dispatcher, compiled)
        self._globals: dict[str, Any] = {}
        self._temporaries = 0
        self._statement_lines = range(0)
        self._conditionals = 0
        self.reads_unrecorded = False  # It has taken the present value of a global for the frozen one.

    def translate(self) -> FunctionType:
        definition = _definition(self._function)
        parameters = definition.args
        if parameters.vararg or parameters.kwarg or parameters.kwonlyargs:
            raise Untranslatable
        names = [each.arg for each in (*parameters.posonlyargs, *parameters.args)]
        body = [
            _assign(name, self._convert(_load(name), kind))
            for name, kind in zip(names, self._signature.args, strict=True)
        ] + self._stripping(names)
        definition.body = body + self._statements(definition.body)
        if self._inference.unified_temporaries:
            raise Untranslatable
        definition.name, definition.decorator_list, definition.returns = "helper", [], None
        definition.args = ast.arguments([], [ast.arg(name) for name in names], None, [], [], None, [])
        exec(compile(ast.fix_missing_locations(ast.Module([definition], [])), __file__, "exec"), self._globals)
        helper: FunctionType = self._globals["helper"]
        helper.__defaults__ = self._function.__defaults__
        return helper

    def _constant(self, value: Any) -> ast.Name:
        name = f"<constant {len(self._globals)}>"
        self._globals[name] = np.uint64(value) if type(value) is int and value >= 2**63 else value
        return _load(name)

    def _temporary(self) -> str:
        self._temporaries += 1
        return f"<temporary {self._temporaries}>"

    def _call(self, function: Any, *args: ast.expr, keywords: Any = ()) -> ast.Call:
        return ast.Call(self._constant(function), list(args), list(keywords))

    def _convert(self, value: ast.expr, kind: Any) -> ast.expr:
        holder = None if kind is None or isinstance(kind, types.Array) else holder_of(kind)
        return value if holder is None else self._call(convert, value, self._constant(holder))

    def _stripping(self, names: list[str]) -> list[ast.stmt]:
        return [_assign(name, self._call(stripped, _load(name))) for name in names if name in self._inference.stripped]

    def _perform(self, step: Step | None, *args: ast.expr, keywords: Any = ()) -> ast.Call:
        if step is None:
            raise Untranslatable
        return self._call(perform, self._constant(step), *args, keywords=keywords)

    def _operate(self, op: ast.AST, *operands: ast.expr, prefix: str = "") -> ast.Call:
        function = getattr(operator, f"__{prefix}{_OPERATORS[type(op)]}__")
        return self._perform(step_for(function, self._error_model), *operands)

    def _static(self, node: ast.AST) -> Any:
        """Returns the value of an expression that is known when Numba compiles, or `_NOT_STATIC`."""
        if isinstance(node, ast.Name) and node.id not in self._function.__code__.co_varnames:
            # A name that Numba has not met is in code that it has pruned.
            value = self._inference.frozen.get(node.id, self._function.__globals__.get(node.id))
            value = getattr(builtins, node.id, None) if value is None else value
            if self._inference.is_from_cache and not (callable(value) or isinstance(value, ModuleType)):
                self.reads_unrecorded = True
            return value
        if isinstance(node, ast.Attribute) and isinstance(owner := self._static(node.value), ModuleType):
            value = getattr(owner, node.attr, None)
            if not (
                callable(value) or isinstance(value, ModuleType) or owner.__name__.split(".")[0] in _STEADY_PACKAGES
            ):
                self.reads_unrecorded = True
            return value
        return _NOT_STATIC

    def _statements(self, statements: list[ast.stmt]) -> list[ast.stmt]:
        return self.generic_visit(ast.Module(statements, []), True).body  # type: ignore[no-any-return]

    def generic_visit(self, node: ast.AST, is_known: bool = False) -> Any:
        if not (is_known or isinstance(node, _UNCHANGED_NODES)):
            raise Untranslatable
        return super().generic_visit(node)

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.stmt):
            header = getattr(node, "test", None) or getattr(node, "iter", None)
            self._statement_lines = range(node.lineno, (header or node).end_lineno + 1)  # type: ignore[operator]
            self._conditionals = sum(isinstance(each, ast.IfExp) for each in ast.walk(header or node))
        if isinstance(node, ast.BinOp | ast.UnaryOp | ast.Constant):
            # CPython folds such an expression by its own rules before Numba sees it.
            code = compile(ast.Expression(node), "", "eval")
            if not code.co_names:
                return self._folded(code)
        if (value := self._static(node)) is _NOT_STATIC:
            return super().visit(node)
        if isinstance(value, types.Boolean | types.Number):
            return self._constant(as_dtype(value).type)
        if not (_is_frozen_alike(value) or isinstance(value, type | np.dtype | CPUDispatcher)):
            raise Untranslatable
        return self._constant(value)

    def _folded(self, code: CodeType) -> ast.expr:
        try:
            return self._constant(eval(code, {}))
        except ArithmeticError:
            raise Untranslatable from None

    def visit_Name(self, node: ast.Name) -> ast.expr:
        is_stripped = node.id in self._inference.stripped
        if isinstance(node.ctx, ast.Store) or not (is_stripped or node.id in self._inference.unified):
            return node
        kind = self._inference.type_read(node.id, self._statement_lines)
        if kind is None and is_stripped:
            raise Untranslatable
        return self._convert(node, kind)

    def visit_Attribute(self, node: ast.Attribute) -> Any:
        is_known = node.attr in _UNCHANGED_ATTRIBUTES or self._inference.is_field(node.attr)
        return self.generic_visit(node, is_known and isinstance(node.ctx, ast.Load))

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        return self._item(self.generic_visit(node, True))

    def _item(self, node: ast.Subscript) -> ast.expr:
        return self._call(unwrapped, node) if self._inference.has_ellipsis else node

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        return self._operate(node.op, self.visit(node.left), self.visit(node.right))

    def visit_UnaryOp(self, node: ast.UnaryOp) -> Any:
        if isinstance(node.op, ast.Not):
            return self.generic_visit(node, True)
        return self._operate(node.op, self.visit(node.operand))

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        tests: list[ast.expr] = []
        left = self.visit(node.left)
        for op, operand in zip(node.ops, node.comparators, strict=True):
            name, right = self._temporary(), self.visit(operand)
            if operand is not node.comparators[-1]:
                right = ast.NamedExpr(ast.Name(name, ast.Store()), right)
            tests.append(self._operate(op, left, right) if type(op) in _OPERATORS else ast.Compare(left, [op], [right]))
            left = _load(name)
        return tests[0] if len(tests) == 1 else ast.BoolOp(ast.And(), tests)

    def visit_IfExp(self, node: ast.IfExp) -> ast.expr:
        kinds = {kind for line in _lines(node) for kind in self._inference.unified_temporaries.pop(line, ())}
        # A line does not say which of several such expressions is meant.
        if len(kinds) > 1 or (kinds and self._conditionals > 1):
            raise Untranslatable
        return self._convert(self.generic_visit(node, True), kinds.pop() if kinds else None)

    def visit_Call(self, node: ast.Call) -> ast.expr:
        function = self._static(node.func)
        if function is np.array and node.args:
            node.args[0] = self._as_tuples(node.args[0])
        args, keywords = [self.visit(each) for each in node.args], [self.visit(each) for each in node.keywords]
        if function is _NOT_STATIC and isinstance(node.func, ast.Name):
            if not self._inference.is_jitted(node.func.id, self._statement_lines):
                raise Untranslatable
            return self._perform(self._step_of_helper(CPUDispatcher), node.func, *args, keywords=keywords)
        if function is _NOT_STATIC:
            if not isinstance(node.func, ast.Attribute) or self._inference.is_field(node.func.attr):
                raise Untranslatable
            function, args = node.func.attr, [self.visit(node.func.value), *args]
        if isinstance(function, types.Boolean | types.Number):
            function = as_dtype(function).type
        is_exception = isinstance(function, type) and issubclass(function, Exception)
        if function in _UNCHANGED_CALLS or is_exception or is_named_tuple(function):
            return self._call(_UNCHANGED_CALLS.get(function, function), *args, keywords=keywords)
        step = step_for(function, self._error_model) or self._step_of_helper(function)
        return self._perform(step, *args, keywords=keywords)

    def _as_tuples(self, node: ast.expr) -> ast.expr:
        if not isinstance(node, ast.List):
            return node
        return ast.copy_location(ast.Tuple([self._as_tuples(each) for each in node.elts], ast.Load()), node)

    def visit_For(self, node: ast.For) -> Any:
        if any(isinstance(each, ast.Subscript) for each in ast.walk(node.target)):
            raise Untranslatable
        # The numbers of a range have the type of its bounds.
        if isinstance(node.target, ast.Name) and self._inference.has_narrow_ranges:
            self._inference.unified.add(node.target.id)
        return self.generic_visit(node, True)

    def visit_Return(self, node: ast.Return) -> ast.stmt:
        kind = self._signature.return_type
        value = node.value and self._convert(self.visit(node.value), kind)
        return ast.Return(self._call(stripped, value) if value and has_names(kind) else value)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> list[ast.stmt]:
        return self._assignments([node.target], self.visit(node.value)) if node.value else [ast.Pass()]

    def visit_Assign(self, node: ast.Assign) -> list[ast.stmt]:
        return self._assignments(node.targets, self.visit(node.value))

    def _assignments(self, targets: list[ast.expr], value: ast.expr) -> list[ast.stmt]:
        if not any(isinstance(each, ast.Subscript | ast.List) for target in targets for each in ast.walk(target)):
            names = [each.id for target in targets for each in ast.walk(target) if isinstance(each, ast.Name)]
            return [ast.Assign([self.visit(target) for target in targets], value), *self._stripping(names)]
        name = self._temporary()
        statements: list[ast.stmt] = [_assign(name, value)]
        for target in targets:
            if isinstance(target, ast.Subscript):
                statements.append(
                    ast.Expr(self._call(store, self.visit(target.value), self._index(target.slice), _load(name)))
                )
            elif isinstance(target, ast.Tuple | ast.List):
                parts = [self._temporary() for _ in target.elts]
                statements.append(
                    ast.Assign([ast.Tuple([ast.Name(part, ast.Store()) for part in parts], ast.Store())], _load(name))
                )
                for item, part in zip(target.elts, parts, strict=True):
                    statements += self._assignments([item], _load(part))
            else:
                statements += self._assignments([target], _load(name))
        return statements

    def _index(self, node: ast.expr) -> Any:
        if isinstance(node, ast.Tuple):
            return ast.Tuple([self._index(each) for each in node.elts], ast.Load())
        if isinstance(node, ast.Slice):
            bounds = (node.lower, node.upper, node.step)
            return self._call(slice, *[self.visit(each) if each else ast.Constant(None) for each in bounds])
        return self.visit(node)

    def visit_AugAssign(self, node: ast.AugAssign) -> list[ast.stmt]:
        if isinstance(node.target, ast.Name):
            old = self.visit(_load(node.target.id))
            return [_assign(node.target.id, self._operate(node.op, old, self.visit(node.value), prefix="i"))]
        if not isinstance(node.target, ast.Subscript):
            raise Untranslatable
        array, index = self._temporary(), self._temporary()
        place = [_assign(array, self.visit(node.target.value)), _assign(index, self._index(node.target.slice))]
        old = self._item(ast.Subscript(_load(array), _load(index), ast.Load()))
        new = self._operate(node.op, old, self.visit(node.value), prefix="i")
        return [*place, ast.Expr(self._call(store, _load(array), _load(index), new))]


def translate(dispatcher: Any, compiled: Any, step_of_helper: Callable[[Any], Step | None]) -> FunctionType:
    """`compiled` is one of the dispatcher's overloads. `step_of_helper` gives the step that calls another helper.

    For the class `CPUDispatcher`, that step calls its first argument.
    """
    translator = _Translator(dispatcher, compiled, step_of_helper)
    helper = translator.translate()
    if translator.reads_unrecorded:
        helper = _Translator(dispatcher, equal_twin_of(dispatcher, compiled), step_of_helper).translate()
    return branches(helper)
