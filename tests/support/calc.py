"""A plain copy: a small host program, with files that are not C, in several places of a tree.

    def test_something(tmp_path):
        calc = make_calc(tmp_path)      # a `Toy`, with the same methods
        calc.run("import", "-o", calc.patch, expect=0)

Upstream has the tags v1.0.0 and v1.1.0, and no version in its sources. The kernel has v1.0.0, and
no change of its own.
"""

import shutil

from freeze_tool.support.files import write_tree
from tests.support.run import commit_all, edit, git
from tests.support.toy import FILES, Toy

RECIPE = """\
schema = 2

[[library]]
name = "calc"
folder = "scripts/calc/"

[[select]]
source = "./"
to = "scripts/calc/"
files = ["*.c", "*.l", "Kconfig", "*.sh"]

[[select]]
source = "include/"
to = "include/linux/"

[[include]]
paths = ["scripts/calc/sum.c"]
headers = ["<calc.h>"]
to = "<linux/calc.h>"
"""

# Linux's rules would rewrite the libc header, the kernel-doc, the comment and both conditionals.
UPSTREAM = {
    "include/calc.h": """\
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/**
 * calc_sum() - Add up some numbers
 */
long calc_sum(const int *numbers, size_t count);

#ifdef __cplusplus
}
#endif
""",
    "sum.c": """\
#include <calc.h>

long calc_sum(const int *numbers, size_t count)
{
\tlong total = 0;

\twhile (count--)
\t\ttotal += numbers[count];
\treturn total;
}
""",
    "main.c": """\
#include <stdio.h>
#ifdef _WIN32
#include <io.h>
#endif

int main(int argc, char **argv)
{
\tswitch (argc) {
\tcase 2:
\t\tputs(argv[1]);
\t\t/* fall through */
\tdefault:
\t\treturn 0;
\t}
}
""",
    "words.l": '%%\n[0-9]+\treturn NUMBER;\n"/*"\tBEGIN(COMMENT);\n"+"\treturn PLUS;\n%%\n',
    "Kconfig": """\
# if you don't know, say N
config CALC
\tbool "A calculator"
\thelp
\t  It adds.

config CALC_WIDE
\tbool "Wide sums"
\tdepends on CALC
\tdefault n

config CALC_TEST
\tbool "Tests"
""",
    "check.sh": "#!/bin/sh\n# if it's built, run it\nfor f in tests/*; do\n\t./calc $f\ndone\n",
    "tests/one.c": "int one;\n",
    "README": "A calculator.\n",
}
HISTORY = {
    "Add from the first number": (
        "sum.c",
        "total += numbers[count];",
        "total += *numbers++;",
    ),
    "Explain the calculator": ("Kconfig", "It adds.", "It adds numbers."),
    "Read a minus": ("words.l", "PLUS;\n", 'PLUS;\n"-"\treturn MINUS;\n'),
    "Quote the test's name": ("check.sh", "./calc $f", './calc "$f"'),
    "Say what the sum is": ("include/calc.h", "some numbers", "count numbers"),
}
KERNELS_OWN = {
    "scripts/calc/Makefile": "hostprogs += calc\ncalc-objs := main.o sum.o\n",
    "scripts/calc/notes.h": "/* The kernel's own. */\n",
    "include/linux/kernel.h": "/* The kernel's own. */\n",
}


def in_tree(upstream):
    """What the recipe makes of a checkout of upstream, worked out by hand."""
    names = ("sum.c", "main.c", "words.l", "Kconfig", "check.sh")
    files = {f"scripts/calc/{name}": (upstream / name).read_text() for name in names}
    files["scripts/calc/sum.c"] = files["scripts/calc/sum.c"].replace("<calc.h>", "<linux/calc.h>")
    return files | {"include/linux/calc.h": (upstream / "include/calc.h").read_text()}


def make_calc(root):
    calc = Toy(root)
    write_tree(calc.recipe, {"calc.toml": RECIPE})
    write_tree(calc.upstream, UPSTREAM)
    (calc.upstream / "check.sh").chmod(0o755)
    commit_all(calc.upstream, "Release 1.0.0")
    git(calc.upstream, "tag", "v1.0.0")

    shutil.copytree(FILES / "linux", calc.kernel, ignore=shutil.ignore_patterns("fs"))
    write_tree(calc.kernel, in_tree(calc.upstream) | KERNELS_OWN)
    (calc.kernel / "scripts/calc/check.sh").chmod(0o755)
    commit_all(calc.kernel, "Linux 9.0")

    for subject, (path, old, new) in HISTORY.items():
        edit(calc.upstream / path, old, new)
        commit_all(calc.upstream, subject)
    git(calc.upstream, "tag", "v1.1.0")
    return calc
