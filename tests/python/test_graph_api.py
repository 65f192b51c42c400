"""A graph's nodes, symbols and ShapeEnv are all that a backend needs."""

import gc
import math

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

import suture
from suture.graph import Operand
from suture.shapes import DataDependentError, NewGuardError, ShapeEnv
from tests.support.compare import assert_like_plain, compare_whole, compile_always

ELEMENTWISE = {
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "quotient": lambda a, b: (a - np.fmod(a, b)) // b,
    "remainder": np.fmod,
    "neg": np.negative,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "not": np.invert,
    "shl": np.left_shift,
    "shr": np.right_shift,
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "select": np.where,
    "complex": np.vectorize(complex, otypes=[complex]),
    "erfc": np.vectorize(math.erfc, otypes=[float]),
    "mulmod": np.vectorize(lambda a, b, m: int(a) * int(b) % max(int(m), 1), otypes=[object]),
    "erf": np.vectorize(math.erf, otypes=[float]),
}
COMBINERS = {"sum": np.add, "prod": np.multiply, "max": np.maximum, "min": np.minimum}


def leaves(value):
    return [leaf for item in value for leaf in leaves(item)] if isinstance(value, tuple | list) else [value]


class Interpreter:
    """This runs a graph once, and knows only its nodes."""

    def __init__(self, graph, arguments):
        self.graph, self.symbols = graph, graph.bind(*arguments)
        self.memory = {node: np.asarray(x) for node, x in zip(graph.inputs, arguments, strict=False)}
        self.values = {node: x.copy() for node, x in self.memory.items()}
        self.returned = None

    def run(self):
        nodes = self.graph.nodes
        labels = {node.attributes["label"]: at for at, node in enumerate(nodes) if node.op in ("label", "loop")}
        at = 0
        while at < len(nodes):
            node = nodes[at]
            if node.op == "jump" or (node.op == "unless" and not self.values[node.args[0]]):
                at = labels[node.attributes["label"]]
            elif node.op not in ("input", "alloc", "label", "loop", "unless", "poll"):
                with np.errstate(all="ignore"):
                    value = self.execute(node, *node.args)
                if value is not None:
                    self.values[node] = np.asarray(value).astype(node.dtype)
                    assert self.values[node].shape == self.size(node.shape), node
            at += 1
        return [self.operand(node) for node in self.graph.outputs]

    def size(self, size):
        return tuple(map(self.size, size)) if isinstance(size, tuple) else eval(str(size), {}, self.symbols)

    def affine(self, node, offset, strides):
        shape = self.size(node.shape)
        terms = zip(self.size(strides), np.indices(shape, sparse=True), strict=True)
        return sum((stride * index for stride, index in terms), np.full(shape, self.size(offset)))

    def storage(self, node):
        """An alloc gets its memory when it is used, since a `bind` may change its shape."""
        shape = self.size(node.shape)
        if node.op == "alloc" and (node not in self.memory or self.memory[node].shape != shape):
            strides = [stride * node.dtype.itemsize for stride in self.size(node.attributes["strides"])]
            self.memory[node] = as_strided(np.zeros(math.prod(shape), node.dtype), shape, strides)
        return self.memory[node]

    def window(self, node):
        array, (offset, strides) = self.storage(node.args[0]), (node.attributes[key] for key in ("offset", "strides"))
        start = as_strided(array, (2,), (self.size(offset) * array.itemsize,))[1:]
        return as_strided(start, self.size(node.shape), [stride * array.itemsize for stride in self.size(strides)])

    def operand(self, node):
        return self.storage(node) if node.op == "alloc" else self.values[node]

    def execute(self, node, *args):
        attributes = node.attributes
        match node.op:
            case "load":
                return self.window(node)
            case "store":
                self.window(node)[...] = self.values[args[1]]
            case "swap":
                self.memory[args[0]], self.memory[args[1]] = self.storage(args[1]), self.storage(args[0])
            case "bind":
                self.symbols[attributes["symbol"]] = int(self.values[args[0]])
            case "check":
                if not self.values[args[0]]:
                    raise suture.CheckError("a check fails")
            case "call":
                self.call(node)
            case _:
                return self.compute(node, *(self.values[arg] for arg in args))
        return None

    def compute(self, node, *args):
        attributes = node.attributes
        match node.op:
            case "constant":
                return attributes["value"]
            case "index":
                return self.affine(node, attributes["offset"], attributes["strides"])
            case "view":
                picked = args[0][tuple(self.affine(node, *index) for index in attributes["index_map"])]
                return np.broadcast_to(picked, self.size(node.shape))
            case "gather":
                source, *indices = args
                pairs = zip(indices, source.shape, strict=True)
                return source[tuple(np.where((i >= 0) & (i < extent), i, extent - 1) for i, extent in pairs)]
            case "cast":
                return args[0]
            case "bitcast":
                return args[0].view(node.dtype)
            case "sum" | "prod" | "max" | "min":
                return COMBINERS[node.op].reduce(args[0], attributes["axes"])
            case "cumsum" | "cumprod" | "cummax" | "cummin":
                return COMBINERS[node.op[3:]].accumulate(args[0], *attributes["axes"])
        return (ELEMENTWISE.get(node.op) or getattr(np, node.op))(*args)

    def call(self, node):
        def fill(value):
            if isinstance(value, Operand):
                array = self.operand(node.args[value.position])
                return array if value.form == "array" else array[()] if value.form == "scalar" else array.item()
            return type(value)(map(fill, value)) if isinstance(value, tuple | list) else value

        attributes = node.attributes
        if attributes["phase"] != "fetch":
            keywords = {name: fill(value) for name, value in attributes["keywords"].items()}
            try:
                self.returned = leaves(attributes["function"](*fill(attributes["arguments"]), **keywords))
            except Exception as error:
                raise suture.CheckError("a library call raises") from error
        if attributes["phase"] == "count":
            item, axis = attributes["counted"]
            self.storage(node.args[attributes["argument_count"]])[...] = self.returned[item].shape[axis]
            return
        for position, result in zip(attributes["results"], self.returned, strict=True):
            if position is not None:
                self.storage(node.args[position])[...] = result


