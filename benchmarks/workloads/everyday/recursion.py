"""Functions that call themselves."""

import numpy as np

from benchmarks.workloads.everyday.building import everyday


def merge_sort(x: np.ndarray) -> np.ndarray:
    if len(x) <= 1:
        return x.copy()
    middle = len(x) // 2
    left, right = merge_sort(x[:middle]), merge_sort(x[middle:])
    merged = np.empty_like(x)
    i = j = 0
    for k in range(len(x)):
        if j == len(right) or (i < len(left) and left[i] <= right[j]):
            merged[k] = left[i]
            i += 1
        else:
            merged[k] = right[j]
            j += 1
    return merged


def sort_between(x: np.ndarray, low: int, high: int) -> None:
    if low >= high:
        return
    pivot, i = x[high], low
    for j in range(low, high):
        if x[j] < pivot:
            x[i], x[j] = x[j], x[i]
            i += 1
    x[i], x[high] = x[high], x[i]
    sort_between(x, low, i - 1)
    sort_between(x, i + 1, high)


def quicksort(x: np.ndarray) -> np.ndarray:
    x = x.copy()
    sort_between(x, 0, len(x) - 1)
    return x


def is_safe(columns: np.ndarray, row: int, column: int) -> bool:
    for above in range(row):  # noqa: SIM110
        if columns[above] == column or abs(columns[above] - column) == row - above:
            return False
    return True


def placements(columns: np.ndarray, row: int) -> int:
    if row == len(columns):
        return 1
    count = 0
    for column in range(len(columns)):
        if is_safe(columns, row, column):
            columns[row] = column
            count += placements(columns, row + 1)
    return count


def queens(n: int) -> int:
    return placements(np.zeros(n, np.int64), 0)


WORKLOADS = [
    everyday(merge_sort, "{} numbers, into new arrays", lambda rng, n: (rng.random(n),), 20_000),
    everyday(quicksort, "{} numbers, within a copy", lambda rng, n: (rng.random(n),), 30_000, callees=(sort_between,)),
    everyday(queens, "the ways to place {} queens", lambda rng, n: (n,), 10, small=5, callees=(placements, is_safe)),
]
