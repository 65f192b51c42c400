"""A program for `suture check` to watch: heat spreading along a rod. workflow.yml runs the check."""

import numpy as np

import suture


@suture.compile
def diffuse(heat: np.ndarray, rate: float) -> np.ndarray:
    return heat + rate * (np.roll(heat, 1) - 2 * heat + np.roll(heat, -1))


@suture.compile
def simulate(heat: np.ndarray, rate: float) -> np.ndarray:
    for _ in range(10):
        heat = diffuse(heat, rate)
    print("ten steps done")  # A break, which suture-baseline.json accepts.
    return heat / heat.max()


def main() -> None:
    # Two sizes, so that the check also meets the code that is compiled for any size.
    for length in (101, 201):
        rod = np.zeros(length)
        rod[length // 2] = 1
        print(f"{np.count_nonzero(simulate(rod, 0.25) > 0.5)} cells are above half of the peak")


if __name__ == "__main__":
    main()
