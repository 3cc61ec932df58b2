"""What object files define, need and put on the stack."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from freeze_tool.kbuild.build import Build
from freeze_tool.support import files, tools

_BOOKKEEPING = re.compile(r"__(pfx|crc|kstrtab|ksymtab|export_symbol|x86\.get_pc|UNIQUE_ID|mod_)")


@dataclass(frozen=True)
class Symbol:
    object: str
    name: str
    kind: str
    """nm's letter."""
    size: int

    @property
    def is_global(self) -> bool:
        return self.kind.isupper() and self.kind != "U"


def read_symbols(build: Build, objects: Sequence[str]) -> list[Symbol]:
    if not objects:
        return []
    argv = [build.toolchain.nm, "-APS", *(f"./{name}" for name in objects)]
    listing = tools.run(argv, cwd=build.path, check=True).out
    return [
        Symbol(path, name, kind, int(size or "0", 16))
        for path, name, kind, size in re.findall(
            r"(?m)^\./(\S+): (\S+) (\w)(?: +[\da-f]+(?: +([\da-f]+))?)?", listing
        )
        if not _BOOKKEEPING.match(name)
    ]


def read_frames(build: Build, objects: Iterable[str]) -> dict[str, int]:
    """Bytes of stack by "file:function", as `-fstack-usage` reports them."""
    frames: dict[str, int] = {}
    for name in objects:
        report = build.path / f"{name[:-2]}.su"
        text = files.read_text(report) if report.is_file() else ""
        for function, size in re.findall(r"(?m):(\w+)[\w.]*\t(\d+)\t", text):
            key = f"{name[:-2]}.c:{function}"
            frames[key] = max(frames.get(key, 0), int(size))
    return frames


def read_exports(build: Build) -> dict[str, str]:
    """Each exported symbol's kind, such as EXPORT_SYMBOL_GPL, as modpost saw it."""
    table = build.path / "Module.symvers"
    rows = (line.split("\t") for line in table.read_text().split("\n")) if table.is_file() else ()
    return {row[1]: row[3] for row in rows if len(row) > 3}


def read_modules(build: Build) -> list[str]:
    order = build.path / "modules.order"
    listed = order.read_text().split() if order.is_file() else []
    return [re.sub(r"\.o$", ".ko", name) for name in listed]
