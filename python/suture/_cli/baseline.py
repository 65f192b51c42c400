"""Reads and writes the baseline: the file of breaks that a project accepts.

docs/ci.md gives the format, which every later release must be able to read.
"""

import dataclasses
import json
import re
import unicodedata
from collections.abc import Iterable
from typing import Any

from . import CommandError
from .files import write_atomically

FORMAT = "suture-baseline"
VERSION = 1
MOST_BYTES = 16 << 20
_TEXT_FIELDS = ("file", "function", "code", "source")
_LAYOUT = re.compile(r"""[\s(),'"]""")  # A formatter may add, remove or change these characters.
_CONFLICT = re.compile(rb"^<<<<<<< ", re.MULTILINE)

Key = tuple[str, ...]


class ReplaceableError(CommandError):
    """The baseline is missing, empty or damaged, so overwriting it loses nothing that a run cannot recreate."""


@dataclasses.dataclass(frozen=True)
class Entry:
    """Accepts the break `code` in `count` statements of a function that all have the text `source`."""

    file: str
    function: str
    code: str
    source: str
    count: int = 1
    other_fields: dict[str, Any] = dataclasses.field(default_factory=dict)

    @property
    def key(self) -> Key:
        """A key that is equal for entries that differ only in formatting or in Unicode normalisation."""
        *names, source = (unicodedata.normalize("NFKC", getattr(self, name)) for name in _TEXT_FIELDS)
        return *(name.strip() for name in names), _LAYOUT.sub("", source)


Baseline = dict[Key, Entry]


def _whole_number(fields: dict[str, Any], name: str) -> int:
    value = fields.get(name)
    if type(value) is float and value.is_integer():
        value = int(value)
    if type(value) is not int or value < 1:
        raise ValueError(f'"{name}" must be a whole number from 1 up, {_found(fields, name)}')
    return value


def _found(fields: dict[str, Any], name: str) -> str:
    return f"not {json.dumps(fields[name]):.60}" if name in fields else "but it is missing"


def _entry(fields: Any) -> Entry:
    if not isinstance(fields, dict):
        raise ValueError("it must be an object")
    for name in _TEXT_FIELDS:
        if not isinstance(fields.get(name), str):
            raise ValueError(f'"{name}" must be a string, {_found(fields, name)}')
    known: dict[str, Any] = {name: fields[name] for name in _TEXT_FIELDS} | {"count": _whole_number(fields, "count")}
    return Entry(**known, other_fields={name: value for name, value in fields.items() if name not in known})


def _document(data: bytes) -> Any:
    if not data.strip():
        raise ValueError("it is empty")
    if conflict := _CONFLICT.search(data):
        raise ValueError(f"it has a merge conflict at line {len(data[: conflict.end()].splitlines())}")
    try:
        return json.loads(data)  # `json` detects byte-order marks, UTF-16 and UTF-32.
    except json.JSONDecodeError as error:
        raise ValueError(f"it is not JSON at line {error.lineno}, column {error.colno} ({error.msg})") from None
    except UnicodeDecodeError as error:
        raise ValueError(f"it is not {error.encoding.upper()} text at byte {error.start}") from None
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def _parse(data: bytes, path: str) -> Baseline:
    document = _document(data)
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError(f'it lacks "format": "{FORMAT}"')
    if (version := _whole_number(document, "version")) > VERSION:
        raise CommandError(
            f"the baseline {path} has version {version}, and this suture reads up to {VERSION}: upgrade it"
        )
    if not isinstance(document.get("breaks"), list):
        raise ValueError(f'"breaks" must be a list, {_found(document, "breaks")}')
    entries = []
    for number, fields in enumerate(document["breaks"], 1):
        try:
            entries.append(_entry(fields))
        except ValueError as error:
            raise ValueError(f"in entry {number}, {error}") from None
    # A merge may repeat a line. That must not accept more breaks, so the largest count wins and none are added up.
    return {entry.key: entry for entry in sorted(entries, key=lambda entry: entry.count)}


def load(path: str) -> Baseline:
    try:
        with open(path, "rb") as file:
            data = file.read(MOST_BYTES + 1)
    except FileNotFoundError:
        raise ReplaceableError(f"there is no baseline {path}; --update writes one") from None
    except OSError as error:
        raise CommandError(f"cannot read the baseline {path}: {error.strerror}") from None
    if len(data) > MOST_BYTES:
        raise CommandError(f"the baseline {path} is larger than the limit of {MOST_BYTES >> 20} MiB")
    try:
        return _parse(data, path)
    except ValueError as error:
        if not data.strip() or f'"{FORMAT}"'.encode() in data:
            raise ReplaceableError(f"the baseline {path} is damaged: {error}; --update writes it again") from None
        raise CommandError(f"{path} is not a baseline: {error}") from None


def of(sites: Iterable[Entry], previous: Baseline) -> Baseline:
    """Builds a baseline by counting equal sites. An entry of `previous` keeps its spelling and any added fields."""
    counted: Baseline = {}
    for site in sites:
        count = counted[site.key].count + 1 if site.key in counted else 1
        counted[site.key] = dataclasses.replace(previous.get(site.key, site), count=count)
    return counted


def _line(entry: Entry) -> str:
    fields = {name: getattr(entry, name) for name in (*_TEXT_FIELDS, "count")}
    return "\n    " + json.dumps(fields | entry.other_fields, ensure_ascii=False)


def save(path: str, baseline: Baseline) -> None:
    lines = ",".join(_line(baseline[key]) for key in sorted(baseline))
    write_atomically(path, f'{{\n  "format": "{FORMAT}",\n  "version": {VERSION},\n  "breaks": [{lines}\n  ]\n}}\n')
