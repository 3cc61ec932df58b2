"""Run the proof stage, which shows that the generated code means what upstream's means.

Each module is compared with untouched upstream on several kinds of machine. libclang reads both
sides, and no rule is applied to upstream's side on trust.
"""

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from freeze_tool.check.candidates import matters, tool_key
from freeze_tool.check.declarations import (
    Mismatch,
    differences,
    read_declarations,
    shim_differences,
    trees_key,
    visible,
    without_static,
)
from freeze_tool.check.result import StageOutput, merged
from freeze_tool.check.subject import Subject
from freeze_tool.csource import includes
from freeze_tool.csource.libclang import Target
from freeze_tool.glue.symbols import standins
from freeze_tool.recipe.schema import Owned, Resolve, matches
from freeze_tool.support import cache, limits, tools
from freeze_tool.support.errors import Finding
from freeze_tool.support.progress import Progress
from freeze_tool.support.text import Tree, count

# Upstream's side of the comparison: its files as they are, in a kernel's surroundings.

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
    recipe, upstream = subject.recipe, subject.release.files
    named = [h[1:-1] for rule in recipe.include for h in rule.headers if h.startswith("<")]
    libc = {**dict.fromkeys(filter(limits.is_safe_path, named), "linux/types.h"), **_LIBC}
    tree = {f"standin/{name}": f"#include <{kernels}>\n" for name, kernels in libc.items()}
    tree |= standins()
    for path in upstream:
        if matters(path, recipe) and recipe.selection(path) and limits.is_safe_path(path):
            tree[path] = upstream[path]
    return _found_through_flags(tree) | tree


def with_substitutions(subject: Subject) -> Tree:
    """Upstream's files with the kernel's shims, and `check/upstream_NAME` for a dropped header."""
    tree = dict(untouched(subject))
    imported = set(map(subject.origin, subject.generated.files))
    for path in tree.keys() - imported - standins().keys():
        equivalent = f"check/upstream_{posixpath.basename(path)}"
        tree[path] = subject.harness_files.get(equivalent, tree[path])
    shims = (rule for rule in subject.recipe.owned if rule.replaces)
    return tree | {rule.replaces: subject.tree[rule.path] for rule in shims}


# The comparison, of each module on each kind of machine.

_AS_GCC = ("-U__clang__", "-fgnuc-version=12")
MACHINES = (
    Target("x86_64", ("--target=x86_64-linux-gnu", "-mno-sse", "-mno-mmx", *_AS_GCC)),
    Target("i386", ("--target=i386-linux-gnu",)),
    Target("powerpc", ("--target=powerpc-linux-gnu", *_AS_GCC)),
    Target("arm64 big-endian", ("--target=aarch64_be-linux-gnu", "-mgeneral-regs-only")),
)


def _targets(assertion_flags: tuple[str, ...]) -> tuple[Target, ...]:
    flags = ("--target=x86_64-linux-gnu", "-mno-sse", *assertion_flags)
    return (*MACHINES, Target("x86_64 with assertions", flags)) if assertion_flags else MACHINES


def _remembered(key: str, work: Callable[[], StageOutput]) -> StageOutput:
    return cache.remember("check-proof", key, work, keep=lambda made: made.repeatable)


