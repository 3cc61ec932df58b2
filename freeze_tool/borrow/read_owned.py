"""What another kernel added to, or changed in, the files that a kernel owns.

These have no exact base, and each tree keeps them in its own order. So they are compared
definition by definition: one that is in no form that upstream ships, or that an import writes, is
that kernel's own.
"""

import re
from collections.abc import Collection, Iterator, Sequence

from freeze_tool.borrow.record import Item
from freeze_tool.csource import groups, includes, items
from freeze_tool.recipe.schema import Owned, Recipe
from freeze_tool.support.text import Tree, line_at, tidy
from freeze_tool.upstream.snapshot import Snapshot
from freeze_tool.wiring import deprecated, editing, objects
from freeze_tool.wiring.exports import exports_in

NAMED = ("function", "prototype", "declaration", "macro")
_FLAGS = re.compile(r"(?:(?:subdir-)?ccflags-y|CFLAGS_[\w/.-]+)\s*[:+]?=")
_OBJECTS = re.compile(r"(?:obj-\$\(\w+\)|\w+-(?:y|objs))\s*[:+]?=(?:\s*[\w/.-]+\.o)*")


def by_name(text: str) -> dict[tuple[str, str], list[items.Item]]:
    found: dict[tuple[str, str], list[items.Item]] = {}
    for item in items.items(text):
        if item.kind in NAMED and item.name:
            found.setdefault((item.kind, item.name), []).append(item)
    return found


def _codes(text: str, key: tuple[str, str]) -> list[str]:
    return [item.code for item in by_name(text).get(key, ())]


def _under_its_conditions(text: str, start: int, code: str) -> str:
    """`code`, in the branches that stand around `start`."""
    around = [g for g in groups.walk(groups.parse(text)) if g.head.start < start < g.endif.start]
    for group in sorted(around, key=lambda group: -group.head.start):
        if group != editing.guard(text):
            heads = (branch.head for branch in group.branches if branch.head.start < start)
            code = "".join(text[head.start : head.end] for head in heads) + f"{code}#endif\n"
    return code


def _definition(path: str, text: str, item: items.Item, old: str, ours: str) -> Item:
    """`old` is the file that the other kernel started from, and `ours` is this tree's."""
    key = item.kind, item.name
    line = line_at(text, item.code_start)
    code = _under_its_conditions(text, item.start, tidy(text[item.start : item.end].strip("\n")))
    for export in exports_in(text) if item.kind == "function" else ():
        if export.symbol == item.name:
            code += _under_its_conditions(text, export.start, f"{export.statement};\n")
    was = next((old[i.code_start : i.end] for i in by_name(old).get(key, ())), "")
    above = [i.name for i in items.items(text) if i.kind in NAMED and i.end <= item.start]
    after = next((name for name in reversed(above) if re.search(rf"\b{name}\b", ours)), "")
    return Item(path, line, *key, code, was, after)


def _in_source(
    rule: Owned, text: str, ours: str, shipped: Sequence[str], usual: str
) -> Iterator[Item]:
    """`shipped` are upstream's forms of the file, oldest first, and `usual` is the template."""
    path, guard = rule.path, editing.guard(text)
    for key, found in by_name(text).items():
        codes, line = _codes(text, key), line_at(text, found[0].code_start)
        # The template has wrappers that began in a kernel, which a tree that lacks them takes.
        known = [*shipped, usual] if rule.replaces or _codes(ours, key) else shipped
        is_known = any(set(codes) <= set(_codes(other, key)) for other in known)
        # A macro with no body guards a part of the file, or picks one.
        is_switch = key[0] == "macro" and rule.replaces and len(codes[0].split()) == 3
        if is_known or is_switch or (guard and key[1] == guard.head.argument):
            continue
        if codes == _codes(ours, key):
            yield Item(path, line, *key)
        elif len(found) > 1 or len(_codes(ours, key)) > 1:
            yield Item(path, line, *key, obstacle="it has a definition in each of several branches")
        else:
            old = next((other for other in known if key in by_name(other)), "")
            yield _definition(path, text, found[0], old, ours)
    included = {d.argument for other in (ours, *shipped, usual) for d in includes.directives(other)}
    for directive in includes.directives(text):
        if directive.argument not in included and not directive.argument.endswith('.c"'):
            code = _under_its_conditions(text, directive.start, f"#include {directive.argument}\n")
            yield Item(path, line_at(text, directive.start), "include", directive.argument, code)
    spelt = {export.symbol for other in (ours, *shipped, usual) for export in exports_in(other)}
    for export in exports_in(text):
        if export.symbol not in spelt:
            obstacle = "an export is taken only with a new wrapper"
            yield Item(
                path, line_at(text, export.start), "export", export.symbol, obstacle=obstacle
            )


def _logical_lines(makefile: str) -> dict[str, int]:
    found = {}
    for match in re.finditer(r"(?:.*\\\n)*.*\n", makefile):
        if code := " ".join(match[0].replace("\\\n", " ").partition("#")[0].split()):
            found[code] = line_at(makefile, match.start())
    return found


def _in_makefile(path: str, text: str, ours: str, usual: str) -> Iterator[Item]:
    lines, here = _logical_lines(text), _logical_lines(ours)
    has_branches = any(re.match(r"if|else|endif|define", line) for line in lines)
    for line, number in lines.items():
        if _OBJECTS.fullmatch(line) or line in _logical_lines(usual):
            continue
        variable = re.split(r"\s*[:+]?=", line)[0]
        overrides = "+=" not in line and any(each.startswith(variable) for each in here)
        if line in here:
            yield Item(path, number, "flags", line)
        elif _FLAGS.match(line) and not (has_branches or overrides):
            yield Item(path, number, "flags", line, f"{line}\n")
        else:
            obstacle = "of a Makefile, only unconditional flags that override none are taken"
            yield Item(path, number, "flags", line, obstacle=obstacle)


def _own_files(copy: Tree, ours: Tree, upstreams: Collection[str], rules: Recipe) -> Iterator[Item]:
    linked = objects.always_linked(copy, rules)
    for path in sorted(copy.keys() - {*upstreams, *(rule.path for rule in rules.owned)}):
        if ours.get(path) == copy[path]:
            yield Item(path, 0, "file", path)
        elif path in ours:
            yield Item(path, 0, "file", path, obstacle="this tree has another file of that name")
        elif path.endswith(".h") or path in linked:
            yield Item(path, 0, "file", path, copy[path])
        else:
            yield Item(path, 0, "file", path, obstacle="it is not in a module's list of objects")


def owned_items(
    copy: Tree,
    ours: Tree,
    upstreams: Collection[str],
    base: Snapshot,
    release: Snapshot,
    rules: Recipe,
) -> Iterator[Item]:
    """`copy` and `base` are the other kernel's, and `ours` is this tree's copy."""
    yield from _own_files(copy, ours, upstreams, rules)
    for rule in (rule for rule in rules.owned if rule.path in copy):
        text, here, usual = copy[rule.path], ours.get(rule.path, ""), rules.template(rule.template)
        if not rule.path.endswith((".c", ".h")):
            yield from _in_makefile(rule.path, text, here, usual)
            continue
        shipped, later = (tidy(side.files.get(rule.shipped, "")) for side in (base, release))
        # An import moves wrappers off deprecated calls, which is no change of that kernel's.
        migrated = deprecated.migrate_calls("", shipped, copy, rules.deprecated)[0]
        yield from _in_source(rule, text, here or usual, [shipped, migrated, later], usual)
