"""Hold all that an import needs of another kernel, in a form that fits into trailers."""

import base64
import json
import zlib
from dataclasses import astuple, dataclass, fields, replace
from typing import Any, TypeVar

from freeze_tool.patch.provenance import Ref
from freeze_tool.support import limits
from freeze_tool.support.errors import FreezeError

T = TypeVar("T", "RecordedEdit", "RecordedItem")


@dataclass(frozen=True)
class RecordedEdit:
    """An edit to one of upstream's files: `new` replaces the statements from `start` to `end`."""

    path: str
    line: int
    """In the other tree."""
    start: int
    end: int
    new: str
    commit: str = ""
    """The other kernel's commit that made it, as kernel messages cite one."""


@dataclass(frozen=True)
class RecordedItem:
    """Something in a file that the kernel owns."""

    path: str
    line: int
    kind: str
    """That of a C item, or one of include, export, flags and file."""
    name: str
    new: str = ""
    """Empty if this tree has the same, or if it cannot be taken."""
    old: str = ""
    """What the other kernel started from, if that is known."""
    after: str = ""
    """The definition that it follows."""
    obstacle: str = ""
    """Why it cannot be taken."""
    commit: str = ""


def _typed(shape: type[T], row: list[Any]) -> T:
    if [type(value) for value in row] != [each.type for each in fields(shape)]:
        raise TypeError(row)
    if not limits.is_safe_path(row[0]):
        raise ValueError(row[0])
    return shape(*row)


@dataclass(frozen=True)
class KernelRecord:
    name: str
    base: Ref
    lacking: tuple[str, ...]
    """The probes that fail in the other tree, which decide how its base is spelt."""
    edits: tuple[RecordedEdit, ...]
    items: tuple[RecordedItem, ...]

    @property
    def code(self) -> object:
        """Give what decides the result. Lines move, and clones differ in their history."""
        parts: list[RecordedEdit | RecordedItem] = [*self.edits, *self.items]
        return self.base.digest, [replace(part, line=0, commit="") for part in parts]

    def packed(self) -> str:
        data = json.dumps(astuple(self), separators=(",", ":")).encode()
        return base64.b64encode(zlib.compress(data, 9)).decode()

    @classmethod
    def unpacked(cls, text: str) -> "KernelRecord":
        """Decode the trailers of an untrusted patch, and raise if they are malformed."""
        try:
            packed = base64.b64decode(text, validate=True)
            data = zlib.decompressobj().decompress(packed, limits.FILE_BYTES)
            name, base, lacking, edits, items = json.loads(data)
            if not all(isinstance(word, str) for word in (name, *base, *lacking)):
                raise TypeError(name)
            return cls(
                name,
                Ref(*base),
                tuple(lacking),
                tuple(_typed(RecordedEdit, row) for row in edits),
                tuple(_typed(RecordedItem, row) for row in items),
            )
        except (ValueError, TypeError, RecursionError, zlib.error) as error:
            raise damaged() from error


def damaged() -> FreezeError:
    return FreezeError(
        "the Freeze-From-Kernel trailers of this import are damaged", "Ask for the patch again."
    )
