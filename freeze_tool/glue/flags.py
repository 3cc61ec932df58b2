"""Take a flag out of the tree's makefiles when a program of the library stops knowing it.

    upstream   removes the warning `unused_label`, and so refuses -Wno-unused_label
    before     TOOL_FLAGS += -Wno-long_name -Wno-unused_label
    after      TOOL_FLAGS += -Wno-long_name

The program still compiles, so no compiler would tell. Each later run of it would fail.
"""

import posixpath
import re

from freeze_tool.glue.editing import Adaptation, AdaptationKind
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.recipe.schema import Flag, Recipe
from freeze_tool.support.text import Tree, tidy

_MAKEFILES = ("Makefile", "Kbuild")


def _known(tree: KernelTree, rule: Flag) -> set[str]:
    return set(re.findall(rule.pattern, tidy(tree.read(rule.path) or "")))


def _makefiles_with(tree: KernelTree, name: str) -> list[str]:
    # Those in scripts/ have a suffix, as Makefile.lib has.
    paths = {*tree.containing(name, suffixes=_MAKEFILES), *tree.containing(name, ["scripts"], [""])}
    return sorted(path for path in paths if posixpath.basename(path).startswith(_MAKEFILES))


def without_unknown(
    before: KernelTree, after: KernelTree, recipe: Recipe
) -> tuple[Tree, list[Adaptation]]:
    """Give the makefiles that must change with the library, and what is done to each."""
    files: dict[str, str] = {}
    notes = []
    for rule in recipe.flag:
        for name in sorted(_known(before, rule) - _known(after, rule)):
            spellings = "|".join(re.escape(prefix + name) for prefix in rule.prefixes)
            # The space before it goes too, even if that is the end of the line above.
            flag = re.compile(rf"(?:[ \t]|\\\n)*(?<![\w-])({spellings})(?![\w-])")
            for path in _makefiles_with(after, name):
                text = files.get(path) or tidy(after.read(path) or "")
                if found := flag.search(text):
                    files[path] = flag.sub("", text)
                    what = f"loses {found[1]}, which {recipe.name} no longer knows"
                    notes.append(
                        Adaptation(path, rule.id, what, AdaptationKind.FLAG_DROPPED, (found[1],))
                    )
    return files, notes
