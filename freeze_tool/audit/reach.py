"""Find which of a library's definitions the rest of the kernel can reach.

    #define FAST(n) static size_t fast_##n(T *t) { return fast_generic(t, n); }

No text spells the callers of such a function, so the calls are read from compiled code. The text
adds what compiling hides: macros, types, and the branches for other machines. Whatever neither
shows for certain counts as reached.
"""

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

from freeze_tool.csource import definitions, lexer
from freeze_tool.csource.items import items
from freeze_tool.glue import objects
from freeze_tool.glue.adapt import check
from freeze_tool.glue.exports import exports_in
from freeze_tool.kernel.callers import find_includers
from freeze_tool.recipe.schema import Recipe
from freeze_tool.support import cache
from freeze_tool.support.text import Tree, is_c
from freeze_tool.vendored.library import Vendored

_DECODING = re.compile(r"(?i)decomp|uncomp|decod|unpack|inflate|dctx|dstream")


@dataclass(frozen=True)
class Reach:
    unreached: frozenset[str] = frozenset()
    """Functions that were compiled, and that neither a caller nor an export leads to."""
    decoder: frozenset[str] = frozenset()
    """Functions that only the decoder's entry points lead to."""

    def reaches(self, name: str) -> bool:
        return name not in self.unreached

    def is_decoders(self, path: str, name: str) -> bool:
        return name in self.decoder or bool(_DECODING.search(f"{path} {name}"))


def _reach(copy: Tree, entries: Collection[str], recipe: Recipe) -> Reach:
    code = {path: text for path, text in copy.items() if is_c(path)}
    upstreams = [path for path in copy if recipe.upstream_path(path)]
    modules = objects.module_sources(copy, upstreams, recipe)
    used = defaultdict(set, definitions.uses(code))
    certain: set[str] = set()
    doubtful: set[str] = set()
    for symbols in check(copy, modules, recipe)[0].values():
        for name, names in symbols.uses.items():
            used[name] |= names
        # The compiler drops a statement that it cannot read, and the calls in it too.
        has_errors = any(each.is_error for each in symbols.diagnostics)
        (doubtful if has_errors else certain).update(symbols.uses)
    # A macro at the top level, such as an initcall or an export, may hand a function to anyone.
    invoked = (item for text in code.values() for item in items(text) if item.kind == "invocation")
    handed = {word for item in invoked if item.name not in used for word in item.tokens}
    roots = {*entries, *handed, *doubtful}
    decoding = {name for name in roots if _DECODING.search(name)}
    by_decoder = definitions.reached_from(decoding, used)
    by_others = definitions.reached_from(roots - decoding, used)
    return Reach(frozenset(certain - by_decoder - by_others), frozenset(by_decoder - by_others))


def find_reach(vendored: Vendored) -> Reach:
    """An export counts as a caller, since a module outside the tree may use it."""
    tree, copy, recipe = vendored.tree, vendored.copy, vendored.recipe
    if not recipe.module:
        return Reach()  # nothing says how such a copy is built, or what is linked to it
    callers = {*vendored.callers, *find_includers(tree, recipe, copy)}
    entries = {name for path in callers for name in lexer.names(tree.read(path) or "")}
    entries &= {name for text in copy.values() for name in lexer.names(text)}
    entries |= {export.symbol for text in copy.values() for export in exports_in(text)}
    if not entries:
        return Reach()
    key = cache.digest(recipe.digest, *copy, *copy.values(), *sorted(entries))
    return cache.remember("reach", key, lambda: _reach(copy, entries, recipe))
