"""Asking libclang whose member a name is, with the tree's real headers."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from freeze_tool.csource.libclang import TARGETS, bindings
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.libraries.zstd.legacy.source import Source
from freeze_tool.support.resources import shipped
from freeze_tool.support.text import encode

_KEEP_GOING = 0x200
"""Read on past a missing include: a tree that was never configured lacks the generated ones."""
_SEARCH = ("arch/x86/include", "include", "arch/x86/include/uapi", "include/uapi")
_FORCED = ("include/linux/kconfig.h", "include/linux/compiler_types.h")
_MACHINE = ("64BIT", "X86", "X86_64", "MMU")


class Owners:
    """Parses a file only when asked, with its own CONFIG_ options all on and then all off."""

    def __init__(self, tree: KernelTree, source: Source, header: str) -> None:
        self.tree, self.source, self.header = tree, source, header

    def _parse(self, options: list[str]) -> Any:
        root = self.tree.root
        flags = [*TARGETS[0].flags, "-xc", "-std=gnu11", "-nostdinc", "-ferror-limit=0", "-w"]
        flags += ["-D__KERNEL__", *(f"-DCONFIG_{name}=1" for name in (*_MACHINE, *options))]
        flags += [f"-I{root / folder}" for folder in _SEARCH]
        flags.append(f"-I{(root / self.source.path).parent}")
        flags.append(f"-I{shipped('templates/linux/standin')}")
        forced = [path for path in (*_FORCED, self.header) if self.tree.exists(path)]
        flags += [word for path in forced for word in ("-include", str(root / path))]
        texts = {**self.tree.changes, self.source.path: self.source.text}
        unsaved = [(str(root / path), encode(text)) for path, text in texts.items() if text]
        main = str(root / self.source.path)
        index = bindings().Index.create()
        return index.parse(main, list(map(encode, flags)), unsaved, _KEEP_GOING)

    @cached_property
    def _units(self) -> list[Any]:
        options = sorted(set(re.findall(r"\bCONFIG_(\w+)", self.source.text)))
        return [self._parse(chosen) for chosen in ([options, []] if options else [[]])]

    def _homes(self, index: int) -> Iterator[str]:
        cindex, token = bindings(), self.source.tokens[index]
        offset = len(encode(self.source.text[: token.start]))
        for unit in self._units:
            place = cindex.SourceLocation.from_offset(unit, unit.get_file(unit.spelling), offset)
            target = cindex.Cursor.from_location(unit, place).referenced
            if target is not None and target.spelling == token.text and target.location.file:
                yield target.location.file.name

    def is_zstds(self, index: int) -> bool | None:
        """None if libclang cannot tell, as in a macro's body, or if it depends on the options."""
        answers = {home.endswith(self.header) for home in self._homes(index)}
        return answers.pop() if len(answers) == 1 else None
