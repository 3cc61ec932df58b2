"""A pick's lines are indented for where they land."""

import re

import pytest

from tests.pick.histories import changed_lines, commit
from tests.support.run import commit_all

PACK = "lib/toy/pack.c"
ADVANCE = "        done += run;\n"
CHECK = "        if (run > size ||\n            made > room)\n            return TOY_ERROR;\n"


def rewrite(path, change):
    path.write_text(change(path.read_text()))


def nested(text):
    """Put the loop of TOY_pack() into a block."""
    loop = re.search(r"(?ms)^    while \(done < size\).*?^    }\n", text)[0]
    return text.replace(loop, "    {\n" + re.sub(r"(?m)^ ", "     ", loop) + "    }\n")


def with_tabs(text):
    return re.sub(r"(?m)^(?:    )+", lambda found: "\t" * (len(found[0]) // 4), text)


def added(toy, run, fix):
    run("pick", fix, "-o", toy.patch)
    run("review", "--patch", toy.patch)
    return [line[1:] for line in changed_lines(toy.patch) if line[0] == "+"]


@pytest.mark.parametrize(
    ("change", "indents"),
    [(nested, [" " * 12, " " * 16, " " * 16]), (with_tabs, ["\t\t", "\t\t\t", "\t\t\t"])],
)
def test_in_a_tree_that_is_laid_out_otherwise(toy, run, change, indents):
    rewrite(toy.kernel / PACK, change)
    commit_all(toy.kernel, "Lay it out otherwise")
    fix = commit(toy, "Check the run", ("src/pack.c", ADVANCE, CHECK + ADVANCE))
    lines = zip(indents, CHECK.splitlines(), strict=True)
    assert added(toy, run, fix) == [indent + line.lstrip() for indent, line in lines]


def test_where_upstream_has_nested_the_code_since(toy, run):
    rewrite(toy.upstream / "src/pack.c", nested)
    commit(toy, "Give the loop a block")
    new = '/* Two\n * lines. */\n#ifdef TOY_MORE\n(void)"a \\\n  b";\n#endif\n'
    deep = re.sub(r"(?m)^(?=/| \*|\()", " " * 12, new)
    fix = commit(toy, "Say more", ("src/pack.c", f"    {ADVANCE}", f"{deep}    {ADVANCE}"))
    assert added(toy, run, fix) == [
        "        /* Two",
        "         * lines. */",
        "#ifdef TOY_MORE",
        '        (void)"a \\',
        '  b";',
        "#endif",
    ]
