"""A patch as mail delivers it, and what can be hidden in a mail."""

import base64
import quopri
import re
import shutil

import pytest

from freeze_tool.patch.diff import make_diff
from freeze_tool.review import form
from freeze_tool.support.errors import FreezeError, Refusal
from tests.review.support import (
    COMMON,
    HIST,
    World,
    failing,
    new_file,
    points,
    said,
    swap,
    with_diff,
)
from tests.support.run import commit_all, freeze

NEXT_MAIL = (
    "From 1 Mon Sep 17 00:00:00 2001\nFrom: A <a@example.invalid>\nSubject: [PATCH] Tidy\n\n"
)


def encoded(patch, name, encode):
    head, _, body = patch.partition("\n\n")
    return swap(head, "8bit", name).encode() + b"\n\n" + encode(body.encode())


DELIVERIES = {
    "crlf": lambda patch: patch.replace("\n", "\r\n"),
    "quoted-printable": lambda patch: encoded(patch, "quoted-printable", quopri.encodestring),
    "base64": lambda patch: encoded(patch, "base64", base64.encodebytes),
    "base64 of crlf": lambda patch: encoded(
        patch, "base64", lambda body: base64.encodebytes(body.replace(b"\n", b"\r\n"))
    ),
    "no envelope": lambda patch: patch.partition("\n")[2],
    "no signature": lambda patch: patch.removesuffix("-- \nfreeze\n\n"),
    "bare blank lines": lambda patch: patch.replace("\n \n", "\n\n"),
}


@pytest.mark.parametrize("name", DELIVERIES)
def test_delivery_changes_nothing(small, small_patch, name):
    expected = small.submit(small_patch).changes
    found = small.submit(DELIVERIES[name](small_patch))
    assert found.changes == expected and not found.faults and not found.remarks


def test_added_trailers_and_a_lists_footer_pass(small, small_patch):
    patch = swap(small_patch, "\n---\n", "\nReviewed-by: A <a@example.invalid>\n---\n")
    result = small.review(patch + "_" * 40 + "\nzstd mailing list\n")
    assert result.ok and "zstd mailing list" in said(result, "remarks")


@pytest.mark.parametrize(
    "hide",
    [
        lambda patch: patch + "+int hidden;\n",
        lambda patch: patch.replace("-- \nfreeze\n", "-- \nint hidden;\n"),
        lambda patch: swap(patch, f"diff --git a/{HIST}", f"+int hidden;\ndiff --git a/{HIST}"),
        lambda patch: patch + "+int hidden;\n" + NEXT_MAIL + "Nothing here.\n",
    ],
)
def test_a_line_outside_every_hunk_is_found(small, small_patch, hide):
    patch = hide(small_patch)
    (fault,) = small.submit(patch).faults
    at = patch.count("\n", 0, patch.index("int hidden;")) + 1
    assert fault.text.startswith(f"given.patch:{at} ") and "int hidden;" in fault.lines[0]


def test_a_diff_that_only_patch_would_apply_is_found(small, small_patch):
    indented = "  --- a/x.c\n  +++ b/x.c\n  @@ -0,0 +1 @@\n  +int hidden;\n"
    (fault,) = small.submit(swap(small_patch, "\n---\n", f"\n---\n{indented}")).faults
    assert "patch(1) would apply" in fault.text


def test_diffs_after_the_signature_and_in_a_second_mail_are_found(small, small_patch):
    patch = (
        small_patch + new_file("init/a.c", "int a;") + NEXT_MAIL + new_file("init/b.c", "int b;")
    )
    result = small.review(patch)
    assert [(p.path, p.lines) for p in points(result, "unexplained")] == [
        ("init/a.c", ["+int a;"]),
        ("init/b.c", ["+int b;"]),
    ]


def test_a_change_that_a_later_patch_undoes_is_found(small, small_patch):
    undo = make_diff({"init/a.c": "int a;\n"}.get, {"init/a.c": None}).text
    result = small.review(with_diff(small_patch, new_file("init/a.c", "int a;")) + NEXT_MAIL + undo)
    assert failing(result) == ["form"] and "+int a;" in said(result, "form")


@pytest.mark.parametrize(
    ("diff", "words"),
    [
        ("diff --git a/Makefile b/Makefile\nold mode 100644\nnew mode 100755\n", "executable"),
        (new_file("lib/zstd/link.h", "../x", "120000"), "a symbolic link"),
    ],
)
def test_modes_are_found(small, small_patch, diff, words):
    (fault,) = small.submit(with_diff(small_patch, diff)).faults
    assert words in fault.text and fault.path in diff


