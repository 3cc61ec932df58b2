"""The sense of a tree's own assert() shim, which nothing notices while assertions are off."""

import re
from collections.abc import Iterator

from freeze_tool.check import flavours
from freeze_tool.check.compiler import Job, workshop
from freeze_tool.check.crashes import assert_shim
from freeze_tool.csource import lexer
from freeze_tool.support import tools
from freeze_tool.support.errors import Finding
from freeze_tool.support.progress import silent
from freeze_tool.support.text import Tree
from freeze_tool.wiring.symbols import standins


def _asked_for(shim: str) -> list[str]:
    """The macros that the conditionals around the definition of assert() want defined."""
    around: list[list[str]] = []
    for directive in lexer.directives(shim):
        if directive.keyword == "ifdef":
            around.append(directive.argument.split()[:1])
        elif directive.keyword in ("if", "ifndef"):
            around.append(re.findall(r"(?<!!)defined\W+(\w+)", directive.argument))
        elif directive.keyword == "endif":
            around = around[:-1]
        elif directive.keyword == "define" and re.match(r"assert\b", directive.argument):
            break
    return [macro for macros in around for macro in macros]


def inverted(library: Tree, owned: Tree) -> Iterator[Finding]:
    """A shim that needs more of the kernel than the stand-in headers have is not judged."""
    path, line = assert_shim(owned)
    if not path:
        return
    probe = "".join(f"#define {macro}\n" for macro in _asked_for(owned[path]))
    probe += f'#include "{path}"\nvoid probe(void) {{ assert(1); }}\n'
    job = Job(flavours.freestanding("gcc", 64), "probe.c")
    with workshop({**standins(), **library, "probe.c": probe}, silent, 1) as shop:
        made = shop.build([job])[job]
        if made.path and "standin_warn" in tools.run(["nm", "-u", made.path], cwd=shop.root).out:
            message = "the tree's assert() fires when its condition holds"
            hint = "Negate the condition that it gives WARN_ON(). The import keeps this line."
            yield Finding("assertion", message, path, line, hint, "warning")