def interpreting_backend(graph, example_inputs):
    Interpreter(graph, example_inputs).run()  # The examples must suit the graph as a real call's arguments do.
    return lambda *arguments: Interpreter(graph, arguments).run()


def matrix(rows, columns):
    return np.random.default_rng(rows).random((rows, columns)) + 0.5


def graph_of(function, *arguments, **settings):
    compiled = compile_always(function, fullgraph=True, backend="reference", **settings)
    compiled(*arguments)
    return suture.report(compiled).regions[-1].graph


def only(graph, op):
    [node] = [node for node in graph.nodes if node.op == op]
    return node


def softmax(x):
    weights = np.exp(x - x.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)


def writes(x):
    before = x * 2
    x[1:, ::2] += x[:-1, ::2]
    x[0] = x[-1, ::-1]
    return before + x


def relaxation(x):
    for i in range(1, len(x)):
        if x[i, 0] > 1:
            x[i] += x[i - 1] / 2
        else:
            x[i] -= i
    return x.sum(axis=0)


def halving(x):
    y, turns = x * 100, 0
    while y.max() > 1:
        y, turns = y / 2, turns + 1
    return y, turns


PROGRAMS = {
    "reductions": (lambda x: (x.sum(0), x.sum(1), x.prod(0), x.min(), x.mean(1), x.argmax(1)), {"sum", "prod", "min"}),
    "softmax": (softmax, {"view", "max"}),
    "views of inputs": (lambda x: x[::-1, 1::2].T * 2 + x[:, 0], {"view"}),
    "views of values": (lambda x: (x + 1)[2:, ::-1].T * (x * x)[1, :, None], {"view"}),
    "reshapes": (lambda x: (x * 2).reshape(-1)[1::3] + x.ravel()[-2], {"load"}),
    "joins": (lambda x: np.concatenate([x, np.roll(x, 1, axis=0) * 2]), {"alloc", "store"}),
    "writes": (writes, {"store"}),
    "gathers": (lambda x: x[(x[:, 0] * 2).astype(np.int64) - 1] + np.arange(x.shape[1]), {"gather", "index", "check"}),
    "scans": (lambda x: (x.cumsum(0), x.cumprod(1), np.maximum.accumulate(x, 1)), {"cumsum", "cumprod", "cummax"}),
    "products": (lambda x: (x @ x.T, x.T @ x[:, 0]), {"matmul"}),
    "integers": (lambda x: ((x * 50).astype(np.int32) - 60) // 7 % 5 << 2, {"cast", "shl"}),
    "complex numbers": (lambda x: (x + 2j) * x, {"complex"}),
    "a mask": (lambda x: x[x > 1] * 2, {"bind"}),
    "library calls": (lambda x: (np.sort(x, axis=0), np.argsort(x, 1), np.unique(x // 0.25) + 1), {"call", "bind"}),
    "a for loop": (relaxation, {"loop", "bind", "unless", "jump"}),
    "a while loop": (halving, {"loop"}),
}
LAYOUTS = {
    "dense": matrix,
    "transposed": lambda rows, columns: matrix(columns, rows).T,
    "with gaps": lambda rows, columns: matrix(rows * 2, columns * 3)[::-2, 1::3],
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("name", PROGRAMS)
def test_a_backend_of_nodes_alone_agrees_with_numpy(name, dynamic, layout):
    function, ops = PROGRAMS[name]
    calls = [(LAYOUTS[layout](*shape),) for shape in ((9, 6), (13, 8), (150, 7))]
    regions = compare_whole(function, *calls, backend=interpreting_backend, dynamic=dynamic).regions
    assert sum(region.runs for region in regions) == 3
    assert not any(region.side_exits for region in regions)
    assert ops <= {node.op for region in regions for node in region.graph.nodes}
    assert len(regions) == (1 if dynamic else 3)


def test_a_failed_check_or_call_leaves_the_error_to_numpy():
    for function, good, bad in [
        (lambda x, i: x[i], (np.ones(4), np.array([0, -1])), (np.ones(4), np.array([0, 4]))),
        (lambda x: np.linalg.inv(x), (np.eye(2),), (np.zeros((2, 2)),)),
    ]:
        [region] = compare_whole(function, good, bad, backend=interpreting_backend).regions
        assert (region.runs, region.side_exits) == (2, 1)


def test_overlapping_inputs_are_declared():
    def update(a, b):
        a += 1
        return b * 2

    compiled = compile_always(update, backend=interpreting_backend)
    for through in (lambda f, x: f(x[:4], x[4:])), (lambda f, x: f(x[:4], x[2:6])):
        assert_like_plain(compiled, update, (np.arange(8.0),), through=through)
    assert [region.graph.inputs_may_alias for region in suture.report(compiled).regions] == [False, True]


def test_attributes_tell_equal_shapes_apart():
    x = matrix(9, 9)
    for axis in 0, 1:
        assert only(graph_of(lambda x, k: x.sum(k), x, axis), "sum").attributes == {"axes": (axis,), "strict": False}
        assert only(graph_of(lambda x, k: x.cumsum(k), x, axis), "cumsum").attributes == {"axes": (axis,)}
    assert only(graph_of(lambda x: x + 1, x.T), "input").attributes == {"strides": (1, 9)}
    assert only(graph_of(lambda x: x.ravel()[26:17:-1] + 1, x), "load").attributes == {"offset": 26, "strides": (-1,)}
    assert only(graph_of(lambda x: x + x.max(0), x), "view").attributes == {"index_map": ((0, (0, 1)),)}
    add = only(graph_of(lambda x: x + 1, x), "add")
    assert (add.attributes, repr(add.args[1].attributes)) == ({}, "{'value': 1.0}")


def test_strict_nodes_say_so():
    assert only(graph_of(lambda x: np.log(x), np.ones(3)), "log").attributes == {"strict": False}
    [result] = graph_of(lambda x: math.log(x[0]), np.ones(3)).outputs
    assert (result.op, result.attributes) == ("log", {"strict": True})


def test_a_call_is_described_with_its_options():
    attributes = only(graph_of(lambda x: np.argsort(x, axis=0), matrix(9, 9)), "call").attributes
    assert attributes == {
        "callee": "np.argsort",
        "argument_count": 1,
        "result_count": 1,
        "phase": "call",
        "function": np.argsort,
        "arguments": (Operand(0, "array"),),
        "keywords": {"axis": 0},
        "results": (1,),
        "counted": None,
        "exit": 0,
    }
    draw = only(graph_of(lambda rng: rng.random(3), np.random.default_rng(0)), "call").attributes
    assert Operand(None, "object") in (draw["function"], *draw["arguments"])


def test_a_node_is_made_without_attributes():
    assert suture.Node("x", "input", (), (3,), np.dtype(float), None, "", 0).attributes == {}


def test_symbols_follow_the_inputs():
    seen = []

    def backend(graph, example_inputs):
        seen.append((graph, example_inputs))
        return graph

    compile_always(lambda x, n, y: y * x[:n].sum(), backend=backend, dynamic=True)(np.ones(9), 4, np.ones(7))
    [(graph, arguments)] = seen
    assert [node.shape for node in graph.inputs] == [("s0",), ("s2",)]
    assert [graph.sources[symbol] for symbol in graph.symbols] == ["n"]
    values = graph.bind(*arguments)
    assert {graph.sources[symbol]: values[symbol] for symbol in values} == {"x.shape[0]": 9, "n": 4, "y.shape[0]": 7}
    assert graph.shape_env.accepts(**values)


def test_bind_refuses_arguments_that_do_not_fit():
    graph = graph_of(lambda x, y: x + y, np.ones(4), np.ones(4), dynamic=True)
    with pytest.raises(TypeError, match="takes 2 arguments, not 1"):
        graph.bind(np.ones(4))
    with pytest.raises(TypeError, match="must have 1 axes, not 2"):
        graph.bind(np.ones(4), np.ones((4, 4)))
    with pytest.raises(ValueError, match="must have the shape"):
        graph.bind(np.ones(4), np.ones(5))


def tail(x):
    return x[3:] * 2 if len(x) > 8 else x + 1


def test_the_environment_has_the_regions_hints_ranges_and_guards():
    x = np.ones(20)
    suture.mark_dynamic(x, 0, max=100)
    given = []
    compiled = compile_always(tail, backend=lambda graph, inputs: given.append(graph) or graph)
    compiled(x)
    for graph in given[0], suture.report(compiled).regions[0].graph:
        env = graph.shape_env
        assert isinstance(env, ShapeEnv) and env is graph.shape_env
        assert list(env.symbols) == list(graph.sources) == ["s0"]
        size = env.parse(graph.outputs[0].shape[0])
        assert (env.hint(size), env.bounds(size), env.evaluate(size, s0=50)) == (17, (6, 97), 47)
        assert (env.decide_statically(size > 5), env.decide_statically(size > 6)) == (True, None)
        assert (env.failed_guard(s0=8), env.failed_guard(s0=9)) == ("s0 >= 9", None)
        assert f"s0 >= 9  # {__file__}:{tail.__code__.co_firstlineno + 1}" in env.guards(verbose=True)[-1]


def test_a_static_region_has_an_empty_environment():
    graph = graph_of(tail, np.ones(20))
    assert (graph.symbols, graph.sources, graph.shape_env.symbols, graph.shape_env.guards()) == ((), {}, {}, [])
    assert graph.shape_env.specialize(graph.shape_env.parse(str(graph.outputs[0].shape[0]))) == 17


def test_a_size_that_depends_on_data_is_unbacked():
    graph = graph_of(lambda x: x[x > 1].max(), matrix(9, 6))
    env = graph.shape_env
    count = env.parse(only(graph, "bind").attributes["symbol"])
    assert not env.is_backed(count)
    assert env.bounds(count)[0] == 0  # That it is not empty is known only after the graph's check.
    with pytest.raises(DataDependentError):
        int(count)


def meddle(graph):
    env = graph.shape_env
    size, before = env.symbols["s0"], env.guards()
    assert int(size) == 20 and size % 2 == 0 and not env.prove(size < 50)
    assert env.expect(env.unbacked("u") > size)
    assert env.guards() == before and env.assertions() == []
    assert len(env.ignored()) == 3 and all(__file__ in line for line in env.ignored(verbose=True))
    with env.forbid_guards(), pytest.raises(NewGuardError):
        bool(size < 50)
    env.assume(size == 20)
    for node in graph.nodes:
        node.attributes.clear()
    return graph


def test_nothing_done_to_the_environment_reaches_the_region():
    compiled = compile_always(tail, backend=lambda graph, inputs: meddle(graph), dynamic=True)
    for size in 20, 21, 77:
        assert_like_plain(compiled, tail, (np.arange(float(size)),))
    [region] = suture.report(compiled).regions
    env = region.graph.shape_env
    assert (region.runs, list(env.symbols), env.ignored(), env.replacements) == (3, ["s0"], [], {})


def test_the_environment_outlives_the_function():
    graph = graph_of(tail, np.ones(20), dynamic=True)
    suture.reset()
    gc.collect()
    meddle(graph)


def test_an_imported_environment_takes_new_guards():
    env = ShapeEnv()
    size = env.import_value(graph_of(tail, np.ones(20), dynamic=True).shape_env.symbols["s0"])
    assert size < 50
    assert [env.accepts(s0=n) for n in (8, 9, 49, 50)] == [False, True, True, False]


@pytest.mark.parametrize("name", PROGRAMS)
def test_every_size_of_a_graph_parses_in_its_environment(name):
    graph = graph_of(PROGRAMS[name][0], LAYOUTS["with gaps"](9, 6), dynamic=True)
    env = graph.shape_env
    hints = {symbol: env.hint(value) for symbol, value in env.symbols.items()}
    for node in graph.nodes:
        keys = node.attributes.keys() & {"offset", "strides", "index_map", "symbol"}
        for size in map(str, leaves([node.shape, *(node.attributes[key] for key in keys)])):
            assert env.hint(env.parse(size)) == eval(size, {}, hints)
