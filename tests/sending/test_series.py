"""The message, the series and the cover letter, as the kernel's own scripts see them."""

import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from freeze_tool.kernel import subsystems
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.patch import mail
from freeze_tool.patch.diff import make_diff
from freeze_tool.patch.provenance import Provenance, Ref, read_provenance
from freeze_tool.patch.reader import read_patches
from freeze_tool.review.cover import recipients
from freeze_tool.verify import attach
from tests.sending.conftest import LINK
from tests.support import inputs
from tests.support.run import git
from tests.verify.results import benchmark, build, verification

ONE_LINE = make_diff({"lib/a.c": "\nint a;\n"}.get, {"lib/a.c": "\nint b;\n"})
SENDER = mail.Sender.of(Path.cwd())
HASH = "0123456789abcdef"
EVERYTHING = Provenance(
    Ref("v1.10.10-g0123456789ab", "0123456789" * 4, HASH),
    Ref("v1.0.0", "", HASH),
    "0.1.0",
    HASH,
    ("--format=kernel", "--prefer=upstream", "--discard-local", "--no-cleanups"),
    ((HASH, "upstream", ""), (HASH[::-1], "text", "\0" * 33)),
    series=True,
    rules_diff="\0" * 81,
    results=HASH,
)


def checkpatch(text, *, sign_off=False):
    """What it finds in a mail's message, over a diff that has no fault."""
    head = text.partition("\ndiff --git")[0]
    script = inputs.kernel("mainline") / "scripts/checkpatch.pl"
    argv = ["perl", script, "--no-tree", "--strict", "--no-summary", "-q", "-"]
    argv += [] if sign_off else ["--no-signoff"]
    mailed = f"{head}\n{ONE_LINE.text}"
    done = subprocess.run(argv, input=mailed, capture_output=True, text=True, cwd=script.parent)
    assert not done.stderr
    return done.stdout


def mailed(body, trailers=()):
    lines = [f"{key}: {value}" for key, value in trailers]
    return mail.render(mail.Mail(SENDER, "a: Change", body, ONE_LINE, lines))


def test_checkpatch_finds_nothing_in_any_message(sent):
    for path in (sent.patch, *(sent.root / "series").iterdir()):
        assert checkpatch(path.read_text()) == ""


def test_checkpatch_finds_nothing_in_results_or_in_any_trailer():
    tested = [
        *attach.describe_verification(
            verification(["d"], [build()], unjudged=[f"a fault at {HASH}"]), ["d"]
        ),
        *attach.describe_benchmark(benchmark("d")),
    ]
    assert checkpatch(mailed(mail.paragraphs(*tested), EVERYTHING.trailers())) == ""
    assert "commit description style" in checkpatch(mailed("Why.", [("Freeze-Rules", HASH)]))


@pytest.mark.parametrize("record", [EVERYTHING, replace(EVERYTHING, base=None, rules_diff="é\n")])
def test_provenance_is_read_back(record):
    assert read_provenance(mailed("Why.", record.trailers())) == record


def test_the_senders_words_lead_and_the_inventories_stay_out_of_the_commit(sent, tmp_path):
    toy = sent.copy(tmp_path / "toy")
    git(toy.kernel, "am", toy.patch)
    body = git(toy.kernel, "log", "-1", "--format=%b")
    assert body.startswith("We need longer runs.\n\nUpdate toy from v1.0.0 to upstream v1.1.0.\n")
    assert "Kernel changes kept:\n- lib/toy/pack.c: TOY_pack" in body
    for below in ("v2: rebased", "already upstream"):
        assert below in toy.patch.read_text() and below not in body
    trailers = git(toy.kernel, "log", "-1", "--format=%(trailers:only)").split("\n")
    assert trailers[0] == "Freeze-Format: 2" and trailers[-1].startswith("Signed-off-by: ")
    assert trailers[-3:-1] == [f"Link: {LINK}", "Cc: B <b@example.invalid>"]
    assert toy.run("import", "-o", "next", "--json", expect=0).json["base"]["how"] == "provenance"


def test_each_subsystem_has_a_patch_under_its_usual_prefix(sent):
    patches = read_patches(sent.root / "series")
    assert [(p.subject.partition(":")[0], p.files[0].path) for p in patches[1:]] == [
        ("ram", "drivers/block/ram/file.c"),
        ("ToyFS", "fs/toyfs/file.c"),
    ]
    assert "fs/toyfs" not in patches[1].message and "Signed-off-by" in patches[1].message


@pytest.mark.parametrize(
    ("path", "area"),
    [
        ("fs/xfs/scrub/a.c", "fs/xfs"),
        ("drivers/block/brd.c", "drivers/block/brd"),
        ("mm/a.c", "mm"),
    ],
)
def test_a_files_subsystem(path, area):
    assert subsystems.subsystem(path) == area


def test_a_prefix_may_have_levels_and_leaves_out_the_trees_own_tag(toy):
    for n, subject in enumerate(["UPSTREAM: fs: toy: A", "UPSTREAM: fs: toy: B", "fs: C"], 1):
        toy.commit_kernel(subject, "fs/toyfs/file.c", f"-{n}", f"-{n + 1}")
    assert subsystems.usual_prefix(KernelTree.open(toy.kernel), ["fs/toyfs/file.c"]) == "fs: toy"


def test_there_is_one_cover_letter_and_it_says_that_the_script_is_missing(sent):
    letter = (sent.root / "cover").read_text()
    assert letter == (sent.root / "series/0000-cover-letter.patch").read_text()
    assert "[PATCH 0/3]" in letter and "We need longer runs." in letter
    assert letter.count("Not known: the tree has no scripts/get_maintainer.pl.") == 4


def test_the_trees_script_names_the_maintainers():
    tree = KernelTree.open(inputs.kernel("6.12"))
    more = "/* For\n * clang\n */\n"
    diff = make_diff(tree.read, {"fs/squashfs/file.c": tree.read("fs/squashfs/file.c") + more})
    callers = ["fs/btrfs/zstd.c", "crypto/zstd.c"]
    text, warnings = recipients(tree, [mail.Mail(SENDER, "squashfs: Change", "", diff)], callers)
    assert "(maintainer:SQUASHFS FILE SYSTEM)" in text and not warnings
    of_patch, _, of_callers = text.partition("And for the library's callers:")
    assert "CLANG/LLVM" in of_patch and "BTRFS" not in of_patch
    assert "BTRFS FILE SYSTEM" in of_callers and "CRYPTO API" in of_callers


@pytest.mark.parametrize("script", ['print "A\\n"; die "broken\\n";', 'warn "broken\\n";'])
def test_a_script_that_fails_is_not_read_as_nobody(toy, script):
    (toy.kernel / "scripts").mkdir()
    (toy.kernel / subsystems.GET_MAINTAINER).write_text(script)
    patch = mail.Mail(SENDER, "A", "", ONE_LINE)
    text, (warning,) = recipients(KernelTree.open(toy.kernel), [patch])
    assert text.endswith("Not known: scripts/get_maintainer.pl failed: broken.")
    assert "broken" in warning


def test_the_patch_may_not_overwrite_the_message(sent):
    assert "overwrite" in sent.run("import", "--message", "why", "-o", "why", expect=2).err
