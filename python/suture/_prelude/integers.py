"""Routines for the functions of `math` on ints that the graph computes, and for `pow` with a modulus.

Their loops are native ones. A result that outgrows 64 bits takes a side exit, as any int does.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from .arrays.modelling import require, standing_in
from .intrinsics import cannot_trace
from .registry import ROUTINES, Routine, branches


def _models(function: Any) -> Callable[[Routine], Routine]:
    def register(routine: Routine) -> Routine:
        ROUTINES.append((function, standing_in(function, branches(routine), "math")))
        return routine

    return register


def _to_int(number: Any) -> int:
    if type(number) is not int and not issubclass(type(number), np.integer):
        cannot_trace("a function of `math`", number)
    return operator.index(number)


@branches
def _euclid(a: int, b: int) -> int:
    while b != 0:
        a, b = b, a % b
    return abs(a)


@_models(math.gcd)
def _gcd(first: Any, /, *rest: Any) -> int:
    divisor = abs(_to_int(first))
    for number in [_to_int(each) for each in rest]:
        divisor = _euclid(divisor, number)
    return divisor


@_models(math.lcm)
def _lcm(first: Any, /, *rest: Any) -> int:
    multiple = abs(_to_int(first))
    for number in [_to_int(each) for each in rest]:
        multiple = abs(multiple // max(_euclid(multiple, number), 1) * number)
    return multiple


@_models(math.isqrt)
def _isqrt(n: Any, /) -> Any:
    n = _to_int(n)
    require(n >= 0)
    require(n < 2**64)
    root = int(math.sqrt(n))  # Rounding can make this too large by one, but never too small.
    return root - (n // max(root, 1) < root)


@_models(math.perm)
def _perm(n: Any, k: Any = None, /) -> int:
    n = _to_int(n)
    k = n if k is None else _to_int(k)
    require(min(n, k) >= 0)
    product = int(k <= n)
    for factor in range(n - k * product + 1, n + 1):
        require(product < 2**63)  # CPython has a faster way for a long product.
        product *= factor
    return product


@_models(math.factorial)
def _factorial(n: Any, /) -> int:
    return _perm(n)


@_models(math.comb)
def _comb(n: Any, k: Any, /) -> int:
    n, k = _to_int(n), _to_int(k)
    require(min(n, k) >= 0)
    count = int(k <= n)
    for i in range(1, min(k, n - k) + 1):
        require(count < 2**63)
        # This is `count * (n - i + 1) // i`, with no term larger than the result.
        count = count // i * (n - i + 1) + count % i * (n - i + 1) // i
    return count


@branches
def _by_squaring(base: int, exp: int, mod: int) -> int:
    require(exp >= 0)
    require(mod > 0)
    require(mod < 2**64)
    power = 1 % mod
    while exp > 0:
        if exp & 1:
            power = power * base % mod
        base = base * base % mod
        exp >>= 1
    return power


modular_power = standing_in(pow, _by_squaring, "builtins")
