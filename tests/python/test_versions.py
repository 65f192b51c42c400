"""What differs between versions of CPython. Each program is text, since older versions cannot parse them all."""

import contextlib
import sys
import textwrap

import numpy as np
import pytest

import suture
from tests.support.arrays import vec
from tests.support.compiling import break_codes, compile_always, runs
from tests.support.processes import run_python


def since(*version):
    return pytest.mark.skipif(sys.version_info < version, reason="this version lacks the feature")


def define(source):
    """The function `f` of a fresh module."""
    scope = {"__name__": "program", "np": np, "sys": sys, "graph_break": suture.graph_break}
    exec(compile(textwrap.dedent(source), "<program>", "exec"), scope)
    return scope["f"]


def compare(source):
    """Checks two calls against CPython, and gives the compiled function."""
    plain, compiled = define(source), compile_always(define(source))
    for start in (1.0, 2.0):
        assert repr(compiled(vec(start=start))) == repr(plain(vec(start=start)))
    return compiled


def named(programs):
    return [
        pytest.param(entry[1], id=name, marks=since(*entry[0]))
        if type(entry) is tuple
        else pytest.param(entry, id=name)
        for name, entry in programs.items()
    ]


ONE_REGION = {
    "comprehension_restores_what_it_shadows": """
        def f(x):
            i = "outer"
            return [x * i for i in range(2)], {j: [i for i in (j,)] for j in "ab"}, i
    """,
    "comprehension_that_raises_restores_it_too": """
        def f(x):
            i = "outer"
            try:
                [1 // i for i in (1, 0)]
            except ZeroDivisionError:
                return x + 1, i
    """,
    "comprehension_with_a_cell": """
        def f(x):
            k = 5
            return [get() * x for get in [lambda: k for k in (1, 2)]], k
    """,
    "builtins_over_generator_expressions": """
        def f(x):
            n = (1, 2, 3)
            return x + 1, any(k > 1 for k in n), all(k > 1 for k in n), tuple(k for k in n), list(x * k for k in n)
    """,
    "slices": """
        def f(x):
            y, n = x + 1, 2
            y[:n] = x[n:]
            y[2:3] += x[::2][1:]
            return y, [1, 2, 3][1:], "abc"[:n]
    """,
    "super_in_each_form": """
        class Base:
            scale = 2
            def get(self, x, k=0): return x + k
        class Child(Base):
            def get(self, x):
                return super().get(x, k=1) * super().scale + super(Child, self).get(x), super(Child, self).scale
        def f(x): return Child().get(x)
    """,
    "super_that_is_not_the_builtin": """
        class Other:
            def __init__(self, *args): self.count = len(args)
        super = Other
        class Child:
            def get(self): return super().count, super(Child, self).count
        def f(x): return x + 1, Child().get()
    """,
    "calls_in_each_form": """
        def g(*args, **kwargs): return args, kwargs
        def f(x):
            return g(*[x + 1]), g(1, *(2,), a=3, **{"b": 4}), g(**{"a": 1}), g(1, a=2), {"g": g}["g"](*"ab")
    """,
    "inner_function_with_all_its_parts": """
        def f(x):
            def inner(a: int = 1, *, b: float = 2.0) -> np.ndarray:
                "Text."
                return x * a * b
            def bare(): return "not a docstring"
            return inner(), inner.__doc__, bare.__doc__, (lambda: "nor this").__doc__
    """,
    "generator_left_suspended": """
        def count():
            yield from (1, 2)
        def f(x):
            for n in count():
                return x * n
    """,
    "result_of_close": """
        def count():
            try:
                yield 1
            except GeneratorExit:
                return "closed"
        def f(x):
            numbers = count()
            return x * next(numbers), numbers.close()
    """,
    "handlers_that_jump_back": """
        class Ignoring:
            def __enter__(self): return 1
            def __exit__(self, kind, error, traceback): return kind is KeyError
        def f(x):
            for key in "ab":
                try:
                    x = x * {"a": 2}[key]
                except KeyError:
                    continue
            with Ignoring() as one:
                x = x + one
                raise KeyError
            return x
    """,
    "sum_of_floats": """
        def f(x):
            tenths = [0.1] * 10
            mixed = [1, 1e100, 1.0, -1e100, True, 0.1j, 0.2j]
            return x + 1, sum(t for t in tenths), sum(iter(mixed), 0.5), sum([*tenths, np.float64(0), *tenths, x])
    """,
    "formatting_and_unary_operators": """
        def f(x):
            name, width = "é", 5
            assert width, name
            return +x, -x, not width, f"{name}{name!r}{name!a:>{width}}{width:03}{width!s}"
    """,
    "generic_function": (
        (3, 12),
        """
        def twice[T](x: T) -> T: return x * 2
        def f[T](x: T) -> T: return twice(x) + 1
        """,
    ),
    "annotations_that_are_never_evaluated": (
        (3, 14),
        """
        def f(x):
            def inner(a: Undefined): return a + 1
            return inner(x)
        """,
    ),
    "unpacking_in_comprehensions": (
        (3, 15),
        """
        def f(x):
            rows = [[x + 1], [2, 3]]
            return [*row for row in rows], tuple(*row for row in rows), {**d for d in ({1: 2}, {3: 4})}
        """,
    ),
}


