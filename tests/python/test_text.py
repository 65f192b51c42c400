"""Characters of `str`, `bytes` and `bytearray` in native loops."""

import pytest

from tests.numpy.kinds_of_data import assert_native_loop, assert_right
from tests.support.compiling import compile_always, runs

DATA = {
    "s": lambda: "GATTACA 12, acgt! " * 4,
    "t": lambda: "Größe ACGT ωψ 𝄞 " * 3,
    "w": lambda: "Grüne Ωmega Acgt" * 3,
    "b": lambda: bytes(range(60, 120)),
    "buffer": lambda: bytearray(range(50)),
    "weights": lambda: {"A": 1.5, "C": 2.5, "GT": 9.0},
    "acids": lambda: {c: i for i, c in enumerate("ACDEFGHIKLMNPQRSTVWY")},
    "letter": lambda: "A",
}


@pytest.mark.parametrize(
    "source",
    [
        "k = 0\nfor i in range(len(s)):\n for j in range(len(t)):\n  k += (s[i] == t[j]) + 2 * (s[i] < t[-j])\nk",
        "k = 0\nfor c in t:\n k = (k * 31 + ord(c)) % 1009\nk, c",
        "k = 0\nfor c in s:\n if c in 'ACGT' and c != letter or '0' <= c <= '9' or c == 'AC' or c == 1:\n  k += 1\nk",
        "k = 0\nfor c in s:\n if c in ('a', 'G') or c in {'!', ',', 'no'} or c not in t:\n  k += 1\nk",
        "k = 0\nfor i, (x, y) in enumerate(zip(s, t)):\n if x == y:\n  k += i\nk",
        "runs = 0\nlast = ''\nfor c in s:\n if c != last:\n  runs += 1\n last = c\nruns, last",
        "counts = np.zeros(5, int)\nfor c in s:\n counts['ACGT'.find(c.upper())] += 1\ncounts",
        "k = 0\nfor c in w:\n k += c.isalpha() + 2 * c.isupper() + 4 * c.isspace() + ord(c.lower()) + len(c)\nk",
        "top = s[0]\nfor i in range(40):\n top = max(top, chr(ord(s[i]) + 1))\ntop",
        "k = 0\nfor x in b:\n if x in b'ACGT':\n  k += x + b[x - 60]\nk",
        "for i in range(1, len(buffer)):\n buffer[i] = (buffer[i - 1] + b[i]) & 255\nk = 0\n"
        "for x in buffer:\n k += x\nk",
        "k = 0\nfor c in s:\n k += weights.get(c, 0.5) + (c in weights)\n if c in 'AC':\n  k += weights[c]\nk",
        "k = 0\nfor c in s:\n k += {'A': 'T', 'C': 'G', 'G': 'C', 'T': 'A'}.get(c) == s[k]\nk",
        "k = 0\nfor c in s:\n k += acids.get(c, 0)\nk",
        "i = 0\nwhile s[i] != '!':\n i += 1\ni",
    ],
)
def test_loops_over_text_are_native(source):
    assert_native_loop(source, DATA)


@pytest.mark.parametrize(
    "source",
    [
        "k = 0\nfor i in range(200):\n k += ord(s[i])",
        "d = {}\nfor c in s:\n d[c] = d.get(c, 0) + 1\nd",
        "k = 0\nfor c in s:\n k += weights[c]",
        "for c in s:\n acids[c] = acids.get(c, 0) + 1",
        "out = ''\nfor c in t:\n out += c.upper()\nout",
        "k = 0\nfor c in t:\n k += c.isalpha() + len(c.upper())\nk",
        "k = 0\nfor c in s:\n k += 'ACGT'.index(c)",
        "k = 0\nfor c in s:\n k += (c is letter) + hasattr(s, c) + (c < 'GA') + len(set(c)) + len(list(c))\nk",
        "k = 0\nfor c in s:\n k += c < 1",
        "k = 0\nfor c in s:\n if c.isdigit():\n  k += int(c)\nk",
        "for i in range(50):\n buffer[i] = i * 9",
        "for x in buffer:\n if len(buffer) < 80:\n  buffer.append(x)",
        "for i in range(50):\n c = chr(40 - i)",
        "sorted(s), ''.join(c for c in t), list(b), set(s), max(s), list(reversed(t)), sum(b), tuple(buffer)",
    ],
)
def test_the_rest_is_left_to_python(source):
    assert_right(source, DATA)


def test_other_text_runs_the_same_code():
    def distance(s, t):
        k = 0
        for i in range(len(s)):
            for c in t:
                k += s[i] != c
        return k

    compiled = compile_always(distance, fullgraph=True)
    for s, t in ("ACGT" * 20, "GATTACA" * 9), ("TTGA" * 31, "CAT" * 40), ("xy", "yes"):
        assert compiled(s, t) == distance(s, t)
    assert runs(compiled) == [3]
