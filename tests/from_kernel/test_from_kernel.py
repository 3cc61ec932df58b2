"""`import --from-kernel`, on the toy."""

import re
import shutil
from dataclasses import replace

import pytest

from freeze_tool.from_kernel.read import read_other
from freeze_tool.from_kernel.record import KernelRecord, RecordedEdit
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.patch.provenance import Ref
from freeze_tool.recipe.load import load_recipe
from freeze_tool.support.errors import FreezeError
from freeze_tool.update import accounts
from freeze_tool.update.options import Options
from freeze_tool.update.plan import plan_update
from freeze_tool.upstream.locate import open_source
from freeze_tool.vendored.library import Vendored
from tests.support.run import commit_all, edit, git
from tests.support.toy import KERNEL_FIX, Toy

PACK, MODULE, API = "lib/toy/pack.c", "lib/toy/toy_module.c", "include/linux/toy.h"
TUNED = "return 2 * size + 16;"
WRAPPER = """\
/* The room that is needed. */
size_t toy_room(size_t size)
{
	return TOY_bound(size);
}
EXPORT_SYMBOL_GPL(toy_room);

"""
CALL = "\treturn TOY_unpack("
GUARD = "\tif (!dst)\n\t\treturn -1;\n"


@pytest.fixture
def other(toy):
    """Linux 9.5, with the same copy as the toy's kernel and one tuning of its own."""
    other = Toy(toy.root / "other")
    shutil.copytree(toy.kernel, other.kernel)
    other.commit_kernel("Linux 9.5", "Makefile", "PATCHLEVEL = 0", "PATCHLEVEL = 5")
    other.commit_kernel("lib: toy: Leave some slack", PACK, "return 2 * size;", TUNED)
    return other


def take(toy, other, *words, expect=0):
    words = ("--no-cleanups", "--from-kernel", other.kernel, "-o", toy.patch, "--json", *words)
    return toy.run("import", *words, expect=expect)


def fates(outcome):
    return {change["where"]: change["status"] for change in outcome.json["from_kernel"]["changes"]}


def add_wrappers(other):
    edit(other.kernel / API, "\n#endif", "size_t toy_room(size_t size);\n\n#endif")
    edit(other.kernel / MODULE, CALL, GUARD + CALL)
    other.commit_kernel("Add toy_room()", MODULE, "long toy_decomp", WRAPPER + "long toy_decomp")


def test_fixes_tuning_and_wrappers_are_taken_once_and_reviewed(toy, other):
    add_wrappers(other)
    other.commit_kernel("Faster", "lib/toy/Makefile", "obj-", "ccflags-y += -O3\nobj-")
    outcome = take(toy, other)
    assert fates(outcome) == {
        "TOY_bound": "taken",
        "TOY_pack": "in both",
        "toy_room": "taken",
        "toy_decompress": "taken",
        "ccflags-y += -O3": "taken",
    }
    (own,) = outcome.json["kernel_changes"]
    assert (own["status"], own["reason"]) == ("kept", "Linux 9.5.0 has it too")
    commit = git(other.kernel, "log", "--format=%H", "--grep=slack")[:12]
    cited = f'pack.c: TOY_bound; commit {commit} ("lib: toy: Leave some slack")'
    assert cited in " ".join(toy.patch.read_text().split())

    page = toy.root / "review.html"
    review = toy.run("review", "--patch", toy.patch, "--all", "-o", page, expect=0).out
    assert "Only the patch says that Linux 9.5.0" in review
    assert f"| +{TUNED}" in review
    assert re.search(r"\d+ +from another kernel's changes", review)

    git(toy.kernel, "am", toy.patch)
    pack, module = ((toy.kernel / path).read_text() for path in (PACK, MODULE))
    assert pack.count(KERNEL_FIX) == pack.count(TUNED) == 1
    assert WRAPPER + "long toy_decomp" in module and GUARD + CALL in module
    assert "ccflags-y += -O3" in (toy.kernel / "lib/toy/Makefile").read_text()

    again = take(toy, other)
    assert again.json["up_to_date"] and set(fates(again).values()) == {"in both"}
    toy.commit_upstream("Later", "src/pack.c", "run = 1;", "run = 1U;")
    later = toy.run("import", "--no-cleanups", "--tag", "main", "-o", toy.patch, "--json", expect=0)
    assert later.json["files"] == [PACK]
    assert [change["status"] for change in later.json["kernel_changes"]] == ["kept", "kept"]


def test_a_review_checks_the_record_against_that_tree(toy, other):
    take(toy, other)
    words = ("review", "--patch", toy.patch, "--from-kernel", other.kernel)
    assert "are just those of" in " ".join(toy.run(*words, expect=0).out.split())
    edit(other.kernel / PACK, "+ 16", "+ 8")
    assert "are not those of" in " ".join(toy.run(*words, expect=1).out.split())


def test_code_is_fitted_to_the_tree_and_what_cannot_be_taken_is_named(toy, other):
    (toy.kernel / "include/asm-generic").mkdir()
    (toy.kernel / "include/asm-generic/unaligned.h").write_text("")
    (toy.kernel / "include/linux/unaligned.h").unlink(missing_ok=True)
    (toy.kernel / "include/linux/compiler_attributes.h").write_text("")
    switch = "switch (size) {\n    case 1: size++; fallthrough;\n    default: size++;\n    }\n    "
    edit(other.kernel / PACK, TUNED, switch + TUNED)
    edit(other.kernel / PACK, "size_t TOY_bound", "#include <linux/unaligned.h>\nsize_t TOY_bound")
    edit(other.kernel / MODULE, "MODULE_DESC", f"#ifdef CONFIG_ROOM\n{WRAPPER}#endif\nMODULE_DESC")
    edit(other.kernel / "lib/toy/Makefile", "obj-", "toy-$(CONFIG_FAST) += fast.o\nobj-")
    (other.kernel / "lib/toy/fast.c").write_text("int toy_fast;\n")
    (other.kernel / "lib/toy/tuning.h").write_text("#define SLACK 16\n")
    outcome = take(toy, other)
    patch = toy.patch.read_text()
    assert "+#include <asm/unaligned.h>" in patch and "size++; ((void)0);" in patch
    assert "+#ifdef CONFIG_ROOM\n+/* The room" in patch and "+#define SLACK 16" in patch
    left = [f["message"] for f in outcome.json["findings"] if f["kind"] == "not-taken"]
    assert len(left) == 2 and all("fast." in message for message in left)
    toy.run("review", "--patch", toy.patch, expect=0)


