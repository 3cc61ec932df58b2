"""An `Adaptation` records one thing that an import did to a file that the kernel owns."""

from dataclasses import dataclass
from enum import StrEnum


class Kind(StrEnum):
    """What was done. The comment says what `Adaptation.names` then holds."""

    NEW_FILE = "new-file"
    SHIM_GAINS = "shim-gains"  # the definitions copied in
    SHIM_OVERRIDES = "shim-overrides"  # the macro
    INCLUDE_ADDED = "include-added"  # the header, with its quotes or brackets
    INCLUDE_MOVED = "include-moved"  # the header's new name
    WRAPPER_ADDED = "wrapper-added"  # the functions, types and macros added
    WRAPPER_CHANGED = "wrapper-changed"  # the wrapper
    WRAPPER_DROPPED = "wrapper-dropped"  # the wrapper
    CALL_MIGRATED = "call-migrated"  # the wrappers that made the call
    SOURCES_LISTED = "sources-listed"  # the objects or sources that came or went
    EXPORT_ADDED = "export-added"  # the symbol
    EXPORT_DROPPED = "export-dropped"  # the symbol
    KCONFIG = "kconfig"


@dataclass(frozen=True)
class Adaptation:
    """One change to a file that the kernel owns, for the summary and the review."""

    path: str
    rule: str
    what: str
    """For people. Logic reads `kind` and `names`."""
    kind: Kind
    names: tuple[str, ...] = ()


Amendment = tuple[str, str, Adaptation]
"""A file's path, its new text, and what was done to it."""
