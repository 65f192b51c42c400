"""These make small arrays, for the tests in which the numbers do not matter."""

import numpy as np

RNG = np.random.default_rng(0)


def vec(n=4, start=1.0):
    return np.arange(n) + start


def floats(*shape):
    return RNG.uniform(0.5, 1.5, shape)
