"""Find out what a tree offers by looking at its files, and never from its version."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache

from freeze_tool.csource.condition import Macro, Macros
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.recipe.schema import Probe, Recipe
from freeze_tool.support.files import shipped


@dataclass(frozen=True)
class Facts:
    """These are the ways in which a tree differs from a current kernel. By default it does not."""

    lacking: frozenset[str] = frozenset()
    """The macros of the probes that failed."""
    headers: Mapping[str, str] = field(default_factory=dict)
    """For a header that the tree lacks, the name that it has instead."""

    def macros(self, recipe: Recipe) -> Macros:
        return {p.macro: Macro(True, str(int(p.macro not in self.lacking))) for p in recipe.probe}

    def tailor(self, recipe: Recipe) -> Recipe:
        """Adapt the rules so that they take no file and write no name that this tree is without."""
        selects = tuple(rule for rule in recipe.select if rule.when not in self.lacking)
        if selects != recipe.select:
            recipe = replace(recipe, select=selects, fitted_from=recipe.fitted_from or recipe)
        names = {
            k: v for p in recipe.probe if p.macro in self.lacking for k, v in p.otherwise.items()
        }
        if not names:
            return recipe

        def fit(code: str) -> str:
            return re.sub(r"\w+", lambda word: names.get(word[0], word[0]), code)

        return replace(
            recipe,
            redefine=tuple(
                replace(rule, define={name: fit(body) for name, body in rule.define.items()})
                for rule in recipe.redefine
            ),
            fallthrough=tuple(replace(r, statement=fit(r.statement)) for r in recipe.fallthrough),
        )


def has_header(tree: KernelTree, header: str) -> bool:
    generic = header.replace("asm/", "asm-generic/", 1)
    places = (f"include/{header}", f"include/{generic}", f"arch/x86/include/{header}")
    return any(map(tree.exists, places))


def _lacks(tree: KernelTree, rule: Probe) -> bool:
    texts = [text for text in map(tree.read, rule.files) if text is not None]
    return bool(texts) and not any(re.search(rule.pattern, text) for text in texts)


def probe(tree: KernelTree, recipe: Recipe) -> Facts:
    headers: dict[str, str] = {}
    for rule in recipe.moved:
        present = [header for header in rule.headers if has_header(tree, header)]
        headers |= {h: present[0] for h in rule.headers if present and h not in present}
    return Facts(frozenset(rule.macro for rule in recipe.probe if _lacks(tree, rule)), headers)


# List the macros that real kernels define, for when there is no tree to ask.
#
# `make kernel-macros` writes the list.


LIST = ("rules", "linux", "generated", "macros.toml")
ALWAYS = "(every file)"
PREBOOT = "(pre-boot stub)"


@dataclass(frozen=True)
class KernelMacro:
    takes_arguments: bool
    brought_by: frozenset[str]
    """The headers that define it, directly or not, in any kernel of the list."""


@cache
def kernel_macros() -> Mapping[str, KernelMacro]:
    found: dict[str, KernelMacro] = {}
    for group in tomllib.loads(shipped(*LIST).read_text())["group"]:
        headers = frozenset(group["headers"])
        found |= dict.fromkeys(group["plain"].split(), KernelMacro(False, headers))
        found |= dict.fromkeys(group["called"].split(), KernelMacro(True, headers))
    return found
