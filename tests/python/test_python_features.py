"""Builtins and standard modules that array code uses: each must trace without a break, and give CPython's answer."""

import abc
import collections
import collections.abc
import contextlib
import contextvars
import copy
import dataclasses
import enum
import functools
import inspect
import itertools
import math
import numbers
import operator
import os
import types
import typing

import numpy as np
import pytest
from numpy.testing import assert_equal

import suture
from tests.support.arrays import vec
from tests.support.compiling import runs

Point = collections.namedtuple("Point", "x y")
T = typing.TypeVar("T")


class Typed(typing.NamedTuple):
    low: float
    high: float = 2.0


class Colour(enum.Enum):
    RED = 1
    BLUE = 2


class Access(enum.IntFlag):
    READ = 1
    WRITE = 2


@dataclasses.dataclass(order=True)
class Config:
    rate: float = 0.5
    name: str = "a"


@dataclasses.dataclass
class Output(collections.OrderedDict):
    loss: object = None

    def __post_init__(self):
        for field in dataclasses.fields(self):
            self[field.name] = getattr(self, field.name)


class Table(collections.abc.Mapping):
    def __init__(self, **entries):
        self.entries = entries

    def __getitem__(self, key):
        return self.entries[key]

    def __iter__(self):
        return iter(self.entries)

    def __len__(self):
        return len(self.entries)


class Layer(abc.ABC, typing.Generic[T]):
    @abc.abstractmethod
    def __call__(self, x): ...


class Double(Layer[int]):
    __slots__ = ("count",)

    def __call__(self, x):
        self.count = getattr(self, "count", 0) + 1
        return x * 2

    @functools.cached_property
    def size(self):
        return 3


class Countdown:
    def __init__(self, n):
        self.n = n

    def __iter__(self):
        return self

    def __next__(self):
        if self.n == 0:
            raise StopIteration
        self.n -= 1
        return self.n


def annotated(x):
    def inner(v: np.ndarray, k: list[int] | None = None, *, p: typing.Optional[float] = None) -> tuple[int, ...]:  # noqa: UP045
        return v + 1

    return inner(x)


def imports(x):
    import math as m
    import os.path
    from collections import abc

    return x * m.e, os.path.sep, abc.Sized


def decorates(x):
    def twice(fn):
        @functools.wraps(fn)
        def wrapper(v):
            return fn(fn(v))

        return wrapper

    return twice(lambda v: v + 1)(x)


def groups(x):
    table = collections.defaultdict(list)
    for i, word in enumerate("a b a".split()):
        table[word].append(x * i)
    return table


def queues(x):
    queue, window = collections.deque([x, x + 1]), collections.deque(maxlen=2)
    queue.appendleft(queue.pop())
    queue.rotate()
    for item in queue:
        window.extend([item, item * 2])
    return list(queue), list(window), window.maxlen


def orders(x):
    table = collections.OrderedDict(a=x, b=x + 1, c=0)
    table.move_to_end("a")
    return table.popitem(last=False), list(table.items()), table


def stacks(x):
    log = []
    with contextlib.ExitStack() as stack, contextlib.suppress(KeyError):
        stack.callback(log.append, "left")
        log.append({}["missing"])
    return log


def throws(x):
    @contextlib.contextmanager
    def swallow(log):
        try:
            yield
        except ValueError as error:
            log.append(error.args)

    log = []
    with swallow(log):
        raise ValueError(x.shape)
    return log


def describes(x):
    try:
        raise ValueError("bad", 2)
    except ValueError as error:
        return str(error), type(error).__name__


SETTING = contextvars.ContextVar("setting", default=1)


def scopes(x):
    token = SETTING.set(x * 2)
    try:
        inside = SETTING.get()
    finally:
        SETTING.reset(token)
    return inside, SETTING.get(), SETTING.get(5)


def identifies(x):
    a, b = [x], [x]
    return id(a) == id(b), id(a) == id(a), {id(a): 1, id(x): 2}[id(a)]


OUTSIDE = {"double": Double(), "getter": operator.itemgetter(1), "config": Config(), "table": Table(a=1, b=2)}

