"""A review judges what freeze wrote in a message, and only shows what the sender did."""

import re
from dataclasses import replace

import pytest

from freeze_tool.patch.provenance import read_provenance
from freeze_tool.update.message import results_digest
from tests.review.support import failing, said, swap
from tests.support.run import git

KEPT = "- lib/toy/pack.c: TOY_pack\n"
OPENING = "Update toy from v1.0.0 to upstream v1.1.0.\n"
UNSIGNED = "none, the tag is not signed"


def series(toy):
    return [path.read_text() for path in sorted((toy.root / "series").iterdir())]


def test_the_senders_words_are_shown_and_not_judged(sent, reviewed):
    quoted = f"{OPENING}\nKernel changes kept:\n- none at all, with --series\n\nWe need"
    patch = swap(sent.patch.read_text(), "We need", quoted)
    patch = swap(patch, "\nCc: B", "\n[a: rebased]\nCc: B")
    patch = swap(patch, "upstream v1.1.0\nMIME", "upstream v1.1.0 for speed\nMIME")
    result = reviewed(swap(patch, "from v1.0.0 to upstream", "from v1.0.0\nto upstream"))
    assert result.ok
    for words in ("none at all", "longer runs", "[a: rebased]", "v2: rebased", "for speed"):
        assert words in said(result, "words")
    assert "TOY_pack" not in said(result, "words")


@pytest.mark.parametrize(
    ("old", "new", "shown"),
    [
        (KEPT, "", f"-{KEPT.strip()}"),
        (KEPT, f"{KEPT}- lib/toy/unpack.c: TOY_unpack\n", "+- lib/toy/unpack.c"),
        (f"Kernel changes kept:\n{KEPT}\n", "", "-Kernel changes kept:"),
        ("from v1.0.0", "from v0.9.0", "-Update toy from v1.0.0"),
        ("--tag v1.1.0", "--tag v1.2.0", "+freeze import --tag v1.2.0"),
        ("in 2 places", "in 3 places", "in 3 places"),
        ("\nFreeze-Format", "\nIt was fuzzed.\n\nFreeze-Format", "+It was fuzzed."),
        ("\nFreeze-Version", "\nFreeze-Audited: yes\nFreeze-Version", "+Freeze-Audited"),
        (UNSIGNED, "good, made by Upstream", "+Tag signature: good"),
        (UNSIGNED, "perfect", "+Tag signature: perfect"),
        ("toy_lib.h: TOY_LONGEST_RUN", "toy_lib.h: a comment", "+- include/linux/toy_lib.h"),
        ("Details, generated", "Details, checked", "-Details, generated"),
        (" files changed", "0 files changed", "diffstat"),
        (" fs/toyfs/file.c  ", " fs/toyfs/File.c  ", "- fs/toyfs/file.c |"),
    ],
)
def test_a_false_missing_or_added_line_is_a_finding(sent, reviewed, old, new, shown):
    result = reviewed(swap(sent.patch.read_text(), old, new))
    assert failing(result) == ["claims"] and shown in said(result, "claims")


def test_a_signature_that_another_source_gives_is_only_shown(sent, reviewed):
    other = "not checked, as the source is not a git tag"
    result = reviewed(swap(sent.patch.read_text(), UNSIGNED, other))
    assert result.ok and other in said(result, "words") and UNSIGNED in said(result, "words")


def test_results_are_shown_as_the_senders_and_may_not_be_edited(sent, reviewed):
    tested = "Measured:\n\n  ratio 2.50"
    patch = swap(sent.patch.read_text(), OPENING, f"{OPENING}\n{tested}\n")
    assert failing(reviewed(patch)) == ["claims"]
    patch = swap(patch, "\nLink:", f"\nFreeze-Results: digest={results_digest(tested)}\nLink:")
    result = reviewed(patch)
    assert result.ok and "ratio 2.50" in said(result, "words")
    assert "not those that it records" in said(reviewed(swap(patch, "2.50", "3.50")), "claims")


def test_every_message_of_a_series_is_checked(sent, reviewed):
    mails = series(sent)
    assert reviewed("".join(mails)).ok
    result = reviewed("".join([*mails[:-1], swap(mails[-1], "in toyfs_fill", "in toyfs_read")]))
    assert failing(result) == ["claims"] and "message 3 of 3" in said(result, "claims")


def test_a_subsystem_may_leave_its_patch(sent, reviewed):
    result = reviewed("".join(series(sent)[:-1]))
    assert result.ok and "fs/toyfs/file.c" in said(result, "choices")


def test_a_commit_is_checked_and_so_is_its_patch_without_the_details(sent, reviewed, tmp_path):
    toy = sent.copy(tmp_path / "toy")
    git(toy.kernel, "am", "-s", toy.patch)
    assert reviewed(git(toy.kernel, "format-patch", "-1", "--stdout", "--stat=40") + "\n").ok
    toy.run("review", "--commit", "HEAD", expect=0)
    message = git(toy.kernel, "log", "-1", "--format=%B")
    git(toy.kernel, "commit", "--amend", "-qm", swap(message, KEPT, ""))
    assert "TOY_pack" in toy.run("review", "--commit", "HEAD", expect=1).out


def test_an_old_format_does_not_hide_that_the_message_goes_unchecked(sent, reviewed):
    patch = swap(sent.patch.read_text(), KEPT, "")
    record = replace(read_provenance(patch), rules_diff="")
    old = f"Freeze-Format: 1\nFreeze-Version: {record.tool}\nFreeze-Rules: {record.rules}\n"
    for name, ref in (("Base", record.base), ("Target", record.target)):
        old += f"Freeze-{name}: {ref.name} {ref.commit} {ref.digest}\n"
    result = reviewed(re.sub(r"(?:Freeze-.*\n)+", old, patch))
    assert result.ok and re.search(r"(?s)not checked.*Update toy from", said(result, "words"))
