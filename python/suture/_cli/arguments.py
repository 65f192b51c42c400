"""Parses the command line."""

import argparse
import os
from collections.abc import Sequence

from .. import __version__
from .script import Script

_FORMATS = {"explain": ("text", "json", "html"), "check": ("text", "github", "sarif")}
_OPTIONS_WITH_VALUES = ("--format", "-o", "--output", "--baseline")


def _add_runner(
    commands: "argparse._SubParsersAction[argparse.ArgumentParser]", name: str, summary: str, epilog: str
) -> argparse.ArgumentParser:
    parser = commands.add_parser(
        name,
        help=summary,
        usage="%(prog)s [OPTIONS] (SCRIPT | -m MODULE) [ARGS]",
        description=f"Run a script or a module as Python would, and {summary}. Options come before SCRIPT.",
        epilog=epilog,
        allow_abbrev=False,
    )
    parser.add_argument(
        "--format", choices=_FORMATS[name], help="default: the extension of FILE if it is one, else text"
    )
    parser.add_argument("-o", "--output", metavar="FILE", help="write the result to FILE")
    parser.set_defaults(parser=parser)
    return parser


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="suture", description="See what suture compiles in a program, and what it does not.", allow_abbrev=False
    )
    parser.add_argument("--version", action="version", version=f"suture {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    _add_runner(commands, "explain", "report what was compiled, what was not, and why", "Exit status: 2 if it fails.")
    check = _add_runner(
        commands,
        "check",
        "fail on new graph breaks, on the recompile limit, or if nothing was compiled",
        "Exit status: 0 if clean, 1 with findings, 2 if it could not check.",
    )
    check.add_argument("--baseline", metavar="FILE", help="accept the breaks that FILE lists")
    check.add_argument("--update", action="store_true", help="first write the breaks of this run to the baseline")
    summary = "list the codes of breaks and errors, or explain one"
    commands.add_parser("codes", help=summary, description=summary).add_argument(
        "code", nargs="?", metavar="CODE", help="such as B006"
    )
    summary = "show or empty the disk cache of machine code"
    commands.add_parser("cache", help=summary, description=summary).add_argument("action", choices=("info", "clear"))
    return parser


def _split(words: list[str]) -> tuple[list[str], Script | None]:
    """Splits off the script and its arguments. argparse would parse those too, and drop a `--` among them."""
    index = 1
    while index < len(words):
        word, ours, rest = words[index], words[:index], words[index + 1 :]
        if word in ("-m", "--"):
            return ours, Script(rest[0], rest[1:], is_module=word == "-m") if rest else None
        if word.startswith("-m"):
            return ours, Script(word.removeprefix("-m"), rest, is_module=True)
        if not word.startswith("-"):
            return ours, Script(word, rest)
        index += 2 if word in _OPTIONS_WITH_VALUES else 1
    return words, None


def parse(words: Sequence[str]) -> argparse.Namespace:
    """Parses the arguments, and exits with status 2 if they are invalid."""
    if not words or words[0] not in _FORMATS:
        return _parser().parse_args(words)
    ours, script = _split(list(words))
    arguments = _parser().parse_args(ours, argparse.Namespace(script=script))
    if script is None:
        arguments.parser.error("a SCRIPT or -m MODULE is required")
    if arguments.command == "check" and arguments.update and arguments.baseline is None:
        arguments.parser.error("--update needs --baseline FILE")
    if arguments.output == "-":
        arguments.output = None
    if arguments.format is None:
        extension = os.path.splitext(arguments.output or "")[1].removeprefix(".").lower()
        arguments.format = extension if extension in _FORMATS[arguments.command] else "text"
    return arguments