@pytest.mark.parametrize("source", named(ONE_REGION))
def test_compiles_to_one_region(source):
    compiled = compare(source)
    assert (runs(compiled), break_codes(compiled)) == ([2], [])


RESUMED = {
    "inside_a_comprehension": """
        def f(x):
            i = "outer"
            seen = [(x * i, graph_break(), locals()["i"]) for i in range(3)]
            return seen, i, sorted(locals())
    """,
    "inside_a_loop_that_is_left_early": """
        def f(x):
            for row in ([1, 2], (3, 4)):
                for n in row:
                    x = x * n
                    graph_break()
                    if n == 3:
                        break
            return x
    """,
    "in_the_iterable_of_a_generator_expression": """
        log = []
        class Noisy:
            def __iter__(self):
                log.append("iter")
                graph_break()
                return iter([1, 2])
        def f(x):
            x = x + 1
            return sum(x * n for n in Noisy()), log
    """,
    "before_a_generator_expression_starts": """
        log = []
        class Counted:
            def __iter__(self):
                log.append("iter")
                return iter([1, 2])
        def f(x):
            x = x + 1
            products = (x * n for n in Counted())
            graph_break()
            return list(products), log
    """,
    "while_delegating": """
        def inner(x):
            try:
                yield x + 1
            except KeyError:
                graph_break()
                return "caught"
        def outer(x):
            graph_break()
            yield (yield from inner(x))
        def f(x):
            values = outer(x)
            return next(values), values.throw(KeyError())
    """,
    "with_stop_iteration_thrown_at_a_delegate": """
        def outer(x):
            x = x + 1
            graph_break()
            yield (yield from [x])
        def f(x):
            values = outer(x)
            first = next(values)
            try:
                return first, values.throw(StopIteration(3))
            except RuntimeError as error:
                return first, error
    """,
    "in_async_with_and_async_for": """
        class Source:
            left = 2
            async def __aenter__(self): return self
            async def __aexit__(self, *error): return True
            def __aiter__(self): return self
            async def __anext__(self):
                self.left -= 1
                if self.left < 0:
                    raise StopAsyncIteration
                return self.left
        async def consume(x):
            async with Source() as source:
                async for n in source:
                    x = x + n
                    graph_break()
                raise KeyError
            return x
        def f(x):
            try:
                consume(x).send(None)
            except StopIteration as stop:
                return stop.value
    """,
    "in_except_star": """
        def f(x):
            try:
                try:
                    raise ExceptionGroup("both", [KeyError(1), ValueError(2)])
                except* KeyError:
                    x = x + 1
                    graph_break()
            except ExceptionGroup as rest:
                return x, rest
    """,
    "with_annotations_read_later": """
        def f(x):
            def inner(a: int) -> type(x): ...
            y = x + 1
            graph_break()
            return y, inner.__annotations__
    """,
    "after_making_a_generic_function": (
        (3, 12),
        """
        def f(x):
            def twice[T](y: T) -> T: return y * 2
            return twice(x + 1), twice.__type_params__
        """,
    ),
    "after_a_template_string": (
        (3, 14),
        """
        def f(x):
            y, width = x + 1, 4
            return y * 2, t"a{y}{width!r:>{width}}{width=}", t""
        """,
    ),
    "after_lazy_imports": (
        (3, 15),
        """
        import types
        lazy import math
        lazy from math import tau
        holder = types.ModuleType("holder")
        exec("lazy from math import e", vars(holder))
        def f(x): return (x + 1) * math.pi * tau * holder.e
        """,
    ),
}


