"""What a tree turns on stays, or the command stops and names the switch.

Upstream's TOY_bound() has a branch for TOY_WIDE, which the rules undefine, and one for the lack
of TOY_SMALL, which they define. The tree has both conditionals, as upstream wrote them.
"""

import json

import pytest

from tests.support.run import commit_all, edit, git

PLAIN = "    return 2 * size;\n"
WIDE = "#ifdef TOY_WIDE\n    size += 16;\n#endif\n"
LARGE = "#if !defined(TOY_SMALL)\n    size += 64;\n#endif\n"
# Only upstream's build with TOY_WIDE defines TOY_PADDED, so the passes take it to be undefined.
PADDED = "#ifdef TOY_PADDED\n    size += 256;\n#endif\n"
DERIVED = '#include "toy.h"\n#ifdef TOY_WIDE\n#define TOY_PADDED\n#endif\n'
RULE = """
[[resolve]]
id = "narrow"
reason = "The kernel's bound is tight."
undefine = ["TOY_WIDE"]
define = { TOY_SMALL = "1" }
"""
MAKEFILE, PACK, API = "lib/toy/Makefile", "lib/toy/pack.c", "include/linux/toy.h"
APART = "    size += 0;\n    size *= 1;\n"


def append(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text((path.read_text() if path.exists() else "") + f"\n{text}")


def with_conditionals(toy, in_tree):
    """Give upstream's v1.0.0 the conditionals, and the tree those of `in_tree`."""
    append(toy.recipe / "toy.toml", RULE)
    git(toy.upstream, "checkout", "-q", "-b", "switches", "v1.0.0")
    edit(toy.upstream / "src/pack.c", '#include "toy.h"\n', DERIVED)
    every = APART.join([WIDE, LARGE, PADDED])
    toy.commit_upstream("Widen the bound", "src/pack.c", PLAIN, every + PLAIN)
    git(toy.upstream, "tag", "-f", "v1.0.0")
    ours = APART.join(each if each in in_tree else "" for each in (WIDE, LARGE, PADDED))
    toy.commit_kernel("Take the wider bound", PACK, PLAIN, ours + PLAIN)


def release(toy, old, new):
    commit = toy.commit_upstream("Mend the bound", "src/pack.c", old, new)
    toy.commit_upstream("Release", "src/toy.h", "TOY_VERSION_MINOR 0", "TOY_VERSION_MINOR 1")
    git(toy.upstream, "tag", "-f", "v1.1.0")
    return commit


def switch_findings(result):
    return [f for f in json.loads(result.out)["findings"] if f["kind"] == "switch"]


def set_in(toy, files):
    for path, text in files.items():
        append(toy.kernel / path, text)
    commit_all(toy.kernel, "Set a switch")


SETTINGS = {
    "under an option": {MAKEFILE: "ccflags-$(CONFIG_WIDE) += -DTOY_WIDE\n"},
    "for one object": {
        MAKEFILE: "ifdef CONFIG_WIDE\nCFLAGS_pack.o += -O2 \\\n -D TOY_WIDE=1\nendif\n"
    },
    "by a function": {MAKEFILE: "on := TOY_WIDE\nccflags-y += $(addprefix -D,$(on))\n"},
    "by a computed name": {MAKEFILE: "kind := WIDE\nccflags-y += -DTOY_$(kind)\n"},
    "for the preprocessor": {MAKEFILE: "ccflags-y += -Wp,-D'TOY_WIDE'\n"},
    "in a Kbuild file": {"lib/toy/Kbuild": "include $(src)/Makefile\nccflags-y += -DTOY_WIDE\n"},
    "in an included file": {
        MAKEFILE: "include $(src)/flags\n",
        "lib/toy/flags": "x = -DTOY_WIDE\n",
    },
    "in the folder above": {"lib/Makefile": "subdir-ccflags-y += -DTOY_WIDE\n"},
    "in the kernel's header": {API: "#ifdef CONFIG_WIDE\n#define TOY_WIDE\n#endif\n"},
    "in upstream's header": {"include/linux/toy_lib.h": "#define TOY_WIDE 1\n"},
    "in a header outside": {
        "include/linux/toy_lib.h": "#include <linux/vendor.h>\n",
        "include/linux/vendor.h": "#define TOY_WIDE 1\n",
    },
}


@pytest.fixture
def wide(toy):
    with_conditionals(toy, [WIDE])
    return toy


@pytest.mark.parametrize("name", SETTINGS)
def test_an_import_stops_if_upstream_changed_what_the_tree_turns_on(wide, name):
    set_in(wide, SETTINGS[name])
    release(wide, "size += 16", "size += 32")
    (finding,) = switch_findings(wide.run("import", "-o", wide.patch, "--json", expect=1))
    assert "TOY_WIDE" in finding["message"]
    assert finding["path"] == list(SETTINGS[name])[-1]
    assert not wide.patch.exists()


@pytest.mark.parametrize("name", ["under an option", "in the kernel's header"])
def test_the_code_stays_if_upstream_left_it_alone(wide, name):
    set_in(wide, SETTINGS[name])
    release(wide, "size_t run = 1;", "size_t run = 1u;")
    wide.run("import", "--apply", "--no-cleanups", expect=0)
    text = (wide.kernel / PACK).read_text()
    assert WIDE in text
    assert "run = 1u" in text


def test_flags_that_agree_with_the_rules_are_no_switches(toy):
    with_conditionals(toy, [WIDE, LARGE])
    flags = "# -DTOY_WIDE\nccflags-y += -UTOY_WIDE -DTOY_SMALL\nobj-$(CONFIG_TOY_WIDE) +=\n"
    set_in(toy, {MAKEFILE: flags})
    release(toy, "size += 16", "size += 32")
    toy.run("import", "--apply", "--no-cleanups", expect=0)
    assert "#if" not in (toy.kernel / PACK).read_text()


@pytest.mark.parametrize(
    "setting",
    [
        "",
        "ccflags-$(CONFIG_SMALL) += -DTOY_SMALL\n",
        "ccflags-y += -DTOY_SMALL\nCFLAGS_pack.o += -UTOY_SMALL\n",
    ],
)
@pytest.mark.parametrize("is_changed", [False, True])
def test_upstreams_test_of_a_macro_that_only_the_rules_define(toy, setting, is_changed):
    with_conditionals(toy, [LARGE])
    set_in(toy, {MAKEFILE: setting})
    release(toy, *(("+= 64", "+= 65") if is_changed else ("run = 1;", "run = 1u;")))
    result = toy.run("import", "--apply", "--no-cleanups", "--json", expect=int(is_changed))
    assert LARGE in (toy.kernel / PACK).read_text()
    assert ["TOY_SMALL" in f["message"] for f in switch_findings(result)] == [True] * is_changed


@pytest.mark.parametrize("name", ["TOY_WIDE", "TOY_PADDED"])
def test_a_macro_that_follows_from_a_rule_counts_too(toy, name):
    with_conditionals(toy, [PADDED])
    set_in(toy, {MAKEFILE: f"ccflags-y += -D{name}\n"})
    release(toy, "+= 256", "+= 512")
    (finding,) = switch_findings(toy.run("import", "-o", toy.patch, "--json", expect=1))
    assert name in finding["message"]


def test_the_way_out_brings_upstreams_change(wide):
    set_in(wide, SETTINGS["under an option"])
    edit(
        wide.kernel / PACK,
        "#include <linux/toy_lib.h>\n",
        DERIVED.replace('"toy.h"', "<linux/toy_lib.h>"),
    )
    wide.commit_kernel("Pad", PACK, PLAIN, PADDED + PLAIN)
    release(wide, "size += 16", "size += 32")
    edit(wide.recipe / "toy.toml", 'undefine = ["TOY_WIDE"]\n', "")
    append(
        wide.recipe / "toy.toml", '[[varying]]\nid = "v"\nreason = "Ours."\nnames = ["TOY_WIDE"]\n'
    )
    wide.run("import", "--apply", "--no-cleanups", expect=0)
    assert WIDE.replace("16", "32") in (wide.kernel / PACK).read_text()


def test_audit_lists_a_switch_and_the_fix_under_it(wide):
    set_in(wide, SETTINGS["under an option"])
    fix = release(wide, "size += 16", "size += 32")
    report = json.loads(wide.run("audit", "--json").out)
    (listed,) = [change for change in report["changes"] if change["name"] == "TOY_WIDE"]
    assert "an import stops" in listed["note"]
    missing = json.loads(wide.run("audit", "--missing", "--json").out)["missing"]
    assert fix in [row["commit"] for row in missing]


def test_a_pick_stops_if_the_commit_changes_what_the_tree_turns_on(wide):
    set_in(wide, SETTINGS["under an option"])
    fix = release(wide, "size += 16", "size += 32")
    (finding,) = switch_findings(wide.run("pick", fix, "-o", wide.patch, "--json", expect=1))
    assert "TOY_WIDE" in finding["message"]
    assert not wide.patch.exists()

    other = wide.commit_upstream("Mend a run", "src/pack.c", "run = 1;", "run = 1u;")
    wide.run("pick", other, "--apply", expect=0)
    assert WIDE in (wide.kernel / PACK).read_text()


def test_another_kernels_switch_is_not_taken_without_its_code(wide, tmp_path):
    other = wide.copy(tmp_path / "other")
    set_in(other, {MAKEFILE: "ccflags-y += -DTOY_WIDE\n"})
    release(wide, "run = 1;", "run = 1u;")
    words = "--from-kernel", other.kernel, "-o", wide.patch, "--json"
    (finding,) = switch_findings(wide.run("import", *words, expect=1))
    assert finding["path"] == str(other.kernel / MAKEFILE)
