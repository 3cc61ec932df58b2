"""Make a kernel change in one of the wrappers or shims that upstream ships."""

from freeze_tool.audit.library import CLASH
from freeze_tool.audit.model import Edit
from freeze_tool.audit.port import ByHand, merged_cleanly
from freeze_tool.csource import includes, lexer
from freeze_tool.csource.definitions import Key, definitions_in, diff, key_of
from freeze_tool.csource.items import items
from freeze_tool.csource.statements import keys
from freeze_tool.support.text import splice
from freeze_tool.wiring import editing


def _inserted(key: Key, ours: str, theirs: str) -> str:
    """Insert a definition and its comment below the nearest one that upstream has too."""
    item, *others = definitions_in(ours)[key]
    plain = editing.unconditional(ours)
    groups = [part for part in plain if not isinstance(part, lexer.Directive)]
    if (
        others
        or key.kind == "directive"
        or any(g.head.start < item.start < g.endif.end for g in groups)
    ):
        raise ByHand("it is under a condition")
    piece = ours[item.start : item.end]
    if key.kind == "include":
        return editing.add_include(theirs, includes.directives(piece)[0].argument)
    there = definitions_in(theirs)
    above = [key_of(i) for i in items(ours) if i.start < item.start]
    above = [other for other in above if other in there and other.kind != "directive"]
    if not above:
        return editing.append(theirs, piece)
    # Upstream may order its types otherwise, and each must come before its first use.
    used = [other for other in above if other.kind != "export" and other.name in item.tokens]
    at = max(there[other][-1].end for other in (above[-1], *used))
    for group in editing.unconditional(theirs):
        if not isinstance(group, lexer.Directive) and group.head.start < at < group.endif.end:
            at = group.endif.end
    gap = "" if key.kind == "export" or theirs[:at].endswith("\n\n") else "\n"
    return splice(theirs, [(at, at, gap + piece)])


def port_owned(edit: Edit, ours: str, theirs: str) -> str:
    """Make one edit in a wrapper or shim of upstream's, which is in the kernel's style already."""
    assert edit.key
    key = edit.key
    there = definitions_in(theirs).get(key, [])
    if not edit.old:
        return _inserted(key, ours, theirs)
    mine = definitions_in(ours).get(key, [])
    if key.kind == "directive" or not there or (mine and len(mine) != len(there)):
        raise ByHand("it changes a condition")
    if keys(definitions_in(theirs).source(key)) != keys(edit.old):
        text = merged_cleanly(edit.old, edit.new, definitions_in(theirs).source(key))
        if len(mine) != 1 or not text:
            raise ByHand(CLASH)
        pieces = [text]
    else:
        pieces = [ours[item.code_start : item.end] for item in mine]
    if not mine:
        return splice(theirs, [(item.start, item.end, "") for item in there])
    ends = [len(theirs[: item.end].rstrip("\n")) for item in there]
    spans = zip(there, ends, pieces, strict=True)
    result = splice(theirs, [(i.code_start, end, new.rstrip("\n")) for i, end, new in spans])
    if key not in diff(definitions_in(theirs), definitions_in(result)):
        raise ByHand(CLASH)
    return result
