"""The kernel's own code is compiled wherever it stands, or reported as not compiled."""

import pytest

from tests.judge.importing import append, function, judged, rename_upstream, the_finding
from tests.support.run import commit_all, edit

USE = function("toy_longest", "return TOY_LONGEST_RUN;")
OWN_FILE = f"#include <linux/toy_lib.h>\n{USE}"


def keep(toy, condition, code=USE):
    """Gives the line of the code."""
    return append(toy.kernel / "lib/toy/pack.c", f"\n#if {condition}\n{code}#endif\n") + 2


@pytest.mark.parametrize(
    ("condition", "configuration"),
    [
        ("defined(CONFIG_DEBUG_FS)", "x86_64 with CONFIG_DEBUG_FS"),
        ("BITS_PER_LONG == 32", "i386"),
        ("defined(CONFIG_DEBUG_FS) && !defined(CONFIG_64BIT)", "i386 with CONFIG_DEBUG_FS"),
        ("!defined(MODULE)", "x86_64 with no MODULE"),
    ],
)
def test_kept_code_is_compiled_in_a_configuration_that_reaches_it(whole, condition, configuration):
    line = keep(whole, condition)
    how = judged(whole)["judged"]
    (record,) = [each for each in how["compiled"] if each["condition"]]
    assert (record["unit"], record["configuration"]) == ("lib/toy/pack.c", configuration)
    assert how["not_compiled"] == []

    rename_upstream(whole, "TOY_LONGEST_RUN", "TOY_RUN_MAX")
    finding = the_finding(whole)
    assert (finding["path"], finding["line"]) == ("lib/toy/pack.c", line)
    assert "TOY_LONGEST_RUN" in finding["message"]
    assert finding["message"].endswith(f"(for {configuration})")


@pytest.mark.parametrize(
    "listing",
    [
        "toy-y += stats.o",
        "toy-$(CONFIG_DEBUG_FS) += stats.o",
        "more := stats\nobj-y += $(addsuffix .o,$(more))",
    ],
)
def test_a_file_of_the_kernels_own_is_compiled_however_it_is_listed(whole, listing):
    append(whole.kernel / "lib/toy/stats.c", OWN_FILE)
    append(whole.kernel / "lib/toy/Makefile", f"{listing}\n")
    assert "lib/toy/stats.c" in judged(whole)["judged"]["units"]
    rename_upstream(whole, "TOY_LONGEST_RUN", "TOY_RUN_MAX")
    finding = the_finding(whole)
    assert (finding["path"], finding["line"]) == ("lib/toy/stats.c", 2)


def test_code_that_a_flag_under_an_option_turns_on_is_compiled(whole):
    keep(whole, "defined(KEEP_STATISTICS)")
    append(whole.kernel / "lib/toy/Makefile", "ccflags-$(CONFIG_DEBUG_FS) += -DKEEP_STATISTICS\n")
    how = judged(whole)["judged"]
    assert how["not_compiled"] == []
    assert "x86_64 with CONFIG_DEBUG_FS" in how["configurations"]


FOREIGN = "#include <asm/vector.h>\n" + function("toy_fast", "vector_t v; return vector_load(v);")


def test_another_architectures_code_is_reported_as_not_compiled(whole):
    append(whole.kernel / "arch/s390/include/asm/vector.h", "")
    append(whole.kernel / "arch/x86/Makefile", "")
    line = keep(whole, "defined(CONFIG_S390)", FOREIGN + USE)
    outcome = whole.run("import", "--no-cleanups", "-o", whole.patch, expect=0)
    expected = f"not compiled, names checked: lib/toy/pack.c:{line}, under defined(CONFIG_S390)"
    assert expected in outcome.out

    whole.patch.unlink()
    rename_upstream(whole, "TOY_LONGEST_RUN", "TOY_RUN_MAX")
    finding = the_finding(whole)
    assert (finding["line"], "TOY_LONGEST_RUN" in finding["message"]) == (line + 2, True)


def test_another_architectures_caller_is_not_said_to_be_compiled(whole):
    caller = "arch/s390/kernel/early.c"
    call = function("early_room", "return TOY_bound(9);")
    append(whole.kernel / caller, (whole.kernel / "fs/toyfs/file.c").read_text() + call)
    append(whole.kernel / "arch/s390/kernel/Makefile", "obj-y += early.o\n")
    append(whole.kernel / "arch/x86/Makefile", "")
    how = judged(whole)["judged"]
    assert "fs/toyfs/file.c" in how["units"]
    assert caller not in how["units"]
    assert caller in {each["path"] for each in how["not_compiled"]}


def test_a_changed_signature_is_seen_in_code_that_cannot_be_compiled(whole):
    """The name is still there, so a search for it would pass."""
    call = function("toy_room", "vector_t v; return TOY_bound(9);")
    # In the library's own files, the merge would stop at this before the judge is asked.
    line = append(whole.kernel / "fs/toyfs/file.c", f"#ifdef CONFIG_S390\n{call}#endif\n") + 1
    assert len(judged(whole)["judged"]["not_compiled"]) == 1
    rename_upstream(whole, "TOY_bound(size_t size)", "TOY_bound(size_t size, int level)")
    finding = the_finding(whole)
    assert (finding["line"], "TOY_bound" in str(finding)) == (line, True)


def test_a_headers_branch_is_forced_on_a_file_that_reads_the_header(whole):
    call = "static inline size_t toy_room(void) { return TOY_bound(9); }\n"
    header = f"#include <linux/toy.h>\n#ifdef CONFIG_S390\n{call}#endif\n"
    append(whole.kernel / "fs/toyfs/room.h", header)
    for name, condition in (("a", "CONFIG_S390"), ("b", "__KERNEL__")):
        text = f'#include <linux/toy.h>\n#ifdef {condition}\n#include "room.h"\n#endif\n'
        append(whole.kernel / f"fs/toyfs/{name}.c", text)
        append(whole.kernel / "fs/toyfs/Makefile", f"obj-$(CONFIG_TOY_FS) += {name}.o\n")
    judged(whole)
    rename_upstream(whole, "TOY_bound(size_t size)", "TOY_bound(size_t size, int level)")
    finding = the_finding(whole)
    assert (finding["path"], finding["line"]) == ("fs/toyfs/room.h", 3)


def test_code_that_never_compiled_for_32_bits_does_not_stop_the_import(whole):
    keep(whole, "1", '_Static_assert(sizeof(long) == 8, "only 64 bits");\n')
    (warning,) = judged(whole)["findings"]
    assert (warning["kind"], warning["severity"]) == ("not-compiled", "warning")


def test_a_new_source_that_kbuild_does_not_build_is_a_finding(whole):
    makefile = whole.kernel / "lib/toy/Makefile"
    makefile.write_text(
        "obj-$(CONFIG_TOY) += toy.o\n"
        "toy-y := $(filter-out size.o,$(patsubst $(src)/%.c,%.o,$(wildcard $(src)/*.c)))\n"
    )
    head = (whole.upstream / "src/pack.c").read_text().split("#ifdef")[0]
    append(whole.upstream / "src/size.c", head + function("TOY_size", "return 1;"))
    commit_all(whole.upstream, "Add a source")
    assert "kbuild does not build this new source" in the_finding(whole)["message"]
    edit(makefile, "size.o", "other.o")
    assert "lib/toy/size.c" in judged(whole)["judged"]["units"]
