"""These bounds on untrusted input are all far above real use. docs/safety.md lists them."""

from freeze_tool.support.errors import FreezeError

MIB = 1 << 20
FILE_BYTES = 16 * MIB
PATCH_BYTES = 128 * MIB
ARCHIVE_BYTES = 1024 * MIB
ARCHIVE_MEMBERS = 100_000
NESTING = 100


def check_size(what: str, size: int, limit: int = FILE_BYTES) -> None:
    if size > limit:
        raise FreezeError(
            f"{what} is larger than the limit of {limit // MIB} MiB",
            "No real input comes near that size; check that this is the right one.",
        )


def is_safe_path(path: str) -> bool:
    """Say whether a path stays below the folder it is joined to, and out of git's own files."""
    return path.isprintable() and all(
        part.lower() not in ("", ".", "..", ".git") and "\\" not in part for part in path.split("/")
    )