def test_the_trees_own_headers_judge_what_is_taken(toy, other):
    toy.add_kbuild()
    other.commit_kernel("Use the new helper", PACK, "+ 16", "+ NEWER_SLACK")
    failed = take(toy, other, expect=1)
    assert any(
        "NEWER_SLACK" in f["message"] and f["path"] == PACK and "Linux 9.5.0" in f["hint"]
        for f in failed.json["findings"]
    )
    assert not toy.patch.exists()


def test_two_kernels_that_disagree_are_a_conflict(toy, other):
    toy.commit_kernel("Less slack", PACK, "return 2 * size;", "return 2 * size + 4;")
    assert TUNED in take(toy, other, expect=1).err
    outcome = take(toy, other, "--prefer", "kernel")
    assert fates(outcome)["TOY_bound"] == "resolved"
    assert f"+    {TUNED}" not in toy.patch.read_text()


def test_its_conflict_with_the_release_is_settled_like_any_other(toy, other):
    other.commit_kernel("Shorter runs", "include/linux/toy_lib.h", "RUN 127", "RUN 100")
    marked = toy.root / "marked/include/linux/toy_lib.h"
    assert "in Linux 9.5.0, " in take(toy, other, "--conflicts", toy.root / "marked", expect=1).err
    answer = "#define TOY_LONGEST_RUN 200\n"
    marked.write_text(re.sub(r"(?s)<{7}.*>{7} upstream\n", answer, marked.read_text()))
    assert (
        fates(take(toy, other, "--conflicts", toy.root / "marked"))["TOY_LONGEST_RUN"] == "resolved"
    )
    assert f"+{answer}" in toy.patch.read_text()
    toy.run("review", "--patch", toy.patch, expect=0)


def test_a_wrapper_that_both_changed_is_merged_or_settled(toy, other):
    toy.commit_kernel("Guard", MODULE, CALL, GUARD + CALL)
    other.commit_kernel("Spare a byte", MODULE, "TOY_unpack(dst, room", "TOY_unpack(dst, room - 1")
    toy.commit_kernel("Spare two", MODULE, "TOY_pack(dst, room", "TOY_pack(dst, room - 2")
    other.commit_kernel("Spare three", MODULE, "TOY_pack(dst, room", "TOY_pack(dst, room - 3")
    take(toy, other, "--conflicts", toy.root / "marked", expect=1)
    marked = toy.root / "marked" / MODULE
    answer = "\treturn TOY_pack(dst, room - 5, src, size);\n"
    marked.write_text(re.sub(r"(?s)<{7}.*>{7} upstream\n", answer, marked.read_text()))
    found = fates(take(toy, other, "--conflicts", toy.root / "marked"))
    assert (found["toy_compress"], found["toy_decompress"]) == ("resolved", "taken")
    git(toy.kernel, "am", toy.patch)
    module = (toy.kernel / MODULE).read_text()
    assert answer in module and f"{GUARD}{CALL}dst, room - 1" in module


def test_a_tree_that_is_newer_than_the_target_or_has_no_copy_is_refused(toy, other):
    other.commit_kernel("Import", "include/linux/toy_lib.h", "MINOR 0", "MINOR 1")
    failed = take(toy, other, "--tag", "v1.0.0", expect=2)
    assert "has v1.1.0, which is newer than the target, v1.0.0" in failed.err
    (other.kernel / "include/linux/toy_lib.h").unlink()
    commit_all(other.kernel, "Remove it")
    assert "no base to compare with" in take(toy, other, expect=2).err


def test_the_accounting_misses_a_change_that_is_called_taken(toy, other):
    add_wrappers(other)
    tree, rules = KernelTree.open(toy.kernel), load_recipe(toy.recipe, None)
    source = open_source(str(toy.upstream), rules.lib, print, print)
    release = source.snapshot()
    record, _ = read_other(KernelTree.open(other.kernel), Vendored(tree, rules, [source]), release)
    options = Options(cleanups=False, from_kernel=record.packed())
    update = plan_update(Vendored(tree, rules, [source]), release, options)

    def doubts(**planted):
        found = accounts.disagreements(replace(update, **planted))
        return "\n".join(finding.message for finding in found)

    assert "in Linux 9.5.0, the kernel's change" in doubts(
        transformed=update.borrowing.merged.target
    )
    for path, text, name in ((PACK, " + 16", "TOY_bound"), (MODULE, GUARD, "toy_decompress")):
        library = {**update.library, path: update.library[path].replace(text, "")}
        assert name in doubts(library=library)


@pytest.mark.parametrize(
    "edit", [RecordedEdit("../x.c", 1, 0, 0, ""), RecordedEdit("a.c", "1", 0, 0, "")]
)
def test_a_damaged_record_is_refused(edit):
    packed = KernelRecord("Linux", Ref("v1", "", "0"), (), (edit,), ()).packed()
    for text in (packed, packed[:20], "?"):
        with pytest.raises(FreezeError, match="damaged"):
            KernelRecord.unpacked(text)
