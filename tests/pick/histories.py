"""Commits for the toy's upstream."""

from tests.support.run import commit_all, edit

RUN_LENGTH = "    while (run < left && run < TOY_LONGEST_RUN && in[run] == in[0])\n"
BOUND = "    return 2 * size;\n"
ODD = "    if (size % 2)\n"


def commit(toy, subject, *edits):
    """Each edit is a path, the old text and the new."""
    for path, old, new in edits:
        edit(toy.upstream / path, old, new)
    return commit_all(toy.upstream, subject)


def rework_and_fix(toy):
    """A commit, one that has nothing to do with it, and a fix to the first one's line."""
    return (
        commit(toy, "Add a margin", ("src/pack.c", BOUND, "    return 2 * size + 1;\n")),
        commit(toy, "Count from two", ("src/pack.c", "size_t run = 1;", "size_t run = 1U;")),
        commit(toy, "Fix the margin", ("src/pack.c", "size + 1;", "size + 2;")),
    )


def changed_lines(patch):
    lines = patch.read_text().partition("\ndiff --git")[2].partition("\n-- \n")[0].split("\n")
    return [s for s in lines if s[:1] in ("+", "-") and not s.startswith(("+++", "---"))]


def hashes(rows):
    return [row["commit"] for row in rows]


def missing(run, *words):
    """The rows of an audit up to upstream's newest commit, by their subjects."""
    found = run("audit", "--missing", "--tag", "HEAD", "--json", *words).json
    return {row["subject"]: row for row in found["missing"]}