def test_a_mode_alone_fails_the_review(small, small_patch):
    head = f"diff --git a/{HIST} b/{HIST}\n"
    result = small.review(swap(small_patch, head, f"{head}old mode 100644\nnew mode 100755\n"))
    assert failing(result) == ["form"] and not result.unexplained


@pytest.mark.parametrize(
    "diff",
    [
        "diff --git a/x.bin b/x.bin\nnew file mode 100644\nGIT binary patch\nliteral 1\nIcmZO\n\n",
        new_file("../outside.c", "int a;"),
    ],
)
def test_a_binary_or_an_escaping_path_is_a_finding(small, small_patch, diff):
    with pytest.raises(Refusal) as stop:
        small.submit(with_diff(small_patch, diff))
    assert stop.value.exit_code == 1 and stop.value.findings[0].line > 50


def test_a_changed_removed_line_is_located_and_the_rest_is_still_reviewed(small, small_patch):
    result = small.review(swap(small_patch, "-    switch( code )", "-    switch( coda )"))
    (fault,) = points(result, "form")
    assert fault.lines == ["-    switch( code )", "+    switch( coda )"]
    lines = (small.kernel / fault.path).read_text().split("\n")
    assert lines[fault.line - 1] == "    switch( code )"
    assert {p.path for s in result.sections if s.fails for p in s.points} == {fault.path}


def test_white_space_and_invisible_characters_are_shown(small, small_patch):
    patch = swap(small_patch, "+unsigned ZSTD_answer(void)\n", "+unsigned ZSTD_answer(void) \n")
    patch = swap(patch, "42 + ZSTD_VERSION_MINOR", "42 + ZSTD_VERSION_\u200bMINOR")
    done = freeze("review", *small.words, "--patch", small.save(patch), expect=1)
    assert "  | +unsigned ZSTD_answer(void) $\n" in done.out and "_<U+200B>MINOR" in done.out
    assert re.search(rf"\* {COMMON}:\d+: at given.patch:\d+", done.out)
    assert "\x1b" not in done.out and "\u202e" not in done.out


def test_a_mail_is_read_as_git_decodes_it(small, small_patch):
    """git takes the leading space off a flowed line, which ruins a diff."""
    patch = swap(small_patch, "charset=UTF-8", "charset=UTF-8; format=flowed")
    with pytest.raises(FreezeError, match="hunk"):
        small.submit(patch)


def test_git_is_asked_what_the_diff_does(small, small_patch):
    found = small.submit(small_patch)
    result = found.tree.overlaid(found.changes)
    assert not form.applied_differently(found.tree, found.mails, result)
    misread = result.overlaid({HIST: "int other;\n"})
    (point,) = form.applied_differently(found.tree, found.mails, misread)
    assert point.path == HIST


def test_the_wrong_tree_and_no_patch_are_bad_input(small, small_patch):
    with pytest.raises(FreezeError, match="does not apply") as stop:
        small.submit(small_patch.replace("/lib/zstd/", "/lib/zstd2/"))
    assert stop.value.exit_code == 2 and "--commit" in stop.value.hint
    with pytest.raises(FreezeError, match="holds no patch"):
        small.submit("Hello\n")


def test_text_that_would_upset_the_compiler_is_only_reported(small, small_patch):
    patch = swap(
        small_patch, "+unsigned ZSTD_answer(void)\n+{\n", "+#pragma clang __debug crash\n+#if 1\n"
    )
    patch = swap(patch, "+    return 42 + ZSTD_VERSION_MINOR;", '+#include "/dev/zero"')
    done = freeze("review", *small.words, "--patch", small.save(patch), expect=1)
    assert "  | +#pragma clang __debug crash\n" in done.out


@pytest.mark.matrix
def test_a_tree_with_crlf_and_latin_1(small, tmp_path):
    world = World(small.upstream, shutil.copytree(small.kernel, tmp_path / "k"), tmp_path)
    path = world.kernel / HIST
    data = path.read_bytes().replace(b"Histogram functions", b"Histogram caf\xe9", 1)
    path.write_bytes(data.replace(b"\n", b"\r\n"))
    commit_all(world.kernel, "As an editor left it")
    words = "--tag", "v1.5.3", "--no-cleanups", "-o", tmp_path / "p"
    freeze("import", *world.words, *words, expect=0)
    done = freeze(
        "review", *world.words, "--patch", tmp_path / "p", "-o", tmp_path / "page", expect=0
    )
    assert done.out.startswith("Every line") and "caf\\u00e9" in (tmp_path / "page").read_text()
