"""Each CPython's bytecode is read rightly as to what a method does with an attribute, here `self.a`."""

import sys
import textwrap

import pytest

from suture._compiled_module.escape_analysis import Fate, fate_of_attribute


class Layers(list):
    """It can be used in every way that the statements below use a submodule."""

    def __call__(self, *args, **kwargs):
        return 1

    f = __enter__ = __exit__ = __call__

    def __getitem__(self, key):
        return Layers([Layers()])

    def __hash__(self):
        return 0


class Owner:
    def __init__(self):
        self.fates = set()

    def __getattr__(self, name):
        self.fates.add(fate_of_attribute(sys._getframe(1), name))
        return Layers([Layers()])


STATEMENTS = {
    Fate.STAYS: [
        *("self.a(x)", "self.a()"),
        *("self.a(x,k=x)", 'self.a(*[x],**{"k":x})'),
        *("self.a(*[x])", "self.a.f(x)"),
        *("self.a[0](x)", "self.a[:x][x](x)"),
        *('getattr(self,"a")(x)', 'getattr(self,"a",None)(x)'),
        *("for l in self.a: x=l(x)", "for i,l in enumerate(self.a): x=l(x)+i"),
        *("for l,i in zip(self.a,[1],strict=True): x=l(x)+i", "for i,l in enumerate(reversed(self.a),1): l(i)"),
        *("y=[l(x) for l in self.a]", "y=sum(l(x) for l in self.a)"),
        *("y=tuple(l(x) for l in self.a)", "y={i:l(x) for i,l in enumerate(self.a)}"),
        *("e=self.a;y=[e(b) for b in [x]]", "e=self.a;y=list(e(b) for b in [x])"),
        *(
            "(self.a if x else g)(x)",
            'self.a(x if x else -x, f"{x!r:>{x}}", (x,[x]), x and x, 0<x<2, not x, lambda: x)',
        ),
        *("self.a([b for b in [x] if b], {b:b for b in [x]})", "e=self.a\nif e is not None: e(x)"),
        *("a,b=self.a,x;a(b)", "(e:=self.a)(x);e(x)"),
        *("self.a.k=x", "e=self.a\ntry: e(x)\nfinally: e(x)"),
    ],
    Fate.IS_RETURNED: [
        *("return self.a", "e=self.a;e(x);return e"),
        "return self.a[0]",
    ],
    Fate.ESCAPES: [
        *("g(self.a)", "g(x,self.a)"),
        *("g(self.a,x)", "g(k=self.a)"),
        *("g(*self.a)", "g(x,*self.a)"),
        *("[].append(self.a)", "y=[self.a]"),
        *("y=self.a is x", "y=x is self.a"),
        *("y=type(self.a)", "g.k=self.a"),
        *("y={};y[0]=self.a", "y={};y[self.a]=0"),
        *("y=V()[self.a]", "y=[l for l in self.a]"),
        *("y=list(l for l in self.a)", "y=[p for p in enumerate(self.a)]"),
        *("for i,l in enumerate(self.a): g(l)", "for l,i in zip(self.a,[1]): g(l)"),
        *("e=self.a;g(lambda:e(x))", "e=self.a;y=[e for b in [x]]"),
        *("e=self.a;y=list(e for b in [x])", "(e:=self.a)(x);g(e)"),
        *("g(e:=self.a)", "a,b=self.a,x;g(b,a)"),
        *("a,b=x,self.a;g(b,a)", "a=b=self.a;g(b)"),
        *("with self.a: pass", "g(self.a or x)"),
        *('getattr(x,"q",self.a)', "e=self.a;locals()"),
        *('y=f"{self.a}"', "[l]=self.a"),
        *("return self.a,x", "y=iter(self.a)"),
        "g(self.a if x else x)",
    ],
}


@pytest.mark.parametrize(("statement", "fate"), [(each, fate) for fate, group in STATEMENTS.items() for each in group])
def test_the_fate_of_an_attribute(statement, fate):
    scope, owner = {"g": lambda *args, **kwargs: 0, "V": Layers}, Owner()
    exec("def method(self, x):\n" + textwrap.indent(statement, "    "), scope)
    for _ in range(60):  # CPython specialises the instructions meanwhile.
        scope["method"](owner, 1)
    assert owner.fates == {fate}
