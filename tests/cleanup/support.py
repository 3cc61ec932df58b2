"""Small trees on top of a real kernel's headers, and the labelled cases."""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from freeze_tool.cleanup.run import clean
from freeze_tool.kernel.tree import KernelTree
from tests.support import inputs

CASES = Path(__file__).parent / "cases"
HIGHMEM = "include/linux/highmem.h"


def real_tree(version, files=None):
    """A real kernel with these files laid over it in memory."""
    return KernelTree.open(inputs.kernel(version)).overlaid(files or {})


def small_tree(root, files, version="6.1"):
    """A tree on disk that has only the helpers' header and these files."""
    for name in ("Makefile", ".clang-format", "lib/Kconfig", HIGHMEM):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(inputs.kernel(version) / name, root / name)
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text.encode("utf-8", "surrogateescape"))
    return root


def cleaned(text, version="6.1", **more):
    """The outcome for one file, and its text afterwards. `highmem` replaces that header."""
    header = more.pop("highmem", None) or real_tree(version).read(HIGHMEM)
    files = {"lib/case.c": text, HIGHMEM: header, ".clang-format": real_tree(version).style}
    result = clean(KernelTree(CASES / "none", {**files, **more.pop("files", {})}), ["lib/case.c"])
    return result, result.changes.get("lib/case.c", text)


def squeezed(text):
    return "".join(text.split())


@dataclass(frozen=True)
class Case:
    """A function under a comment `expect: CALL` or `keep: PART OF THE REASON`."""

    file: str
    name: str
    verdict: str
    detail: str

    def __str__(self):
        return f"{self.file}:{self.name}"


def function_text(text, name):
    return re.search(rf"(?ms)^\w[^\n(]*\b{name}\(.*?^}}", text)[0]


def labelled():
    label = re.compile(r"(?ms)^/\* (expect|keep): (.*?) \*/$.*?^(?!static)\w[^\n(;{]*?(\w+)\(")
    return [
        Case(path.name, name, verdict, detail)
        for path in sorted(CASES.glob("*.c"))
        for verdict, detail, name in label.findall(path.read_text())
    ]
