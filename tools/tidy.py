"""Runs clang-tidy on the build's sources, skipping each one that has passed before with the same inputs.

The inputs are the file, all that it includes, its flags, the configuration and clang-tidy's version. Paths count
relative to the checkout, so clones share one cache.
"""

import argparse
import functools
import hashlib
import json
import os
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CACHE_LIFE_SECONDS = 30 * 24 * 3600


def scan_includes(database: Path, clang_scan_deps: str, jobs: int) -> dict[Path, list[Path]]:
    """The files that each source reads, itself first. A source that does not preprocess is left out."""
    command = [clang_scan_deps, f"-compilation-database={database}", "-j", str(jobs)]
    make_rules = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False).stdout
    includes = {}
    for rule in make_rules.replace("\\\n", " ").splitlines():
        _target, *files = (Path(word.replace("\\ ", " ")) for word in re.findall(r"(?:\\ |\S)+", rule))
        includes[files[0].resolve()] = files
    return includes


@functools.cache
def digest(file: Path) -> str:
    return hashlib.sha256(file.read_bytes().replace(bytes(ROOT), b".")).hexdigest()


def cache_key(version: str, command: str, files: list[Path]) -> str:
    configs = [config for folder in files[0].parents if (config := folder / ".clang-tidy").exists()]
    inputs = [version, command, *(f"{file} {digest(file)}" for file in files + configs)]
    return hashlib.sha256("\n".join(inputs).replace(str(ROOT), ".").encode()).hexdigest()


def prune(cache: Path) -> None:
    for entry in cache.iterdir():
        if entry.stat().st_mtime < time.time() - CACHE_LIFE_SECONDS:
            entry.unlink(missing_ok=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="*", type=Path, help="default: all")
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("--clang-tidy", default="clang-tidy")
    parser.add_argument("--clang-scan-deps", default="clang-scan-deps")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    args = parser.parse_args()

    database = args.build / "compile_commands.json"
    commands = {Path(entry["file"]).resolve(): entry["command"] for entry in json.loads(database.read_text())}
    includes = scan_includes(database, args.clang_scan_deps, args.jobs)
    # A source is checked with the rest of its folder, if the build compiles them as one file.
    units = {file.resolve(): unit for unit, files in includes.items() for file in files if file.suffix == ".cc"}
    wanted = [units.get(source.resolve(), source.resolve()) for source in args.sources]
    sources = list(dict.fromkeys(wanted or commands))
    if unknown := [str(source) for source in sources if source not in commands]:
        parser.error(f"not compiled by the build: {' '.join(unknown)}")
    version = re.findall(r"version \S+", subprocess.check_output([args.clang_tidy, "--version"], text=True))[0]
    args.cache.mkdir(parents=True, exist_ok=True)
    markers = {s: args.cache / cache_key(version, commands[s], includes[s]) for s in sources if s in includes}

    def findings(source: Path) -> str | None:
        marker = markers.get(source)
        if marker is None or not marker.exists():
            command = [args.clang_tidy, "--quiet", f"-p={database.parent}", str(source)]
            result = subprocess.run(command, capture_output=True, text=True, check=False)
            if result.returncode != 0:
                return result.stdout or f"{source}: exit status {result.returncode}\n{result.stderr}"
        if marker is not None:
            marker.touch()
        return None

    cached = sum(marker.exists() for marker in markers.values())
    failed = 0
    pool = ThreadPoolExecutor(args.jobs)
    try:
        for future in as_completed([pool.submit(findings, source) for source in sources]):
            if text := future.result():
                print(text, flush=True)
                failed += 1
    finally:
        pool.shutdown(cancel_futures=True)  # Ctrl-C must not wait for the whole queue.
    prune(args.cache)
    print(f"clang-tidy: {len(sources)} files, {cached} cached, {failed} with findings")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
