"""List the outside tools, their versions, and how to install the missing ones.

The exit code is 1 if `freeze import` itself could not run.
"""

import argparse
from dataclasses import asdict

from freeze_tool.cli.console import Console
from freeze_tool.doctor import examine

EXAMPLE = "freeze doctor"


def configure(_parser: argparse.ArgumentParser) -> None:
    """Add nothing, as this command has no options of its own."""


def run(_args: argparse.Namespace, console: Console) -> int:
    found = examine()
    width = max(len(tool.name) for tool in found) + 2
    lines = [f"{t.name:<{width}}{t.version or 'MISSING':<12}{t.used_for}" for t in found]
    for installer in sorted({tool.installer for tool in found if not tool.version}):
        missing = {t.package for t in found if not t.version and t.installer == installer}
        lines += ["", f"To install what is missing: {installer} {' '.join(sorted(missing))}"]
    ok = all(tool.version for tool in found if tool.essential)
    console.result("\n".join(lines), {"ok": ok, "tools": [asdict(tool) for tool in found]})
    return 0 if ok else 1
