"""Machine code outlives its process, and nothing that happens to its files changes an answer."""

import json
import os
import random
import stat
import subprocess
import sys

import pytest

from suture._cli.main import main

PROGRAM = """
import json, os, resource, signal, sys, warnings
import numpy as np, suture

def f(x, n):
    y = np.tanh(x) @ x.T
    return (y - y.max(1, keepdims=True)).sum(0) ** n

{}
with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    for size in range(40, 40 + int(sys.argv[1])):
        x = np.linspace(0, 1, size * 30).reshape(size, 30)
        settings = dict(dynamic=False, mode=os.environ.get("MODE"), options=dict(recompile_limit=999))
        compiled = suture.compile(f, fullgraph=True, **settings)
        np.testing.assert_allclose(compiled(x, 2), f(x, 2), rtol=1e-10, atol=1e-10)
print(json.dumps([[region.cached for region in suture.report().regions], [str(item.message) for item in caught]]))
"""


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SUTURE_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def start(sizes=1, set_up=""):
    return subprocess.Popen([sys.executable, "-B", "-c", PROGRAM.format(set_up), str(sizes)], stdout=subprocess.PIPE)


def finish(child):
    """Whether each region came from disk, and the warnings."""
    output, _ = child.communicate(timeout=300)
    assert child.returncode == 0
    return tuple(json.loads(output))


def run(*args, **kwargs):
    return finish(start(*args, **kwargs))


COLD, WARM = ([False], []), ([True], [])


@pytest.mark.parametrize("mode", ["default", "max-autotune"])
def test_a_second_process_finds_the_code_in_private_files(cache, monkeypatch, mode):
    monkeypatch.setenv("MODE", mode)
    assert run() == COLD
    files = set(cache.iterdir())
    assert run() == WARM
    assert set(cache.iterdir()) == files
    assert {stat.S_IMODE(path.stat().st_mode) for path in [cache, *files]} == {0o700, 0o600}


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="names an x86 processor")
def test_code_for_another_cpu_is_not_taken(cache, monkeypatch):
    assert run() == COLD
    monkeypatch.setenv("SUTURE_CPU", "x86-64-v2")
    assert [run(), run()] == [COLD, WARM]


DAMAGE = {
    "empty": lambda own, other: b"",
    "truncated": lambda own, other: own[: len(own) // 2],
    "one bit": lambda own, other: own[:-200] + bytes([own[-200] ^ 1]) + own[-199:],
    "foreign": lambda own, other: random.Random(0).randbytes(len(own)),
    "another entry": lambda own, other: other,
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damaged_entries_are_compiled_again_and_replaced(cache, damage):
    run()
    files = list(cache.iterdir())
    contents = [path.read_bytes() for path in files]
    assert len(files) > 1
    for index, path in enumerate(files):
        path.write_bytes(DAMAGE[damage](contents[index], contents[index - 1]))
    assert [run(), run()] == [COLD, WARM]


def test_pipes_and_folders_in_the_place_of_entries_are_passed_over(cache):
    run()
    for index, path in enumerate(list(cache.iterdir())):
        path.unlink()
        (os.mkfifo if index % 2 else os.mkdir)(path)
    assert run() == COLD


def test_a_full_disk_leaves_no_files(cache):
    assert run(set_up="resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))") == COLD
    assert list(cache.iterdir()) == []


def test_a_process_that_dies_in_mid_write_leaves_no_entry(cache):
    run()
    for index, path in enumerate(list(cache.iterdir())):  # What a writer has made until it renames the file.
        path.with_name(f"{path.name}.{index + 1}").write_bytes(path.read_bytes()[:100])
        path.unlink()
    assert [run(), run()] == [COLD, WARM]


def test_a_kill_at_any_time_spoils_nothing(cache):
    child = start(sizes=200)
    while child.poll() is None and not (cache.exists() and len(list(cache.iterdir())) > 5):
        pass
    child.kill()
    child.communicate()
    cached, warnings = run(sizes=10)
    assert cached[0] and not warnings


def test_a_directory_that_cannot_be_made_or_written_is_done_without(cache, monkeypatch):
    cache.write_text("a file")
    monkeypatch.setenv("SUTURE_CACHE_DIR", str(cache / "inside"))
    assert run() == COLD
    read_only = cache.with_name("read-only")
    read_only.mkdir(0o500)
    monkeypatch.setenv("SUTURE_CACHE_DIR", str(read_only))
    assert run() == COLD


def test_eight_processes_share_a_directory(cache):
    for child in [start(sizes=4) for _ in range(8)]:
        assert finish(child)[1] == []
    assert run(sizes=4) == ([True] * 4, [])
    assert {path.suffix for path in cache.iterdir()} == {".suture"}


@pytest.mark.parametrize("mode", [0o770, 0o1777])
def test_a_directory_that_others_can_write_is_refused_with_one_warning(cache, mode):
    run()
    files = set(cache.iterdir())
    cache.chmod(mode)
    cached, [warning] = run(sizes=3)
    assert cached == [False] * 3 and str(cache) in warning and "other users" in warning
    assert set(cache.iterdir()) == files


def test_the_entries_that_were_used_longest_ago_make_room(cache, monkeypatch):
    monkeypatch.setenv("SUTURE_CACHE_MB", "1")
    cache.mkdir(0o700)
    (cache / "notes.txt").write_text("mine")
    run(sizes=200)
    assert 1 << 19 < sum(-(-path.stat().st_size // 4096) * 4096 for path in cache.glob("*.suture")) <= 1 << 20
    assert (cache / "notes.txt").read_text() == "mine"
    assert run() == COLD


def test_a_size_of_zero_turns_it_off_and_a_wrong_one_warns(cache, monkeypatch):
    monkeypatch.setenv("SUTURE_CACHE_MB", "0")
    assert run() == COLD and not cache.exists()
    monkeypatch.setenv("SUTURE_CACHE_MB", "plenty")
    [warning] = run()[1]
    assert "SUTURE_CACHE_MB='plenty'" in warning


def test_the_command_line_describes_and_clears_it(cache, capsys):
    run()
    count = len(list(cache.iterdir()))
    (cache / "notes.txt").write_text("mine")
    assert main(["cache", "info"]) == 0
    output = capsys.readouterr().out
    assert str(cache) in output and str(count) in output.replace(str(cache), "")
    assert main(["cache", "clear"]) == 0
    assert [path.name for path in cache.iterdir()] == ["notes.txt"]


@pytest.mark.parametrize("action", ["info", "clear"])
def test_the_command_line_does_not_take_a_file_for_an_empty_cache(cache, capsys, action):
    cache.write_text("mine")
    assert main(["cache", action]) == 2
    output, errors = capsys.readouterr()
    assert (output, cache.read_text()) == ("", "mine") and str(cache) in errors
