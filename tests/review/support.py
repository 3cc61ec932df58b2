"""A small upstream with a known history, and ways to make and review patches."""

import shutil
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from freeze_tool.kernel.tree import KernelTree
from freeze_tool.recipe.load import load_recipe
from freeze_tool.review import page
from freeze_tool.review.regenerate import Request
from freeze_tool.review.run import review
from freeze_tool.review.submission import from_patch
from freeze_tool.upstream.locate import open_source
from tests.support import inputs
from tests.support.run import commit_all, edit, freeze, git

HOSTILE = '</script><img src=x onerror="window.hacked=1"><!-- ${x} $style \u202e\x1b[2J'
NEW_FUNCTION = "unsigned ZSTD_answer(void)\n{\n    return 42 + ZSTD_VERSION_MINOR;\n}\n"
HIST = "lib/zstd/compress/hist.c"
COMMON = "lib/zstd/common/zstd_common.c"
GCC_11 = "lib/zstd/common/portability_macros.h"


def small_upstream(repo):
    """Real 1.5.2, then commits whose lines the tests know. Returns their hashes by name."""
    shutil.copytree(inputs.release("1.5.2") / "lib", repo / "lib")
    made = {"base": commit_all(repo, "Release 1.5.2")}
    git(repo, "tag", "v1.5.2")
    git(repo, "checkout", "-qb", "topic")
    # The file has this line twice, and a merge brings the first removal.
    check = "    if (workSpaceSize < HIST_WKSP_SIZE) return ERROR(workSpace_tooSmall);\n"
    edit(repo / "lib/compress/hist.c", f"{check}    return", "    return")
    made["removal"] = commit_all(repo, "Trust the workspace's size")
    git(repo, "checkout", "-q", "main")
    edit(repo / "lib/compress/hist.c", f"{check}    if", "    if")
    made["other removal"] = commit_all(repo, "Drop a second check")
    with (repo / "lib/common/zstd_common.c").open("a") as stream:
        stream.write(NEW_FUNCTION)
    made["addition"] = commit_all(repo, "Add the answer")
    git(repo, "merge", "-q", "--no-ff", "-m", "Merge topic", "topic")
    edit(repo / "lib/common/debug.c", "int g_debuglevel", f"/* {HOSTILE} */\nint g_debuglevel")
    made["hostile"] = commit_all(repo, HOSTILE)
    edit(repo / "lib/common/error_private.c", "    switch( code )", "\tswitch (code)")
    made["layout"] = commit_all(repo, "Lay a switch out")
    edit(repo / "lib/common/pool.c", "#include", "/* not imported */\n#include")
    made["elsewhere"] = commit_all(repo, "Touch only the thread pool")
    edit(repo / "lib/zstd.h", "ZSTD_VERSION_RELEASE  2", "ZSTD_VERSION_RELEASE  3")
    made["release"] = commit_all(repo, "Release 1.5.3")
    git(repo, "tag", "v1.5.3")
    edit(repo / "lib/common/portability_macros.h", "__GNUC__ >= 5 ||", "__GNUC__ >= 6 ||")
    edit(repo / "lib/zstd.h", "ZSTD_VERSION_RELEASE  3", "ZSTD_VERSION_RELEASE  4")
    made["conflict"] = commit_all(repo, "Release 1.5.4, which conflicts with the gcc 11 fix")
    git(repo, "tag", "v1.5.4")
    # A commit that passes for the base and already holds the kernel's fix.
    git(repo, "checkout", "-qb", "decoy", "v1.5.2")
    edit(
        repo / "lib/common/portability_macros.h",
        "__GNUC__ >= 5 || (__GNUC__ == 4 && __GNUC_MINOR__ >= 8)",
        "__GNUC__ >= 11",
    )
    # Without these lines it would be the closest state, and so the true base.
    with (repo / "lib/common/debug.c").open("a") as stream:
        stream.writelines(f"int ZSTD_decoy{number};\n" for number in range(5))
    made["decoy"] = commit_all(repo, "Decoy")
    git(repo, "checkout", "-q", "main")
    return made


@cache
def _opened(upstream, recipe):
    rules = load_recipe(recipe)
    return open_source(str(upstream), rules.lib), rules


@dataclass
class World:
    upstream: Path
    kernel: Path
    scratch: Path
    recipe: Path | None = None

    @property
    def words(self):
        rules = ("--rules", self.recipe) if self.recipe else ()
        return "-q", "--upstream", self.upstream, "--kernel", self.kernel, *rules

    def make(self, *words):
        """The text of a patch that `freeze import` writes."""
        path = self.scratch / "made.patch"
        freeze("import", *self.words, *words, "-o", path, expect=0)
        return path.read_text()

    def save(self, text):
        path = self.scratch / "given.patch"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    def submit(self, text):
        return from_patch(KernelTree.open(self.kernel), self.save(text))

    def request(self, **options):
        return Request(*_opened(self.upstream, self.recipe), **options)

    def review(self, text, **options):
        return review(self.submit(text), self.request(**options))


def saved_page(result, folder, results=()):
    path = folder / "review.html"
    path.write_text(page.render(result, results))
    return path


def points(result, name):
    return [p for section in result.sections if section.id == name for p in section.points]


def said(result, name):
    return "\n".join(line for p in points(result, name) for line in (p.place, p.text, *p.lines))


def failing(result):
    return [section.id for section in result.sections if section.fails]


def origins(result, path, signed):
    """Of each changed line that starts so."""
    (file,) = (file for file in result.files if file.path == path)
    found = [row.origin for row in file.changed if (row.sign + row.text).startswith(signed)]
    assert found, f"{path} has no line {signed!r}"
    return found


def swap(text, old, new):
    assert old in text, old
    return text.replace(old, new, 1)


def new_file(path, line, mode="100644"):
    head = f"diff --git a/{path} b/{path}\nnew file mode {mode}\n--- /dev/null\n+++ b/{path}\n"
    return f"{head}@@ -0,0 +1 @@\n+{line}\n"


def with_diff(patch, diff):
    return swap(patch, "\n-- \nfreeze\n", f"\n{diff}-- \nfreeze\n")
