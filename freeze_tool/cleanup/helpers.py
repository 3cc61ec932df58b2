"""Which helpers a tree has, and which of them flush the data cache, read from its headers."""

from dataclasses import dataclass

from freeze_tool.csource.functions import Function, conditions_at, functions
from freeze_tool.csource.syntax.nodes import CType, Unreadable
from freeze_tool.kernel.tree import KernelTree

HIGHMEM = "include/linux/highmem.h"
_HEADERS = (HIGHMEM, "include/linux/pagemap.h")
# A helper that takes anything else is not the one that is known here.
SIGNATURES = {
    "memzero_page": "page size_t size_t",
    "memset_page": "page size_t int size_t",
    "memcpy_to_page": "page size_t buffer size_t",
    "memcpy_from_page": "buffer page size_t size_t",
    "memcpy_page": "page size_t page size_t size_t",
    "memcpy_to_folio": "folio size_t buffer size_t",
    "memcpy_from_folio": "buffer folio size_t size_t",
}


@dataclass(frozen=True)
class Helper:
    name: str
    header: str
    flush: str
    """What it calls to flush its first argument after the write, or ""."""
    takes_any_pointer: bool


def _role(of: CType) -> str:
    name = of.target.name if of.target else of.name
    return "buffer" if of.target and name in ("char", "void") else name


def _helper(function: Function, header: str) -> Helper | None:
    try:
        body = function.parse()
    except Unreadable:
        return None
    if " ".join(_role(v.type) for v in body.declared) != SIGNATURES[function.name]:
        return None
    # One that sleeps could not stand in for an atomic mapping.
    if any(node.callee in ("kmap", "might_sleep", "cond_resched") for node in body.nodes()):
        return None
    flush = ""
    for statement in body.children:
        call, inner = statement.call, list(statement.walk())
        # A flush counts only if it runs on every path, and after the last write.
        if any(s.kind in ("jump", "goto") for s in inner):
            break
        if any(node.callee in ("memcpy", "memset") for node in statement.nodes()):
            flush = ""
        elif call and call.callee.startswith("flush_dcache_") and call.arguments:
            flush = call.callee if call.arguments[0].variable is body.declared[0] else flush
    takes_void = any(v.type.target and v.type.target.name == "void" for v in body.declared)
    return Helper(function.name, header, flush, takes_void)


def probe(tree: KernelTree) -> dict[str, Helper]:
    """The helpers that every configuration of the tree has."""
    found: dict[str, Helper] = {}
    for header in _HEADERS:
        text = tree.read(header) or ""
        for function in functions(text):
            wanted = function.name in SIGNATURES and not conditions_at(text, function.start)
            if wanted and (helper := _helper(function, header)):
                found.setdefault(helper.name, helper)
    return found
