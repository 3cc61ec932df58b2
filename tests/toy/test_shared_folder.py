"""Two modules in one folder, and two that include one source."""

from tests.support.run import edit

SECOND = """
[[module]]
id = "second"
reason = "The reader alone."
name = "toy_read"
config = "TOY_READ"
folder = "lib/toy/"
main = "lib/toy/toy_read_module.c"
{sources}

[[owned]]
id = "second-main"
reason = "Its exports."
path = "lib/toy/toy_read_module.c"
template = "kernel/toy_read_module.c"
"""
INTERNAL = '[[internal]]\nid = "static"\nreason = "Shared."\npaths = ["lib/toy/shared.c"]\n'


def add_module(toy, sources="", code=""):
    with (toy.recipe / "toy.toml").open("a") as rules:
        rules.write(SECOND.format(sources=sources))
    (toy.recipe / "templates/kernel/toy_read_module.c").write_text(code or "/* None. */\n")


def test_a_source_that_two_modules_would_link_is_refused(toy):
    add_module(toy)
    said = toy.run("generate", "-o", "out", expect=2).err
    assert "lib/toy/pack.c would be linked into both toy and toy_read" in said


def test_each_module_lists_its_own_sources(toy):
    add_module(toy, 'sources = ["*/unpack.c"]')
    edit(toy.recipe / "toy.toml", 'config = "TOY"', 'config = "TOY"\nsources = ["*/pack.c"]')
    edit(toy.recipe / "toy.toml", 'config = "TOY"', 'config = "TOY"\nneeds = ["toy_read"]')
    edit(toy.recipe / "templates/kernel/toy_read_module.c", "/*", "#include <linux/module.h>\n/*")
    toy.run("generate", "-o", "out", expect=0)
    words = (toy.root / "out/lib/toy/Makefile").read_text().replace("\\", "").split()
    assert " ".join(words).endswith(
        "toy-y := toy_module.o pack.o toy_read-y := toy_read_module.o unpack.o"
    )


def test_a_source_that_two_modules_include_must_have_no_global(toy):
    (toy.upstream / "src/shared.c").write_text(
        "/* BSD or GPL */\nint TOY_one(void) { return 1; }\n"
    )
    toy.commit_upstream("Add a helper", "README", "A", "One")
    include = '#include <linux/compiler.h>\n#include "shared.c"\n'
    add_module(toy, 'sources = ["none"]', include)
    edit(toy.recipe / "templates/kernel/toy_module.c", "#include", f"{include}#include")
    words = ("generate", "--tag", "main", "-o", "out")
    assert "TOY_one is defined in both toy and toy_read" in toy.run(*words, expect=1).text

    with (toy.recipe / "toy.toml").open("a") as rules:
        rules.write(INTERNAL)
    toy.run(*words, expect=0)
    assert "static __maybe_unused int TOY_one" in (toy.root / "out/lib/toy/shared.c").read_text()
    assert "shared.o" not in (toy.root / "out/lib/toy/Makefile").read_text()

    # The proof reads a file that is only included, too.
    rename = '[[rename]]\nid = "r"\nreason = "Wrong."\nnames = { int = "long" }\n'
    edit(toy.recipe / "toy.toml", "[[internal]]", f"{rename}[[internal]]")
    proof = toy.run("check", "--tag", "main", "--stage", "proof", expect=1).text
    assert "TOY_one has changed its meaning" in proof
