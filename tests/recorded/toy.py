"""Every command on the toy library. Each scenario gets a private copy of it."""

import shutil

from tests.support.run import commit_all, edit
from tests.support.toy import Toy, make_toy

PACK, UNPACK, MODULE = "lib/toy/pack.c", "lib/toy/unpack.c", "lib/toy/toy_module.c"
HEADER = "include/linux/toy_lib.h"
RULES = ("--rules", "toy/recipe")
UPSTREAM = (*RULES, "--upstream", "toy/upstream")
BOTH = (*UPSTREAM, "--kernel", "toy/linux")
IMPORT = ("import", *BOTH, "--no-cleanups", "-o", "out.patch")
REVIEW = ("review", *BOTH, "--patch", "out.patch")
PATCH = ["out.patch"]
WRAPPER = """\
size_t toy_room(size_t size)
{
	return TOY_bound(size);
}
EXPORT_SYMBOL_GPL(toy_room);

"""


def make_inputs(folder):
    make_toy(folder)
    shutil.rmtree(folder / "cache", ignore_errors=True)


def _toy(rec):
    return Toy(rec.inputs).copy(rec.root / "toy")


def _tamper(rec):
    edit(rec.root / "out.patch", "total += in[at];", "total -= in[at];")


def _change_the_kernel_in_every_way(toy):
    toy.commit_kernel("Backport a test", UNPACK, "if (run > room", "if (run == 0 || run > room")
    toy.commit_kernel("Leave some slack", PACK, "return 2 * size;", "return 2 * size + 16;")
    toy.commit_kernel("Reword a comment", HEADER, "The most that", "The largest size that")
    toy.commit_kernel("Add toy_room()", MODULE, "long toy_decomp", WRAPPER + "long toy_decomp")
    toy.commit_kernel("Optimise", "lib/toy/Makefile", "obj-", "ccflags-y += -O3\nobj-")


def generate(rec):
    _toy(rec)
    rec.run("generate", "generate", *UPSTREAM, "-o", "out", writes=["out"])
    rec.run("strip", "strip", "-UTOY_TRACE", "toy/upstream/src/pack.c")


def import_and_review(rec):
    toy = _toy(rec)
    rec.run("import", *IMPORT, "-s", "--cover-letter", "cover", writes=[*PATCH, "cover"])
    rec.run("review", *REVIEW, "-o", "page.html", writes=["page.html"])
    rec.am(toy.kernel, "out.patch")
    rec.run("again", *IMPORT)
    rec.run("review-commit", "review", *BOTH, "--commit", "HEAD")
    rec.run("audit-after", "audit", *BOTH)
    toy.commit_upstream("Explain", "src/pack.c", "size_t TOY_bound", "/* 2:1 */\nsize_t TOY_bound")
    rec.run("next", *IMPORT, "--tag", "main", writes=PATCH)


def review_tampered(rec):
    _toy(rec)
    rec.run("import", *IMPORT, text=True)
    _tamper(rec)
    rec.run("diff", *REVIEW)
    edit(rec.root / "out.patch", "\n\nFreeze-Format", "\n\nIt is faster.\n\nFreeze-Format")
    rec.run("message", *REVIEW, text=True)


def series_and_cleanup(rec):
    _toy(rec)
    rec.run("cleanup", "cleanup", *RULES, "--kernel", "toy/linux", "-o", "out.patch", writes=PATCH)
    rec.run("import", "import", *BOTH, "--series", "-o", "series", writes=["series"])
    rec.run("review", "review", *BOTH, "--patch", "series")


def kernel_changes(rec):
    toy = _toy(rec)
    _change_the_kernel_in_every_way(toy)
    rec.run("import", *IMPORT, writes=PATCH)
    rec.run("review", *REVIEW)
    rec.run("discard", *IMPORT, "--discard-local", writes=PATCH)
    rec.run("review-discard", *REVIEW)


def renamed(rec):
    toy = _toy(rec)
    toy.commit_kernel("Test less", PACK, "while (run < left &&", "while (run + 1 < left &&")
    for _ in range(2):
        edit(toy.upstream / "src/pack.c", "TOY_runLength", "TOY_countRun")
    commit_all(toy.upstream, "Rename a helper")
    rec.run("import", *IMPORT, "--tag", "main", writes=PATCH)