class _Proof:
    def __init__(self, subject: Subject) -> None:
        self.subject, self.recipe = subject, subject.recipe
        self.upstream = with_substitutions(subject)
        self.macros = macro_flags(self.recipe.resolve)
        self.targets = _targets(subject.harness.assertion_flags)
        self.origins = {path: subject.origin(path) for path in subject.generated.transformed.files}
        self.renames = {old: new for rule in self.recipe.rename for old, new in rule.names.items()}

    def suspect(self, difference: Mismatch) -> Finding:
        """The finding, at the line of a name that a rule changes if the declaration has one."""
        entity, message, words = difference
        lines = self.upstream.get(entity.path, "").split("\n")[entity.line - 1 :]
        end = next((n for n, line in enumerate(lines) if line.startswith("}")), 0)
        lines = lines[: end + 1 if entity.is_definition else 1]
        # A macro such as LIB_memcpy leaves only the end of its name behind.
        suspects = [
            (name, f"The rule {rule.id} renames {name} to something that is not the same.")
            for rule in self.recipe.rename
            for name in rule.names
            if name.endswith(words)
        ] + [
            (name, f"The rule {rule.id} redefines {name}. Only a [[resolve]] rule may set a value.")
            for rule in self.recipe.redefine
            for name, body in rule.define.items()
            if set(words) & set(re.findall(r"\w+", body))
        ]
        for name, hint in suspects:
            for offset, line in enumerate(lines):
                if re.search(rf"\b{name}\b", line):
                    return Finding("meaning", message, entity.path, entity.line + offset, hint)
        hint = "Look at the rules for the names, macros and headers that it uses."
        return Finding("meaning", message, entity.path, entity.line, hint)

    def compare(self, theirs: Tree, ours: Tree, sources: list[str], target: Target) -> StageOutput:
        originals = [self.origins[path] for path in sources]
        upstream = read_declarations(theirs, originals, [*target.flags, *self.macros])
        generated = read_declarations(ours, sources, target.flags)
        hint = "The two sides can only be compared if both compile."
        findings = [
            Finding("unreadable", f"in {side}: {error.message}", error.path, error.line, hint)
            for side, reading in (("untouched upstream", upstream), ("generated code", generated))
            for error in reading.errors[:5]
        ]
        patterns = tuple(pattern for rule in self.recipe.internal for pattern in rule.paths)
        internal = [path for path in self.origins if matches(path, patterns)]
        upstream = without_static(upstream, [self.origins[path] for path in internal])
        generated = without_static(generated, internal)
        found = differences(upstream, generated, self.origins, self.renames)
        findings += map(self.suspect, found)
        return StageOutput("", tuple(findings))

    def module(self, name: str, target: Target) -> StageOutput:
        sources = [path for path in self.subject.sources_read(name) if path in self.origins]
        units = self.subject.sources
        ours = visible(self.subject.tree, sources, units)
        there = [[self.subject.origin(path) for path in paths] for paths in (sources, units)]
        theirs = visible(self.upstream, *there)
        key = cache.digest(trees_key(theirs, ours), self.recipe.digest, *sources, *target.flags)
        return _remembered(key, partial(self.compare, theirs, ours, sources, target))

    def shim(self, rule: Owned, target: Target) -> StageOutput:
        theirs, ours = (
            {path: text for path, text in tree.items() if path.endswith(".h")}
            for tree in (untouched(self.subject), self.subject.tree)
        )
        flags = [flag for flag in target.flags if flag not in _AS_GCC]
        key = cache.digest(
            trees_key(theirs, ours), tool_key("clang"), rule.path, *flags, *self.macros
        )
        found = shim_differences(rule, theirs, ours, flags, self.macros)
        return _remembered(key, lambda: StageOutput("", tuple(found)))

    def parts(self) -> Iterator[tuple[str, Callable[[], StageOutput]]]:
        for name in self.subject.modules:
            for target in self.targets:
                yield target.name, partial(self.module, name, target)
        for rule in self.recipe.owned:
            for target in MACHINES if rule.replaces in self.subject.release.files else ():
                yield target.name, partial(self.shim, rule, target)


def run_proof(subject: Subject, progress: Progress, jobs: int) -> StageOutput:
    progress("comparing with untouched upstream")
    proof = _Proof(subject)
    parts = list(proof.parts())
    outcomes = tools.in_parallel(lambda part: part[1](), parts, jobs)
    found = [
        (name, subject.placed(finding))
        for (name, _), outcome in zip(parts, outcomes, strict=True)
        for finding in outcome.findings
    ]
    files = count(len(subject.generated.transformed.files), "file")
    return StageOutput(f"{files} on {count(len(proof.targets), 'target')}", merged(found))