PROGRAMS = [
    *(annotated, imports, decorates, groups, queues, orders, stacks, throws, describes, scopes, identifies),
    lambda x: (x[Access.READ], x.sum(axis=Access.READ - 1), [1, 2][Access.READ], copy.copy(x), copy.deepcopy([x])),
    lambda x: (
        math.fsum(k / 10 for k in range(9)),
        collections.OrderedDict(a=1, b=2) == collections.OrderedDict(b=2, a=1),
    ),
    lambda x: (list(inspect.signature(OUTSIDE["table"].get).parameters), os.getenv("NO_SUCH_VARIABLE", "unset")),
    lambda x: (typing.get_origin(list[int]), typing.get_args(int | None), dataclasses.asdict(OUTSIDE["config"])),
    lambda x: (
        math.prod(x.shape),
        math.sqrt(len(x)),
        math.ceil(x.size / 3),
        math.fsum([0.1] * 3),
        math.isclose(1, 1.0),
    ),
    lambda x: (pow(2, 5), round(2.567, 1), divmod(x.size, 3), min(x.shape), max(2, x.ndim), sum(x.shape), abs(-2)),
    lambda x: (str(x.shape), repr(x.dtype), ",".join(map(str, x.shape))),
    lambda x: ("{}-{:>3}".format(1, "a"), "%d %s" % (1, "b")),  # noqa: UP031
    lambda x: ("a.b".partition("."), "AB".lower().startswith(("a", "c")), "abc"[::-1], list("ab"), "b" in "abc"),
    lambda x: (x.shape + (1,) * 2, x.shape[::-1] == (4,), x.shape < (5,), [0] * 2 + [1], (x,).count(x), 4 in x.shape),
    lambda x: (dict(zip("ab", (x, 1))), dict.fromkeys("ab", 0), {"a": 1} == {"a": 1}, list(reversed({"a": 1, "b": 2}))),
    lambda x: (
        {1, 2} & {2, 3},
        sorted(set(range(3)) - {1}),
        frozenset("ab") <= set("abc"),
        {"a": 1}.keys() & {"a", "b"},
    ),
    lambda x: (
        list(itertools.accumulate([x, x, 1])),
        list(itertools.pairwise("abc")),
        list(itertools.islice(itertools.count(2), 1, 6, 2)),
    ),
    lambda x: (
        list(itertools.combinations(range(3), 2)),
        list(itertools.permutations("ab")),
        list(itertools.zip_longest("ab", [1])),
    ),
    lambda x: (
        list(itertools.chain.from_iterable([[x], [1]])),
        list(itertools.starmap(operator.mul, [(x, 2)])),
        list(zip(range(3), itertools.cycle("ab"))),
    ),
    lambda x: (
        list(itertools.takewhile(bool, [1, 0, 1])),
        list(itertools.dropwhile(bool, [1, 0, 1])),
        list(itertools.compress("ab", [0, 1])),
    ),
    lambda x: (
        operator.attrgetter("dtype.kind", "ndim")(x),
        OUTSIDE["getter"]((1, x)),
        operator.methodcaller("sum", axis=0)(x),
    ),
    lambda x: (functools.partial(np.add, x)(1), functools.reduce(operator.iadd, [[1], [2]], []), operator.neg(x)),
    lambda x: (Point(x, 2)._asdict(), Point._make([1, 2]), Typed(1.0).high, Point(1, 2) == (1, 2)),
    lambda x: (
        Colour(2),
        Colour["RED"].name,
        [c.value for c in Colour],
        {Colour.RED: 1}[Colour.RED],
        Access.READ in Access.READ | Access.WRITE,
    ),
    lambda x: (
        dataclasses.replace(OUTSIDE["config"], rate=1.0),
        Config() < Config(2.0),
        dataclasses.astuple(Config()),
        repr(Config().name),
    ),
    lambda x: (dict(Output(loss=x + 1)), Output(loss=x).loss),
    lambda x: (
        OUTSIDE["table"].get("c", 3),
        list(OUTSIDE["table"].items()),
        dict(**Table(a=x)),
        "a" in OUTSIDE["table"],
    ),
    lambda x: (
        Double()(x),
        isinstance(OUTSIDE["double"], Layer),
        isinstance(1, numbers.Real),
        isinstance([], collections.abc.Sequence),
    ),
    lambda x: (callable(x), hasattr(x, "shape"), issubclass(Double, Layer), type(x) is np.ndarray, typing.cast(int, 3)),
    lambda x: (
        vars(types.SimpleNamespace(a=x)),
        types.MappingProxyType({"a": 1})["a"],
        collections.Counter("aab")["a"],
    ),
    lambda x: (copy.copy([x, 1]), copy.copy(OUTSIDE["config"]), copy.deepcopy({"a": [1, 2.0], "c": OUTSIDE["config"]})),
    lambda x: ([x * k for k in Countdown(3)], next(iter(Countdown(0)), None), [*Countdown(2)], 1 in Countdown(3)),
    lambda x: (
        sorted(["b", "aa"], key=len, reverse=True),
        slice(1, None).indices(len(x)),
        list(range(5)[::-2]),
        bool(range(0)),
    ),
]


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: f"line{program.__code__.co_firstlineno}")
def test_traces_whole(program):
    compiled = suture.compile(lambda x: (x - 1, program(x)), fullgraph=True, backend="reference")
    for _ in range(2):
        expected, found = program(vec()), compiled(vec())[1]
        assert_equal(found, expected)
        assert repr(found) == repr(expected)
    assert sum(runs(compiled)) == 2