def conflicts(rec):
    toy = _toy(rec)
    toy.commit_kernel("Shorter runs", HEADER, "RUN 127", "RUN 64")
    toy.commit_kernel("Keep a byte free", UNPACK, "if (run > room", "if (!run || run >= room")
    rec.run("keys", *IMPORT, "--resolutions", "keys.toml", writes=["keys.toml", *PATCH])
    rec.run("markers", *IMPORT, "--conflicts", "marked", writes=["marked/lib", "marked/include"])
    rec.run("prefer", *IMPORT, "--prefer", "upstream", writes=PATCH)
    answers = rec.root / "keys.toml"
    answers.write_text(answers.read_text().replace('take = ""', 'take = "kernel"'))
    rec.run("resolved", *IMPORT, "--resolutions", "keys.toml", writes=PATCH)
    rec.run("review", *REVIEW)


def from_kernel(rec):
    toy = _toy(rec)
    other = Toy(rec.root / "other")
    shutil.copytree(toy.kernel, other.kernel)
    other.commit_kernel("Linux 9.5", "Makefile", "PATCHLEVEL = 0", "PATCHLEVEL = 5")
    _change_the_kernel_in_every_way(other)
    words = ("--from-kernel", "other/linux")
    rec.run("import", *IMPORT, *words, writes=PATCH)
    rec.run("review", *REVIEW, *words)
    toy.commit_kernel("Leave less slack", PACK, "return 2 * size;", "return 2 * size + 8;")
    rec.run("conflict", *IMPORT, *words, "--resolutions", "keys.toml", writes=["keys.toml"])


def keep_exports(rec):
    toy = _toy(rec)
    toy.commit_kernel("Export it", MODULE, "MODULE_DESC", "EXPORT_SYMBOL(TOY_bound);\nMODULE_DESC")
    function = "size_t TOY_bound(size_t size)\n{\n    return 2 * size;\n}\n"
    edit(toy.upstream / "src/pack.c", function, "")
    declared = "TOY_API size_t TOY_bound(size_t size);\n"
    toy.commit_upstream("Inline it", "src/toy.h", declared, f"static inline {function}")
    rec.run("dropped", *IMPORT, "--tag", "main", writes=PATCH)
    rec.run("kept", *IMPORT, "--tag", "main", "--keep-exports", writes=PATCH)


def pick(rec):
    toy = _toy(rec)
    fix, added = toy.commit_of("Refuse a run"), toy.commit_of("Add TOY_unpackedSize")
    rec.run("missing", "audit", *BOTH, "--missing")
    rec.run("two", "pick", *BOTH, fix, added, "-o", "picks", writes=["picks"])
    rec.run("review", "review", *BOTH, "--patch", "picks")
    rec.run("one", "pick", *BOTH, fix, "-o", "out.patch", writes=PATCH)
    rec.am(toy.kernel, "out.patch")
    rec.run("again", "pick", *BOTH, fix, "-o", "again.patch", writes=["again.patch"])
    rec.run("audit-after", "audit", *BOTH)
    rec.run("import-after", *IMPORT, writes=PATCH)


def pick_blocked(rec):
    toy = _toy(rec)
    later = toy.commit_upstream("Count pairs", "src/unpack.c", "total += in[at];", "total++;")
    rec.run("needs-earlier", "pick", *BOTH, later, "-o", "out.patch", writes=PATCH)
    toy.commit_kernel("Shorter runs", HEADER, "RUN 127", "RUN 64")
    words = ("pick", *BOTH, toy.commit_of("Allow runs"), "-o", "out.patch")
    rec.run("conflict", *words, "--resolutions", "keys.toml", writes=["keys.toml"])
    rec.run("prefer", *words, "--prefer", "upstream", writes=PATCH)


def audit(rec):
    _change_the_kernel_in_every_way(_toy(rec))
    rec.run("export", "audit", *BOTH, "--export", "exported", writes=["exported"])
    rec.run("text", "audit", *BOTH, "--all", text=True)


def check(rec):
    toy = _toy(rec)
    rec.run("range", "check", *UPSTREAM, "--range", "v1.0.0..v1.1.0", "--stage", "import")
    edit(toy.upstream / "src/pack.c", '#include "toy.h"', '#include "toy.h"\n#include <math.h>')
    rec.run("broken", "check", *UPSTREAM, "--stage", "import,build")


def bisect(rec):
    _toy(rec)
    test = ("grep", "-q", "RUN 127", HEADER)
    rec.run("bisect", "bisect", *BOTH, "--good", "v1.0.0", "--bad", "v1.1.0", "--", *test)


SCENARIOS = [
    generate,
    import_and_review,
    review_tampered,
    series_and_cleanup,
    kernel_changes,
    renamed,
    conflicts,
    from_kernel,
    keep_exports,
    pick,
    pick_blocked,
    audit,
    check,
    bisect,
]
