"""A step that suture cannot compile splits a function into regions. The answer stays right, and the report says why."""

import numpy as np

import suture


@suture.disable
def double(x: np.ndarray) -> np.ndarray:
    print(f"outside the graph: {x} becomes {x * 2}")
    return x * 2


def program(x: np.ndarray) -> np.ndarray:
    return double(x + 1) - 3


def main() -> None:
    x = np.array([3])
    compiled = suture.compile(program)
    print(f"result: {compiled(x)}\n")
    print(suture.report(compiled))

    # With fullgraph=True a break is an error, raised before any of the function has run.
    try:
        suture.compile(program, fullgraph=True)(x)
    except suture.GraphBreakError as error:
        print(f"\nfullgraph=True refuses line {error.lineno}: {error.reason}")


if __name__ == "__main__":
    main()
