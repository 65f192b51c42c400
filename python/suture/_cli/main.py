"""Runs each subcommand, and chooses the exit status."""

import contextlib
import enum
import os
import signal
import sys
import traceback
from argparse import Namespace
from collections.abc import Sequence

from .. import _core, codes
from ..errors import Error
from ..reports import wants_color
from . import CommandError, baseline, files, github, sarif, script, text
from .arguments import parse
from .verdict import judge

_RENDERERS = {"text": text.render, "github": github.render, "sarif": sarif.render}


class Status(enum.IntEnum):
    CLEAN = 0
    FINDINGS = 1
    TROUBLE = 2
    INTERRUPTED = 128 + signal.SIGINT


def _print(result: str, *, for_people: bool = True) -> None:
    sys.stdout.flush()
    try:
        sys.stdout.buffer.write(result.encode(sys.stdout.encoding if for_people else "utf-8", "backslashreplace"))
        sys.stdout.flush()
    except BrokenPipeError:  # The reader has closed the pipe. Python would flush again at exit, and fail.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _emit(arguments: Namespace, result: str) -> None:
    result = result.removesuffix("\n") + "\n"
    if arguments.output is None:
        _print(result, for_people=arguments.format == "text")
    else:
        files.write_atomically(arguments.output, result)


def _run(arguments: Namespace, form: str, inputs: Sequence[str | None] = ()) -> script.Run:
    if arguments.output is not None:
        files.require_writable(arguments.output)
        for path in filter(None, (arguments.script.filename, *inputs)):
            if os.path.realpath(path) == os.path.realpath(arguments.output):
                raise CommandError(f"the output would overwrite {path}")
    is_for_terminal = arguments.output is None and arguments.format == "text"
    shares_stdout = is_for_terminal or not (arguments.output is None or files.is_stream(arguments.output))
    return script.run(
        arguments.script, form, color=is_for_terminal and wants_color(sys.stdout), shares_stdout=shares_stdout
    )


def _explain(arguments: Namespace) -> Status:
    run = _run(arguments, arguments.format)
    # The report is written even if the script has failed, since it may explain the failure.
    if run.answer is not None and (run.status == 0 or run.imported_suture):
        _emit(arguments, run.answer)
    run.require_success()
    return Status.CLEAN


def _baseline_so_far(arguments: Namespace) -> baseline.Baseline:
    if arguments.baseline is None:
        return {}
    if not arguments.update:
        return baseline.load(arguments.baseline)
    files.require_writable(arguments.baseline)
    try:
        return baseline.load(arguments.baseline)
    except baseline.ReplaceableError:
        return {}


def _check(arguments: Namespace) -> Status:
    accepted = _baseline_so_far(arguments)
    run = _run(arguments, "survey", [arguments.baseline])
    run.require_success()
    if arguments.update and run.answer.regions:
        accepted = baseline.of((site.entry for site in run.answer.sites), accepted)
        baseline.save(arguments.baseline, accepted)
        print(f"suture: wrote the baseline {arguments.baseline}", file=sys.stderr)
    elif arguments.update:
        print(f"suture: nothing was compiled, so {arguments.baseline} is not written", file=sys.stderr)
    verdict = judge(run.answer, accepted, arguments.script.filename)
    _emit(arguments, _RENDERERS[arguments.format](verdict))
    return Status.FINDINGS if verdict.failures else Status.CLEAN


def _codes(arguments: Namespace) -> Status:
    if arguments.code is None:
        width = max(len(entry.category) for entry in codes.entries())
        _print("".join(f"{entry.code}  {entry.category:{width}}  {entry.title}\n" for entry in codes.entries()))
        return Status.CLEAN
    try:
        entry = codes.lookup(arguments.code.strip().upper())
    except KeyError as error:
        raise CommandError(error.args[0]) from None
    _print(codes.describe(entry, color=wants_color(sys.stdout)).removesuffix("\n") + "\n")
    return Status.CLEAN


def _cache(arguments: Namespace) -> Status:
    directory, capacity, complaint, entries, size = _core.trim_cache(sys.maxsize)
    if complaint:
        raise CommandError(complaint)
    with contextlib.suppress(FileNotFoundError):
        # The extension treats a directory that it cannot open as empty, so this raises the error instead.
        os.scandir(os.fsdecode(directory)).close()
    if arguments.action == "info":
        megabytes = f"{size / 2**20:.1f} MB of {capacity >> 20} MB"
        _print(f"directory: {os.fsdecode(directory)}\nentries: {entries}\nsize: {megabytes}\n")
    elif left := _core.trim_cache(0)[3]:
        raise CommandError(f"{left} entries could not be removed from {os.fsdecode(directory)}")
    else:
        _print(f"removed {entries} entries from {os.fsdecode(directory)}\n")
    return Status.CLEAN


_COMMANDS = {"explain": _explain, "check": _check, "codes": _codes, "cache": _cache}


def main(words: Sequence[str] | None = None) -> int:
    arguments = parse(sys.argv[1:] if words is None else words)
    try:
        return _COMMANDS[arguments.command](arguments)
    except KeyboardInterrupt:
        return Status.INTERRUPTED
    except (CommandError, Error, OSError) as error:
        print(f"suture: error: {error}", file=sys.stderr)
    except Exception:  # Python would exit with status 1, which here means findings.
        traceback.print_exc()
    return Status.TROUBLE
