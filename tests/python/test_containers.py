"""Lists, deques, dicts and sets of numbers in native loops: each program must give what it gives uncompiled."""

import heapq
from collections import Counter, defaultdict, deque

import numpy as np
import pytest

import suture
from tests.support.compare import compare
from tests.support.compiling import assert_stays_native, break_codes, compile_always, ops

FLOATS = np.random.default_rng(0).random(300)
INTS = (FLOATS * 40).astype(np.int64)


def peaks(x):
    found = []
    for i in range(1, len(x) - 1):
        if x[i - 1] < x[i] > x[i + 1]:
            found.append(i)
    return found, np.array(found)


def nothing_found(x):
    found = []
    for i in range(len(x)):
        if x[i] > 2:
            found.append(i)
    return np.array(found)


def mixed_types(x):
    items = [0, 0.5, True]
    for v in x:
        items.append(v if v > 0.5 else int(v * 10) if v > 0.2 else np.float32(v))
    return items, items[100], items[-1]


def pairs(x):
    found = [(i, v) for i, v in enumerate(x) if v > 0.7]
    return found, np.array(found), sum(a * b for a, b in found)


def nested_tuples(x):
    found = []
    for i in range(len(x)):
        found.append((i, (x[i], i % 2 == 0)))
    i, (v, is_even) = found.pop()
    return found, i, v, is_even


def stack(x):
    span, waiting = np.empty(len(x), np.int64), []
    for i in range(len(x)):
        while waiting and x[waiting[-1]] <= x[i]:
            waiting.pop()
        span[i] = i - waiting[-1] if waiting else i + 1
        waiting.append(i)
    return span, waiting


