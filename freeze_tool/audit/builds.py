"""Say whether upstream still builds with the exported patches.

A kernel's change may use what only a kernel has, such as `WARN_ON()` or `<linux/mm.h>`. It ports
cleanly, and then breaks upstream's build. None of upstream's makefiles or scripts is run.
"""

import posixpath
from collections.abc import Iterator, Sequence

from freeze_tool.csource import includes
from freeze_tool.kbuild.diagnostics import messages
from freeze_tool.passes.select import select
from freeze_tool.recipe.schema import Recipe
from freeze_tool.support import compilers, files, tools
from freeze_tool.support.errors import Finding
from freeze_tool.support.text import Tree, line_at

_HINT = "Adapt the patch before you send it, or name the other changes with --only."


def _broken(why: str, path: str, line: int) -> Finding:
    message = f"upstream no longer builds with the patches: {why}"
    return Finding("upstream-build", message, path, line, _HINT, "warning")


def _unknown(why: str) -> Finding:
    message = f"it is not known whether upstream builds with the patches, as {why}"
    return Finding("not-judged", message, severity="warning")


def _first_errors(tree: Tree, sources: Sequence[str], folders: Sequence[str]) -> dict[str, Finding]:
    """Compile the sources for this machine, and give the first error of each that fails."""
    flags = ["-fsyntax-only", "-Werror=implicit-function-declaration"]
    flags += [f"-I./{folder}" for folder in folders]
    with files.scratch() as root:
        files.write_tree(root, {path: tree[path] for path in tree if path.endswith((".c", ".h"))})
        results = tools.in_parallel(
            lambda source: compilers.run(["gcc", *flags, f"./{source}"], cwd=root), sources
        )
    errors = {}
    for source, result in zip(sources, results, strict=True):
        if not result.status:
            continue
        if said := next((each for each in messages(result.err) if each.is_error), None):
            errors[source] = _broken(said.text, said.path, said.line)
        else:
            errors[source] = _broken(compilers.reason(result.err), source, 0)
    return errors


def _in_the_library(upstream: Tree, patched: Tree, recipe: Recipe) -> Iterator[Finding]:
    library = set(select(upstream, recipe).sources.values())
    changed = library & patched.keys()
    if not changed:
        return
    if not tools.find("gcc"):
        yield _unknown("gcc is not installed")
        return
    only_sources = all(path.endswith(".c") for path in changed)
    sources = sorted(path for path in (changed if only_sources else library) if path.endswith(".c"))
    folders = sorted({posixpath.dirname(path) for path in library})
    failed = _first_errors({**upstream, **patched}, sources, folders)
    failed_before = _first_errors(upstream, list(failed), folders) if failed else {}
    yield from (finding for source, finding in failed.items() if source not in failed_before)
    if failed_before:
        yield _unknown(f"{min(failed_before)} does not compile here even without them")


def _in_the_wrappers(upstream: Tree, patched: Tree, recipe: Recipe) -> Iterator[Finding]:
    """Find new includes that upstream lacks, if it builds its wrappers on mock kernel headers."""
    mocked = {f"<linux/{path.rpartition('/linux/')[2]}>" for path in upstream if "/linux/" in path}
    if not mocked:
        return
    own = [*select(upstream, recipe).sources, *(rule.path for rule in recipe.owned)]
    mocked |= {f"<{path.removeprefix('include/')}>" for path in own}
    for path in sorted(patched.keys() & {rule.shipped for rule in recipe.owned}):
        had = {directive.argument for directive in includes.directives(upstream[path])}
        for directive in includes.directives(patched[path]):
            header = directive.argument
            if includes.is_kernel_header(header) and header not in had | mocked:
                line = line_at(patched[path], directive.start)
                yield _broken(f"its tests have no stand-in for {header}", path, line)


def build_problems(upstream: Tree, patched: Tree, recipe: Recipe) -> list[Finding]:
    """`patched` holds the files that the patches change. The findings are in upstream's paths."""
    found = [
        *_in_the_library(upstream, patched, recipe),
        *_in_the_wrappers(upstream, patched, recipe),
    ]
    return list(dict.fromkeys(found))
