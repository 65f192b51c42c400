"""Loops that keep their state in lists, heaps, queues, dicts and sets."""

import heapq
from collections import deque

import numpy as np

from benchmarks.workloads.everyday.building import everyday

DEGREE = 5


def peaks(x: np.ndarray) -> np.ndarray:
    found = []
    for i in range(1, len(x) - 1):
        if x[i - 1] < x[i] > x[i + 1]:
            found.append(i)
    return np.array(found)


def outliers(x: np.ndarray, limit: float) -> np.ndarray:
    return np.array([v * v for v in x if abs(v) > limit])


def finish_times(service: np.ndarray, servers: int) -> np.ndarray:
    free, done = [0.0] * servers, np.empty(len(service))
    for i in range(len(service)):
        done[i] = heapq.heappop(free) + service[i]
        heapq.heappush(free, done[i])
    return done


def dijkstra(starts: np.ndarray, targets: np.ndarray, lengths: np.ndarray, source: int) -> np.ndarray:
    distance = np.full(len(starts) - 1, np.inf)
    distance[source] = 0.0
    heap = [(0.0, source)]
    while heap:
        reached, node = heapq.heappop(heap)
        if reached > distance[node]:
            continue
        for edge in range(starts[node], starts[node + 1]):
            other, through = targets[edge], reached + lengths[edge]
            if through < distance[other]:
                distance[other] = through
                heapq.heappush(heap, (through, other))
    return distance


def breadth_first(starts: np.ndarray, targets: np.ndarray, source: int) -> np.ndarray:
    hops = np.full(len(starts) - 1, -1)
    hops[source] = 0
    queue = deque([source])
    while queue:
        node = queue.popleft()
        for other in targets[starts[node] : starts[node + 1]]:
            if hops[other] < 0:
                hops[other] = hops[node] + 1
                queue.append(other)
    return hops


def breadth_first_with_list(starts: np.ndarray, targets: np.ndarray, source: int) -> np.ndarray:
    """Numba has no deque, and `pop(0)` would move the whole list, so the head of its queue is an index."""
    hops = np.full(len(starts) - 1, -1)
    hops[source] = 0
    queue, head = [source], 0
    while head < len(queue):
        node = queue[head]
        head += 1
        for other in targets[starts[node] : starts[node + 1]]:
            if hops[other] < 0:
                hops[other] = hops[node] + 1
                queue.append(other)
    return hops


def flood_fill(is_open: np.ndarray) -> np.ndarray:
    rows, columns = is_open.shape
    labels = np.zeros((rows, columns), np.int64)
    clusters = 0
    for row in range(rows):
        for column in range(columns):
            if is_open[row, column] and labels[row, column] == 0:
                clusters += 1
                labels[row, column] = clusters
                stack = [(row, column)]
                while stack:
                    i, j = stack.pop()
                    for y, x in (i - 1, j), (i + 1, j), (i, j - 1), (i, j + 1):
                        if 0 <= y < rows and 0 <= x < columns and is_open[y, x] and labels[y, x] == 0:
                            labels[y, x] = clusters
                            stack.append((y, x))
    return labels


def entropy(symbols: np.ndarray) -> float:
    counts = {}
    for symbol in symbols:
        if symbol in counts:
            counts[symbol] += 1
        else:
            counts[symbol] = 1
    total = 0.0
    for count in counts.values():
        share = count / len(symbols)
        total -= share * np.log2(share)
    return total


def visited_states(limit: int) -> int:
    """Counts the numbers that the Collatz sequences from under `limit` pass through."""
    seen = {1}
    for start in range(2, limit):
        state = start
        while state not in seen:
            seen.add(state)
            state = state // 2 if state % 2 == 0 else 3 * state + 1
    return len(seen)


def graph(rng: np.random.Generator, nodes: int) -> tuple[np.ndarray, np.ndarray]:
    """The edges around a ring make every node reachable, so every distance is finite."""
    targets = rng.integers(0, nodes, (nodes, DEGREE))
    targets[:, 0] = np.roll(np.arange(nodes), -1)
    return np.arange(nodes + 1) * DEGREE, targets.ravel()


WORKLOADS = [
    everyday(peaks, "the local maxima of {} samples, in a list", lambda rng, n: (rng.random(n),), 500_000),
    everyday(outliers, "a filtered comprehension of {} samples", lambda rng, n: (rng.normal(size=n), 1.0), 500_000),
    everyday(finish_times, "{} jobs on a heap of 16 servers", lambda rng, n: (rng.exponential(1, n), 16), 100_000),
    everyday(
        dijkstra,
        "shortest paths to {} nodes, with a heap",
        lambda rng, n: (*graph(rng, n), rng.random(n * DEGREE), 0),
        20_000,
    ),
    everyday(
        breadth_first,
        "a search of {} nodes, with a deque",
        lambda rng, n: (*graph(rng, n), 0),
        60_000,
        numba=lambda njit: njit(breadth_first_with_list),
    ),
    everyday(
        flood_fill,
        "the clusters of a grid of side {}, with a stack",
        lambda rng, n: (rng.random((n, n)) < 0.6,),
        300,
    ),
    everyday(entropy, "counting {} symbols in a dict", lambda rng, n: (rng.zipf(1.5, n),), 200_000),
    everyday(visited_states, "a set of the Collatz states from {} starts", lambda rng, n: (n,), 100_000),
]
