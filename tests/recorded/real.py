"""Real releases into parts of real kernels. The trees are partial, so no kbuild runs."""

import shutil

from tests.libraries.zstd.support import old_kernel
from tests.lz4.conftest import PORT
from tests.support import inputs
from tests.support.run import commit_all, edit, git, slim_kernel

PATCH = ["out.patch"]
# Real releases hold no single commits, so each of these brings one file from 1.5.7 to 1.6.0.
PICKED = ("lib/common/bits.h", "lib/compress/zstd_lazy.c", "lib/decompress/zstd_decompress.c")


def make_inputs(folder):
    for version in ("6.1", "6.12", "mainline"):
        slim_kernel(version, folder / version)
    old_kernel(folder / "5.10")
    port = slim_kernel("mainline", folder / "lz4", *PORT, under_git=False)
    shutil.rmtree(port / "lib/zstd")
    commit_all(port, "Linux")
    history = folder / "history"
    git(folder, "clone", "-q", inputs.upstream(), history)
    git(history, "checkout", "-qb", "picks", "v1.5.7")
    for path in PICKED:
        git(history, "checkout", "v1.6.0", "--", path)
        commit_all(history, f"Update {path}")
    edit(
        history / "lib/compress/hist.c", "return ERR_isError(code);", "return !!ERR_isError(code);"
    )
    commit_all(history, "Return a truth value")


def _trees(rec, kernel):
    return "--upstream", inputs.upstream(), "--kernel", rec.inputs / kernel


def _import(rec, step, kernel, tag, *words, writes=PATCH):
    chosen = ("--tag", tag, "--no-cleanups", "-o", "out.patch")
    rec.run(step, "import", *_trees(rec, kernel), *chosen, *words, writes=writes)


def generate(rec):
    rec.run("generate", "generate", "--upstream", inputs.upstream(), "-o", "out", writes=["out"])


def mainline(rec):
    _import(rec, "import", "mainline", "v1.6.0")
    rec.run("review", "review", *_trees(rec, "mainline"), "--patch", "out.patch")


def linux_6_12(rec):
    _import(rec, "1.5.7", "6.12", "v1.5.7")
    _import(rec, "1.6.0", "6.12", "v1.6.0")


def from_kernel(rec):
    words = ("--from-kernel", rec.inputs / "mainline", "--keep-exports")
    _import(rec, "import", "6.12", "v1.6.0", *words)


def linux_6_1(rec):
    # Its true base is only in upstream's history. A near one gives many real conflicts.
    near = ("6.1", "v1.6.0", "--base", "v1.4.9")
    _import(rec, "keys", *near, "--resolutions", "keys.toml", writes=["keys.toml"])
    _import(rec, "discard", *near, "--discard-local")


def linux_5_10(rec):
    _import(rec, "import", "5.10", "v1.6.0")


def lz4(rec):
    trees = ("--upstream", inputs.lz4_upstream(), "--kernel", rec.inputs / "lz4")
    words = ("--library", "lz4", "--no-cleanups", "-o", "out.patch")
    rec.run("import", "import", *trees, *words, writes=PATCH)


def audit(rec):
    rec.run("mainline", "audit", *_trees(rec, "mainline"), "--export", "out", writes=["out"])
    rec.run("6.12", "audit", *_trees(rec, "6.12"))


def pick(rec):
    trees = ("--upstream", rec.inputs / "history", "--kernel")
    mainline, old = rec.inputs / "mainline", rec.inputs / "6.12"
    rec.run("missing", "audit", *trees, mainline, "--missing", "--tag", "picks")
    rec.run("two", "pick", *trees, mainline, "picks~3", "picks", "-o", "out", writes=["out"])
    rec.run("review", "review", *trees, mainline, "--patch", "out")
    rec.run("incomplete", "pick", *trees, mainline, "picks~1", "-o", "out.patch", writes=PATCH)
    rec.run("older", "pick", *trees, old, "picks", "-o", "out.patch", writes=PATCH)
    words = ("picks~2", "--resolutions", "keys.toml", "-o", "old.patch")
    rec.run("conflict", "pick", *trees, old, *words, writes=["keys.toml", "old.patch"])


SCENARIOS = [generate, mainline, linux_6_12, from_kernel, linux_6_1, linux_5_10, lz4, audit, pick]