@pytest.mark.parametrize("source", named(RESUMED))
def test_resumes(source):
    compiled = compare(source)
    assert sum(runs(compiled)) >= 2
    assert break_codes(compiled)


def test_jumping_back_from_a_handler_is_no_turn_of_a_loop():
    compiled = compile_always(
        define("""
        def f(x, table):
            x = x + 1
            graph_break()
            try:
                table["missing"]
            except KeyError:
                graph_break()
                x = x * 2
            return x - 3
        """)
    )
    assert compiled(vec(), {}).tolist() == [1, 3, 5, 7]
    assert runs(compiled) == [1, 1]


@since(3, 12)
def test_an_instruction_without_a_rule_leaves_its_function_to_cpython():
    compiled = compare("""
        def aliased():
            type Pair = tuple[int, int]
            return Pair.__value__
        def f(x): return x + 1, aliased()
    """)
    [found] = suture.report(compiled).breaks
    assert (found.code, runs(compiled)) == ("B009", [2])
    assert "INTRINSIC_TYPEALIAS" in found.reason


# The prelude raises these itself, and their wording has changed or may.
FAILING_STATEMENTS = """
    a, b = 1, 2, x
    a, b = [1, 2, 3]
    a, b = {1: 0, 2: 0, 3: 0}
    a, b = iter([1, 2, 3])
    a, b = [1]
    a, b, *c = [1]
    a, b = Plain()
    with Plain(): pass
    with having(__enter__=1): pass
    with having(__exit__=1): pass
    with having(__aenter__=1, __aexit__=1): pass
    wait(enter(Plain()))
    wait(enter(having(__aenter__=1)))
    wait(enter(having(__enter__=1, __exit__=1)))
    wait(enter(having(__aenter__=1, __aexit__=1)))
    wait(Plain())
    wait(having(__await__=Plain()))
    wait(having(__await__=coroutine))
    wait(loop(Plain()))
    wait(loop(having(__aiter__=Plain())))
    wait(loop(having(__aiter__=having(__anext__=1))))
    send_through([1, 2])
    send_through(range(2))
    bool(having(__bool__=Plain()))
    len(having(__len__=-1))
    len(having(__len__=1 << 70))
    iter(having(__iter__=Plain()))
    format(having(__format__=Plain()))
    repr(having(__repr__=Plain()))
    str(having(__str__=Plain()))
    int(having(__int__=Plain()))
    float(having(__float__=Plain()))
    operator.index(having(__index__=Plain()))
    type(having(__init__=Plain()))()
    vars(1)
    Plain() + 1
    Plain() ** 1
    Plain() < 1
    divmod(Plain(), 1)
    raise Plain()
    raise KeyError from Plain()
    dict([1])
    dict(pausing(1))
    dict(pausing((1, 2, 3)))
    a, b = pausing(1, 2, 3)
    [having(__eq__=False)].index(2)
    [having(__eq__=False)].remove(2)
    (having(__eq__=False),).index(2)
    having(__add__=NotImplemented) + 1
    having(__pow__=NotImplemented) ** 1
    having(__lt__=NotImplemented) < 1
    dict([(1, 2, 3)])
    [1].index(2)
    (1,).index(2)
    [1].remove(2)
    list(zip([1], [], strict=True))
    print(**{"a": 1}, **{"a": 2})
    print(**Plain())
    print(*Plain())
    match_against(Plain(), 1)
    match_against(Plain(), Plain)
    match_against(odd := Odd(), Odd)
    catch_all(Plain)
    catch_all(ExceptionGroup)
"""
FAILING_PROGRAM = """
    import operator
    class Plain:
        def __repr__(self): return "Plain()"
    class Odd:
        __match_args__ = [1]
    def having(**results):
        def returning(result): return lambda *_: graph_break() or result
        cls = type("Custom", (), {{name: returning(result) for name, result in results.items()}})
        return object.__new__(cls)
    def pausing(*items):
        graph_break()
        yield from items
    async def enter(manager):
        async with manager: pass
    async def loop(source):
        async for _ in source: pass
    async def awaiting(value): await value
    def wait(value): awaiting(value).send(None)
    coroutine = awaiting(None)
    coroutine.close()
    def delegate(iterable): yield from iterable
    def send_through(iterable):
        values = delegate(iterable)
        next(values)
        values.send(1)
    def match_against(subject, cls):
        match subject:
            case cls(_): pass
    def catch_all(cls):
        try:
            raise KeyError
        except* cls:
            pass
    def f(x):
        x = x + 1
        try:
            {statement}
        except Exception as error:
            return x, type(error), error.args, getattr(error, "__notes__", None), error.__cause__
"""