def repeated(x):
    counts = [0] * (len(x) // 3)
    for v in x:
        counts[int(v * 100)] += 1
    return counts, np.array(counts, dtype=np.int32)


def rearranged(x):
    items = [float(v) for v in x]
    for i in range(100):
        items.insert(int(x[i] * 700) - 350, items.pop(int(x[i + 1] * 100)))
        del items[-i - 1]
    items.reverse()
    return items[10:-20] + items[::-1], items[::3], items[50:10], items.copy(), list(items), len(items)


def extended(x):
    items = []
    for i in range(100):
        items.extend((i, i + 1))
        items += [i]
    items.extend(items)
    other = [1]
    other.extend(items)
    return other, 7 in items, items.index(7), items.count(7), max(items), min(items)


def sorted_items(x):
    items = [(int(v * 9), i % 5) for i, v in enumerate(x)]
    by_key = sorted(items, key=lambda item: item[0], reverse=True)
    items.sort()
    return items, by_key


def frontiers(x):
    seen, frontier, levels = np.zeros(len(x), bool), [0], 0
    while frontier:
        following = []
        for node in frontier:
            for other in ((node * 2 + 1) % len(x), int(x[node] * len(x))):
                if not seen[other]:
                    seen[other] = True
                    following.append(other)
        frontier, levels = following, levels + 1
    return seen, levels, frontier


def window_maxima(x):
    window, out = deque(), []
    for i in range(len(x) * 10):
        while window and x[window[-1] % len(x)] < x[i % len(x)]:
            window.pop()
        window.append(i)
        if window[0] <= i - 20:
            window.popleft()
        out.append(window[0])
    return out, window


def both_ends(x):
    queue = deque([1.0])
    for v in x:
        queue.appendleft(v)
        queue.append(queue[0] + queue[-1])
    for _ in range(1500):
        queue.append(queue.popleft())
    return queue


def heap_of_times(x):
    free, done = [0.0] * 7, np.empty(len(x))
    for i in range(len(x)):
        done[i] = heapq.heappop(free) + x[i]
        heapq.heappush(free, done[i])
    return done, free


def heap_with_ties(x):
    heap = [(int(v * 5), int(v * 1000) % 3) for v in x]
    heapq.heapify(heap)
    taken = []
    for v in x[:100]:
        taken.append(heapq.heapreplace(heap, (int(v * 7), 1)))
        taken.append(heapq.heappushpop(heap, (int(v * 3), 0)))
    return heap, taken


def counted(x):
    counts = {}
    for key in (x * 40).astype(np.int64):
        counts[key] = counts.get(key, 0) + 1
    return counts, list(counts), sum(counts.values()), [k * v for k, v in counts.items()], len(counts)


def keys_come_and_go(x):
    table = {-1: 0.5, 2.5: 1}
    for i in range(len(x)):
        key = int(x[i] * 30)
        if key in table:
            del table[key]
        else:
            table[key] = x[i]
        table.setdefault(100 + i % 50, i)
    return table, list(table.keys()), table.pop(2.5), table.get(1000)


def tuple_keys(x):
    grid = defaultdict(int)
    for i in range(len(x) - 1):
        grid[int(x[i] * 5), int(x[i + 1] * 5)] += 1
    return grid, Counter(int(v * 4) for v in x)


def equal_keys(x):
    table = {}
    for i in range(len(x)):
        table[i % 3 if i % 2 else float(i % 3) * -1.0] = i
    return table


def sets(x):
    seen, repeats = set(), 0
    for v in x:
        repeats += int(v * 200) * 37 in seen
        seen.add(int(v * 200) * 37)
    return seen, repeats, sorted(seen), len({int(v * 9) for v in x})


def set_with_removals(x):
    active = set()
    for v in x:
        key = int(v * 60) * 8
        if key in active:
            active.remove(key)
        else:
            active.add(key)
    return active


def set_in_each_turn(x):
    distinct = np.zeros(20, np.int64)
    for row in range(len(x) // 15):
        seen = set()
        for v in x[row * 15 : row * 15 + 15]:
            seen.add(int(v * 20))
        distinct[row] = len(seen)
    return distinct


def table_of_constants(x):
    steps, total = [1, 10, 100, 1000], 0
    for v in x:
        total += steps[int(v * 4)] + (3, 5, 7)[int(v * 3)]
    return total


def doubling_buffer(x):
    kept, n = np.empty(4), 0
    for v in x:
        if v > 0.3:
            if n == len(kept):
                kept = np.concatenate((kept, np.zeros(n)))
            kept[n] = v
            n += 1
    return kept[:n]


def growing_rows(x):
    rows = np.zeros((0, 2))
    for i in range(100):
        rows = np.vstack((rows, np.array([[x[i], i]])))
    return rows


def shrinking_view(x):
    total, rest = 0.0, x
    while len(rest) > 2:
        total += rest[0] * rest[-1]
        rest = rest[1:-1] if rest[0] > 0.1 else rest[::2]
    return total, rest


def filtered(x):
    live, turns = x + 0.01, 0
    while len(live):
        live = live[live < 50] * 1.5
        turns += 1
    return live, turns


PROGRAMS = [
    *(peaks, nothing_found, mixed_types, pairs, nested_tuples, stack, repeated, rearranged, extended, sorted_items),
    *(frontiers, window_maxima, both_ends, heap_of_times, heap_with_ties, counted, keys_come_and_go, tuple_keys),
    *(equal_keys, sets, set_with_removals, set_in_each_turn, table_of_constants, doubling_buffer, growing_rows),
    *(shrinking_view, filtered),
]


@pytest.mark.parametrize("backend", ["llvm", "reference"])
@pytest.mark.parametrize("program", PROGRAMS)
def test_container_in_a_native_loop(program, backend):
    assert_stays_native(compare(program, (FLOATS,), (FLOATS[::-1].copy(),), fullgraph=True, backend=backend))


@pytest.mark.parametrize("program", [sets, set_with_removals])
def test_set_has_cpythons_order(program):
    first = lambda result: list(result[0] if isinstance(result, tuple) else result)
    assert first(compile_always(program, fullgraph=True)(FLOATS)) == first(program(FLOATS))


def reads(items, x):
    return sum(items[int(v * len(items))] for v in x), max(items), np.array(items)


def appends(items, x):
    for v in x:
        if v > 0.5:
            items.append(v + len(items))


def swaps(items, x):
    for i in range(len(items) - 1):
        if items[i] > items[i + 1]:
            items[i], items[i + 1] = items[i + 1], items[i]


@pytest.mark.parametrize("program", [reads, appends, swaps])
def test_list_arguments_of_any_length_share_few_variants(program):
    calls = [(FLOATS[:length].tolist(), FLOATS) for length in (100, 130, 200, 270, 300)]
    report = compare(program, *calls, fullgraph=True)
    assert_stays_native(report)
    assert len(report.regions) <= 2


def test_older_dict_set_and_deque_are_changed():
    def update(table, seen, queue, keys):
        for key in keys:
            table[key] = table.get(key, 0.0) + 0.5
            seen.discard(key + 1)
            seen.add(key)
            queue.append(queue.popleft() + 1)

    calls = [({1: 2.0, 50: 1.0}, {3, 99}, deque([1, 2]), INTS), ({}, set(), deque([5]), INTS)]
    assert_stays_native(compare(update, *calls, fullgraph=True))


def test_list_that_is_first_met_on_a_rare_path():
    class Log:
        def __init__(self):
            self.spikes = [1.5]

    def scan(log, x):
        for i in range(len(x)):
            if x[i] > 0.9:
                log.spikes.append(log.spikes[-1] + x[i])
        return log.spikes

    assert_stays_native(compare(scan, (Log(), FLOATS), (Log(), FLOATS * 0), fullgraph=True))


def test_one_list_under_two_names():
    def copy(source, target):
        for i in range(100):
            target.append(source[-1] + i)

    shared = [1] * 70
    compare(copy, ([2] * 70, [3]), (shared, shared))


def pops_too_much(items, table, x):
    own = list(range(50))
    for v in x:
        items.append(own.pop() * v)


def misses_a_key(items, table, x):
    for i in range(len(x)):
        table[i] = x[i]
        items.append(table[int(x[i] * 1.2) * 1000])


def pushes_a_nan(items, table, x):
    heap = []
    for i in range(len(x)):
        heapq.heappush(heap, (x[i] if i != 70 else np.nan, i))
    return [heapq.heappop(heap)[1] for _ in range(100)]


def outgrows_a_float(items, table, x):
    for i in range(len(x)):
        items.append(0.5 if i % 2 else 3 ** (i % 39))


def grows_while_iterated(items, table, x):
    own = {i: x[i] for i in range(len(x))}
    for key in own:
        own[key + int(x[key] * 1.1) * 1000] = 0


@pytest.mark.parametrize("program", [pops_too_much, misses_a_key, pushes_a_nan, outgrows_a_float, grows_while_iterated])
def test_side_exit_keeps_the_contents(program):
    report = compare(program, ([0.25], {-1: 1.0}, FLOATS))
    assert "loop" in ops(report)
    assert any(region.side_exits for region in report.regions)


def test_items_that_cannot_be_packed_are_unrolled():
    def rows(x):
        return [x * i for i in range(100)], [str(i) for i in range(100)]

    assert "loop" not in ops(compare(rows, (FLOATS,), fullgraph=True))


def test_list_whose_items_are_needed_as_constants_is_not_packed():
    def reshape(x):
        shape = []
        while len(shape) < 12:
            shape.append(1)
        return x.reshape(*shape, -1)

    compare(reshape, (FLOATS,), fullgraph=True)


def test_unsupported_use_breaks_after_the_loop():
    def text(x):
        return repr([v * 2 for v in x])

    compiled = compile_always(text)
    x = np.arange(20_000.0)
    assert compiled(x) == text(x)
    assert "loop" in ops(suture.report(compiled))
    assert len(break_codes(compiled)) == 1
