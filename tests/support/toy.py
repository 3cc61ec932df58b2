"""A toy library, its upstream repository and a tiny kernel. Nothing is downloaded.

    def test_something(toy):            # the fixture gives a private `Toy`
        toy.commit_upstream("Subject", "src/pack.c", old, new)
        toy.commit_kernel("Subject", "lib/toy/pack.c", old, new)
        toy.run("import", "-o", toy.patch, expect=0)

Upstream has the tags v1.0.0 and v1.1.0, with `HISTORY` between them. The kernel has v1.0.0, one
fix of its own, and one caller. tests/toy/ holds the files.
"""

import shutil
from dataclasses import dataclass
from pathlib import Path

from freeze_tool.support.files import shipped
from tests.support.run import commit_all, edit, freeze, git

FILES = Path(__file__).parents[1] / "toy"
RECIPE = FILES / "recipe"

_UNPACKED_SIZE = """\
size_t TOY_unpackedSize(const void *src, size_t size)
{
    const unsigned char *in = src;
    size_t total = 0;
    size_t at;

    for (at = 0; at + 1 < size; at += 2)
        total += in[at];
    return total;
}

"""
# Each commit's subject, and its edits as a path, the old text and the new.
HISTORY = {
    "Refuse a run of no bytes": [
        ("src/unpack.c", "if (run > room - made)", "if (run == 0 || run > room - made)")
    ],
    "Describe the format": [("README", "coder.", "coder. It writes pairs of a count and a byte.")],
    "Allow runs of 255 bytes": [("src/toy.h", "TOY_LONGEST_RUN 127", "TOY_LONGEST_RUN 255")],
    "Add TOY_unpackedSize()": [
        ("src/unpack.c", "size_t TOY_unpack(", _UNPACKED_SIZE + "size_t TOY_unpack("),
        (
            "src/toy.h",
            "/* These two",
            "TOY_API size_t TOY_unpackedSize(const void *src, size_t size);\n\n/* These two",
        ),
    ],
    "Release 1.1.0": [("src/toy.h", "TOY_VERSION_MINOR 0", "TOY_VERSION_MINOR 1")],
}
KERNEL_FIX = "    if (!src)\n        return TOY_ERROR;\n"
"""The kernel's own lines in TOY_pack()."""

_TAKES_KERNEL = ("import", "audit", "review", "bisect", "pick", "verify", "bench", "cleanup")
_TAKES_UPSTREAM = ("import", "audit", "review", "bisect", "pick", "generate", "check")


@dataclass(frozen=True)
class Toy:
    root: Path

    @property
    def upstream(self):
        return self.root / "upstream"

    @property
    def kernel(self):
        return self.root / "linux"

    @property
    def recipe(self):
        return self.root / "recipe"

    @property
    def patch(self):
        """A place for one."""
        return self.root / "toy.patch"

    def run(self, command, *words, env=None, expect=None):
        """Run freeze with the recipe, and with the upstream and kernel that the command needs."""
        inputs = ["--rules", self.recipe]
        if command in _TAKES_UPSTREAM:
            inputs += ["--upstream", self.upstream]
        if command in _TAKES_KERNEL:
            inputs += ["--kernel", self.kernel]
        env = {"FREEZE_CACHE_DIR": str(self.root / "cache"), **(env or {})}
        return freeze(command, *inputs, *words, cwd=self.root, env=env, expect=expect)

    def commit_upstream(self, subject, path, old, new):
        edit(self.upstream / path, old, new)
        return commit_all(self.upstream, subject)

    def commit_kernel(self, subject, path, old, new):
        edit(self.kernel / path, old, new)
        return commit_all(self.kernel, subject)

    def commit_of(self, subject):
        """The hash of one of upstream's commits."""
        return git(self.upstream, "log", "--format=%H", "-F", f"--grep={subject}")

    def add_kbuild(self):
        """Make the kernel a whole tree, with a few makefiles that stand in for kbuild."""
        shutil.copytree(FILES / "kbuild", self.kernel, dirs_exist_ok=True)
        commit_all(self.kernel, "Add a build system")

    def copy(self, root):
        return Toy(shutil.copytree(self.root, root))


def _make_upstream(repo):
    shutil.copytree(FILES / "upstream", repo)
    (repo / "README").write_text("A run-length coder.\n")
    commit_all(repo, "Release 1.0.0")
    git(repo, "tag", "v1.0.0")
    for subject, edits in HISTORY.items():
        for path, old, new in edits:
            edit(repo / path, old, new)
        commit_all(repo, subject)
    git(repo, "tag", "v1.1.0")


def _make_kernel(toy):
    toy.run("generate", "--tag", "v1.0.0", "-o", toy.root / "generated", expect=0)
    shutil.copytree(FILES / "linux", toy.kernel)
    shutil.copytree(
        shipped("templates/linux/standin/linux"), toy.kernel / "include/linux", dirs_exist_ok=True
    )
    for folder in ("lib", "include"):
        shutil.copytree(toy.root / "generated" / folder, toy.kernel / folder, dirs_exist_ok=True)
    shutil.rmtree(toy.root / "generated")
    commit_all(toy.kernel, "Linux 9.0")
    loop = "    while (done < size) {\n"
    toy.commit_kernel("lib: toy: Refuse a NULL source", "lib/toy/pack.c", loop, KERNEL_FIX + loop)


def make_toy(root):
    toy = Toy(root)
    shutil.copytree(RECIPE, toy.recipe)
    _make_upstream(toy.upstream)
    _make_kernel(toy)
    return toy
