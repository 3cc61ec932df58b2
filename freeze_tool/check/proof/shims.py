"""A shim is other code than the header that it replaces, so the two are compared by results.

clang folds each accessor over bytes that all differ, for machines that cannot be run here.
"""

import re
from collections.abc import Iterator, Sequence

from freeze_tool.check.proof import reader
from freeze_tool.recipe.schema import Owned
from freeze_tool.support import files, tools
from freeze_tool.support.errors import Finding
from freeze_tool.support.text import Tree

_VALUE = "0xf1e2d3c4b5a69788ULL"
_BUFFER = "unsigned char b[16] = { 1, 0x92, 0xa3, 0xb4, 0xc5, 0xd6, 0xe7, 0xf8, 0x89, 10 };"
_FUNCTION = re.compile(r"[^{]*?(\bvoid )?\b(\w+)\(([\w *,]*)\)[^{]*\{")
_FOLDED = re.compile(r"@probe(\d+)_(\d)\([^\n]*\{\n\s*ret i64 (-?\d+)\n")


def _probes(entity: reader.Entity) -> list[str]:
    """Function bodies whose constant results tell what a type or an accessor does."""
    name = entity.name
    if re.fullmatch(r"typedef [\w ]+", entity.text):
        return [f"return sizeof({name}) * 2 + (({name})-1 < 0);"]
    match = _FUNCTION.match(entity.text)
    if not match or match[2] != name:
        return []
    parameters = [word for word in match[3].split(",") if word not in ("", "void")]
    call = f"{name}({', '.join('b + 1' if '*' in word else _VALUE for word in parameters)})"
    if not match[1]:
        return [f"{_BUFFER} return {call};"]
    after = (
        "unsigned long long v = 0; for (int i = 0; i < 8; i++) v = v << 8 | b[i + {}]; return v;"
    )
    return [f"{_BUFFER} {call}; {after.format(start)}" for start in (0, 8)]


def _results(
    tree: Tree, header: str, probes: Sequence[list[str]], flags: Sequence[str]
) -> dict[tuple[int, int], int]:
    code = f'#include "{header}"\n' + "".join(
        f"unsigned long long probe{index}_{part}(void) {{ {body} }}\n"
        for index, bodies in enumerate(probes)
        for part, body in enumerate(bodies)
    )
    with files.scratch() as root:
        files.write_tree(root, {**tree, "probe.c": code})
        argv = ["clang", *flags, "-O2", "-w", "-nostdinc", "-Iinclude", "-Istandin", "-S"]
        argv += ["-include", "linux/compiler.h", "-emit-llvm", "-o", "-", "probe.c"]
        listing = tools.run(argv, cwd=root).out
    return {(int(i), int(part)): int(value) % 2**64 for i, part, value in _FOLDED.findall(listing)}


def differences(
    rule: Owned, upstream: Tree, generated: Tree, target: Sequence[str], macros: Sequence[str]
) -> Iterator[Finding]:
    """Upstream's headers are read with `macros`."""
    theirs = reader.read(upstream, [rule.replaces], [*target, *macros]).entities
    ours = {e.name for e in reader.read(generated, [rule.path], target).entities}
    shared = [e for e in theirs if e.path == rule.replaces and e.name in ours and _probes(e)]
    if not shared:
        return
    probes = [_probes(entity) for entity in shared]
    wanted = _results(upstream, rule.replaces, probes, [*target, *macros])
    got = _results(generated, rule.path, probes, target)
    for index, entity in enumerate(shared):
        for at in ((index, part) for part in range(len(probes[index]))):
            if at not in wanted or at not in got:
                message = f"{entity.name} cannot be compared with the one in {rule.path}"
                hint = "clang does not fold it to a constant. Compare the two by reading them."
                yield Finding("shim", message, entity.path, entity.line, hint, "warning")
            elif wanted[at] != got[at]:
                message = (
                    f"{entity.name} gives {wanted[at]:#x} upstream and {got[at]:#x} "
                    f"in the kernel's {rule.path}"
                )
                hint = "The kernel replaces this header. Give the new behaviour a new name."
                yield Finding("meaning", message, entity.path, entity.line, hint)
