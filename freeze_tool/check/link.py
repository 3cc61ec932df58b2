"""Linking objects against nothing but a given list of symbols."""

import re
from collections.abc import Collection, Iterator, Sequence

from freeze_tool.check.compiler import Job, Object, Workshop
from freeze_tool.check.messages import FLOAT_HINT
from freeze_tool.check.subject import Subject
from freeze_tool.csource import includes
from freeze_tool.kbuild.diagnostics import DIVISION
from freeze_tool.support import compilers, tools
from freeze_tool.support.errors import Finding
from freeze_tool.support.text import line_at

_EXPORTED = re.compile(r"(?m)^__ksymtab_(\w+) ")
_RELOCATED = re.compile(r"(?m)^(?:\w+\.)?([A-Za-z_]\w*)[.\d]* *\|.*\|\.data\.rel[.\w]*$")
_PROBLEM = re.compile(r"(undefined|duplicate) (?:hidden )?symbol: (\S+)")
_SOFT_FLOAT = re.compile(r"__\w*([sdxt]f[23]|[sdxt]f[sdt]i|[sdt]i[sdxt]f|[sdxt]c3)")
_WIDE_DIVISION = re.compile(r"__u?(div|mod|divmod)ti[34]")
_PLACE = re.compile(r">>> (?:referenced by|defined at) (\S+):(\d+)(?: \((.*):\d+\))?\n")
_FUNCTION = re.compile(r"\.o:\((\w+)")
_NARROWER = "Use a shift, a mask or narrower operands."


def exports(shop: Workshop, objects: Sequence[Object]) -> set[str]:
    paths = [made.path for made in objects]
    return set(_EXPORTED.findall(tools.run(["nm", "-Pg", *paths], cwd=shop.root, check=True).out))


def relocations(shop: Workshop, subject: Subject, made: Object) -> Iterator[Finding]:
    """Nothing fixes up addresses before boot, so the stub's link refuses data that holds one."""
    listing = tools.run(["nm", "--format=sysv", made.path], cwd=shop.root, check=True).out
    code = includes.closure(subject.tree, [made.job.source])
    for name in _RELOCATED.findall(listing):
        pattern = re.compile(rf"\b{name}\b[^;=(){{}}]*=")
        uses = ((p, m.start()) for p in code if (m := pattern.search(subject.tree[p])))
        path, offset = next(uses, (made.job.source, 0))
        message = f"{name} holds an address, which the pre-boot stub cannot relocate"
        hint = "Use a switch, or fill it in at run time."
        line = line_at(subject.tree[path], offset)
        yield subject.placed(Finding("relocation", message, path, line, hint))


def _complaints(shop: Workshop, objects: Sequence[Object], offered: Collection[str]) -> list[str]:
    argv = ["ld.lld", "-static", "-e0", "--error-limit=0", "--threads=1", "-o", "/dev/null"]
    argv += [f"--defsym={name}=0x1000" for name in sorted(offered)]
    result = compilers.run([*argv, *(made.path for made in objects)], cwd=shop.root)
    return result.err.split("ld.lld: error: ")[1:] or [result.err] if result.status else []


def _explained(symbol: str, user: str, unit: str, subject: Subject) -> tuple[str, str, str]:
    """The kind, the message and the hint."""
    if DIVISION.fullmatch(symbol) or _WIDE_DIVISION.fullmatch(symbol):
        bits = 64 if DIVISION.fullmatch(symbol) else 128
        hint = _NARROWER
        if bits == 64 and "mod" not in symbol:
            hint = f"{hint} {subject.harness.division_hint}".strip()
        return "division", f"{bits}-bit division in {user}: the kernel has no {symbol}", hint
    if _SOFT_FLOAT.fullmatch(symbol):
        return "float", f"floating point in {user}: the kernel has no {symbol}", FLOAT_HINT
    for owner, symbols in subject.generated.wired.symbols.items():
        if symbol in symbols.defined:
            message = f"{user} uses {symbol}, which {owner} does not export to {unit}"
            return "unexported", message, "Move it to the common code and declare it in a header."
    hint = "Do without it. If every kernel has it, add it to a [[provided]] rule."
    return "undefined", f"{user} needs {symbol}, which the kernel does not give {unit}", hint


def _findings(complaint: str, unit: str, subject: Subject) -> Iterator[Finding]:
    problem = _PROBLEM.match(complaint)
    if not problem:
        yield Finding("link", f"{unit} does not link: {complaint.strip().splitlines()[0]}")
        return
    places = [(p[3] or p[1], int(p[2])) for p in _PLACE.finditer(complaint)] or [("", 0)]
    if problem[1] == "duplicate":
        hint = "Make one of them static, or rename it."
        yield Finding("duplicate", f"{problem[2]} is defined twice in {unit}", *places[-1], hint)
        return
    users = _FUNCTION.findall(complaint)
    for index, place in enumerate(places):
        user = users[index] if index < len(users) else unit
        kind, message, hint = _explained(problem[2], user, unit, subject)
        yield Finding(kind, message, *place, hint)


def link(
    shop: Workshop, subject: Subject, unit: str, objects: Sequence[Object], offered: Collection[str]
) -> list[Finding]:
    complaints = _complaints(shop, objects, offered)
    if not complaints:
        return []
    # Line tables cost time, so only the objects at fault get them.
    said = "".join(complaints)
    again = {o: Job(o.job.flavour.plus("-g"), o.job.source) for o in objects if o.path in said}
    rebuilt = shop.build(again.values())
    objects = [rebuilt[again[made]] if made in again else made for made in objects]
    complaints = _complaints(shop, objects, offered) or complaints
    return [subject.placed(f) for text in complaints for f in _findings(text, unit, subject)]
