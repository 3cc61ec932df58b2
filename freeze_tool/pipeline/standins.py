"""What can be said of a library's fit with the kernel when no tree can be the judge."""

from collections.abc import Collection, Iterator

from freeze_tool.judge import includes, macros
from freeze_tool.passes.run import Transformed
from freeze_tool.recipe.schema import Recipe
from freeze_tool.support.errors import Finding
from freeze_tool.support.text import Tree
from freeze_tool.wiring.adapt import Wired
from freeze_tool.wiring.symbols import libc_names


def unchecked_includes(
    target: Transformed, files: Tree, kernel_headers: Collection[str]
) -> Iterator[Finding]:
    """`files` are the whole library, in which upstream's are `target`."""
    for path, directive in includes.unvouched({**files, **target.files}, kernel_headers):
        if path in target.files:
            yield target.in_upstream(includes.unchecked(path, directive))


def clashes(target: Transformed, wired: Wired, rules: Recipe) -> Iterator[Finding]:
    """Upstream's names that the kernels of the generated list define as macros."""
    files = {**target.files, **wired.files}
    sources = [path for paths in wired.modules.values() for path in paths if path in files]
    preboot = [path for module in rules.module for path in module.preboot]
    # What a rule writes is meant to be the kernel's.
    own_lines = {
        path: {line for line, rules in enumerate(document.line_rules, 1) if not rules}
        for path, document in target.documents.items()
    }
    # A name that upstream uses and never defines, such as toupper, is libc's. That has its own
    # finding, and renaming it as one would a clash cannot help.
    lacking = {f.message.split()[0] for f in wired.findings if f.kind.endswith("-name")}
    for finding in macros.clashes(files, own_lines, sources, preboot, libc_names() | lacking):
        yield target.in_upstream(finding)
