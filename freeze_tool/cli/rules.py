"""Print where the shipped rules are, or copy them so that you can change them.

Pass the copy to any command with --rules.
"""

import argparse
import shutil
from pathlib import Path

from freeze_tool.cli.console import Console
from freeze_tool.support import files
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.files import shipped

EXAMPLE = "freeze rules --copy my-rules"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--copy", type=Path, metavar="DIR", help="a new or empty folder")


def _copy(source: Path, target: Path) -> None:
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise FreezeError(f"{target} is in the way", "Give --copy a new or empty folder.")
    try:
        # Only the content: an installed package may be read-only.
        found = (path for path in source.rglob("*") if path.is_file())
        files.write_tree(target, {str(p.relative_to(source)): files.read_text(p) for p in found})
    except BaseException:
        shutil.rmtree(target, ignore_errors=True)
        raise


def run(args: argparse.Namespace, console: Console) -> int:
    source = shipped("rules").resolve()
    if not args.copy:
        console.result(str(source), {"ok": True, "path": str(source)})
        return 0
    _copy(source, args.copy)
    text = f"Copied the rules to {args.copy}. Edit them, and pass --rules {args.copy}."
    console.result(text, {"ok": True, "path": str(source), "copy": str(args.copy.resolve())})
    return 0
