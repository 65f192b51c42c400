"""Ints that pass 64 bits on the way to a modulus or a mask stay in a native loop, and are exact."""

import random

import numpy as np
import pytest

from tests.support.compare import assert_native, compare

MASK = 2**64 - 1
BYTES = np.random.default_rng(0).integers(0, 256, 300, np.uint8)
SIGNED = np.random.default_rng(0).integers(-(2**63), 2**63, 300)


def fnv(data):
    digest = 0xCBF29CE484222325
    for byte in data:
        digest ^= int(byte)
        digest *= 0x100000001B3
        digest &= MASK
    return digest


def polynomial(data):
    digest = 0
    for item in data:
        digest = (digest * 1_000_000_000_039 + int(item)) % (2**61 - 1)
    return digest


def unsigned_modulus(data):
    digest = 1
    for item in data:
        digest = (digest * (2**63 + 29) - int(item)) % (2**64 - 59)
    return digest


def congruential(data):
    state, total = 1, 0.0
    for _ in range(len(data)):
        state = (6364136223846793005 * state + 1442695040888963407) % 2**64
        total += state / 2**64 + (state >> 11) * 2.0**-53 + state % 6 + (state > 2**62) + float(state // 3)
    return state, total


def rotated(x, places):
    return ((x << places) | (x >> (64 - places))) & MASK


def product(a, b):
    return a * b


def mixing(data):
    out = np.zeros(len(data), np.uint64)
    state = 88172645463325252
    for i in range(len(data)):
        state ^= (state << 13) & MASK
        state ^= state >> 7
        z = (state + 0x9E3779B97F4A7C15) & MASK
        z = product(z ^ (z >> 30), 0xBF58476D1CE4E5B9) & MASK
        if z & 1:
            state = rotated(z, 17)
        out[i] = z
    return out, state, state.bit_length()


def high_half(data):
    total = 0
    for item in data:
        total += (int(item) & 0xFFFFFFFF) * 0xFFFFFFF1 >> 32
    return total


@pytest.mark.parametrize("data", [BYTES, SIGNED, SIGNED.view(np.uint64)], ids=["uint8", "int64", "uint64"])
@pytest.mark.parametrize("function", [fnv, polynomial, unsigned_modulus, congruential, mixing, high_half])
def test_a_hash_or_generator_is_native(function, data):
    assert_native(function, data)


def test_seeds_and_moduli_of_any_size():
    def advance(state, modulus, n):
        for i in range(n):
            state = (state * state + i) % modulus
        return state

    pairs = [(1, 97), (2, 2**40), (2**62, 2**63 - 25), (2**63 + 5, 2**64 - 59), (-7, 2**64), (2**70, 101)]
    compare(advance, *[(*pair, 50) for pair in [*pairs, (3, 2**89 - 1), (3, -11), (3, 0)]])


def test_a_side_exit_computes_a_deferred_int():
    def function(data, picks):
        state = 1
        for i in range(len(picks)):
            data[0] = i
            state = (state * 2**62 + int(data[int(picks[i])])) % (2**61 - 1)
            state = (state * 2**61 + 7 // int(picks[i])) % (2**61 - 1)
        return state

    compare(function, *[(SIGNED.copy(), np.array([1] * 20 + [last])) for last in (2, 0, 999)])


def random_expression(choose, depth):
    if depth == 0:
        return choose(["a", "b", "u", "u", "i", "3", "2**32", "2**63", "MASK", "-5", "2**61 - 1", "2**70"]).join("()")
    left = random_expression(choose, depth - 1)
    form = choose(["+", "-", "*", "*", "^", "|", "&", "%", "<< 13", "<< i % 70", ">> 9", "** 3", "// 7", "< u", "-"])
    return f"({left} {form} {random_expression(choose, choose(range(depth))) if len(form) == 1 else ''})"


@pytest.mark.parametrize("seed", range(60))
def test_random_expressions(seed):
    choose = random.Random(seed).choice
    ending = choose(["& MASK", "% 2**64", "% (2**61 - 1)", "% (2**64 - 59)", "% 1000", "& 0xFFFF", "% b", "% (u | 1)"])
    scope = {"MASK": MASK}
    source = f"""
def function(x, y, out):
    for i in range(1, len(x)):
        a, b, u = int(x[i]), int(x[i - 1]) >> 20, int(y[i])
        out[i] = ({choose(["", "-", "~"])}({random_expression(choose, 3)} + a * u) {ending}) & MASK
"""
    exec(source, scope)
    compare(scope["function"], (SIGNED, SIGNED[::-1].view(np.uint64), np.zeros(300, np.uint64)))
