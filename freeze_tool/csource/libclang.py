"""Ask libclang the questions that the text alone cannot answer."""

import ctypes
import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from freeze_tool.support import files
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.text import decode, encode


@dataclass(frozen=True)
class Target:
    name: str
    flags: tuple[str, ...]


TARGETS = (
    Target("x86_64", ("--target=x86_64-linux-gnu", "-mno-sse", "-mno-mmx")),
    Target("i386", ("--target=i386-linux-gnu",)),
    Target("arm64", ("--target=aarch64-linux-gnu", "-mgeneral-regs-only")),
    Target("arm", ("--target=armv7-linux-gnueabi",)),
    Target("powerpc", ("--target=powerpc-linux-gnu",)),
    Target("riscv64", ("--target=riscv64-linux-gnu",)),
    Target("x86_64 with BMI2", ("--target=x86_64-linux-gnu", "-mbmi", "-mbmi2")),
    Target("x86_64 with gcc", ("--target=x86_64-linux-gnu", "-U__clang__", "-fgnuc-version=12")),
)


class Diagnostic(NamedTuple):
    path: str
    line: int
    message: str
    is_error: bool


class Declaration(NamedTuple):
    """A function or variable at file scope."""

    name: str
    cursor: Any
    external: bool
    text: str
    """If this is the definition, its code as clang prints it: macros expanded, no comments."""


class _String(ctypes.Structure):
    _fields_ = (("data", ctypes.c_void_p), ("flags", ctypes.c_uint))


@cache
def bindings() -> Any:
    """Load the `clang.cindex` module. That takes a while, so it waits until it is needed."""
    from clang import cindex

    try:
        cindex.conf.lib  # noqa: B018
    except cindex.LibclangError as error:
        raise FreezeError(f"cannot load libclang: {error}", "Reinstall freeze with pip.") from error
    return cindex


@cache
def _printer() -> tuple[Any, Any, Any]:
    """Load `clang_getCursorPrettyPrinted` and its helpers, which the bindings leave out."""
    library = ctypes.CDLL(bindings().conf.get_filename())
    printed, read = library.clang_getCursorPrettyPrinted, library.clang_getCString
    printed.argtypes, printed.restype = [bindings().Cursor, ctypes.c_void_p], _String
    read.argtypes, read.restype = [_String], ctypes.c_char_p
    library.clang_disposeString.argtypes = [_String]
    return printed, read, library.clang_disposeString


def pretty(cursor: Any) -> str:
    """Print a declaration as clang does. This is far quicker than walking its tree in Python."""
    printed, read, dispose = _printer()
    string = printed(cursor, None)
    try:
        return decode(read(string) or b"")
    finally:
        dispose(string)


def _only(folders: Sequence[str]) -> bytes:
    """Describe a virtual file system for clang in which nothing but these folders exists."""
    roots = [{"type": "directory-remap", "name": f, "external-contents": f} for f in folders]
    overlay = {"version": 0, "fallthrough": False, "use-external-names": False, "roots": roots}
    return encode(json.dumps(overlay, ensure_ascii=False))


class Unit:
    """One parsed translation unit. Paths are given relative to `root`.

    The code may be a stranger's, so clang sees no file outside `root` and the -I folders,
    however an include is spelt.
    """

    def __init__(self, root: Path, main: str, flags: Sequence[str]) -> None:
        cindex = bindings()
        self.root = Path(os.path.abspath(root))
        self._paths: dict[str, str] = {}
        common = ["-std=gnu11", "-nostdinc", "-ferror-limit=0", "-fno-spell-checking"]
        # clang has pragmas that crash it on purpose.
        common += ["-Xclang", "-disable-pragma-debug-crash"]
        searched = [Path(os.path.abspath(flag[2:])) for flag in flags if flag.startswith("-I")]
        folders = [self.root, *(path for path in searched if not path.is_relative_to(self.root))]
        try:
            with files.scratch() as scratch:
                (scratch / "overlay").write_bytes(_only([str(folder) for folder in folders]))
                common += ["-ivfsoverlay", str(scratch / "overlay")]
                arguments = [encode(flag) for flag in (*common, *flags)]
                self.parsed = cindex.Index.create().parse(str(self.root / main), arguments)
        except cindex.TranslationUnitLoadError as error:
            raise FreezeError(f"libclang cannot read {main}", "Check that it is C.") from error

    def place(self, location: Any) -> tuple[str, int]:
        file = location.file
        name = file.name if file else ""
        if name not in self._paths:
            self._paths[name] = os.path.normpath(name).removeprefix(f"{self.root}/") if name else ""
        return self._paths[name], location.line

    def diagnostics(self) -> list[Diagnostic]:
        found = []
        for item in self.parsed.diagnostics:
            try:
                message = item.spelling
            except UnicodeDecodeError:
                message = "clang objects to this line"
            found.append(
                Diagnostic(*self.place(item.location), message, item.severity >= item.Error)
            )
        return found

    def declarations(self) -> Iterator[Declaration]:
        cindex = bindings()
        kinds = (cindex.CursorKind.FUNCTION_DECL.value, cindex.CursorKind.VAR_DECL.value)
        for cursor in self.parsed.cursor.get_children():
            if cursor._kind_id not in kinds:
                continue
            # `int x;` defines x, though clang waits for the end of the unit to say so.
            tentative = cursor._kind_id == kinds[1] and cursor.storage_class.name != "EXTERN"
            text = pretty(cursor) if tentative or cursor.is_definition() else ""
            external = cursor.linkage == cindex.LinkageKind.EXTERNAL
            yield Declaration(cursor.spelling, cursor, external, text)
