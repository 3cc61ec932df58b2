"""What follows in the kernel's own files from a pick."""

from tests.pick.histories import changed_lines
from tests.support.run import edit

RULE = """
[[deprecated]]
id = "old-bound"
reason = "It has a new name."
function = "TOY_bound"
parameters = ["size"]
replacement = "TOY_packBound(size)"
"""


def test_a_wrapper_moves_off_the_call_that_the_commit_deprecates(toy, run):
    template = 'template = "kernel/toy_module.c"\n'
    edit(toy.recipe / "toy.toml", template, f'{template}shipped = "src/module.c"\n{RULE}')
    wrapper = "size_t toy_room(size_t size)\n{\n\treturn TOY_bound(size);\n}\n\nMODULE_LICENSE"
    toy.commit_kernel("Add toy_room()", "lib/toy/toy_module.c", "MODULE_LICENSE", wrapper)
    old = "TOY_API size_t TOY_bound(size_t size);"
    new = f"#define TOY_packBound(size) ((size) * 2)\n__attribute__((deprecated)) {old}"
    commit = toy.commit_upstream("Deprecate TOY_bound()", "src/toy.h", old, new)
    run("pick", commit, "-o", toy.patch)
    assert "+\treturn TOY_packBound(size);" in changed_lines(toy.patch)
