"""Whatever compiles a file of the library is compiled, by an import and by `verify`."""

from tests.judge.importing import append, function, judged, the_finding
from tests.support.run import commit_all

NEW = function("TOY_level", "int level = 1; return level;", "int")


def add_upstream(toy):
    append(toy.upstream / "src/pack.c", NEW)
    commit_all(toy.upstream, "Add a level")


def with_wrapper(toy):
    names = "".join(f"#define TOY_{name} early_{name}\n" for name in ("bound", "pack", "level"))
    append(toy.kernel / "lib/early.c", f'{names}#define level 9\n#include "toy/pack.c"\n')
    append(toy.kernel / "lib/Makefile", "obj-$(CONFIG_DEBUG_FS) += early.o\n")


def with_host_program(toy):
    program = '#define level 9\n#include "pack.c"\nint main(void) { return 0; }\n'
    append(toy.kernel / "lib/toy/packer.c", program)
    append(toy.kernel / "lib/toy/Makefile", "hostprogs += packer\n")


def test_a_wrapper_that_includes_a_source_is_compiled(whole):
    with_wrapper(whole)
    assert "lib/early.c" in judged(whole)["judged"]["units"]
    add_upstream(whole)
    assert "lib/early.c:" in the_finding(whole)["message"]


def test_a_host_program_is_built(whole):
    with_host_program(whole)
    how = judged(whole)["judged"]
    assert (how["configurations"][0], how["units"][0]) == ("host", "lib/toy/packer")
    add_upstream(whole)
    findings = judged(whole, expect=1)["findings"]
    assert "numeric constant" in findings[0]["message"]


def test_verify_builds_the_users_with_no_file_of_its_own(whole):
    (whole.recipe / "commands/verify.toml").unlink()
    with_wrapper(whole)
    with_host_program(whole)
    whole.run("import", "--no-cleanups", "-o", whole.patch, expect=0)
    host, callers = whole.run("verify", "--patch", whole.patch, "--json", expect=0).json["builds"]
    assert "lib/toy/packer.c" in host["files"]
    assert {"lib/early.c", "fs/toyfs/file.c"} <= set(callers["files"])

    broken = "--- a/lib/toy/pack.c\n+++ b/lib/toy/pack.c\n@@ -1,2 +1,3 @@\n"
    first, second = (whole.kernel / "lib/toy/pack.c").read_text().split("\n")[:2]
    whole.patch.write_text(f"{broken} {first}\n+extern int level;\n {second}\n")
    builds = whole.run("verify", "--patch", whole.patch, "--json", expect=1).json["builds"]
    assert [build["status"] for build in builds] == ["failed", "failed"]