@pytest.mark.parametrize("statement", [line.strip() for line in FAILING_STATEMENTS.strip().splitlines()])
def test_error_is_worded_as_in_this_version(statement):
    source = FAILING_PROGRAM.format(statement=statement)
    assert define(source)(vec()) is not None
    assert sum(runs(compare(source))) >= 2


@contextlib.contextmanager
def monitored_lines(tool):
    lines = []
    monitoring, event = sys.monitoring, sys.monitoring.events.LINE

    def note(code, line):
        if code.co_filename == "<program>":
            lines.append(line)

    if monitoring.get_tool(tool) is not None:
        pytest.skip("a real tool is running")
    monitoring.use_tool_id(tool, "test")
    monitoring.register_callback(tool, event, note)
    monitoring.set_events(tool, event)
    try:
        yield lines
    finally:
        monitoring.set_events(tool, 0)
        monitoring.register_callback(tool, event, None)
        monitoring.free_tool_id(tool)


@since(3, 12)
@pytest.mark.parametrize("tool", ["DEBUGGER_ID", "COVERAGE_ID"])
def test_a_monitoring_tool_sees_every_line(tool):
    compiled = compile_always(define("def f(x):\n  y = x + 1\n  return y * 2"))
    compiled(vec())
    with monitored_lines(getattr(sys.monitoring, tool)) as lines:
        assert compiled(vec()).tolist() == [4, 6, 8, 10]
    assert (lines, runs(compiled)) == ([2, 3], [1])
    assert "debugger or coverage" in suture.report(compiled).fallbacks[0].reason
    compiled(vec())
    assert runs(compiled) == [2]


@since(3, 12)
def test_a_profiler_sees_compiled_code():
    compiled = compile_always(define("def f(x): return x + 1"))
    with monitored_lines(sys.monitoring.PROFILER_ID):
        compiled(vec())
    assert runs(compiled) == [1]


def test_without_a_decoder_functions_run_uncompiled_with_one_warning():
    result = run_python("""
        import warnings
        warnings.simplefilter("always")
        suture._core.has_decoder = lambda: False
        for f in (suture.compile(lambda x: x + 1), suture.compile(fullgraph=True)(lambda x: print(x[0]) or x)):
            print(f(np.zeros(2)), suture.report(f).regions, suture.explain(f)(np.zeros(2)).fallbacks[0].reason)
    """)
    assert result.stderr.count("Warning") == 1
    assert result.stderr.startswith("<string>:6: CompileWarning: suture has no decoder for")
    assert result.stdout.count("[] suture has no decoder for") == 2
    assert "[1. 1.]" in result.stdout
