"""Upstream's side of the comparison: its files as they are, in a kernel's surroundings."""

import posixpath
import re
from collections.abc import Iterable

from freeze_tool.check.identity import matters
from freeze_tool.check.subject import Subject
from freeze_tool.csource import includes
from freeze_tool.recipe.schema import Resolve
from freeze_tool.support import limits
from freeze_tool.support.text import Tree
from freeze_tool.wiring.symbols import standins

# What each libc header offers, said here so that a wrong [[include]] rule cannot say it.
_LIBC = {
    "stddef.h": "linux/types.h",
    "stdint.h": "linux/limits.h",
    "limits.h": "linux/limits.h",
    "string.h": "linux/string.h",
}
# No rule can settle what the machine is, as the kernel runs on all of them.
_MACHINE = re.compile(
    r"_+(BYTE_ORDER|ORDER_\w+|SIZEOF_\w+|I?LP\d\d|(BIG|LITTLE)_ENDIAN|x86_64|i386|aarch64|arm)_*"
)


def macro_flags(resolves: Iterable[Resolve]) -> list[str]:
    flags = []
    for rule in resolves:
        flags += [f"-D{n}={body}" for n, body in rule.define.items() if not _MACHINE.fullmatch(n)]
        flags += [f"-U{name}" for name in rule.undefine if not _MACHINE.fullmatch(name)]
    return flags


def _found_through_flags(tree: Tree) -> dict[str, str]:
    """What upstream's -I options would find, and the kernel's headers that have no stand-in."""
    found = {}
    for path, text in tree.items():
        for header in (directive.argument for directive in includes.directives(text)):
            standin = f"standin/{header[1:-1]}"
            if includes.target(path, header) in tree or not limits.is_safe_path(standin):
                continue
            if includes.is_kernel_header(header):
                found[standin] = ""
            elif own := next((each for each in tree if each.endswith(f"/{header[1:-1]}")), None):
                found[standin] = (
                    f'#include "{posixpath.relpath(own, posixpath.dirname(standin))}"\n'
                )
    return found


def untouched(subject: Subject) -> Tree:
    """Upstream's files, and headers that stand in for libc's."""
    rules, upstream = subject.rules, subject.release.files
    named = [h[1:-1] for rule in rules.include for h in rule.headers if h.startswith("<")]
    libc = {**dict.fromkeys(filter(limits.is_safe_path, named), "linux/types.h"), **_LIBC}
    tree = {f"standin/{name}": f"#include <{kernels}>\n" for name, kernels in libc.items()}
    tree |= standins()
    for path in upstream:
        if matters(path, rules) and rules.selection(path) and limits.is_safe_path(path):
            tree[path] = upstream[path]
    return _found_through_flags(tree) | tree


def with_substitutions(subject: Subject) -> Tree:
    """The same, with the kernel's shims, and `check/upstream_NAME` for a header that is dropped."""
    tree = dict(untouched(subject))
    imported = set(map(subject.origin, subject.generated.files))
    for path in tree.keys() - imported - standins().keys():
        equivalent = f"check/upstream_{posixpath.basename(path)}"
        tree[path] = subject.harness_files.get(equivalent, tree[path])
    shims = (rule for rule in subject.rules.owned if rule.replaces)
    return tree | {rule.replaces: subject.tree[rule.path] for rule in shims}
