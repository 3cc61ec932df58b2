"""A makefile keeps every line, and names every object whose source is still there."""

import posixpath
import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from freeze_tool.accounting.claims import Allowed, Inputs, disagreement
from freeze_tool.support.errors import Finding

_ASSIGNMENT = re.compile(r"((?:\w+\s+)?[^\s:=]+?)\s*(?::{0,2}|[+?])=")
_PARTS_OF_A_MODULE = re.compile(r"(?!obj-)[\w-]+-(?:y|objs)")
# A name, with the variable that may say where it is, as in `$(obj)/a.o`.
_NAME = re.compile(r"(?:\$\(\w+\))?([\w/.+-]+)")


class _Fact(NamedTuple):
    text: str
    file: str = ""
    """The word that names a file, if the fact is that a list has one."""


def _in_assignment(head: re.Match[str], value: str, listed: Collection[str]) -> Iterator[_Fact]:
    """Give each file that a line names, and the rest of the line without them."""
    files = [name for name in _NAME.findall(value) if name.endswith(".o") or name in listed]
    for name in files:
        # An object may move from one module to another, but not from one option to another.
        may_move = _PARTS_OF_A_MODULE.fullmatch(head[1]) and "flags" not in head[1]
        yield _Fact(name if may_move else f"{head[1]} += {name}", name)
    rest = _NAME.sub(lambda name: "" if name[1] in files else name[0], value)
    rest = re.sub(r"\s*([,()])\s*", r"\1", " ".join(rest.split()))
    if rest or not (files or head[0].endswith("+=") or _PARTS_OF_A_MODULE.fullmatch(head[1])):
        yield _Fact(f"{head[0]} {rest}".strip())


def _facts(text: str, listed: Collection[str]) -> dict[_Fact, int]:
    """Give each comment, each file of a list and each other line, with its line number."""
    found = {}
    for match in re.finditer(r"(?:.*\\\n)*.*\n?", text):
        line = text.count("\n", 0, match.start()) + 1
        code, sign, comment = match[0].replace("\\\n", " ").partition("#")
        code = " ".join(code.split())
        head = _ASSIGNMENT.match(code)
        facts = _in_assignment(head, code[head.end() :], listed) if head else [_Fact(code)]
        for fact in (*facts, _Fact(" ".join((sign + comment).split()))):
            if fact.text:
                found[fact] = line
    return found


def makefile(inputs: Inputs, path: str, allowed: Allowed) -> Iterator[Finding]:
    listed = allowed.added | allowed.removed
    before, after = _facts(inputs.before[path], listed), _facts(inputs.result[path], listed)

    def has_source(word: str) -> bool:
        source = re.sub(r"\.[oc]$", "", word) + ".c"
        return bool(word) and posixpath.join(posixpath.dirname(path), source) in inputs.result

    for fact in sorted(before.keys() - after.keys()):
        if fact.file not in allowed.removed or has_source(fact.file):
            message = f"the kernel's `{fact.text}` is not in the result's Makefile as it was"
            yield disagreement(message, path, before[fact])
    for fact in sorted(after.keys() - before.keys()):
        # An object that the Makefile only named may be new to the lists.
        is_listed = fact.file in allowed.added or (allowed.added and has_source(fact.file))
        # A flag of another kernel's is reported word by word.
        if not is_listed and fact.text.split()[-1] not in allowed.added:
            message = f"the result's Makefile gains `{fact.text}`, and the report does not say so"
            yield disagreement(message, path, after[fact])
